//! `fit` says when the data contradict the model, and how. It seldom says so of data that follow the model.

use fidcheck::{Derivation, FitOptions, Sample};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Cauchy, Exp1, Gamma, Poisson, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus as Generator;
use rayon::prelude::*;

use crate::{Shell, open};

const ONE: &str = "parameter.t = [0, inf]\n";
const TWO: &str = "parameter = { m = [-inf, inf], s = [0, inf] }\n";
const LINE: &str = "parameter = { a = [-inf, inf], b = [-inf, inf], s = [0, inf] }\ncovariate.y = []\n";
const CURVE: &str = "parameter = { a = [-inf, inf], b = [-inf, inf] }\ncovariate.y = []\n";
const CENSORED: &str = "exponential(t)'\nmodel.censor.x.observed = 'y'\nmodel.censor.x.above = '1";

/// Draws the columns x and y of one row.
type Row = fn(&mut Generator) -> [f64; 2];

fn model(head: &str, law: &str) -> Derivation {
    let candidate = if law.starts_with("uniform") { "own = {}" } else { "wald.method = 'wald'" };
    open(&format!("{head}model.law.x = '{law}'\ncandidate.{candidate}"), &[], "")
}

fn normal(generator: &mut Generator) -> f64 {
    generator.sample(StandardNormal)
}

fn poisson(generator: &mut Generator, mean: f64) -> f64 {
    generator.sample(Poisson::new(mean).unwrap())
}

fn gamma(generator: &mut Generator, shape: f64) -> f64 {
    generator.sample(Gamma::new(shape, 1.0).unwrap())
}

fn stopped(time: f64) -> [f64; 2] {
    [time.min(1.0), f64::from(time < 1.0)]
}

fn given(generator: &mut Generator, response: impl Fn(&mut Generator, f64) -> f64) -> [f64; 2] {
    let covariate = normal(generator);
    [response(generator, covariate), covariate]
}

fn warning(derivation: &Derivation, row: Row, n: usize, seed: u64) -> Option<String> {
    let mut generator = Generator::seed_from_u64(seed);
    let (x, y) = (0..n).map(|_| row(&mut generator).into()).unzip();
    let sample = Sample::Columns(vec![("x".into(), x), ("y".into(), y)]);
    let (report, _) = derivation.fit(&sample, &FitOptions { confidence: vec![0.9], ..FitOptions::default() }).ok()?;
    report.notes.into_iter().find(|note| note.contains("contradict"))
}

