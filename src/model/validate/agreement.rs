//! A candidate's own equation describes the same model.

use itertools::Itertools;
use rand::SeedableRng;

use crate::error::{Result, quoted};
use crate::expr::{Expr, Name};
use crate::kernel::{Finding, Grounds, Program};
use crate::model::system::Column;
use crate::model::{Equation, Generator, Model, Sampler, hide_means, size_name};
use crate::numeric::special::kolmogorov_p_value;
use crate::numeric::{LANES, Row};
use crate::spec::At;

/// The sample sizes at which a statistic's draws are held to its stated law.
const SIZES: [usize; 3] = [5, 2, 17];

pub fn same_model(equation: &Equation, model: &Model, candidate: &At<String>) -> Result<Grounds> {
    let outcomes = &model.equation.outcomes;
    let inside =
        |a: &Equation, b: &Equation| Finding::all(b.constraints.iter().map(|gap| a.outcomes.never_negative(gap)));
    let finding = outcomes
        .equal(&equation.log_density, &model.equation.log_density, &1.into())
        .and(|| inside(&model.equation, equation))
        .and(|| inside(equation, &model.equation));
    let problem = match finding {
        Finding::Holds(grounds) => return Ok(grounds),
        Finding::Fails(point) => {
            format!("gives the data another law than the model does, at {}", outcomes.describe(&point))
        }
        Finding::Unknown => "has no density where the model's data fall".into(),
    };
    Err(equation
        .place
        .error(format!("the equation of `{}` {problem}", candidate.value))
        .help("every candidate must describe the same model; put another model in its own file"))
}

/// The statistics have the stated law, and that law has the model's likelihood for every n.
pub fn sufficient(equation: &Equation, model: &Model) -> Result<Grounds> {
    if let Some((column, n)) = SIZES.into_iter().find_map(|n| Some((wrong_law(equation, model, n)?, n))) {
        return Err(column
            .place
            .error(format!("this is not the law that the model gives `{}` at n = {n}", column.name))
            .help("check the degrees of freedom, the scale, and the statistic's definition"));
    }
    let outcomes = model.equation.outcomes.crossed();
    let same_score = |theta: Name| {
        let (score, reduced) = (model.equation.log_density.diff(theta), equation.log_density.diff(theta));
        let whole = score.mean() * size_name();
        let gap = model.in_statistics(&whole, equation).map(|whole| model.frame.settle(&(whole - &reduced)));
        match gap.is_some_and(|gap| equation.domain.simplify(&gap).is_zero()) {
            true => Finding::Holds(Grounds::Proved),
            false => outcomes.equal(&whole, &model.in_means(&reduced), &(score.abs().mean() * size_name())),
        }
    };
    let scores = || Finding::all(model.frame.parameter_names().into_iter().map(same_score));
    let place = match if model.equation.support_moves { Finding::Unknown } else { scores() } {
        Finding::Holds(grounds) => return Ok(grounds),
        Finding::Fails(point) => format!(" at {}", outcomes.describe(&point)),
        Finding::Unknown => String::new(),
    };
    let message = format!(
        "the likelihood of {} is not the model's{place}: the statistics are not sufficient, or their law is slightly off",
        quoted(&equation.columns)
    );
    Err(equation
        .place
        .error(message)
        .help("add the statistics that the likelihood also depends on, and check the degrees of freedom"))
}

/// A column whose draws differ from those of the statistic that it stands for, by a two-sample Kolmogorov test.
fn wrong_law<'a>(equation: &'a Equation, model: &Model, n: usize) -> Option<&'a Column> {
    const ROUNDS: usize = 24;
    let mut known = model.frame.values_at(&model.points()[0]);
    known.insert(size_name(), n as f64);
    equation.check_at(&known).ok()?;
    let mut generator = Generator::seed_from_u64(2);
    let [mut stated, mut raw] = [equation, &model.equation].map(|equation| Sampler::of(equation, &known));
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
            for _ in 0..n {
                let terms = inner.call(&raw.draw(&mut generator).outputs().copied().collect_vec());
                means
                    .iter_mut()
                    .zip(terms.outputs())
                    .for_each(|(mean, term)| mean.update(|lane, sum| sum + term[lane] / n as f64));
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
