//! Decides what is summed over the observations once.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::function::Function;
use super::reader::Reader;
use crate::expr::{Expr, Func, Name, Node, Pairs, Separator, Slots, Table, Values};
use crate::kernel::{Hint, Program, Typical};
use crate::model::{Equation, Frame, mle_name};
use crate::numeric::{Interval, LANES};

/// Collects the needs of every function of one kind of data.
pub struct Plan {
    pub columns: Vec<Name>,
    /// Those of them that say whether a value was seen.
    pub(super) statuses: Vec<Name>,
    /// Every row that those covariates can have.
    pub(super) design: Arc<Table>,
    /// For some of them, a row of each group that shares their values. None if there are too many groups.
    pub(super) groups: RefCell<FxHashMap<Vec<Name>, Option<Vec<usize>>>>,
    pub parameters: Vec<Name>,
    /// Each with the name of its value at the anchor.
    pub(super) anchors: Vec<(Name, Expr)>,
    /// Some observations, column by column.
    pub(super) typical: Vec<Vec<f64>>,
    /// The constants, `n`, the anchor and a typical observation.
    pub known: Values,
    /// Observations in a data set: n, or 1 for statistics.
    pub size: usize,
    pub keeps_raw: bool,
    /// False to take every term observation by observation, which is slow but needs no good anchor.
    pub separates: bool,
    /// False for a single data set, for which interpolating integrals would cost more than it saves.
    pub interpolates: bool,
    /// For the columns, and for whatever is a value of θ.
    pub hints: Vec<(Name, Hint)>,
    pub range: Interval,
    /// At the low and at the high end of the range.
    pub(super) has_cancelled: [Cell<bool>; 2],
    /// Each is a mean, an expression in earlier features, or the MLE.
    features: Slots,
}

fn anchor_name(index: usize) -> Name {
    if index == 0 { "@anchor".into() } else { Name::from(&format!("@anchor {index}")) }
}

fn typical_name(column: Name) -> Name {
    Name::from(&format!("@typical {column}"))
}

impl Plan {
    /// Sums lose no digits near the `anchor`, a value of θ, and the `typical` observations, given column by column.
    pub fn new(
        equation: &Equation,
        frame: &Frame,
        n: usize,
        size: usize,
        anchor: &[f64],
        typical: &[Vec<f64>],
    ) -> Self {
        let (columns, range, mut known) = (&equation.columns, frame.range(), frame.values_with_size(n));
        let hint = |(column, values): (&Name, &Vec<f64>)| {
            (*column, Hint::Column(Typical::new(equation.domain.range(&Expr::sym(*column)), values)))
        };
        known.extend(anchor.iter().enumerate().map(|(index, value)| (anchor_name(index), *value)));
        known.extend(columns.iter().zip(typical).map(|(column, values)| (typical_name(*column), values[0])));
        let mut features = Slots::new("feature");
        features.index(&mle_name().into());
        let hints = columns
            .iter()
            .zip(typical)
            .map(hint)
            .chain(frame.parameters.iter().map(|own| (own.name, Hint::Parameter(own.range))))
            .chain([(features.names()[0], Hint::Parameter(range))]);
        Self {
            columns: columns.to_vec(),
            statuses: equation.censors.iter().map(|censor| censor.status).collect(),
            design: equation.design.table.clone(),
            groups: RefCell::default(),
            typical: typical.iter().map(|column| column.iter().copied().take(LANES).collect()).collect(),
            parameters: frame.parameter_names(),
            anchors: frame
                .parameters
                .iter()
                .enumerate()
                .map(|(index, own)| (own.name, anchor_name(index).into()))
                .collect(),
            known,
            size,
            keeps_raw: false,
            separates: true,
            interpolates: true,
            hints: hints.collect(),
            range,
            has_cancelled: Default::default(),
            features,
        }
    }

