//! Catches a wrong file before it gives a wrong answer, by trying its claims at many points.

use itertools::Itertools;
use rand::SeedableRng;

use super::law::Family;
use super::reader::Reader;
use super::scatter::{Scatter, TRIAL_SIZE};
use super::system::System;
use super::{Equation, Frame, Generator, Jacobian, Model, Sampler, hide_means, size_name};
use crate::error::{Place, Result, quoted};
use crate::expr::{Expr, Name};
use crate::format::significant;
use crate::kernel::Program;
use crate::numeric::special::kolmogorov_p_value;
use crate::numeric::{LANES, Row};
use crate::spec::{At, Spec};

pub fn outline(spec: &Spec, reader: &Reader) -> Result<()> {
    let top = reader.place_of(0..0);
    if let Some((key, span, _)) = spec.model.candidate_keys().into_iter().next() {
        Err(reader
            .place_of(span)
            .error(format!("`{key}` does not belong in `[model]`"))
            .help("move it to a `[candidate.NAME]` section"))
    } else if spec.model.column_keys().next().is_none() {
        Err(top
            .error("the file has no model")
            .help("add a `[model]` section with `law.x`, with `density.x`, or with `noise.u` and `data.x`"))
    } else if spec.candidate.is_empty() {
        Err(top.error("the file has no candidate").help("add the line [candidate.simple] for the model's own equation"))
    } else {
        Ok(())
    }
}

/// Shapes are in range, densities have mass 1, and the columns are numbers.
pub fn laws(system: &System, scatter: &Scatter, frame: &Frame) -> Result<()> {
    // Several parameters need not fill their box, so their laws are checked where they are used.
    if frame.parameters.len() > 1 {
        return Ok(());
    }
    let narrow = "correct it, or narrow the parameter's range";
    for (expr, what, place) in &system.positive {
        let is_free = !system.columns.iter().any(|column| expr.has(column.name));
        if let Some(at) = scatter
            .values(expr)
            .iter()
            .position(|value| *value <= 0.0 && (is_free || *value < 0.0) || (value.is_nan() && is_free))
        {
            return Err(place.error(format!("{what} is not positive at {}", scatter.describe(at))).help(narrow));
        }
    }
    for column in &system.columns {
        if let Some(draw) = column.draw.as_ref().filter(|draw| draw.family == Family::Density) {
            let [low, high] = draw.ends();
            let [masses, sizes] = [draw.density(), draw.density().abs()]
                .map(|body| scatter.values(&body.integral(draw.name, &low, &high)));
            let wrong: Vec<usize> =
                (0..masses.len()).filter(|at| (masses[*at] - 1.0).abs() > 1e-6 || masses[*at].is_nan()).collect();
            // At the range's far ends, a density may pile up beyond what floating point can integrate.
            if let Some(&at) = wrong
                .iter()
                .find(|at| masses[**at].is_finite() && (masses[**at] - 1.0).abs() > 1e-4)
                .or(wrong.first().filter(|_| 2 * wrong.len() > masses.len()))
            {
                let message = format!(
                    "the density of `{}` integrates to {}, not 1, at {}",
                    column.name,
                    significant(masses[at], 6),
                    scatter.describe(at)
                );
                return Err(column.place.error(message).help("check its normalizing constant and its `support`"));
            } else if let Some(at) = (0..masses.len()).find(|at| sizes[*at] > masses[*at] + 1e-6) {
                return Err(column
                    .place
                    .error(format!(
                        "the density of `{}` is negative in places at {}",
                        column.name,
                        scatter.describe(at)
                    ))
                    .help(narrow));
            }
        } else if let Some(at) = scatter.values(&column.name.into()).iter().position(|value| value.is_nan()) {
            let whole = column.draw.as_ref().is_some_and(|draw| draw.family == Family::Binomial);
            let help = if whole { "the size of `binomial` must be a whole number" } else { narrow };
            return Err(column
                .place
                .error(format!("`{}` is not a number for some noise at {}", column.name, scatter.describe(at)))
                .help(help));
        }
    }
    Ok(())
}

