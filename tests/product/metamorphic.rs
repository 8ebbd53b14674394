//! One model, written in other ways, has the same Δs.

use approx::assert_abs_diff_eq;
use fidcheck::Quantity;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{open, value};

/// A law with this location and scale, as a law, as a density and as an equation.
fn statements(family: usize, location: &str, scale: &str) -> [String; 3] {
    let z = format!("((x - ({location})) / ({scale}))");
    let (law, density) =
        [("normal", format!("exp(-{z}^2 / 2) / sqrt(2 * pi)")), ("logistic", format!("exp(-{z}) / (1 + exp(-{z}))^2"))]
            [family]
            .clone();
    [
        format!("law.x = '{law}({location}, {scale})'"),
        format!("density.x = '{density} / ({scale})'\nsupport.x = [-inf, inf]"),
        format!("noise.z = '{law}(0, 1)'\ndata.x = '{location} + ({scale}) * z'"),
    ]
}

fn deltas(range: &str, model: &str, theta: f64) -> Vec<f64> {
    let candidates = "[candidate.own]\n[candidate.gram]\nnorm = 'l2'\n[candidate.jeffreys]\nprior = 'jeffreys'";
    let text = format!("parameter.t = {range}\n[model]\n{model}\n{candidates}");
    let report = open(&text, &[theta], "").derive(2).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(report.status, fidcheck::Status::Done, "{model}\n{report}");
    let terms = itertools::iproduct!(["own", "gram", "jeffreys"], [Quantity::Delta1, Quantity::Delta2]);
    terms.map(|(candidate, term)| value(&report, term, candidate)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_terms_ignore_how_the_model_is_written(family in 0..2usize, a in 1..4i32, b in 1..4i32, theta in 0.3..2.0f64) {
        let (location, scale) = (format!("{a} * T"), format!("sqrt({b} + T)"));
        // The range, θ in terms of the file's parameter, that parameter's value, and the data's origin and unit.
        let versions = [
            ("[0, inf]", "t", theta, "0", "1"),
            ("[0, inf]", "t", theta, "1e6", "1"),
            ("[0, inf]", "t", theta, "0", "1e-9"),
            ("[0, inf]", "t", theta, "-3e9", "1e9"),
            ("[-inf, inf]", "exp(t)", theta.ln(), "0", "1"),
            ("[1e6, inf]", "(t - 1e6)", theta + 1e6, "0", "1"),
            ("[0, inf]", "(1e9 * t)", theta / 1e9, "0", "1"),
            ("[0, 1]", "(t / (1 - t))", theta / (1.0 + theta), "0", "1"),
        ];
        let all: Vec<(String, Vec<f64>)> = versions.into_iter().flat_map(|(range, map, at, origin, unit)| {
            let [location, scale] = [format!("{origin} + {unit} * {location}"), format!("{unit} * {scale}")].map(|part| part.replace('T', map));
            statements(family, &location, &scale).map(|model| (model.clone(), deltas(range, &model, at)))
        }).collect();
        for (model, terms) in &all {
            prop_assert!(terms.iter().zip(&all[0].1).all(|(own, first)| (own - first).abs() < 1e-6), "{model} gives {terms:?}, not {:?}", all[0].1);
        }
        assert_abs_diff_eq!(all[0].1[4], 0.0, epsilon = 1e-9);
    }
}
