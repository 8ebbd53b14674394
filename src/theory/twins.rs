//! Finds another value of the parameter that gives the data the same law. The density then has a second mode for every n.

use itertools::Itertools;

use super::Theory;
use crate::expr::{Expr, Node};
use crate::format::significant;
use crate::kernel::Bounds;
use crate::numeric::Interval;

/// A function of θ is searched on at most this many boxes.
const MAX_BOXES: usize = 200;

impl Theory<'_> {
    /// Why no expansion holds at θ, if it has a twin.
    pub(super) fn ambiguity(&self, theta: f64) -> Option<String> {
        let twin = (*self.twins.borrow_mut().entry(theta.to_bits()).or_insert_with(|| self.twin(theta)))?;
        let [name, own, twin] = [self.model.theta().to_string(), significant(theta, 6), significant(twin, 6)];
        Some(format!("{name} = {own} and {name} = {twin} give the data the same law, so they cannot be told apart"))
    }

    fn twin(&self, theta: f64) -> Option<f64> {
        let (frame, equation, name) = (&self.model.frame, &self.model.equation, self.model.theta());
        let known = frame.values_at(&[theta]);
        // The law can only repeat where each function that it takes θ through does, up to its sign.
        let repeats = |part: &Expr| {
            let value = Expr::decimal(part.value(&known));
            [part - &value, part + value]
                .map(|gap| Bounds::new(&gap, &[name], &known).zeros_within(&[], frame.range(), MAX_BOXES))
        };
        let others = self.folds.get_or_init(|| self.find_folds()).iter().flat_map(repeats).flatten();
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
        others.filter(is_twin).min_by(|a, b| (a - theta).abs().total_cmp(&(b - theta).abs()))
    }

    /// The largest parts of the log density that hold θ and no data, unless they plainly keep rising or falling and keep their sign.
    fn find_folds(&self) -> Vec<Expr> {
        let (equation, theta) = (&self.model.equation, self.model.theta());
        let is_free = |part: &Expr| !part.has_any(&equation.columns);
        let parts = equation.log_density.find(|part| !is_free(part)).into_iter().flat_map(|part| match part.node() {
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
