//! The fast kernel against the plain evaluator, and integrals against known values.

use approx::assert_relative_eq;
use proptest::prelude::*;

use super::precise::Precise;
use super::{Bounds, Doubt, Evaluator, Program, Wanted};
use crate::expr::Values;
use crate::expr::tests::{at, expressions, formula, seeded};
use crate::numeric::lanes::{exp, log, rough_exp, tan_pi_row};
use crate::numeric::{Interval, LANES, Row};

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_program_computes_what_the_plain_evaluator_does(a in expressions(), b in expressions(), theta in -2.0..2.0f64) {
        let outputs = [a.clone(), b.clone(), &a * &b + a.pow(2)];
        let xs = Row::from_fn(|lane| lane as f64 * 0.0713 - 2.2);
        let mut both = Program::of_names(&["x".into(), "θ".into()], &outputs, &Values::new()).machine();
        let mut folded = Program::of_names(&["x".into()], &outputs, &at(0.0, theta)).machine();
        for machine in [both.call(&[xs, Row::splat(theta)]), folded.call(&[xs])] {
            for ((output, row), lane) in itertools::iproduct!(outputs.iter().zip(machine.outputs()), (0..LANES).step_by(7)) {
                let (plain, nudged) = (output.value(&at(xs[lane], theta)), output.value(&at(xs[lane] + 1e-12, theta + 1e-12)));
                prop_assert!((row[lane] - plain).abs() <= 1e-9 * (1.0 + plain.abs()) + (nudged - plain).abs(), "{} against {plain}", row[lane]);
            }
        }
    }

    #[test]
    fn bounds_hold_every_value_in_a_box(expr in expressions(), x in -3.0..3.0f64, theta in -3.0..3.0f64, sides in prop::array::uniform4(-9.0..1.0f64)) {
        let [a, b, c, d] = sides.map(f64::exp);
        let sides = [Interval::new(x - a, x + b), Interval::new(theta - c, if d > 2.0 { f64::INFINITY } else { theta + d })];
        let (bounds, value) = (Bounds::new(&expr, &["x".into(), "θ".into()], &Values::new()), expr.value(&at(x, theta)));
        for enclosure in [bounds.over(&sides), bounds.sharp(&sides)] {
            let slack = 1e-12 * (1.0 + value.abs());
            prop_assert!(enclosure.low - slack <= value && value <= enclosure.high + slack, "{value} is outside {enclosure}");
        }
    }

    #[test]
    fn many_digits_lie_in_the_plain_enclosure_and_in_each_other(expr in expressions(), x in -2.0..2.0f64, theta in -2.0..2.0f64) {
        let mut plain = Evaluator::new(at(x, theta));
        let [coarse, fine] = [128, 256].map(|bits| Precise::new(&mut plain, bits, false).value(&expr));
        let enclosure = plain.enclosure(&expr) + Interval::around(0.0, 1e-60);
        prop_assert!((enclosure.low..=enclosure.high).contains(&fine.value()), "{} is outside {enclosure}", fine.value());
        prop_assert!((&fine - &coarse).size() <= coarse.radius + 0.1 && fine.radius < fine.size().max(0.0) - 100.0);
    }

    #[test]
    fn logarithms_keep_the_value(expr in expressions(), x in -2.0..2.0f64, theta in -2.0..2.0f64) {
        let (value, logs) = (expr.value(&at(x, theta)), expr.in_logs());
        for other in [expr.overflow_free(), logs.rest * logs.scale.exp()] {
            prop_assert!((other.value(&at(x, theta)) - value).abs() <= 1e-9 * (1.0 + value.abs()), "{other}");
        }
    }

    #[test]
    fn the_vector_exp_and_log_are_exact_to_rounding(x in -700.0..700.0f64, small in -1e-3..1e-3f64) {
        assert_relative_eq!(exp(x), x.exp(), max_relative = 5e-16);
        assert_relative_eq!(rough_exp(x / 4.0), (x / 4.0).exp(), max_relative = 4e-10);
        assert_relative_eq!(log(x.exp()), x.exp().ln(), max_relative = 5e-16);
        assert_relative_eq!(log(1.0 + small), (1.0 + small).ln(), max_relative = 5e-16);
    }
}