pub fn invertible(
    place: &Place,
    stretch: &Expr,
    inverse: &[(Name, Expr)],
    scatter: &Scatter,
    frame: &Frame,
) -> Result<()> {
    let signs = scatter.values(stretch);
    let folds =
        (0..signs.len()).into_group_map_by(|at| scatter.theta(*at).to_bits()).into_values().filter_map(|same_theta| {
            let has = |sign: f64| same_theta.iter().any(|at| signs[*at] * sign > 0.0);
            (has(1.0) == has(-1.0) && same_theta.iter().any(|at| signs[*at].is_finite())).then_some(same_theta[0])
        });
    let lost = inverse
        .iter()
        .filter_map(|(name, value)| scatter.difference(&Expr::sym(*name), value))
        .filter(|_| frame.parameters.len() == 1);
    match folds.chain(lost).min() {
        Some(at) => Err(place
            .error(format!("the equation is not one-to-one in its noise at {}", scatter.describe(at)))
            .help("it must be monotone in the noise; otherwise give the column by `density`")),
        None => Ok(()),
    }
}

pub fn informative(equation: &Equation, frame: &Frame) -> Result<()> {
    for theta in frame.parameter_names() {
        let is_flat = || {
            frame.parameters.len() == 1
                && equation
                    .scatter
                    .values(&equation.log_density.diff(theta))
                    .iter()
                    .all(|score| score.abs() < 1e-13 || score.is_nan())
        };
        if !equation.support_moves && (!equation.log_density.has(theta) || is_flat()) {
            return Err(equation
                .place
                .error(format!("the law of the data does not depend on `{theta}`, so they hold no information on it"))
                .help("use the parameter in the model"));
        }
    }
    Ok(())
}

pub fn same_model(equation: &Equation, model: &Model, candidate: &At<String>) -> Result<()> {
    let (own, theirs) = (equation.log_density.exp(), model.equation.log_density.exp());
    let differs = |scatter: &Scatter| scatter.difference(&(&own / &theirs), &1.into()).map(|at| scatter.describe(at));
    let outside = |a: &Equation, b: &Equation| {
        b.constraints
            .iter()
            .find_map(|gap| a.scatter.values(gap).iter().position(|gap| *gap < -1e-9).map(|at| a.scatter.describe(at)))
    };
    match differs(&model.equation.scatter)
        .or_else(|| outside(&model.equation, equation))
        .or_else(|| outside(equation, &model.equation))
    {
        Some(point) => {
            let message = format!(
                "the equation of `{}` gives the data another law than the model does, at {point}",
                candidate.value
            );
            Err(equation
                .place
                .error(message)
                .help("every candidate must describe the same model; put another model in its own file"))
        }
        None => Ok(()),
    }
}

/// The statistics have the stated law, and that law has the model's likelihood.
pub fn sufficient(equation: &Equation, model: &Model) -> Result<()> {
    let (theta, scatter) = (model.theta(), &model.equation.scatter);
    if let Some(column) = wrong_law(equation, model) {
        let message = format!("this is not the law that the model gives `{}`", column.name);
        return Err(column
            .place
            .error(message)
            .help("check the degrees of freedom, the scale, and the statistic's definition"));
    }
    let whole = model.equation.log_density.diff(theta).mean() * size_name();
    let reduced = model.in_means(&equation.log_density.diff(theta));
    if model.equation.support_moves || !scatter.agree(&whole, &reduced) || !scatter.shifted().agree(&whole, &reduced) {
        let message = format!(
            "the likelihood of {} is not the model's: the statistics are not sufficient, or their law is slightly off",
            quoted(&equation.columns)
        );
        return Err(equation
            .place
            .error(message)
            .help("add the statistics that the likelihood also depends on, and check the degrees of freedom"));
    }
    Ok(())
}

/// A column whose draws differ from those of the statistic that it stands for, by a two-sample Kolmogorov test.
fn wrong_law<'a>(equation: &'a Equation, model: &Model) -> Option<&'a super::system::Column> {
    const ROUNDS: usize = 24;
    let mut known = model.frame.values_at(model.points()[0]);
    known.insert(size_name(), TRIAL_SIZE as f64);
    let mut generator = Generator::seed_from_u64(2);
    let [mut stated, mut raw] =
        [equation, &model.equation].map(|equation| Sampler::new(&equation.draws, &equation.generated, &[], &known));
    equation.system.columns.iter().enumerate().find_map(|(index, column)| {
        let (outer, means) = hide_means(&model.in_means(&column.name.into()).without_sd());
        let (names, inner): (Vec<Name>, Vec<Expr>) =
            means.iter().map(|(name, mean)| (*name, mean.node().children()[0].clone())).unzip();
        let (mut inner, mut outer) = (
            Program::of_names(&model.equation.columns, &inner, &known).machine(),
            Program::of_names(&names, &[outer], &known).machine(),
        );
        let mut pooled = Vec::new();
        for _ in 0..ROUNDS {
            let mut means = vec![Row::ZERO; names.len()];
            for _ in 0..TRIAL_SIZE {
                let terms = inner.call(&raw.draw(&mut generator).outputs().copied().collect_vec());
                means
                    .iter_mut()
                    .zip(terms.outputs())
                    .for_each(|(mean, term)| mean.update(|lane, sum| sum + term[lane] / TRIAL_SIZE as f64));
            }
            pooled.extend(outer.call(&means).output(0).map(|value| (value, 1)));
            pooled.extend(stated.draw(&mut generator).output(index).map(|value| (value, -1)));
        }
        pooled.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let lead = pooled
            .iter()
            .scan(0i32, |lead, (_, side)| {
                *lead += side;
                Some(lead.abs())
            })
            .max()?;
        let count = (ROUNDS * LANES) as f64;
        (kolmogorov_p_value(f64::from(lead) / count, count / 2.0) < 1e-8).then_some(column)
    })
}

