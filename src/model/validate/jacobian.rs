//! Transformations are one-to-one, and Jacobians positive, wherever the data can fall.

use itertools::Itertools;

use crate::error::{Place, Result};
use crate::expr::{Expr, Name, Values};
use crate::kernel::{Evaluator, Finding};
use crate::model::{Equation, Form, Jacobian, Model, size_name};
use crate::numeric::Interval;

const MONOTONE: &str = "use one that is monotone wherever the data can fall";

fn has_values(expr: &Expr, equation: &Equation, model: &Model) -> bool {
    let is_known = |name: &Name| {
        model.frame.values.contains_key(name)
            || equation.columns.contains(name)
            || *name == size_name()
            || model.frame.parameter_names().contains(name)
    };
    expr.names().iter().all(is_known)
}

fn such_as(expr: &Expr, point: Option<Values>, equation: &Equation) -> String {
    let data = point.map(|point| equation.outcomes.describe_data(expr, &point)).filter(|data| !data.is_empty());
    data.map(|data| format!(", such as {data}")).unwrap_or_default()
}

fn defined(expr: &Expr, equation: &Equation, place: &Place) -> Result<()> {
    equation.outcomes.defined(expr).failure().map_or(Ok(()), |point| {
        Err(place
            .error(format!(
                "this is not defined for every value that the data can take{}",
                such_as(expr, Some(point), equation)
            ))
            .help("a logarithm or a root needs a positive argument"))
    })
}

pub fn steady_weight(weight: &Expr, equation: &Equation, model: &Model, place: &Place) -> Result<()> {
    if !has_values(weight, equation, model) {
        return Ok(());
    }
    defined(weight, equation, place)?;
    // A factor in the covariates alone is a constant of each row.
    let is_constant = |factor: &Expr| factor.has_any(&equation.design.names) && !factor.has_any(equation.responses());
    let point = match equation.outcomes.keeps_sign(&weight.split_factors(is_constant).1) {
        Some((_, Finding::Holds(_))) => return Ok(()),
        other => other.and_then(|(_, finding)| finding.failure()),
    };
    let message = format!(
        "this transformation is not one-to-one: its derivative is 0 or takes the other sign for some data{}",
        such_as(weight, point, equation)
    );
    Err(place.error(message).help(MONOTONE))
}

/// `transforms` holds each coordinate's new value, with a place if the file gives one.
pub fn one_to_one(transforms: &[(Expr, Option<Place>)], equation: &Equation, model: &Model) -> Result<()> {
    let given = || {
        transforms
            .iter()
            .filter(|(value, _)| has_values(value, equation, model))
            .filter_map(|(value, place)| Some((value, place.as_ref()?)))
    };
    for (value, place) in given() {
        defined(value, equation, place)?;
        let [column] = equation.responses().iter().filter(|column| value.has(**column)).collect_vec()[..] else {
            continue;
        };
        steady_weight(&value.diff(*column), equation, model, place)?;
        if folds_at_a_pole(value, *column, equation, model) {
            return Err(place
                .error("this transformation is not one-to-one: it takes the same values on both sides of a pole")
                .help(MONOTONE));
        }
    }
    let matrix = transforms
        .iter()
        .map(|(value, _)| equation.responses().iter().map(|column| value.diff(*column)).collect())
        .collect_vec();
    given().next_back().map_or(Ok(()), |(_, place)| steady_weight(&Expr::determinant(&matrix), equation, model, place))
}

/// A pole, as in tan(x), can fold the line though the derivative keeps its sign. It need not, as 1/x shows.
fn folds_at_a_pole(value: &Expr, column: Name, equation: &Equation, model: &Model) -> bool {
    let mut known = model.frame.values_with_size(5);
    let example = equation.outcomes.examples(&model.frame.values_at(&model.points()[0])).next();
    known.extend(example.into_iter().flatten().filter(|(name, _)| equation.design.names.contains(name)));
    let poles = value.poles(column, &known, equation.domain.range(&column.into()));
    if poles.is_empty() {
        return false;
    }
    let (datum, points) = equation.outcomes.points(&column.into());
    let data = points.iter().map(|point| datum.value(point)).filter(|x| x.is_finite()).collect_vec();
    let reached = data.iter().fold(Interval::NONE, |reached, x| reached.hull(Interval::at(*x)));
    let beside = poles.iter().flat_map(|pole| [-1e-9, 1e-9].map(|step| pole + step * pole.abs().max(1e-9)));
    let xs = data.iter().copied().chain(beside.filter(|x| reached.contains(*x))).sorted_by(f64::total_cmp);
    let ys = xs
        .map(|x| Evaluator::new(known.clone()).with(column, x).enclosure(value))
        .filter(|y| y.width().is_finite())
        .collect_vec();
    let steps = |rises: bool| {
        ys.iter()
            .circular_tuple_windows()
            .filter(|(y, next)| if rises { next.low > y.high } else { next.high < y.low })
            .count()
    };
    steps(true).min(steps(false)) > 1
}

pub fn positive_jacobian(jacobian: &Jacobian, model: &Model, place: &Place) -> Result<()> {
    let Form::Given(expr) = &jacobian.form else { return Ok(()) };
    let (expr, outcomes) = (model.in_means(expr), model.equation.outcomes.crossed());
    if expr.has("jeffreys".into()) && !model.frame.values.contains_key(&Name::from("jeffreys")) {
        return Err(place
            .error("`jeffreys` is a word, and cannot be part of an expression")
            .help("write the prior out; `derive` shows the information"));
    } else if !has_values(&expr, &model.equation, model) {
        return Ok(());
    }
    let undefined = (!expr.aggregates()).then(|| outcomes.defined(&expr).failure()).flatten();
    let zero = || (!outcomes.is_felt(&expr)).then(|| model.frame.values_at(&model.points()[0]));
    undefined.or_else(|| outcomes.never_negative(&expr).failure()).or_else(zero).map_or(Ok(()), |point| {
        Err(place
            .error(format!("this is not positive at {}", outcomes.describe(&point)))
            .help("a Jacobian or a prior must be positive on the parameter's whole range"))
    })
}
