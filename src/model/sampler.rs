//! Draws 64 observations at a time.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::{
    Beta, Binomial, Distribution, Exp1, Gamma, InverseGaussian, Open01, Poisson, StandardNormal, StudentT,
};

use super::draw::{Draw, Family};
use super::quantiles::{LOGITS, Quantiles};
use super::{Conditional, Equation};
use crate::expr::{Expr, Name, Table, Values};
use crate::kernel::{Machine, Program};
use crate::numeric::lanes::{log_row, tan_pi_row};
use crate::numeric::{Interpolant, Interval, LANES, Row, Tails};

pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;

/// Its programs take the varying parameters and then the draws.
#[derive(Clone)]
pub struct Sampler {
    sources: Vec<Source>,
    /// The varying parameters, then the latest draws.
    pub inputs: Vec<Row>,
    columns: Machine,
    /// The fixed covariates, which are the first inputs.
    design: Arc<Table>,
    /// The row of the design that was last put in a lane, and the step to the next, which reaches every row.
    walk: [usize; 2],
}

#[derive(Clone)]
enum Source {
    /// A named law, and its shapes.
    Named(Family, Machine),
    /// The quantile, as a function of the logit of its level.
    Tabulated(Arc<Interpolant>),
    /// A density that depends on one earlier draw, which is the input with this index.
    Inverted(Quantiles, usize),
    /// A density that differs from lane to lane.
    Conditional(Conditional),
}

impl Sampler {
    /// Of whole rows, as they are recorded.
    pub fn of(equation: &Equation, known: &Values) -> Self {
        let ((draws, columns), design) = (equation.recorded(), equation.design.table.clone());
        let golden = (design.height() as f64 * 0.618) as usize;
        let step = (golden..).find(|step| num_integer::gcd(*step, design.height()) == 1).expect("there are primes");
        Self { walk: [0, step], design: design.clone(), ..Self::new(&draws, &columns, &design.names, known) }
    }

    pub fn new(draws: &[Draw], columns: &[(Name, Expr)], varying: &[Name], known: &Values) -> Self {
        let names: Vec<Name> = varying.iter().copied().chain(draws.iter().map(|draw| draw.name)).collect();
        let source = |(index, draw): (usize, &Draw)| {
            let earlier = &names[..varying.len() + index];
            if draw.family != Family::Density {
                let used = if earlier.iter().any(|name| draw.has(*name)) { earlier } else { &[] };
                return Source::Named(draw.family, Program::of_names(used, &draw.shapes, known).machine());
            } else if earlier.iter().any(|name| draw.has(*name)) {
                let given: Vec<&Draw> = draws[..index].iter().filter(|other| draw.has(other.name)).collect();
                return match given[..] {
                    [only]
                        if varying.iter().all(|name| !draw.has(*name) && !only.has(*name))
                            && draws.iter().all(|other| !only.has(other.name))
                            && !only.is_discrete() =>
                    {
                        let input = earlier.iter().position(|name| *name == only.name).expect("it is earlier");
                        let [low, high] = only.ends().map(|end| end.value(known));
                        Source::Inverted(Quantiles::new(draw, (only.name, Interval::new(low, high)), known), input)
                    }
                    _ => Source::Conditional(Conditional::new(draw, earlier, known)),
                };
            }
            let profile = Conditional::new(draw, &[], known).profile(&[]);
            let quantile = move |score: &f64| {
                profile.as_ref().map_or(f64::NAN, |profile| profile.quantile(0, Tails::of_logit(*score)))
            };
            Source::Tabulated(Arc::new(Interpolant::new(LOGITS, 0.0, move |scores| {
                scores.iter().map(&quantile).collect()
            })))
        };
        let values: Vec<Expr> = columns.iter().map(|(_, value)| value.clone()).collect();
        Self {
            sources: draws.iter().enumerate().map(source).collect(),
            inputs: vec![Row::ZERO; names.len()],
            columns: Program::of_names(&names, &values, known).machine(),
            design: Arc::default(),
            walk: [0; 2],
        }
    }

    /// The machine whose outputs are the new columns. The lanes are rows from all over the design.
    pub fn draw(&mut self, generator: &mut Generator) -> &Machine {
        let [row, step] = &mut self.walk;
        for lane in (0..LANES).filter(|_| !self.design.names.is_empty()) {
            *row = (*row + *step) % self.design.height();
            self.inputs.iter_mut().zip(self.design.row(*row)).for_each(|(input, value)| input[lane] = *value);
        }
        self.draw_again(generator)
    }

    /// The same with one row in every lane, for 64 data sets.
    pub fn draw_row(&mut self, row: usize, generator: &mut Generator) -> &Machine {
        self.inputs.iter_mut().zip(self.design.row(row)).for_each(|(input, value)| *input = Row::splat(*value));
        self.draw_again(generator)
    }

