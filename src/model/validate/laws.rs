//! An equation is a law for every value of the parameter.

use itertools::Itertools;

use crate::algebra::Domain;
use crate::error::{Error, Place, Result};
use crate::expr::{Expr, Name, Values};
use crate::format::significant;
use crate::kernel::{Doubt, Evaluator, Finding, Grounds, Wanted};
use crate::model::draw::Family;
use crate::model::system::{Column, System};
use crate::model::{Draw, Frame, Outcomes};
use crate::numeric::Interval;

const NARROW: &str = "correct it, or narrow the parameter's range";

/// Shapes are in range, densities have mass 1, and the columns are numbers.
pub fn laws(system: &System, outcomes: &Outcomes, domain: &Domain, frame: &Frame) -> Result<()> {
    for (expr, what, place) in frame.design.positive.iter().chain(&system.positive) {
        in_every_row(
            expr,
            frame,
            |value| value.max(0.0) == 0.0,
            |row| place.error(format!("{what} is not positive {row}")),
        )?;
        let is_zero = |point: &Values| Evaluator::new(point.clone()).enclosure(expr) == Interval::at(0.0);
        let wanted = frame.points.iter().map(|point| frame.values_at(point));
        let negative = outcomes.defined(expr).and(|| outcomes.never_negative(expr)).failure();
        if let Some(point) = negative.or_else(|| wanted.into_iter().find(is_zero)) {
            return Err(place.error(format!("{what} is not positive at {}", outcomes.describe(&point))).help(NARROW));
        }
    }
    for column in &system.columns {
        let not_a_number = |point: Values| {
            column.place.error(format!(
                "`{}` is not a number for some noise at {}",
                column.name,
                outcomes.describe(&point)
            ))
        };
        match &column.draw {
            Some(draw) if draw.family == Family::Density => density(column, draw, outcomes, domain, frame)?,
            Some(draw) if draw.family == Family::Binomial => {
                let fault = |row| column.place.error(format!("the size of `binomial` is not a whole number {row}"));
                in_every_row(&draw.shapes[0], frame, |size| size.fract() != 0.0, fault)?;
                let (size, points) = outcomes.points(&draw.shapes[0]);
                if let Some(point) = points.into_iter().find(|point| size.value(point).fract() != 0.0) {
                    return Err(not_a_number(point).help("the size of `binomial` must be a whole number"));
                }
            }
            _ => outcomes
                .defined(&column.value)
                .failure()
                .map_or(Ok(()), |point| Err(not_a_number(point).help(NARROW)))?,
        }
    }
    Ok(())
}

/// Fails at the first row of the design where a function of the fixed covariates is wrong, at the first point.
fn in_every_row(expr: &Expr, frame: &Frame, is_wrong: fn(f64) -> bool, fault: impl Fn(String) -> Error) -> Result<()> {
    let (known, table) = (frame.values_at(&frame.points[0]), &frame.design.table);
    let is_known = |name: &Name| known.contains_key(name) || table.names.contains(name);
    // At a point that has nothing to do with the data, a probability may well round to 1.
    let is_idle = frame.design.is_observed && expr.has_any(&frame.parameter_names());
    let applies = !is_idle && expr.has_any(&table.names) && expr.names().iter().all(is_known);
    let Some(row) = applies.then(|| frame.design.first_row(expr, &known, is_wrong)).flatten() else { return Ok(()) };
    let values = table.values(row).into_iter().chain(known).filter(|(name, _)| expr.has(*name));
    let values = values.map(|(name, value)| format!("{name} = {}", significant(value, 10))).join(", ");
    let source = if frame.design.is_observed { "data" } else { "design" };
    Err(fault(format!("in row {} of the {source}, at {values}", row + 1)))
}

