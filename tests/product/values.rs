//! Derived values where floating point or a careless integral would fail. The known ones are from mpmath or by hand.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fidcheck::{Order, Quantity, Report, Settings, Status};

use crate::{open, open_with, settings, value};

fn information(report: &Report) -> f64 {
    report.rows(Quantity::FisherInformation, None).next().unwrap().value.unwrap()
}

fn deltas(report: &Report, candidate: &str) -> [f64; 2] {
    [Quantity::Delta1, Quantity::Delta2].map(|term| value(report, term, candidate))
}

fn with_density(range: &str, density: &str, support: &str, theta: f64) -> Report {
    let model = format!("parameter.t = {range}\nmodel.density.x = '{density}'\nmodel.support.x = {support}");
    open(&format!("{model}\ncandidate.flat.prior = '1'"), &[theta], "").derive(2).unwrap()
}

#[test]
fn a_second_bump_counts_however_far_it_is() {
    for gap in ["25", "100", "1000", "1e6"] {
        let set = Settings { set: vec![("gap".into(), gap.into())], ..settings(&[0.0], "") };
        let report = open_with("tests/hard/far-bump.toml", &set).derive(2).unwrap();
        assert_abs_diff_eq!(information(&report), 1.0, epsilon = 1e-7);
        assert_abs_diff_eq!(deltas(&report, "tilted")[..], [1.0, -0.5], epsilon = 1e-7);
    }
    let line = "[-inf, inf]";
    let weights = "(t * exp(-x^2 / 2) + (1 - t) * exp(-(x - 300)^2 / 2)) / sqrt(2 * pi)";
    assert_relative_eq!(information(&with_density("[0, 1]", weights, line, 0.3)), 1.0 / 0.21, max_relative = 1e-7);
    let logs = "(exp(-(log(x) - log(t))^2 / 2) + 10 * exp(-50 * (log(x) - log(t) - 30)^2)) / (2 * x * sqrt(2 * pi))";
    assert_relative_eq!(information(&with_density("[0, inf]", logs, "[0, inf]", 1e9)), 50.5e-18, max_relative = 1e-7);
    let needle = "(0.9 * exp(-(x - t)^2 / 2) + 100 * exp(-5e5 * (x - t - 2)^2)) / sqrt(2 * pi)";
    assert_relative_eq!(information(&with_density(line, needle, line, 1e4)), 98363.408135, max_relative = 1e-7);
}

#[test]
fn formulas_that_cancel_keep_their_digits() {
    for theta in [0.001, 0.1] {
        let report = open("tests/hard/truncated.toml", &[theta], "").derive(2).unwrap();
        assert_abs_diff_eq!(deltas(&report, "simple")[..], [0.0; 2], epsilon = 1e-6);
        assert_relative_eq!(
            information(&report),
            1.0 / 12.0 - theta * theta / 240.0 + theta.powi(4) / 6048.0,
            max_relative = 1e-9
        );
        assert_eq!(report.candidates[0].matching, Order::Second);
    }
    let student = "parameter.t = [0, inf]\nmodel.law.x = 'student(t)'\ncandidate.own.prior = 'jeffreys'";
    assert_relative_eq!(
        information(&open(student, &[1e9], "").derive(2).unwrap()),
        3.5e-36,
        epsilon = 0.0,
        max_relative = 1e-8
    );
}

/// Its slope is an integral that changes sign, so its terms keep integrals within integrals.
const TIED_GAMMA: &str = "parameter.a = [0, inf]\nmodel.law.x = 'gamma(a, a)'\n[candidate.simple]";

#[test]
fn a_large_shape_does_not_overflow_and_each_value_has_its_error() {
    for (theta, known) in [(150.0, [4.543_558_1e-5, 4.322_405_6e-6]), (1000.0, [2.635_889e-6, 9.722_766_3e-8])] {
        let report = open("gamma-shape", &[theta], "simple").derive(2).unwrap();
        for (term, known) in [Quantity::Delta1, Quantity::Delta2].into_iter().zip(known) {
            assert_abs_diff_eq!(value(&report, term, "simple"), known, epsilon = 1e-11);
        }
    }
    let tied = open(TIED_GAMMA, &[150.0], "simple").derive(2).unwrap();
    assert!(tied.rows(Quantity::Delta1, Some("simple")).next().unwrap().error.unwrap() < 1e-7);
}

#[test]
fn a_value_out_of_reach_is_null_with_its_reason() {
    let report = open(TIED_GAMMA, &[1.0, 1e9], "simple").derive(2).unwrap();
    let rows: Vec<_> = report.rows(Quantity::Delta2, Some("simple")).collect();
    assert!(rows[0].value.is_some() && rows[1].value.is_none(), "{report}");
    assert!(rows[1].reason.as_ref().unwrap().contains("digits") && report.status == Status::Inconclusive);
}

#[test]
fn an_absolute_value_keeps_its_point_mass_in_two_dimensions() {
    for file in ["clayton", "tests/hard/clayton-density.toml"] {
        let report = open(file, &[2.0], "simple").derive(2).unwrap();
        assert_abs_diff_eq!(information(&report), 0.130_959, epsilon = 1e-6);
        assert_abs_diff_eq!(deltas(&report, "simple")[..], [0.0367, 0.08], epsilon = 5e-4);
    }
}

/// The information is from mpmath.
#[test]
fn a_density_that_rounding_ruins_far_out_is_not_refused() {
    let report = open("tests/hard/frank.toml", &[4.0], "jeffreys").derive(2).unwrap();
    assert_abs_diff_eq!(information(&report), 0.021_376_300, epsilon = 1e-8);
}

#[test]
fn a_slope_that_changes_sign_only_far_in_a_tail_keeps_its_absolute_value() {
    let hidden = "exp(-((x - t) / (1 + t / 4))^2 / 2) / ((1 + t / 4) * sqrt(2 * pi)) * (sin(x)^2 + sin(x + pi / 2)^2)";
    let [closed, numeric] =
        ["law.x = 'normal(t, 1 + t / 4)'".into(), format!("density.x = '{hidden}'\nsupport.x = [-inf, inf]")].map(
            |model: String| {
                open(&format!("parameter.t = [0, inf]\n[model]\n{model}\n[candidate.own]"), &[1.0], "")
                    .derive(2)
                    .unwrap()
            },
        );
    assert_abs_diff_eq!(deltas(&closed, "own")[..], deltas(&numeric, "own")[..], epsilon = 1e-7);
}

#[test]
fn two_plain_models_have_their_known_terms() {
    let known = [
        ("equicorrelation", 0.4, "euclid", [-0.931_944_2, 0.043_075_4]),
        ("split-exponentials", 0.3, "rooted", [0.522_095_2, 0.053_262_5]),
    ];
    for (file, theta, candidate, known) in known {
        let report = open(&format!("tests/hard/{file}.toml"), &[theta], candidate).derive(2).unwrap();
        assert_abs_diff_eq!(deltas(&report, candidate)[..], known, epsilon = 1e-7);
    }
}

#[test]
fn jumps_within_a_double_integral_leave_its_digits() {
    let report = open("correlation", &[0.9], "simple").derive(3).unwrap();
    assert_abs_diff_eq!(value(&report, Quantity::Delta3a, "simple"), -0.307_958, epsilon = 1e-6);
}
