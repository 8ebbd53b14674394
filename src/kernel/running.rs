//! A costly integral of which only the upper end moves. One mesh over the whole range serves every end.

use itertools::Itertools;

use super::integral::Integrand;
use crate::expr::{Binder, Expr, Name, Node, Values};
use crate::numeric::chebyshev::Polynomial;
use crate::numeric::{Axis, Interval, Row};

pub struct Running {
    axis: Axis,
    pieces: Vec<Piece>,
    /// The logarithm of the pieces' unit.
    height: f64,
    /// That of the whole integral, which holds for each part of it.
    error: f64,
}

struct Piece {
    span: Interval,
    /// The integral up to its low end.
    before: f64,
    integrand: Polynomial,
}

impl Running {
    /// For an end that is the last of the `names`, and stays within the `range`.
    pub fn new(expr: &Expr, names: &[Name], range: Interval, known: &Values) -> Option<Self> {
        let Node::Bind(Binder::Integral, x, [body, low, high]) = expr.node() else { return None };
        let is_fixed = names.iter().all(|name| name == x || !body.has(*name)) && !low.has_any(names);
        (is_fixed && !body.is_closed_form() && high.as_name() == names.last().copied()).then_some(())?;
        (low.value(known) == range.low).then_some(())?;
        let (whole, mesh) =
            Integrand::new(&body.integral(*x, low, &Expr::decimal(range.high)), &[], known).on_mesh()?;
        let pieces = mesh.panels.iter().scan(0.0, |sum, panel| {
            let ((samples, sums), span) = (&panel.rows[0], Interval::new(panel.low, panel.high));
            Some(Piece {
                span,
                before: std::mem::replace(sum, *sum + sums.mass),
                integrand: Polynomial::through(samples),
            })
        });
        Some(Self { axis: whole.axis?, pieces: pieces.collect_vec(), height: whole.height, error: whole.error })
    }

    /// The values, and their errors.
    pub fn estimates(&self, ends: &Row) -> [Row; 2] {
        let up_to = |end: f64| {
            let v = self.axis.coordinate(end);
            let Piece { span, before, integrand } =
                &self.pieces[self.pieces.partition_point(|piece| piece.span.low <= v).saturating_sub(1)];
            let half = (span.high - span.low) / 2.0;
            before + half * (integrand.area(((v - span.low) / half - 1.0).clamp(-1.0, 1.0)) - integrand.area(-1.0))
        };
        [Row(ends.map(|end| up_to(end) * self.height.exp())), Row::splat(self.error * self.height.exp())]
    }
}