fn has_values(expr: &Expr, equation: &Equation, model: &Model) -> bool {
    let is_known = |name: &Name| {
        model.frame.values.contains_key(name)
            || equation.columns.contains(name)
            || [size_name(), model.theta()].contains(name)
    };
    expr.names().iter().all(is_known)
}

pub fn steady_weight(weight: &Expr, equation: &Equation, model: &Model, place: &Place) -> Result<()> {
    if !has_values(weight, equation, model) {
        Ok(())
    } else if equation.scatter.values(weight).iter().any(|value| value.is_nan()) {
        Err(place
            .error("this is not defined for every value that the data can take")
            .help("a logarithm or a root needs a positive argument"))
    } else if equation.scatter.sign(weight).is_none() {
        Err(place
            .error("this transformation is not one-to-one: its derivative changes sign, or is 0")
            .help("use one that is monotone wherever the data can fall"))
    } else {
        Ok(())
    }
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
        steady_weight(&(value.abs() + 1), equation, model, place)?;
        let [column] = equation.columns.iter().filter(|column| value.has(**column)).collect_vec()[..] else { continue };
        steady_weight(&value.diff(*column), equation, model, place)?;
        // A pole, as in tan(x), can fold the line though the derivative keeps its sign.
        let (xs, ys) = (
            equation.scatter.values(&Expr::sym(*column)),
            equation.scatter.values(&(value * equation.scatter.sign(&value.diff(*column)).unwrap_or(1))),
        );
        let in_order = xs
            .into_iter()
            .zip(ys)
            .filter(|(x, y)| (x + y).is_finite())
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, y)| y)
            .collect_vec();
        let falls =
            in_order.iter().zip(in_order.iter().cycle().skip(1)).filter(|(y, next)| **next < **y - 1e-9 * y.abs());
        if falls.count() > 1 {
            return Err(place
                .error("this transformation is not one-to-one: it takes the same values on both sides of a pole")
                .help("use one that is monotone wherever the data can fall"));
        }
    }
    let matrix = transforms
        .iter()
        .map(|(value, _)| equation.columns.iter().map(|column| value.diff(*column)).collect())
        .collect_vec();
    given().next_back().map_or(Ok(()), |(_, place)| steady_weight(&Expr::determinant(&matrix), equation, model, place))
}

pub fn positive_jacobian(jacobian: &Jacobian, model: &Model, place: &Place) -> Result<()> {
    let (expr, scatter) = match &jacobian.form {
        super::Form::Given(expr) => (model.in_means(expr), model.equation.scatter.shifted()),
        _ => return Ok(()),
    };
    if expr.has("jeffreys".into()) && !model.frame.values.contains_key(&Name::from("jeffreys")) {
        return Err(place
            .error("`jeffreys` is a word, and cannot be part of an expression")
            .help("write the prior out; `derive` shows the information"));
    } else if !has_values(&expr, &model.equation, model) {
        return Ok(());
    }
    let values = scatter.values(&expr);
    let undefined = |at: &usize| values[*at].is_nan() && !expr.aggregates();
    let mostly_zero = (2 * values.iter().filter(|value| **value > 0.0).count() < values.len()
        && !model.equation.support_moves)
        .then_some(0);
    match (0..values.len()).find(|at| values[*at] < 0.0 || undefined(at)).or(mostly_zero) {
        Some(at) => Err(place
            .error(format!("this is not positive at {}", scatter.describe(at)))
            .help("a Jacobian or a prior must be positive on the parameter's whole range")),
        None => Ok(()),
    }
}
