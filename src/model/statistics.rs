//! Expressions in the whole sample: written in means of the columns, or in sufficient statistics.

use super::reader::Reader;
use super::{Equation, Model, size_name};
use crate::error::Result;
use crate::expr::{Expr, Func, Name, Node};
use crate::spec::{At, Formula};

impl Model {
    /// Reads an expression in which columns stand only inside `mean` and `sd`.
    pub(super) fn read_sample_expr(&self, reader: &Reader, formula: &At<Formula>, also: &[Name]) -> Result<Expr> {
        let columns = &self.equation.columns;
        let statistics: Vec<Name> = self.statistics.iter().map(|(name, _)| *name).collect();
        let expr = reader
            .expr(formula, &[columns, &statistics, &self.frame.constant_names(), also, &[size_name()]].concat())?;
        let bare = expr.rewrite(&mut |part| {
            matches!(part.node(), Node::Call(Func::Mean | Func::Sd, _)).then(|| Expr::sym("@aggregate"))
        });
        if let Some(column) = columns.iter().find(|column| bare.has(**column)) {
            return Err(reader
                .place(formula)
                .error(format!("the column `{column}` stands outside `mean` and `sd`"))
                .help(format!("write mean({column}), or the mean of an expression in it")));
        }
        self.unnested(&expr).ok_or_else(|| {
            reader
                .place(formula)
                .error("this mean of a function of other means cannot be taken apart")
                .help("inside `mean`, other means may occur only in sums, products and whole powers")
        })
    }

    /// Rewrites a mean that holds other means, and an `sd` that holds the parameter, in plain means.
    fn unnested(&self, expr: &Expr) -> Option<Expr> {
        let mut possible = true;
        let plain = expr.rewrite(&mut |part| match part.node() {
            Node::Call(Func::Sd, inner)
                if inner.has_any(&self.frame.parameter_names()) || self.in_means(inner).aggregates() =>
            {
                self.unnested(&inner.sd_from_means()).or_else(|| {
                    possible = false;
                    None
                })
            }
            Node::Call(Func::Mean, inner) if self.in_means(inner).aggregates() => {
                let (hidden, means) = hide_means(&self.in_means(inner));
                let linear = self.linear_mean(&hidden).filter(|linear| {
                    linear.arguments_of(&[Func::Mean]).iter().all(|part| means.iter().all(|(name, _)| !part.has(*name)))
                });
                possible &= linear.is_some();
                linear.map(|linear| linear.with_all(&means))
            }
            _ => None,
        });
        possible.then_some(plain)
    }

    /// The mean as a sum of means of products.
    fn linear_mean(&self, inner: &Expr) -> Option<Expr> {
        Some(inner.expand_in(&self.equation.columns, 200)?.into_iter().map(|(part, factor)| part.mean() * factor).sum())
    }

    /// Replaces each statistic by its definition.
    pub fn in_means(&self, expr: &Expr) -> Expr {
        expr.with_all(&self.statistics)
    }

    /// The expression in the columns of an equation for statistics, if it depends on the data through them alone.
    pub fn in_statistics(&self, expr: &Expr, equation: &Equation) -> Option<Expr> {
        let (given, others): (Vec<_>, Vec<_>) =
            self.statistics.iter().cloned().partition(|(name, _)| equation.columns.contains(name));
        let expr = expr.with_all(&others);
        if !expr.aggregates() {
            return Some(expr);
        }
        let mut atoms: Vec<Expr> = Vec::new();
        let mut in_atoms = |expr: &Expr| {
            let linear = expr
                .without_sd()
                .rewrite(&mut |part| self.linear_mean(&self.domain.simplify(part.argument_of(Func::Mean)?)));
            linear.rewrite(&mut |part| {
                part.argument_of(Func::Mean)?;
                atoms.extend((!atoms.contains(part)).then(|| part.clone()));
                atoms.iter().position(|atom| atom == part).map(|index| mean_name(index).into())
            })
        };
        let (sides, target) = (
            given.iter().map(|(name, definition)| (in_atoms(definition), Expr::sym(*name))).collect(),
            in_atoms(&expr),
        );
        let names: Vec<Name> = (0..atoms.len()).map(mean_name).collect();
        let solved = equation.domain.eliminate(sides, &names, |_, _| None)?;
        let values: Vec<(Name, Expr)> = solved.into_iter().map(|(name, inverse)| (name, inverse.value)).collect();
        // Part by part, so that a repair factor keeps its shape.
        fn reduce(part: &Expr, names: &[Name], equation: &Equation) -> Expr {
            let inner =
                part.map_children(
                    |child| if child.has_any(names) { reduce(child, names, equation) } else { child.clone() },
                );
            if inner.has_any(names) { equation.domain.simplify(&inner) } else { inner }
        }
        Some(reduce(&target.with_all(&values), &names, equation)).filter(|reduced| !reduced.has_any(&names))
    }
}

fn mean_name(index: usize) -> Name {
    format!("@mean{index}").as_str().into()
}

/// Replaces each `mean` and `sd` by a name, and returns the names' meanings.
pub fn hide_means(expr: &Expr) -> (Expr, Vec<(Name, Expr)>) {
    let mut meanings = Vec::new();
    let hidden = expr.rewrite(&mut |part| {
        matches!(part.node(), Node::Call(Func::Mean | Func::Sd, _)).then(|| {
            meanings.push((mean_name(meanings.len()), part.clone()));
            mean_name(meanings.len() - 1).into()
        })
    });
    (hidden, meanings)
}

impl Expr {
    pub fn without_sd(&self) -> Expr {
        self.rewrite(&mut |part| part.argument_of(Func::Sd).map(Expr::sd_from_means))
    }
}