#[test]
fn the_vector_tangent_keeps_its_digits_up_to_the_poles() {
    let gaps = Row::from_fn(|lane| 0.5f64.powi(lane as i32 / 2 + 3) * (2 + lane % 2) as f64);
    let [low, high] = [Row(gaps.map(|gap| gap - 0.5)), gaps].map(|x| tan_pi_row(&x));
    for (gap, low, high) in itertools::izip!(gaps.0, low.0, high.0) {
        assert_relative_eq!(high, (std::f64::consts::PI * gap).tan(), max_relative = 2e-15);
        assert_relative_eq!(low, -1.0 / (std::f64::consts::PI * gap).tan(), max_relative = 2e-15);
    }
}

#[test]
fn the_vector_exp_and_log_keep_the_special_values() {
    assert_eq!(
        [exp(f64::NEG_INFINITY), exp(800.0), log(0.0), log(f64::INFINITY)],
        [0.0, f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY]
    );
    assert!([exp(f64::NAN), log(f64::NAN), log(-1.0)].iter().all(|value| value.is_nan()));
}

#[test]
fn awkward_integrals_have_their_known_values() {
    let cases = [
        ("integral(u^999 * exp(-u) / gamma(1000), u, 0, inf)", "1"),
        ("integral(u^(-0.9) * exp(-u), u, 0, inf)", "gamma(0.1)"),
        ("integral(1 / (1 + u^2), u, -inf, inf)", "pi"),
        ("integral(exp(-(u - 1e6)^2 / 2), u, -inf, inf)", "sqrt(2 * pi)"),
        ("integral(exp(-u^2 / 2) + exp(-(u - 30)^2 / 2), u, -inf, inf)", "2 * sqrt(2 * pi)"),
        ("integral(exp(-u^2 / 2) + exp(-(u - 1e4)^2 * 50), u, -inf, inf)", "1.1 * sqrt(2 * pi)"),
        ("integral(exp(-u^2 / 2) * (1 + exp(1000 * u - 5e5)), u, -inf, inf)", "2 * sqrt(2 * pi)"),
        ("integral(exp(-u) + exp(-(log(u) - 20)^2 * 200) / u, u, 0, inf)", "1 + sqrt(pi / 200)"),
        ("integral(1 / cosh(u)^2 + 1 / cosh(u + 3000)^2, u, -inf, inf)", "4"),
        ("integral((1 - u^2)^(-0.9), u, -1, 1)", "sqrt(pi) * gamma(0.1) / gamma(0.6)"),
        ("integral(integral(abs(u - v), v, 0, 1), u, 0, 1)", "1 / 3"),
        ("integral(exp(-u * 1e9), u, 0, inf)", "1e-9"),
        ("root(u + u^3 - 10, u, -inf, inf)", "2"),
    ];
    for (integral, known) in cases {
        assert_relative_eq!(
            formula(integral).value(&Values::new()),
            formula(known).value(&Values::new()),
            epsilon = 0.0,
            max_relative = 1e-9
        );
    }
    for divergent in [
        "integral(1 / u, u, 0, 1)",
        "integral(abs(u) / (1 + u^2), u, -inf, inf)",
        "integral((1 + exp(u^2)) * exp(-u^2), u, 0, inf)",
    ] {
        assert!(formula(divergent).value(&Values::new()).is_infinite(), "{divergent}");
    }
}

#[test]
fn every_zero_is_found_however_far() {
    let zeros = |text: &str, range: Interval| {
        let mut zeros = Bounds::new(&formula(text), &["x".into()], &Values::new()).zeros(&[], range);
        zeros.sort_by(f64::total_cmp);
        zeros
    };
    assert_relative_eq!(
        zeros("x * (x - 1e9) * (x + 1e-7)", Interval::LINE)[..],
        [-1e-7, 0.0, 1e9],
        max_relative = 1e-12
    );
    assert_eq!(zeros("sin(x)", Interval::new(0.1, 100.0)).len(), 31);
    assert!(zeros("1 + x^2", Interval::LINE).is_empty());
}

