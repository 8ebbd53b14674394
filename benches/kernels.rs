//! One benchmark for each kind of kernel, through the library. Throughput is in replicates.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use fidcheck::{CheckOptions, Derivation, FitOptions, Measure, Sample, Settings, SimulateOptions};

fn open(name: &str, candidates: &str, at: f64, n: usize) -> Derivation {
    let settings = Settings {
        at: vec![at],
        sizes: vec![n],
        candidates: candidates.split(',').map(String::from).collect(),
        ..Settings::default()
    };
    Derivation::open(name, &settings).expect("it is a built-in")
}

fn simulate(criterion: &mut Criterion) {
    const PAPER: &str = "simple,matched,jeffreys,jeffreys_repaired";
    let kernels = [
        ("statistics", open("correlation", "matched,jeffreys", 0.5, 100), Measure::Coverage, 1_000_000),
        ("fold", open("correlation", PAPER, 0.5, 10), Measure::Coverage, 1_000_000),
        ("quantiles", open("correlation", PAPER, 0.5, 10), Measure::Length, 400_000),
        ("direct sum", open("cauchy-location", "simple", 0.0, 10), Measure::Coverage, 100_000),
        ("table", open("gamma-shape", "simple", 2.0, 100), Measure::Coverage, 100_000),
        ("plane", open("meta-analysis", "gram", 0.0, 10), Measure::Length, 50_000),
        ("cut", open("meta-analysis", "gram", 0.0, 10), Measure::Coverage, 100_000),
        ("adaptive", open("uniform-square", "simple", 2.0, 10), Measure::Coverage, 20_000),
        ("rstar", open("cauchy-methods", "rstar", 0.0, 10), Measure::Length, 100_000),
    ];
    let mut group = criterion.benchmark_group("simulate");
    for (name, derivation, measure, reps) in kernels {
        let options = SimulateOptions { measure: vec![measure], reps, ..SimulateOptions::default() };
        group
            .throughput(Throughput::Elements(reps))
            .bench_function(name, |bencher| bencher.iter(|| derivation.simulate(&options)));
    }
}

fn other_commands(criterion: &mut Criterion) {
    let (normal, gamma) = (open("scaled-normal", "simple,matched", 2.0, 10), open("gamma-shape", "simple", 2.0, 10));
    let sample = Sample::Columns(vec![("x".into(), (1..=100_000).map(|row| f64::from(row) / 30_000.0).collect())]);
    criterion.bench_function("derive", |bencher| bencher.iter(|| normal.derive(2)));
    criterion.bench_function("check", |bencher| bencher.iter(|| normal.check(&CheckOptions::default())));
    criterion.bench_function("fit", |bencher| bencher.iter(|| gamma.fit(&sample, &FitOptions::default())));
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(std::time::Duration::from_millis(500));
    targets = simulate, other_commands
}
criterion_main!(benches);
