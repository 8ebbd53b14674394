//! The fast path against adaptive quadrature, and that against the definition.

use std::f64::consts::PI;

use itertools::Itertools;

use super::cell::stream;
use super::{Cell, Contest};
use crate::commands::recipes;
use crate::density::Accuracy;
use crate::expr::Expr;
use crate::methods::Recipe;
use crate::model::{Model, Sampler, Target, size_name};
use crate::numeric::{LANES, Row};
use crate::spec::{Method, Side};
use crate::{Derivation, FitOptions, Quantity, Sample, Settings};

fn open(name: &str, candidates: &str) -> Derivation {
    Derivation::open(
        name,
        &Settings { candidates: candidates.split(',').map(String::from).collect(), ..Settings::default() },
    )
    .unwrap()
}

/// The built-in, its candidates with kinks and those without, θ and n.
const CELLS: [(&str, &str, &str, f64, usize); 18] = [
    ("correlation", "simple", "matched,jeffreys,jeffreys_repaired", 0.5, 10),
    ("correlation", "direct", "matched_l2,matched_repaired", 0.9, 2),
    ("correlation", "simple", "sufficient", 0.05, 3),
    ("correlation", "simple", "jeffreys", 0.25, 100),
    ("correlation", "", "matched,jeffreys", -0.999, 2),
    ("correlation", "", "matched,jeffreys_repaired", 0.3, 1_000_000),
    ("scaled-normal", "simple,matched", "jeffreys_repaired", 0.1, 2),
    ("scaled-normal", "simple", "jeffreys", 3.0, 5),
    ("scaled-normal", "sufficient", "jeffreys", 1e6, 3),
    ("cauchy-location", "", "simple", 0.0, 2),
    ("cauchy-location", "", "simple", 3.0, 5),
    ("cauchy-location", "", "simple", -1e6, 150),
    ("cauchy-scale", "", "simple", 1e-9, 2),
    ("laplace-location", "simple", "", 0.0, 5),
    ("heterogeneity", "", "simple,jeffreys", 2.0, 3),
    ("linear-hazard", "", "simple,logged,jeffreys", 4.0, 5),
    ("gamma-shape", "", "simple,jeffreys", 0.3, 2),
    ("gamma-hyperbola", "", "simple,flat", 1.0, 2),
];

#[test]
fn the_grid_keeps_its_accuracy_on_random_replicates() {
    const LEVELS: [f64; 3] = [0.025, 0.5, 0.95];
    for ((name, kinked, smooth, theta, n), levels) in itertools::iproduct!(CELLS, [&[][..], &LEVELS]) {
        let derivation = open(name, [kinked, smooth].join(",").trim_matches(','));
        let (model, count) = (&derivation.model, if n > 50 { 1024 } else { 4096 });
        let contest = Contest::cheapest(model, &recipes(model), &[n]);
        // Shifted levels bracket each quantile that is within its tolerance.
        let brackets = levels.iter().flat_map(|level| [level - 3e-4, level + 3e-4]).collect_vec();
        let [fast, exact] = [(Accuracy::SIMULATION, levels), (Accuracy { smooth: 5e-10, kinked: 1e-7 }, &brackets)]
            .map(|(accuracy, levels)| {
                let mut cell = Cell::new(&contest, &[theta], n, accuracy, levels, &[]).unwrap();
                cell.draw(count, &mut stream(&[7]));
                cell.answers
            });
        for ((fast, exact), (slot, candidate), lane) in
            itertools::iproduct!(fast.iter().zip(&exact), model.chosen.iter().enumerate(), 0..LANES)
        {
            let allowed = if kinked.split(',').contains(&candidate.as_str()) { 1e-4 } else { 1e-6 };
            let place = format!("{name} {candidate} at {theta}, n = {n}");
            let error = (fast.below[slot][lane] - exact.below[slot][lane]).abs();
            assert!(error <= allowed, "H is off by {error:e} for {place}");
            for index in slot * levels.len()..(slot + 1) * levels.len() {
                let bracket = exact.quantiles[2 * index][lane]..=exact.quantiles[2 * index + 1][lane];
                assert!(
                    bracket.contains(&fast.quantiles[index][lane]),
                    "a quantile is outside {bracket:?} for {place}"
                );
            }
        }
    }
}

