//! The errors that `simulate` states hold: with data sets that have no answer, and without sampling.

use fidcheck::{Measure, Quantity, Record, Report, Settings, SimulateOptions, Status};

use crate::{open_with, settings};

fn simulate(source: &str, at: f64, n: usize, options: &SimulateOptions) -> Report {
    open_with(source, &Settings { sizes: vec![n], ..settings(&[at], "") }).simulate(options).unwrap()
}

fn row(report: &Report, quantity: Quantity, level: Option<f64>) -> &Record {
    report.results.iter().find(|row| row.quantity == quantity && row.level == level).unwrap()
}

/// Jeffreys' prior is exact here, and the draws that round to 1 are the extreme ones.
#[test]
fn failures_widen_the_errors_by_their_share() {
    let options = SimulateOptions { reps: 4000, ..SimulateOptions::default() };
    let report = simulate("tests/hard/beta-at-one.toml", 0.1, 20, &options);
    let share = row(&report, Quantity::Failures, None).value.unwrap() / 4000.0;
    assert!(share > 0.3 && report.status == Status::Inconclusive, "{report}");
    for level in [0.05, 0.5, 0.95] {
        let row = row(&report, Quantity::OneSided, Some(level));
        assert!(row.error.unwrap() > share.max((row.value.unwrap() - level).abs()), "{row:?}");
        assert!(row.reason.as_ref().unwrap().contains("round to an end of the support"), "{row:?}");
    }
    let length = row(&report, Quantity::Length, Some(0.95));
    assert!(length.error.unwrap() > share * length.value.unwrap());

    // A share below the sampling error leaves the study standing.
    let report = simulate("tests/hard/beta-at-one.toml", 0.27, 20, &options);
    assert!(row(&report, Quantity::Failures, None).value > Some(0.0) && report.status == Status::Done, "{report}");
}

#[test]
fn a_study_of_failures_is_not_a_success() {
    let options = SimulateOptions { reps: 2000, measure: vec![Measure::Coverage], ..SimulateOptions::default() };
    let report = simulate("gamma-fisher", 0.02, 10, &options);
    let half = row(&report, Quantity::OneSided, Some(0.5));
    match report.status {
        Status::Done => assert!((half.value.unwrap() - 0.5).abs() < 0.05, "{half:?}"),
        _ => assert!(half.reason.is_some(), "{half:?}"),
    }
}

const RATE: &str = "parameter.t = [0, inf]\nmodel.law.x = 'exponential(t)'\nstatistics.s = 'mean(x)'\ncandidate.own.law.s = 'gamma(n, n * t)'";

const RATE_OF_PAIRS: &str = "parameter.t = [0, inf]
model.law = { x = 'exponential(t)', y = 'exponential(t)' }
statistics = { a = 'mean(x)', b = 'mean(y)' }
candidate.own.noise = { g = 'gamma(n, 1)', h = 'gamma(n, 1)' }
candidate.own.data = { a = 'g / (n * t)', b = 'h / (n * t)' }";

/// The values are from SciPy. Lengths go with the reciprocal of a gamma(2), whose tail is heavy.
#[test]
fn the_errors_of_integrals_and_sums_hold() {
    let exact = SimulateOptions { exact: true, ..SimulateOptions::default() };
    let binomial = "parameter.p = [0, 1]\nmodel.law.x = 'binomial(10, p)'\ncandidate.own = { method = 'fisher', side = 'geometric' }";
    let cases = [
        (RATE, 1e-6, 2, 5.329_434_112_394_933e-6, 1.051_711_607_718_335e-6),
        (RATE, 1e-6, 10, 1.365_490_528_365_192e-6, 2.764_664_687_195_854e-7),
        (RATE_OF_PAIRS, 1e-6, 1, 5.329_434_112_394_933e-6, 1.051_711_607_718_335e-6),
        (binomial, 0.5, 1, 0.527_131_243_884_810_1, 0.118_821_328_224_815_85),
    ];
    for (source, at, n, length, median) in cases {
        let report = simulate(source, at, n, &exact);
        for (row, right) in
            [(row(&report, Quantity::Length, Some(0.95)), length), (row(&report, Quantity::MedianError, None), median)]
        {
            let (gap, error) = ((row.value.unwrap() - right).abs(), row.error.unwrap());
            assert!(gap <= error && error < 1e-3 * right, "{row:?} is not {right}");
        }
    }
}

#[test]
fn an_integral_gives_no_number_for_what_has_none() {
    let exact = SimulateOptions { exact: true, ..SimulateOptions::default() };
    let report = simulate(RATE, 1.0, 1, &exact);
    let length = row(&report, Quantity::Length, Some(0.95));
    assert!(length.value.is_none() && length.reason.as_ref().unwrap().contains("infinite"), "{length:?}");

    let report = simulate(&format!("{RATE}\ncandidate.steep.prior = '1 / t^2'"), 1.0, 1, &exact);
    let row = report.rows(Quantity::OneSided, Some("steep")).next().unwrap();
    assert!(row.value.is_none() && row.reason.as_ref().unwrap().contains("improper"), "{row:?}");
    assert_eq!(report.status, Status::Inconclusive);
}
