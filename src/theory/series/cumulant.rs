//! Joint cumulants of the centred sums, reduced by Bartlett's identities, and the moments that follow from them.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::polynomial::{Series, ratio};
use super::{Index, Variable};

/// A derivative in θ, at θ0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Member {
    /// Of the mean log-likelihood.
    Likelihood(Index),
    /// Of log J_n.
    Jacobian(Index),
}

/// One coefficient in the series in 1/n of a joint cumulant, as a function of θ. With one member it is a mean.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cumulant {
    pub members: Vec<Member>,
    /// 0 for the leading coefficient. Only J_n, which is no plain mean, has others.
    pub correction: usize,
    /// How often it is differentiated in θ.
    pub derivative: Index,
}

impl Member {
    pub fn order(self) -> usize {
        let (Self::Likelihood(index) | Self::Jacobian(index)) = self;
        index.order()
    }

    fn raised(self, axis: usize) -> Self {
        match self {
            Self::Likelihood(index) => Self::Likelihood(index.raised(axis)),
            Self::Jacobian(index) => Self::Jacobian(index.raised(axis)),
        }
    }
}

impl Cumulant {
    /// The power of 1/θ that it has the dimension of.
    pub fn weight(&self) -> usize {
        self.members.iter().map(|member| member.order()).sum::<usize>() + self.derivative.order()
    }
}

/// A cumulant in terms of those without the score: the derivative of κ(A) is κ(A, score) plus κ(A) with each member raised in turn.
pub fn reduced(members: &[Member], correction: usize, derivative: Index) -> Series {
    let members: Vec<Member> = members.iter().copied().sorted().collect();
    match &members[..] {
        [Member::Likelihood(score)] if score.order() == 1 => Series::default(),
        // The parameters are chosen so that the information is the identity at θ0.
        [Member::Likelihood(index)] if let ([j, r], 0) = (&index.axes()[..], derivative.order()) => {
            Series::term(ratio(-i64::from(j == r), 1), 0, vec![])
        }
        [Member::Likelihood(score), rest @ ..] if let [axis] = score.axes()[..] => {
            let raise = |at: usize| [&rest[..at], &[rest[at].raised(axis)], &rest[at + 1..]].concat();
            let raised: Series = (0..rest.len()).map(|at| reduced(&raise(at), correction, derivative)).sum();
            reduced(rest, correction, derivative.raised(axis)).plus(raised.scaled(ratio(-1, 1)))
        }
        _ => Series::variable(Variable::Cumulant(Cumulant { members, correction, derivative })),
    }
}

/// The means of products of centred sums.
#[derive(Default)]
pub struct Moments(FxHashMap<(Vec<Member>, usize), Series>);

impl Moments {
    /// Sums over the block that the first member shares a cumulant with.
    pub fn of(&mut self, members: &[Member], order: usize) -> Series {
        let Some((first, rest)) = members.split_first() else { return Series::one() };
        if let Some(known) = self.0.get(&(members.to_vec(), order)) {
            return known.clone();
        }
        let blocks = (0..rest.len()).powerset().take_while(|block| block.len() <= order + 1);
        let splits = blocks.map(|block| {
            (0..rest.len()).partition_map(|at| {
                if block.contains(&at) { itertools::Either::Left(rest[at]) } else { itertools::Either::Right(rest[at]) }
            })
        });
        let term = |((block, others), count): ((Vec<Member>, Vec<Member>), usize)| {
            standardized(&[&[*first], &block[..]].concat(), order)
                .times(&self.of(&others, order), order)
                .scaled(ratio(count as i64, 1))
        };
        let moment: Series = splits.counts().into_iter().map(term).sum();
        self.0.insert((members.to_vec(), order), moment.clone());
        moment
    }
}

/// The joint cumulant of r centred sums, which is of order n^(1 − r/2).
fn standardized(members: &[Member], order: usize) -> Series {
    let corrections = if members.iter().any(|member| matches!(member, Member::Jacobian(_))) { order } else { 0 };
    // Centring takes the leading mean away.
    let term = |correction: usize| {
        Some(
            reduced(members, correction, Index::default())
                .times(&Series::term(ratio(1, 1), (members.len() + 2 * correction).checked_sub(2)?, vec![]), order),
        )
    };
    (0..=corrections).filter_map(term).sum()
}