#[test]
fn each_departure_is_named() {
    let cases: [(&str, &str, Row, &str); 16] = [
        (ONE, "normal(t, 1)", |g| [100.0 + 14.0 * normal(g), 0.0], "spread 14 times too large"),
        (ONE, "normal(t, 1)", |g| [9.0 + 0.1 * normal(g), 0.0], "% of its due spread"),
        (ONE, "normal(0, t)", |g| [2.0 + normal(g), 0.0], "off centre"),
        (TWO, "normal(m, s)", |g| [1e9 + gamma(g, 4.0), 0.0], "skewed to the right"),
        (TWO, "normal(m, s)", |g| [g.random_range(0.0..1e-9), 0.0], "too flat"),
        (TWO, "normal(m, s)", |g| [(normal(g) / 1.5).round(), 0.0], "too many ties"),
        (TWO, "normal(m, s)", |g| [if g.random_bool(0.002) { 9.0 } else { normal(g) }, 0.0], "too far out in row"),
        (ONE, "poisson(t)", |g| [(20.0 * gamma(g, 1.0)).floor(), 0.0], "overdispersed"),
        (ONE, "geometric(1 / (1 + t))", |g| [poisson(g, 9.0), 0.0], "underdispersed"),
        (ONE, "binomial(20, t / (1 + t))", |g| [f64::from(g.random_bool(0.3)), 0.0], "2 or more in 0 rows"),
        (
            ONE,
            "normal(t, 1)'\nmodel.law.y = 'normal(t, 1)",
            |g| given(g, |g, y| 0.6 * y + 0.8 * normal(g)),
            "depends on",
        ),
        (ONE, CENSORED, |g| stopped(gamma(g, 9.0) / 12.0), "% of its due spread"),
        (LINE, "normal(a + b * y, s)", |g| given(g, |g, y| y * y / 3.0 + normal(g)), "follows a curve in `y`"),
        (LINE, "normal(a + b * y, s)", |g| given(g, |g, y| (y / 3.0).exp() * normal(g)), "spread that grows with `y`"),
        (CURVE, "normal(a, exp(b * y))", |g| given(g, |g, y| normal(g) - y / 2.0), "falls with `y`"),
        (
            CURVE,
            "poisson(exp(a + b * y))",
            |g| given(g, |g, y| (gamma(g, 1.0) * (2.0 + y).exp()).floor()),
            "overdispersed",
        ),
    ];
    let missed = cases.into_iter().map(|(head, law, row, way)| (way, warning(&model(head, law), row, 500, 1)));
    let missed = missed.filter(|(way, warning)| !warning.as_ref().is_some_and(|own| own.contains(way))).collect_vec();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn the_warning_stands_above_the_table_with_the_constants() {
    let shell = Shell::new();
    shell.write("d.csv", "TRUE\nFALSE\n".repeat(50));
    let told = shell.run(0, "fit binomial d.csv");
    let places = ["size = 20", "contradict", "median", "set size=1"].map(|words| told.find(words).expect(words));
    assert!(places.is_sorted(), "{told}");
    assert!(!shell.run(0, "fit binomial d.csv --set size=1").contains("contradict"));
}

#[test]
fn rounding_to_the_end_of_the_support_is_no_contradiction() {
    let row: Row = |g| [(g.sample::<f64, _>(Exp1) * 30.0).round(), 0.0];
    assert_eq!(warning(&model(ONE, "exponential(t)"), row, 300, 1), None);
}

#[test]
fn a_maximum_at_an_edge_is_no_contradiction() {
    assert_eq!(warning(&model(ONE, "poisson(t)"), |_| [0.0; 2], 50_000, 1), None);
    for (head, law, n) in [(ONE, "uniform(0, t)", 50_000), (TWO, "uniform(m, m + s)", 2000)] {
        assert_eq!(warning(&model(head, law), |g| [g.random(), 0.0], n, 1), None);
    }
}

/// The false alarms among `count` data sets for each model and size, and how many those are in all.
fn false_alarms(sizes: &[usize], count: u64) -> (usize, usize) {
    let cases: [(&str, &str, Row); 14] = [
        (ONE, "exponential(t)", |g| [g.sample(Exp1), 0.0]),
        (ONE, "normal(t, 1)", |g| [0.5 + normal(g), 0.0]),
        (ONE, "cauchy(log(t), 1)", |g| [g.sample(Cauchy::new(0.0, 1.0).unwrap()), 0.0]),
        (ONE, "uniform(0, t)", |g| [g.random(), 0.0]),
        (ONE, "gamma(t, 1)", |g| [gamma(g, 0.3), 0.0]),
        (ONE, "poisson(t)", |g| [poisson(g, 0.6), 0.0]),
        (ONE, "binomial(20, t / (1 + t))", |g| [g.sample(Binomial::new(20, 0.2).unwrap()) as f64, 0.0]),
        (ONE, "normal(t * y, 1)'\nmodel.law.y = 'normal(t - 1, 1)", |g| given(g, |g, y| y + normal(g))),
        (ONE, CENSORED, |g| stopped(g.sample(Exp1))),
        (TWO, "normal(m, s)", |g| [normal(g), 0.0]),
        (TWO, "weibull(s, exp(m))", |g| [g.sample::<f64, _>(Exp1).sqrt(), 0.0]),
        (LINE, "normal(a + b * y, s)", |g| given(g, |g, y| y + normal(g))),
        (CURVE, "poisson(exp(a + b * y))", |g| given(g, |g, y| poisson(g, (1.0 + y).exp()))),
        (CURVE, "binomial(1, 1 / (1 + exp(-a - b * y)))", |g| {
            given(g, |g, y| f64::from(g.random_bool(1.0 / (1.0 + (-y).exp()))))
        }),
    ];
    let alarms = itertools::iproduct!(cases.iter().zip(0..), sizes).map(|(((head, law, row), case), n)| {
        let (derivation, first) = (model(head, law), (case << 48) + ((*n as u64) << 24));
        let alarm = |seed: u64| warning(&derivation, *row, *n, first + seed);
        let alarms: Vec<String> = (0..count).into_par_iter().filter_map(alarm).collect();
        println!("{law:?}, n = {n}: {} of {count} {alarms:?}", alarms.len());
        alarms.len()
    });
    (alarms.sum(), cases.len() * sizes.len() * count as usize)
}

#[test]
fn data_that_follow_the_model_pass() {
    assert!(false_alarms(&[4, 30, 2000], 4).0 <= 1);
}

#[test]
#[ignore = "it takes minutes"]
fn the_rate_of_false_alarms() {
    let (alarms, all) = false_alarms(&[3, 10, 30, 300], 500);
    assert!(alarms * 1000 <= all, "{alarms} of {all}");
}

#[test]
#[ignore = "it takes minutes"]
fn the_rate_of_false_alarms_in_large_samples() {
    let (alarms, all) = false_alarms(&[5000], 200);
    assert!(alarms * 1000 <= all, "{alarms} of {all}");
}

#[test]
fn an_outlier_keeps_its_row_in_data_that_are_thinned() {
    let (derivation, mut generator) = (model(LINE, "normal(a + b * y, s)"), Generator::seed_from_u64(1));
    let (x, y): (Vec<_>, Vec<_>) = (0..100_002).map(|_| (normal(&mut generator), normal(&mut generator))).unzip();
    // Thinning keeps the row with the largest covariate, whether or not it is drawn.
    for row in [10, 11] {
        let (mut x, mut y) = (x.clone(), y.clone());
        (x[row], y[row]) = (12.0, 6.0);
        let sample = Sample::Columns(vec![("x".into(), x), ("y".into(), y)]);
        let notes = derivation.fit(&sample, &FitOptions::default()).unwrap().0.notes;
        assert!(notes.iter().any(|note| note.ends_with(&format!("too far out in row {}", row + 1))), "{notes:?}");
    }
}