    /// An empty plan for one of the parameters, with the others at the anchor.
    pub(super) fn along(&self, frame: &Frame, index: usize) -> Self {
        let (mut plan, own) = (self.with_columns(&[]), &frame.parameters[index]);
        let others = self.parameters.iter().enumerate().filter(|(other, _)| *other != index);
        plan.known.extend(others.map(|(other, name)| (*name, self.known[&anchor_name(other)])));
        Self {
            parameters: vec![own.name],
            anchors: vec![(own.name, anchor_name(index).into())],
            range: own.range,
            ..plan
        }
    }

    /// For functions of [`Coordinates`](super::Coordinates), which have the parameters' names.
    pub fn in_numbers(mut self) -> Self {
        self.anchors.iter_mut().for_each(|(_, anchor)| *anchor = 0.into());
        self.hints
            .iter_mut()
            .filter(|(name, _)| self.parameters.contains(name))
            .for_each(|(_, hint)| *hint = Hint::Parameter(Interval::LINE));
        Self { range: Interval::LINE, ..self }
    }

    /// The hint for an expression that is just a name.
    pub fn hint(&self, expr: &Expr) -> Option<&Hint> {
        self.hints.iter().find(|(name, _)| expr.as_name() == Some(*name)).map(|(_, hint)| hint)
    }

    pub fn compile(&self, inputs: &[Name], outputs: &[Expr]) -> Program {
        self.compile_with(inputs, outputs, &self.hints)
    }

    pub fn compile_with(&self, inputs: &[Name], outputs: &[Expr], hints: &[(Name, Hint)]) -> Program {
        Program::hot(inputs, outputs, &self.known, if self.interpolates { hints } else { &[] })
    }

    /// The same value, finite wherever that is. A study spares itself the largest of a sum's exponentials, which is slow.
    pub(super) fn without_overflow(&self, expr: &Expr) -> Expr {
        let safe = expr.overflow_free();
        let is_slow = self.interpolates && !safe.find(|part| matches!(part.node(), Node::Max(_))).is_empty();
        if is_slow { expr.clone() } else { safe }
    }

    /// The first parameter.
    pub fn theta(&self) -> Name {
        self.parameters[0]
    }

    pub fn anchor(&self) -> Vec<f64> {
        self.anchors.iter().map(|(_, anchor)| anchor.value(&self.known)).collect()
    }

    /// An empty plan for the same data with more columns, which hold a point.
    pub fn with_columns(&self, columns: &[Name]) -> Self {
        let features = Slots { exprs: vec![mle_name().into()], ..Slots::new("feature") };
        let hints = self
            .hints
            .iter()
            .filter(|(name, _)| self.parameters.contains(name) || self.columns.contains(name))
            .cloned()
            .chain(columns.iter().map(|column| (*column, Hint::Parameter(self.range))));
        Self {
            columns: [&self.columns, columns].concat(),
            statuses: self.statuses.clone(),
            design: self.design.clone(),
            groups: self.groups.clone(),
            typical: self.typical.clone(),
            known: self.known.clone(),
            hints: hints.collect(),
            has_cancelled: self.has_cancelled.clone(),
            parameters: self.parameters.clone(),
            anchors: self.anchors.clone(),
            features,
            ..*self
        }
    }

    pub fn separator<'a>(&'a self, data: &'a [Name]) -> Separator<'a> {
        Separator { data, parameters: &self.parameters, anchor: &self.anchors }
    }

    /// Asks for an expression in the sample that is free of θ. Returns its index.
    pub fn feature(&mut self, expr: &Expr) -> usize {
        let reduced = self.reduce(expr, &mut Slots::new("sum"));
        self.features
            .names()
            .iter()
            .position(|name| reduced.as_name() == Some(*name))
            .unwrap_or_else(|| self.features.index(&reduced))
    }

    /// Asks for a feature that estimates θ, and returns its name.
    pub fn estimate(&mut self, expr: &Expr) -> Expr {
        let index = self.feature(expr);
        let name = self.features.names()[index];
        self.hints.push((name, Hint::Parameter(self.range)));
        name.into()
    }

