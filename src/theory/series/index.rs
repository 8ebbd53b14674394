//! Multi-indices: how often something is differentiated in each parameter.

use itertools::Itertools;

/// The engine's work grows quickly with the number of parameters, and its result holds for any model with that many.
const MAX_AXES: usize = 4;

/// They sort by their order first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    order: u8,
    counts: [u8; MAX_AXES],
}

impl Index {
    pub fn of(axes: impl IntoIterator<Item = usize>) -> Self {
        axes.into_iter().fold(Self::default(), Self::raised)
    }

    /// Every one of this order, for this many parameters.
    pub fn all(order: usize, size: usize) -> impl Iterator<Item = Self> {
        (0..size).combinations_with_replacement(order).map(Self::of)
    }

    pub fn raised(mut self, axis: usize) -> Self {
        self.counts[axis] += 1;
        Self { order: self.order + 1, ..self }
    }

    pub fn order(self) -> usize {
        self.order.into()
    }

    /// Each as often as it occurs.
    pub fn axes(self) -> Vec<usize> {
        (0..MAX_AXES).flat_map(|axis| std::iter::repeat_n(axis, self.counts[axis].into())).collect()
    }

    pub fn factorial(self) -> i64 {
        self.counts.iter().flat_map(|count| 1..=i64::from(*count)).product()
    }
}