fn density(column: &Column, draw: &Draw, outcomes: &Outcomes, domain: &Domain, frame: &Frame) -> Result<()> {
    const WANTED: Wanted = Wanted { share: 1e-7, ..Wanted::SIGN };
    let (density, [low, high]) = (draw.density(), draw.ends());
    let fault = |problem: String, point: &Values| {
        column.place.error(format!("the density of `{}` {problem} at {}", column.name, outcomes.describe(point)))
    };
    if let Some(point) = outcomes.defined(&density).failure() {
        return Err(fault("is not defined in places".into(), &point).help(NARROW));
    } else if let Some(point) = outcomes.never_negative(&density).failure() {
        return Err(fault("is negative in places".into(), &point).help(NARROW));
    }
    let closed = domain.integrate(&density, draw.name, &low, &high).map(|mass| domain.simplify(&frame.settle(&mass)));
    let by_quadrature = || {
        let (fixed, varying) = density.split_factors(|factor| !factor.has(draw.name) && !factor.is_closed_form());
        fixed * varying.integral(draw.name, &low, &high)
    };
    let (mass, points) = match closed {
        Some(mass) if mass.is_one() => return Ok(()),
        mass => outcomes.points(&mass.unwrap_or_else(by_quadrature)),
    };
    let wrong = points.iter().find_map(|point| match Evaluator::new(point.clone()).estimate(&mass, WANTED) {
        // Far from the ordinary values, rounding may leave quadrature nothing to see.
        Ok(own) if own.value == 0.0 && !mass.is_closed_form() && *point != points[0] => None,
        Ok(mass) => ((mass.value - 1.0).abs() > 1e-6).then(|| (significant(mass.value, 6), point)),
        Err(doubt) => (doubt == Doubt::Diverges).then(|| ("infinity".into(), point)),
    });
    wrong.map_or(Ok(()), |(mass, point)| {
        Err(fault(format!("integrates to {mass}, not 1,"), point)
            .help("check its normalizing constant and its `support`"))
    })
}

/// At each θ the determinant `stretch` keeps its sign, and the `inverse` gives the draws back.
pub fn invertible(
    place: &Place,
    stretch: &Expr,
    inverse: &[(Name, Expr)],
    draws: &[Draw],
    outcomes: &Outcomes,
    frame: &Frame,
) -> Result<Grounds> {
    let parameters = frame.parameter_names();
    let is_random = |factor: &Expr| {
        factor.names().iter().any(|name| {
            !frame.values.contains_key(name) && !parameters.contains(name) && !frame.design.names.contains(name)
        })
    };
    let varying = stretch.split_factors(is_random).0;
    let usual = |draw: &Draw| {
        let [low, high] = draw.ends().map(|end| end.value(&frame.values));
        (draw.name, Expr::decimal(Interval::new(low, high).point(0.37).0))
    };
    // Its sign may differ from one θ to another, so failing all else it is held to that at one value of the noise.
    let keeps_sign = || match outcomes.sign(&varying) {
        Some((_, grounds)) => Finding::Holds(grounds),
        None if !outcomes.is_felt(&varying) => Finding::Unknown,
        None => outcomes.never_negative(&(&varying * varying.with_all(&draws.iter().map(usual).collect::<Vec<_>>()))),
    };
    // An inverse in closed form undoes each step, but a pole may still lead a root astray.
    let roots = inverse.iter().filter(|(_, value)| !value.is_closed_form());
    let returns = || Finding::all(roots.map(|(name, value)| outcomes.equal(&Expr::sym(*name), value, &1.into())));
    let point = match if stretch.is_zero() { Finding::Unknown } else { keeps_sign().and(returns) } {
        Finding::Holds(grounds) => return Ok(grounds),
        Finding::Fails(point) => point,
        Finding::Unknown => frame.values_at(&frame.points[0]),
    };
    Err(place
        .error(format!("the equation is not one-to-one in its noise at {}", outcomes.describe(&point)))
        .help("it must be monotone in the noise; otherwise give the column by `density`"))
}