    /// The same with the rows that the lanes have.
    pub fn draw_again(&mut self, generator: &mut Generator) -> &Machine {
        let first = self.inputs.len() - self.sources.len();
        for (index, source) in self.sources.iter_mut().enumerate() {
            let (earlier, [row, ..]) = self.inputs.split_at_mut(first + index) else {
                unreachable!("each source has a row")
            };
            match source {
                Source::Named(family, shapes) => {
                    fill(row, *family, shapes.call(&earlier[..shapes.inputs()]), generator)
                }
                Source::Tabulated(quantiles) => *row = quantiles.at(&logistic(generator)),
                Source::Inverted(quantiles, given) => *row = quantiles.at(&logistic(generator), &earlier[*given]),
                Source::Conditional(law) => {
                    let mut last = (Vec::new(), None);
                    for lane in 0..LANES {
                        let given: Vec<f64> = earlier.iter().map(|row| row[lane]).collect();
                        if given != last.0 {
                            (last.1, last.0) = (law.profile(&given).ok(), given);
                        }
                        let level = generator.sample(Open01);
                        row[lane] = last.1.as_ref().map_or(f64::NAN, |profile| profile.level(0, level));
                    }
                }
            }
        }
        self.transform()
    }

    /// The work of one observation, where one from named laws counts 1.
    pub fn work(&self) -> f64 {
        let work = |source: &Source| match source {
            Source::Named(..) | Source::Tabulated(_) => 1.0,
            Source::Inverted(..) => 5.0,
            Source::Conditional(_) => 2000.0,
        };
        self.sources.iter().map(work).fold(1.0, f64::max)
    }

    /// The columns that the present inputs make.
    pub fn transform(&mut self) -> &Machine {
        self.columns.call(&self.inputs)
    }
}

fn logistic(generator: &mut Generator) -> Row {
    log_row(&Row::from_fn(|_| 1.0 / generator.sample::<f64, _>(Open01) - 1.0))
}

fn fill(row: &mut Row, family: Family, shapes: &Machine, generator: &mut Generator) {
    let shape = |index: usize| shapes.output(index);
    // A local copy stays in registers.
    let mut local = generator.clone();
    let rng = &mut local;
    match family {
        Family::Normal => row.set(|_| StandardNormal.sample(rng)),
        Family::Uniform => row.set(|_| rng.sample(Open01)),
        Family::Cauchy => *row = tan_pi_row(&Row::from_fn(|_| rng.sample::<f64, _>(Open01) - 0.5)),
        Family::Laplace => row.set(|_| rng.sample::<f64, _>(Exp1) * if rng.random() { 1.0 } else { -1.0 }),
        Family::Logistic => *row = logistic(rng),
        Family::Gamma if shape(0).iter().all(|shape| *shape == 1.0) => row.set(|_| rng.sample(Exp1)),
        Family::Gamma => shaped(row, [shape(0)], rng, |[a]| Gamma::new(a, 1.0).ok()),
        Family::Beta => shaped(row, [shape(0), shape(1)], rng, |[a, b]| Beta::new(a, b).ok()),
        Family::Student => shaped(row, [shape(0)], rng, |[df]| StudentT::new(df).ok()),
        Family::InverseGaussian => shaped(row, [shape(0)], rng, |[shape]| InverseGaussian::new(1.0, shape).ok()),
        Family::Poisson => shaped(row, [shape(0)], rng, |[mean]| Poisson::new(mean).ok()),
        Family::Binomial => shaped(row, [shape(0), shape(1)], rng, |[size, p]| {
            Some(
                Binomial::new(size as u64, p)
                    .ok()
                    .filter(|_| size >= 0.0 && size.fract() == 0.0)?
                    .map(|count| count as f64),
            )
        }),
        Family::NegativeBinomial => {
            shaped(row, [shape(0), shape(1)], rng, |[size, odds]| Gamma::new(size, odds).ok());
            let means = *row;
            shaped(row, [&means], rng, |[mean]| Poisson::new(mean.max(f64::MIN_POSITIVE)).ok());
        }
        Family::Density => unreachable!("a density has its own source"),
    }
    *generator = local;
}

/// Sets a law up again only where its shapes differ from the lane before.
fn shaped<const N: usize, D: Distribution<f64>>(
    row: &mut Row,
    shapes: [&Row; N],
    rng: &mut Generator,
    law: impl Fn([f64; N]) -> Option<D>,
) {
    let (mut current, mut ready) = ([f64::NAN; N], None);
    for lane in 0..LANES {
        let wanted = shapes.map(|shape| shape[lane]);
        if wanted != current {
            (current, ready) = (wanted, wanted.iter().all(|shape| shape.is_finite()).then(|| law(wanted)).flatten());
        }
        row[lane] = ready.as_ref().map_or(f64::NAN, |law| law.sample(rng));
    }
}