#[test]
fn what_cancels_gets_more_digits_and_what_has_no_value_gets_its_reason() {
    let wanted = Wanted { share: 1e-9, floor: 0.0, is_thorough: true };
    let estimate = |text: &str| Evaluator::new(at(1e-9, 1e9)).estimate(&formula(text), wanted);
    let cases = [
        ("(exp(x) - 1 - x) / x^2", 0.5 + 1e-9 / 6.0),
        ("(trigamma(θ) - 1 / θ) * θ^2", 0.5 + 1e-9 / 6.0),
        ("(lgamma(θ + 1 / 2) - lgamma(θ) - log(θ) / 2) * θ", -0.125),
        ("(erf(x) * sqrt(pi) / 2 - x) / x^3", -1.0 / 3.0),
        ("erfc(1000) * exp(1e6) * 1000 * sqrt(pi)", 1.0 - 0.5e-6),
        ("integral((exp(x * u) - 1 - x * u) * exp(-u), u, 0, inf) / x^2", 1.0 + 1e-9),
        ("(integral(abs(u - 1) * exp(-u * (1 + x)), u, 0, inf) - 2 / exp(1)) / x", 1.0 - 6.0 / std::f64::consts::E),
    ];
    for (text, known) in cases {
        assert_relative_eq!(estimate(text).expect(text).value, known, max_relative = 1e-8);
    }
    let doubts = [
        ("exp(θ / 1e6)", Doubt::TooLarge),
        ("integral(u^500 * exp(-u), u, 0, inf)", Doubt::TooLarge),
        ("log(x - 1)", Doubt::Undefined),
        ("integral(1 / (1 + u), u, 0, inf)", Doubt::Diverges),
        // The inner integral cancels ever more as u grows, and the outer one weighs that heavily.
        ("integral(exp(u / 2) * integral((t - 1) * exp(-t), t, 0, u), u, 0, inf)", Doubt::Inaccurate),
        ("integral(u^(-1.01), u, 1, inf)", Doubt::Inaccurate),
    ];
    doubts.into_iter().for_each(|(text, doubt)| assert_eq!(estimate(text).err(), Some(doubt), "{text}"));
}

/// From mpmath.
#[test]
fn special_functions_and_their_slopes_hold_in_far_tails() {
    let cases = [
        ("asin(x)", 0.3, 0.304_692_654_015_4, 1.048_284_836_721_9),
        ("acos(x)", 0.999_999, 0.001_414_213_680_244_6, -707.106_957_953_23),
        ("asinh(x)", -1e9, -21.416_413_017_506, 1e-9),
        ("acosh(x)", 3.0, 1.762_747_174_039_1, 0.353_553_390_593_27),
        ("qnorm(x)", 1e-200, -30.205_594_179_58, 3.307_028_298_489_7e198),
        ("1 - pnorm(x)", 20.0, 2.753_624_118_606_2e-89, -5.520_948_362_159_8e-88),
        ("log1p(x)", 1e-30, 1e-30, 1.0),
        ("expm1(x)", 1e-30, 1e-30, 1.0),
        ("min(x, 2 - x)", 1.5, 0.5, -1.0),
        ("beta(x, 900) * exp(1178)", 800.0, 0.487_442_843_3f64.exp(), -0.754_102_786_102_57 * 0.487_442_843_3f64.exp()),
        ("log(besseli(2.5, x))", 5000.0, 4_994.821_864_811_1, 0.999_900_120_024),
        ("log(besselk(1, x))", 900.0, -903.174_989_593_61, -1.000_556_018_004_9),
        ("besseli(-1/4, x)", 2.0, 2.255_292_924_258_6, 1.551_547_187_096_5),
        ("besseli(x, 2) * besselk(x, 3)", 1.5, 0.052_812_806_328_627, -0.021_909_326_778_981),
        ("1 - gammainc(2.5, x)", 60.0, 3.138_579_772_755_3e-24, -3.061_411_869_199e-24),
        ("gammainc(x, 1)", 2.5, 0.150_854_963_915_39, -0.180_099_606_954_04),
        ("betainc(2, 3.5, x)", 0.25, 0.314_960_373_959_57, 1.918_110_952_913_2),
    ];
    for (text, x, value, slope) in cases {
        let expr = crate::model::with_tails(&formula(text));
        for (expr, known) in [(expr.diff("x".into()), slope), (expr, value)] {
            let closely = Wanted { share: 1e-9, floor: 0.0, is_thorough: true };
            let found = Evaluator::new(at(x, 0.0)).estimate(&expr, closely).expect(text).value;
            let program = Program::of_names(&["x".into()], &[expr.overflow_free()], &Values::new());
            for own in [found, program.machine().call(&[x]).output(0)[0]] {
                assert!((own / known - 1.0).abs() < 1e-9, "{expr}: {own} against {known}");
            }
        }
    }
}

