//! What has come of a claim, and what that rests on.

use super::Region;
use crate::expr::{Name, Values};
use crate::format::significant;
use crate::numeric::Interval;

/// What a claim rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Grounds {
    #[default]
    Proved,
    /// At the points tried, which span this range.
    Seen(Interval),
}

impl Grounds {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Seen(own), Self::Seen(other)) => Self::Seen(own.within(other)),
            (Self::Proved, grounds) | (grounds, Self::Proved) => grounds,
        }
    }

    pub fn describe(self, name: Name) -> String {
        let Self::Seen(Interval { low, high }) = self else { return "proved".into() };
        if low.is_infinite() && high.is_infinite() {
            return format!("seen numerically for every {name}");
        }
        let digits = (3..17).find(|digits| significant(low, *digits) != significant(high, *digits)).unwrap_or(3);
        format!("seen numerically for {name} from {} to {}", significant(low, digits), significant(high, digits))
    }
}

pub enum Finding {
    Holds(Grounds),
    /// The point, with the known values too.
    Fails(Values),
    /// No point could be evaluated.
    Unknown,
}

impl Finding {
    pub fn grounds(&self) -> Option<Grounds> {
        if let Self::Holds(grounds) = self { Some(*grounds) } else { None }
    }

    pub fn failure(self) -> Option<Values> {
        if let Self::Fails(point) = self { Some(point) } else { None }
    }

    /// For a claim that a gap is 0, of which bounds show only that it is small.
    pub fn only_seen(self, region: &Region) -> Self {
        self.and(|| Self::Holds(Grounds::Seen(region.coordinates[0].range)))
    }

    /// Both claims. The second is looked at only if the first stands.
    pub fn and(self, other: impl FnOnce() -> Self) -> Self {
        match (self.grounds(), self) {
            (_, failed @ Self::Fails(_)) => failed,
            (grounds, _) => match other() {
                Self::Holds(more) => grounds.map_or(Self::Unknown, |grounds| Self::Holds(grounds.and(more))),
                other => other,
            },
        }
    }

    pub fn all(findings: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::Holds(Grounds::Proved);
        for finding in findings {
            all = all.and(|| finding);
            if matches!(all, Self::Fails(_)) {
                break;
            }
        }
        all
    }
}