    pub fn function(&mut self, outputs: &[Expr]) -> Function {
        let mut sums = Slots::new("sum");
        let reduced: Vec<Expr> = outputs.iter().map(|output| self.reduce(output, &mut sums)).collect();
        self.keeps_raw |= !sums.exprs.is_empty();
        Function::new(self, &reduced, &sums, &self.features.names())
    }

    /// The sum over the sample of one observation's term, up to a part that is free of θ.
    pub fn total(&self, term: &Expr) -> Expr {
        let separator = self.separator(&self.columns);
        let (pairs, rest) = self.take_apart(term);
        let varying = separator.centred(pairs).into_iter().filter(|(_, c)| c.has_any(&self.parameters));
        (varying.map(|(a, c)| a.mean() * c).sum::<Expr>() + rest.mean()) * self.size as i64
    }

    /// The separable terms, and the sum of the others.
    pub(super) fn take_apart(&self, term: &Expr) -> (Pairs, Expr) {
        let separator = self.separator(&self.columns);
        let (separable, rest) = term.split_terms(|term| {
            !term.has_any(&self.parameters) || (self.separates && separator.separate(term).is_some())
        });
        let by_terms = || separable.terms().iter().filter_map(|term| separator.separate(term)).flatten().collect();
        let (mut pairs, mut others): (Pairs, _) = (separator.separate(&separable).unwrap_or_else(by_terms), Vec::new());
        for term in rest.terms() {
            match self.by_groups(term) {
                Some(own) => pairs.extend(own),
                None => others.push(term.clone()),
            }
        }
        (pairs, others.into_iter().sum())
    }

    /// Rewrites in features, and in `sums` for the means that must be taken anew at each θ.
    fn reduce(&mut self, expr: &Expr, sums: &mut Slots) -> Expr {
        expr.rewrite(&mut |part| match part.node() {
            Node::Sym(name) if *name == mle_name() => Some(self.features.stand_in(part)),
            Node::Sym(name) if self.columns.contains(name) => Some(self.features.stand_in(&part.mean())),
            Node::Call(Func::Sd, inner) => {
                let typical: Vec<(Name, Expr)> =
                    self.columns.iter().map(|column| (*column, typical_name(*column).into())).collect();
                let variance = (inner - inner.with_all(&typical)).sd_from_means().pow(2);
                Some(self.reduce(&variance.abs().sqrt(), sums))
            }
            Node::Call(Func::Mean, inner) => {
                let (pairs, rest) = self.take_apart(inner);
                let (kinked, smooth) = rest
                    .split_terms(|term| term.factors().iter().any(|factor| factor.argument_of(Func::Abs).is_some()));
                let mut total: Vec<Expr> = Vec::new();
                let mut cases = Vec::new();
                for term in smooth.terms() {
                    match self.with_fewer_parameters(term) {
                        Some((outside, inside)) => total.push(outside * sums.stand_in(&inside)),
                        None => cases.push(self.split_case(term)),
                    }
                }
                // Each case of a row is a sum of its own, over the rows that it holds for.
                let cases = Expr::gather(cases.into_iter());
                let cases = cases.into_iter().map(|(case, own)| case * own).collect_vec();
                for term in kinked.terms().iter().chain(&cases).filter(|term| !term.is_zero()) {
                    // Powers such as x^θ and s^−θ stay together, since each may overflow alone.
                    let is_paired =
                        term.factors().iter().any(|factor| factor.may_overflow() && factor.has_any(&self.columns));
                    let (inside, outside) = term
                        .split_factors(|factor| factor.has_any(&self.columns) || (is_paired && factor.may_overflow()));
                    total.push(if inside.is_one() { outside } else { outside * sums.stand_in(&inside) });
                }
                for (a, c) in pairs {
                    total.push(c * if a.has_any(&self.columns) { self.features.stand_in(&a.mean()) } else { a });
                }
                Some(total.into_iter().sum())
            }
            _ => None,
        })
    }

    /// Call once every function has been asked for.
    pub fn reader(&self) -> Reader {
        Reader::new(self, &self.features)
    }
}
