//! `fit` with nuisance parameters. The reference values are closed forms, or quadrature done apart from the product.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fidcheck::{Builtin, Quantity, Record, Report};

use crate::{fit, try_fit};

const X: [f64; 7] = [-1.25, -0.5, 0.0, 0.25, 0.75, 1.5, 2.75];
const MEAN: [f64; 3] = [-0.723_455_925_6, 0.5, 1.723_455_925_6];
const SD: [f64; 3] = [0.852_452_351_9, 1.401_180_395_9, 2.913_059_652_5];
const METHODS: &str =
    "\n[candidate.wald]\nmethod = 'wald'\n[candidate.root]\nmethod = 'root'\n[candidate.rstar]\nmethod = 'rstar'";

/// With a real a and a positive b.
fn two(rest: &str) -> String {
    format!("parameter = {{ a = [-inf, inf], b = [0, inf] }}\ncandidate.own = {{}}\n{rest}")
}

fn column(text: &str) -> Vec<f64> {
    text.lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

fn about<'a>(report: &'a Report, quantity: Quantity, candidate: Option<&'a str>, interest: &str) -> Vec<&'a Record> {
    report.rows(quantity, candidate).filter(|row| row.parameter.as_deref() == Some(interest)).collect()
}

/// The ends of the 95% interval and the median, each to this share of the interval's width.
#[track_caller]
fn assert_quantiles(report: &Report, candidate: &str, interest: &str, right: [f64; 3], share: f64) {
    let rows = about(report, Quantity::Quantile, Some(candidate), interest);
    for (level, value) in [0.025, 0.5, 0.975].into_iter().zip(right).filter(|(_, value)| !value.is_nan()) {
        let row = rows.iter().find(|row| row.level == Some(level)).unwrap_or_else(|| panic!("{report}"));
        assert!((row.value.unwrap() - value).abs() < share * (right[2] - right[0]), "{row:?} is not {value}");
    }
}

#[test]
fn published_life_tests_have_their_intervals() {
    let with_methods = |name: &str| format!("{}{METHODS}", Builtin::named(name).unwrap().text);
    let report = fit(&with_methods("birnbaum-saunders"), &column(include_str!("../data/fatigue.csv")), &[]);
    assert_quantiles(&report, "minors", "scale", [171.8415, 212.2303, 262.416], 1e-5);
    assert_quantiles(&report, "gram", "scale", [171.947, 212.3147, 262.5863], 1e-5);
    assert_quantiles(&report, "wald", "scale", [175.2939, f64::NAN, 248.8043], 1e-5);
    assert_quantiles(&report, "root", "scale", [175.0233, f64::NAN, 256.9408], 1e-5);
    assert_quantiles(&report, "rstar", "scale", [171.7107, f64::NAN, 261.882], 1e-4);
    assert_abs_diff_eq!(about(&report, Quantity::Mle, None, "shape")[0].value.unwrap(), 0.282_489_1, epsilon = 1e-6);

    let report = fit(&with_methods("weibull"), &column(include_str!("../data/bearings.csv")), &[]);
    assert_quantiles(&report, "simple", "b10", [15.1599, 27.01214, 39.89604], 1e-5);
    assert_quantiles(&report, "root", "b10", [16.2884, f64::NAN, 40.76461], 1e-5);
    assert_quantiles(&report, "rstar", "b10", [15.17606, f64::NAN, 39.90552], 1e-4);
}

#[test]
fn a_normal_sample_has_its_classical_intervals_at_any_origin_and_in_any_units() {
    let model = two("model.law.x = 'normal(a, b)'\ninterest.upper = 'a + 1.645 * b'");
    for (origin, unit) in [(0.0, 1.0), (1e8, 1.0), (0.0, 1e-30), (-3e25, 1e20)] {
        let moved = |x: f64| origin + unit * x;
        let report = fit(&model, &X.map(moved), &[]);
        assert_quantiles(&report, "own", "a", MEAN.map(moved), 1e-6);
        assert_quantiles(&report, "own", "b", SD.map(|sd| unit * sd), 1e-6);
        assert_quantiles(&report, "own", "upper", [1.564_265_223_3, 2.791_150_612_1, 5.712_637_478].map(moved), 1e-6);
    }
}

#[test]
fn two_observations_give_cauchy_tails() {
    let reach = 0.75 * (0.475 * std::f64::consts::PI).tan();
    let report = fit(&two("model.law.x = 'normal(a, b)'"), &[1.0, 2.5], &[]);
    assert_quantiles(&report, "own", "a", [1.75 - reach, 1.75, 1.75 + reach], 1e-6);
}

#[test]
fn a_ratio_has_mass_on_both_sides_of_infinity() {
    let report = fit(&two("model.law.x = 'normal(a, b)'\ninterest.cv = 'b / a'"), &X, &[]);
    assert_quantiles(&report, "own", "cv", [-25.350_566_098, 1.839_203_273, 27.707_555_982], 1e-6);
}

#[test]
fn a_support_may_move_with_every_parameter() {
    let report = fit(&two("model.law.x = 'uniform(a, a + b)'"), &X, &[]);
    assert_quantiles(&report, "own", "a", [-4.647_244_777_2, -1.739_848_193_2, -1.266_914_199_4], 1e-6);
    assert_quantiles(&report, "own", "b", [4.152_360_772_4, 5.184_637_672_6, 9.494_944_824_7], 1e-6);

    let report = fit(&two("model = { noise.u = 'exponential(1)', data.x = 'a + b * u' }"), &X, &[]);
    assert_quantiles(&report, "own", "a", [-2.736_294_59, -1.464_308_584_5, -1.257_399_962_3], 1e-6);
    assert_quantiles(&report, "own", "b", [1.049_850_134_3, 2.160_432_409_6, 5.563_391_602_7], 1e-6);
}

#[test]
fn both_labellings_of_a_mixture_are_weighed() {
    let model = "parameter = { a = [-inf, inf], b = [-inf, inf] }\ncandidate.own.prior = 'exp(-(a^2 + b^2) / 2000)'\n\
        model.density.x = '(0.45 * exp(-(x - a)^2 / 2) + 0.55 * exp(-(x - b)^2 / 2)) / sqrt(2 * pi)'\n\
        model.support.x = [-inf, inf]\nstudy.at = { a = [0], b = [30] }";
    let report = fit(model, &[-0.7, -0.2, 0.4, 0.9, 29.1, 29.8, 30.2, 30.5, 31.3], &[15.0]);
    assert_abs_diff_eq!(about(&report, Quantity::Cdf, Some("own"), "a")[0].value.unwrap(), 0.55, epsilon = 1e-8);
    assert_quantiles(&report, "own", "a", [-0.745_239, 0.767_494, 30.886_42], 1e-6);
}

#[test]
fn a_variance_component_may_have_its_maximum_at_zero() {
    let report = fit(&two("model.law.x = 'normal(a, sqrt(1 + b))'"), &[-0.6, -0.3, 0.0, 0.1, 0.4, 0.7], &[]);
    assert_quantiles(&report, "own", "b", [0.011_984_144_2, 0.375_216_186, 3.941_357_421_7], 1e-6);
    assert_eq!(about(&report, Quantity::Mle, None, "b")[0].value, Some(0.0));
}

#[test]
fn a_sampled_integral_states_an_error_that_covers_it() {
    let names = ["x", "y", "u", "v", "w"];
    let lines = names.map(|x| {
        format!("parameter.{x}_a = [-inf, inf]\nparameter.{x}_b = [0, inf]\nmodel.law.{x} = 'normal({x}_a, {x}_b)'\n")
    });
    let report = try_fit(
        &(lines.concat() + "candidate.own.prior = '1 / (x_b * y_b * u_b * v_b * w_b)'"),
        &names.map(|name| (name, &X[..])),
        &[],
    )
    .unwrap();
    for (interest, right) in [("x_a", MEAN), ("w_b", SD)] {
        assert_quantiles(&report, "own", interest, right, 5e-3);
        let rows = about(&report, Quantity::Quantile, Some("own"), interest);
        assert!((rows[0].value.unwrap() - right[0]).abs() < 2.0 * rows[0].error.unwrap() + 1e-9, "{:?}", rows[0]);
    }
}

#[test]
fn a_falling_interest_in_one_parameter_swaps_the_ends() {
    let model =
        "parameter.t = [0, inf]\nmodel.law.x = 'exponential(1 / t)'\ninterest.rate = '1 / t'\ncandidate.own = {}";
    let report = fit(model, &[3.0, 5.0, 7.0, 18.0], &[]);
    let [means, rates] = ["t", "rate"].map(|interest| about(&report, Quantity::Quantile, Some("own"), interest));
    assert_eq!(means.len(), 5);
    for (mean, rate) in means.iter().zip(rates.iter().rev()) {
        assert_relative_eq!(mean.value.unwrap() * rate.value.unwrap(), 1.0, max_relative = 1e-9);
    }
}

#[test]
fn data_that_cannot_give_a_distribution_get_the_cause() {
    let normal = two("model.law.x = 'normal(a, b)'");
    let flat = normal.replace("own = {}", "own.prior = '1'");
    let cases = [
        (&normal, &[1.0][..], "fewer numbers than the 2 parameters"),
        (&normal, &[2.0, 2.0, 2.0], "improper"),
        (&flat, &[1.0, 2.5], "may not integrate"),
    ];
    for (model, x, cause) in cases {
        let message = try_fit(model, &[("x", x)], &[]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// A normal chance below 0 is a monotone function of the ratio of mean and deviation.
#[test]
fn a_normal_chance_has_the_quantiles_of_its_argument() {
    let interests = "interest = { z = 'a / b', below = 'erfc(a / (b * sqrt(2))) / 2', net = '100 * erf(a / (b * sqrt(2)))', \
        loss = '3 - erfc(-a / (b * sqrt(2)))' }";
    let report = fit(&two(&format!("model.law.x = 'normal(a, b)'\n{interests}")), &X, &[]);
    let z = [-0.405_928_165, 0.362_189_421, 1.133_514_977];
    assert_quantiles(&report, "own", "z", z, 1e-6);
    let [low, middle, high] = z.map(|z| libm::erfc(-z / 2f64.sqrt()) / 2.0);
    assert_quantiles(&report, "own", "below", [high, middle, low].map(|chance| 1.0 - chance), 1e-6);
    assert_quantiles(&report, "own", "net", [low, middle, high].map(|chance| 200.0 * chance - 100.0), 1e-6);
    assert_quantiles(&report, "own", "loss", [high, middle, low].map(|chance| 3.0 - 2.0 * chance), 1e-6);
}

/// Far out either variance may explain the difference. The values are from the convolution of two Student laws.
#[test]
fn both_explanations_of_a_far_difference_are_weighed() {
    let (x, y) = ([1.4, 1.9, 2.1, 2.6], [-0.1, 0.4, 0.6, 1.0]);
    let report = try_fit("behrens-fisher", &[("x", &x), ("y", &y)], &[-20.0, 0.0]).unwrap();
    let levels = about(&report, Quantity::Cdf, Some("simple"), "difference");
    assert_abs_diff_eq!(levels[0].value.unwrap(), 3.02044e-06, epsilon = 2e-8);
    assert_abs_diff_eq!(levels[1].value.unwrap(), 9.62163929e-03, epsilon = 2e-8);
}