/// H from the definition: the plain evaluator on each observation, summed over a fine even grid.
fn by_definition(model: &Model, recipe: &Recipe, columns: &[Vec<f64>], theta: f64) -> f64 {
    let Recipe::Jacobian(target) = recipe else { panic!("not a Jacobian") };
    let (n, range) = (columns[0].len(), model.frame.range());
    let observed = |term: &Expr, row: usize| {
        term.with_all(
            &model
                .equation
                .columns
                .iter()
                .zip(columns)
                .map(|(name, values)| (*name, Expr::decimal(values[row])))
                .collect_vec(),
        )
    };
    let density =
        (model.equation.log_density.mean() * size_name()).exp() * model.in_means(&target.jacobian).without_sd();
    let density = density.rewrite(&mut |part| {
        part.argument_of(crate::expr::Func::Mean)
            .map(|term| (0..n).map(|row| observed(term, row)).sum::<Expr>() / n as i64)
    });
    let mass = |direction: f64| {
        let points =
            (0..6000).map(|step| range.point(range.to_line(theta) + direction * (f64::from(step) + 0.5) * 0.002));
        points
            .map(|(theta, stretch)| {
                stretch
                    * density
                        .value(&model.frame.values_at(&[theta]).into_iter().chain([(size_name(), n as f64)]).collect())
            })
            .sum::<f64>()
    };
    mass(-1.0) / (mass(-1.0) + mass(1.0))
}

#[test]
fn the_staged_functions_give_the_density_of_the_definition() {
    let cases = [
        ("correlation", "simple,direct,matched_l2", 0.4),
        ("scaled-normal", "simple,matched", 0.7),
        ("heterogeneity", "simple", 9.0),
        ("cauchy-scale", "simple", 2.0),
    ];
    for (name, candidates, theta) in cases {
        let derivation = open(name, candidates);
        let (model, equation) = (&derivation.model, &derivation.model.equation);
        let mut sampler = Sampler::of(equation, &model.frame.values_at(&[theta]));
        let columns = sampler.draw(&mut stream(&[11])).outputs().map(|row| row[..12].to_vec()).collect_vec();
        let sample = Sample::Columns(equation.columns.iter().map(ToString::to_string).zip(columns.clone()).collect());
        let (report, _) = derivation.fit(&sample, &FitOptions { at: vec![theta], ..FitOptions::default() }).unwrap();
        for (candidate, recipe) in model.chosen.iter().zip(recipes(model)) {
            let fitted = report.rows(Quantity::Cdf, Some(candidate)).next().unwrap().value.unwrap();
            approx::assert_abs_diff_eq!(fitted, by_definition(model, &recipe, &columns, theta), epsilon = 3e-6);
        }
    }
}

/// The commands put a location family's exact Jacobian in the place of p*, so its own code is run here.
#[test]
fn pstar_is_exact_in_a_location_family() {
    let text = "parameter.t = [-inf, inf]\nmodel.law.x = 'cauchy(t, 1)'\ncandidate.own.method = 'pstar'";
    let model = Derivation::from_text("test.toml", text, &Settings::default()).unwrap().model;
    let contest = Contest::on_raw_data(&model, &[Recipe::Method(Method::Pstar, Side::default(), 0.into())]);
    let mut cell = Cell::new(&contest, &[0.0], 1, Accuracy::SIMULATION, &[0.9], &[]).unwrap();
    let data = [-30.0, -1.0, 0.2, 1.32, 8.0];
    cell.answer(data.len(), |_, _| vec![Row::padded(&data)]);
    // From one observation x, θ − x is a standard Cauchy.
    for (lane, x) in data.into_iter().enumerate() {
        approx::assert_abs_diff_eq!(cell.answers[0].below[0][lane], 0.5 - f64::atan(x) / PI, epsilon = 1e-5);
        approx::assert_abs_diff_eq!(cell.answers[0].quantiles[0][lane], x + (0.4 * PI).tan(), epsilon = 1e-2);
    }

    // With more, it is Pitman's distribution: the normalized likelihood.
    let model =
        Derivation::from_text("test.toml", &text.replace("cauchy", "logistic"), &Settings::default()).unwrap().model;
    let pitman = Recipe::Jacobian(Target::from(crate::expr::Expr::int(1)));
    let contest = Contest::on_raw_data(&model, &[contest.recipes[0].clone(), pitman]);
    let mut cell = Cell::new(&contest, &[1.0], 4, Accuracy::SIMULATION, &[], &[]).unwrap();
    cell.draw(16, &mut stream(&[3]));
    for lane in 0..16 {
        let [pstar, pitman] = [0, 1].map(|recipe| cell.answers[0].below[cell.slots[recipe]][lane]);
        approx::assert_abs_diff_eq!(pstar, pitman, epsilon = 1e-5);
    }
}