#[test]
fn integrals_taken_abreast_miss_no_peak_that_moves_with_their_argument() {
    let root = std::f64::consts::TAU.sqrt();
    let xs = Row::from_fn(|lane| 0.31 * lane as f64 - 3.0);
    let cases: [(&str, &dyn Fn(f64) -> f64); 5] = [
        ("integral(exp(-t^2 / 2 + t * x / 4), t, -inf, inf)", &|x| root * (x * x / 32.0).exp()),
        ("integral(exp(-t^2 / 2) + 1000 * exp(-(t - x)^2 * 5e5), t, -inf, inf)", &|_| 2.0 * root),
        ("integral(exp(-t^2 / 2) + exp(-(t - 2 * x - 10)^2 * 5e5) / 100, t, -inf, inf)", &|_| 1.00001 * root),
        ("integral(exp(-(t - x^3)^2 / 2), t, -inf, inf)", &|_| root),
        ("integral(t^(exp(x / 4) - 1), t, 0, 4 + x)", &|x| (4.0 + x).powf((x / 4.0).exp()) / (x / 4.0).exp()),
    ];
    for (text, right) in cases {
        let mut machine = Program::of_names(&["x".into()], &[formula(text)], &Values::new()).machine();
        for (x, found) in xs.iter().zip(machine.call(&[xs]).output(0).0) {
            let is_right = (found / right(*x) - 1.0).abs() < crate::numeric::tolerance::STALLED;
            assert!(is_right || found.is_nan(), "{text} at {x}: {found}");
        }
        assert!(machine.output(0).iter().filter(|found| found.is_nan()).count() < LANES / 4, "{text}");
    }
}

#[test]
fn an_integral_within_an_integral_has_its_known_value_within_its_error() {
    let pi = std::f64::consts::PI;
    for (text, right) in [
        ("integral(integral(1 / (1 - s * t), t, 0, 1), s, 0, 1)", pi * pi / 6.0),
        ("integral(exp(-s) * integral(exp(-t * (1 + s^2)) * (1 + s^2), t, 0, inf), s, 0, inf)", 1.0),
        (
            "integral(exp(-s^2 / 2) * integral(exp(-t^2 / 2 + 0.9 * s * t), t, -inf, inf), s, -inf, inf)",
            2.0 * pi / 0.19f64.sqrt(),
        ),
    ] {
        let wanted = Wanted { share: 1e-6, floor: 0.0, is_thorough: false };
        let found = Evaluator::new(Values::new()).estimate(&formula(text), wanted).unwrap();
        assert!((found.value - right).abs() <= found.error + 1e-14, "{text}: {found:?}");
    }
}

#[test]
fn an_inner_integral_that_outgrows_its_weight_gives_no_wrong_value() {
    let text = "integral(exp(-s^2 / 2) * integral(exp(-t^2 / 2 + 0.99 * s * t), t, -inf, inf), s, -inf, inf)";
    let found = Evaluator::new(Values::new()).estimate(&formula(text), Wanted::CLOSELY);
    assert_eq!(found.err(), Some(Doubt::Inaccurate));
}
