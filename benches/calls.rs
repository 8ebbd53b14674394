//! Whole calls to the library, from the file to the report. `calls.py` makes the same ones from Python.

use std::time::Instant;

use fidcheck::{CheckOptions, Derivation, FitOptions, Report, Sample, Settings, SimulateOptions};

/// The least time of as many calls as three seconds allow.
fn time(name: &str, call: impl Fn() -> fidcheck::Result<Report>) {
    let (start, mut least) = (Instant::now(), f64::INFINITY);
    while start.elapsed().as_secs() < 3 {
        let before = Instant::now();
        call().expect("the input is valid");
        least = least.min(before.elapsed().as_secs_f64());
    }
    println!("{name:24} {:9.3} ms", 1e3 * least);
}

fn main() {
    let open = |name| Derivation::open(name, &Settings::default());
    time("derive, small", || open("exponential-scale")?.derive(2));
    time("derive, large", || open("weibull")?.derive(2));
    time("check", || open("exponential-scale")?.check(&CheckOptions::default()));
    for reps in [100, 1_000_000] {
        let options = SimulateOptions { reps, ..SimulateOptions::default() };
        time(&format!("simulate, {reps}"), || open("exponential-scale")?.simulate(&options));
    }
    for rows in [10, 1_000_000] {
        let x = (0..rows).map(|row| -((f64::from(row) + 0.5) / f64::from(rows)).ln()).collect();
        let sample = Sample::Columns(vec![("x".into(), x)]);
        time(&format!("fit, {rows}"), || Ok(open("exponential-scale")?.fit(&sample, &FitOptions::default())?.0));
    }
}
