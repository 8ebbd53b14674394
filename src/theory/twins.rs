//! Finds another value of the parameter that gives the data the same law. The density then has a second mode for every n.

use itertools::Itertools;

use super::Theory;
use super::relabel::{holds_in_every_row, twin_by_descent};
use crate::expr::{Expr, Name, Node};
use crate::format::significant;
use crate::kernel::Bounds;
use crate::model::Point;
use crate::numeric::Interval;

/// A function of θ is searched on at most this many boxes.
const MAX_BOXES: usize = 200;

impl Theory<'_> {
    /// Why no expansion holds at θ, if it has a twin.
    pub(super) fn ambiguity(&self, point: &[f64]) -> Option<String> {
        let along =
            |index: usize| Some([&point[..index], &[self.twin_along(index, point)?], &point[index + 1..]].concat());
        let across = || (point.len() > 1).then(|| twin_by_descent(self.model, point))?;
        let search = || (0..point.len()).find_map(along).or_else(across);
        let twin: Point =
            self.remembered(&self.kept.twins, point.iter().map(|value| value.to_bits()).collect(), search)?;
        let [own, twin] = [point, &twin].map(|point| {
            let each =
                self.parameters.iter().zip(point).map(|(name, value)| format!("{name} = {}", significant(*value, 6)));
            if point.len() > 1 { format!("({})", each.format(", ")) } else { each.collect() }
        });
        Some(format!("{own} and {twin} give the data the same law, so they cannot be told apart"))
    }

    /// Another value of one parameter, with the others held.
    fn twin_along(&self, index: usize, point: &[f64]) -> Option<f64> {
        let (frame, equation) = (&self.model.frame, &self.model.equation);
        let (name, theta, known) = (self.parameters[index], point[index], frame.values_at(point));
        // The law can only repeat where each function that it takes θ through does, up to its sign.
        let repeats = |part: &Expr| {
            let value = Expr::decimal(part.value(&known));
            [part - &value, part + value].map(|gap| {
                Bounds::new(&gap, &[name], &known).zeros_within(&[], frame.parameters[index].range, MAX_BOXES)
            })
        };
        let folds = self.remembered(&self.kept.folds, name, || self.find_folds(name));
        let others = folds.iter().flat_map(repeats).flatten();
        let mut others = others.filter(|other| (other - theta).abs() > 1e-6 * theta.abs().max(1e-9)).peekable();
        others.peek()?;
        let laws = equation
            .outcomes
            .examples(&known)
            .map(|data| Bounds::new(&equation.log_density.overflow_free(), &[name], &data));
        let laws = laws.collect_vec();
        let gaps = |other: f64| {
            let near = |x: f64| [Interval::around(x, 1e-14 * x.abs())];
            laws.iter()
                .map(move |law| law.over(&near(other)) - law.over(&near(theta)))
                .filter(|gap| gap.width().is_finite())
        };
        let is_twin = |other: &f64| {
            let between = gaps(theta + 0.37 * (other - theta)).map(|gap| gap.abs().low).fold(0.0, f64::max);
            gaps(*other).count() > 1 && gaps(*other).all(|gap| gap.abs().low == 0.0 && gap.width() < 1e-6 * between)
        };
        let moved = |other: &f64| [&point[..index], &[*other], &point[index + 1..]].concat();
        let twins = others.filter(|other| frame.contains(&moved(other))).filter(is_twin);
        twins
            .filter(|other| holds_in_every_row(self.model, point, &moved(other)))
            .min_by(|a, b| (a - theta).abs().total_cmp(&(b - theta).abs()))
    }

    /// The largest parts of the log density that hold θ and no data, unless they plainly keep rising or falling and keep their sign.
    fn find_folds(&self, theta: Name) -> Vec<Expr> {
        let equation = &self.model.equation;
        let is_free = |part: &Expr| !part.has_any(&equation.columns);
        // What repeats for every row repeats for one, and a covariate that is 0 would hide it.
        let table = &equation.design.table;
        let row = (0..table.height()).min_by_key(|row| table.row(*row).iter().filter(|cell| **cell == 0.0).count());
        let log_density = equation.log_density.with_all(&table.exact(row.unwrap_or(0)));
        let parts = log_density.find(|part| !is_free(part)).into_iter().flat_map(|part| match part.node() {
            Node::Add(_) => vec![part.split_terms(is_free).0],
            Node::Mul(_) => vec![part.split_factors(is_free).0],
            node => node.children().iter().filter(|child| is_free(child)).cloned().collect(),
        });
        let is_monotone = |part: &Expr| {
            equation.domain.sign(&part.diff(theta)).is_some()
                && part.breaks(&[theta]).iter().all(|pole| equation.domain.sign(pole).is_some())
        };
        let parts = parts.filter(|part| part.has(theta) && part.is_closed_form()).unique();
        parts
            .filter(|part| !is_monotone(part) || equation.domain.sign(part).is_none())
            .sorted_by_key(Expr::size)
            .take(4)
            .collect()
    }
}
