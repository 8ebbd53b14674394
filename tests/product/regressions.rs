//! `fit` with covariates and censoring: against R, and on data that leave nothing to fit.
//!
//! `regressions.csv` was simulated in R. Its covariates are years, and doses near 1e-9.

use approx::assert_relative_eq;
use fidcheck::{FitOptions, Quantity, Report, Sample, Settings, Status};

use crate::{Shell, at_level, open_with};

const LINE: &str = "parameter = { b = [-inf, inf], a = [-inf, inf], s = [0, inf] }\ncovariate.x = [1, 2, 4]\n\
    model.law.y = 'normal(a + b * x, s)'\ncandidate.simple = {}";
const LOGISTIC: &str = "parameter = { b = [-inf, inf], a = [-inf, inf] }\ncovariate.x = []\n\
    model.law.y = 'binomial(1, 1 / (1 + exp(-a - b * x)))'\n[candidate]\nroot.method = 'root'\n";
const LIFE: &str = "parameter.theta = [0, inf]\nconstant.stop.value = 2\nmodel.law.time = 'exponential(1 / theta)'\n\
    model.censor.time = { above = 'stop', observed = 'status' }\n[candidate]\nsimple = {}\nj.prior = 'jeffreys'\n";

/// The parameters are `b`, `a` and any `more`.
fn fit_of(model: &str, more: &str, covariates: &str, candidates: &str) -> Report {
    let covariates: String = covariates.split(',').map(|name| format!("covariate.{name} = []\n")).collect();
    let text = format!(
        "parameter = {{ b = [-inf, inf], a = [-inf, inf]{more} }}\n{covariates}[model]\n{model}\n\
        [candidate]\nwald.method = 'wald'\nroot.method = 'root'\nsimple.prior = '1'"
    );
    let text = if model.contains("normal(") { text.replace("simple.prior = '1'", "simple = {}") } else { text };
    let settings = Settings { interests: vec!["b".into()], ..crate::settings(&[], candidates) };
    let sample = Sample::File { path: "tests/data/regressions.csv".into(), columns: Vec::new(), decimal: None };
    let report = open_with(&text, &settings).fit(&sample, &FitOptions::default()).unwrap().0;
    assert_eq!(report.notes, [""; 0], "{model}");
    report
}

fn assert_interval(report: &Report, candidate: &str, ends: [f64; 2]) {
    for (level, end) in [0.025, 0.975].into_iter().zip(ends) {
        assert_relative_eq!(
            at_level(report, Quantity::Quantile, candidate, level),
            end,
            epsilon = 2e-5 * (ends[1] - ends[0])
        );
    }
}

#[test]
fn the_interval_of_lm() {
    let report = fit_of(
        "law.income = 'normal(a + b * year + c * dose, s)'",
        ", c = [-inf, inf], s = [0, inf]",
        "year,dose",
        "simple",
    );
    assert_interval(&report, "simple", [112_957.456_5, 321_961.943_4]);
}

#[test]
fn the_intervals_of_glm() {
    let report = fit_of("law.cured = 'binomial(size, 1 / (1 + exp(-a - b * year)))'", "", "year,size", "wald,root");
    assert_interval(&report, "wald", [0.048_000_557_55, 0.074_456_141_62]);
    assert_interval(&report, "root", [0.048_141_127_56, 0.074_617_005_79]);
    let report = fit_of(
        "law.won = 'binomial(1, 1 / (1 + exp(-a - b * year - c * group)))'",
        ", c = [-inf, inf]",
        "year,group",
        "wald",
    );
    assert_interval(&report, "wald", [0.031_990_865_73, 0.190_072_482_9]);
    let report = fit_of("law.cases = 'poisson(exposure * exp(a + b * year))'", "", "year,exposure", "wald,root");
    assert_interval(&report, "wald", [0.016_555_954_57, 0.044_776_201_56]);
    assert_interval(&report, "root", [0.016_451_991_9, 0.044_710_709_27]);
    let report = fit_of("law.visits = 'negative_binomial(k, exp(a + b * year))'", ", k = [0, inf]", "year", "root");
    assert_interval(&report, "root", [0.024_569_866_09, 0.079_573_355_25]);
}

#[test]
fn the_intervals_of_survreg() {
    let model = "law.hours = 'weibull(k, exp(a + b * year))'\ncensor.hours = { above = 'stop', observed = 'failed' }";
    assert_interval(
        &fit_of(model, ", k = [0, inf]", "year,stop", "wald"),
        "wald",
        [0.002_037_611_923, 0.065_005_282_74],
    );
    let model = "law.level = 'lognormal(a + b * group, s)'\ncensor.level = { below = '1.5e-9', observed = 'detected' }";
    assert_interval(&fit_of(model, ", s = [0, inf]", "group", "wald"), "wald", [-0.020_479_430_9, 1.108_215_355]);
}

fn told(status: i32, model: &str, data: &str, line: &str) -> String {
    let shell = Shell::new();
    shell.write("f.toml", model);
    shell.write("d.csv", data);
    shell.run(status, line)
}

#[test]
fn data_that_cannot_be_fitted_are_refused_with_the_cause() {
    let plane = LINE
        .replace("b * x", "b * x + c * z")
        .replace("{ b", "{ c = [-inf, inf], b")
        .replace("[1, 2, 4]", "[]\ncovariate.z = []");
    let flat = LOGISTIC.replace("root.method = 'root'", "flat.prior = '1'");
    let counts = flat.replace("binomial(1, 1 / (1 + exp(-a - b * x)))", "poisson(exp(a + b * x))");
    let lives = format!("{LINE}\nmodel.censor.y = {{ below = '0', observed = 'seen' }}");
    let spread = LINE.replace("normal(a + b * x, s)", "normal(a + b * x, sqrt(s + x))");
    let cases = [
        (LIFE, "time,status\n3,1\n5,2\n", "d.csv:3", "1 and 2, as in `status`, is ambiguous"),
        (LIFE, "time,status\n3,0\n5,2\n", "d.csv:3", "neither 0 nor 1"),
        (LIFE, "time\n3\n5\n", "d.csv:1", "no column `status`"),
        (LIFE, "time,status\n3,0\n-5,0\n", "d.csv:3", "cannot produce time = -5"),
        (&LIFE.replace("j.prior = 'jeffreys'", ""), "time,status\n2,0\n2,0\n", "`simple`", "every row is censored"),
        (&lives, "x,y,seen\n1,0,0\n2,0,0\n3,1,1\n4,3,1\n", "`simple`", "all but 2 of the values are censored"),
        (LINE, "x,y\n2,1\n2,3\n2,2\n2,5\n", "`b`, `a`", "`x` is 2 in every row"),
        (&plane, "x,z,y\n1,3,1\n2,5,3\n3,7,2\n4,9,5\n5,11,4\n", "`c`, `b`, `a`", "`z` is collinear with `x`"),
        (&flat, "x,y\n1,0\n2,0\n3,1\n4,1\n", "`flat`", "separation: `y` is 0 wherever x is below 3"),
        (&lives, "x,y,seen\n1,0,0\n2,1,1\n2,2,1\n2,4,1\n", "`simple`", "`y` is censored wherever x is below 2"),
        (&counts, "x,y\n0,3\n0,1\n1,0\n1,0\n", "`flat`", "`y` is 0 wherever x is above 0"),
        (LOGISTIC, "x,y\n1,0\n2,0\n3,0\n", "`root`", "`y` is 0 in every row"),
        (&spread, "x,y\n1,2\n-0.01,3\n2,2\n3,5\n", "d.csv:3", "does not allow x = -0.01"),
        (&LINE.replace("b * x", "b * log(x)"), "x,y\n1,2\n2,3\n0,2\n3,5\n", "d.csv:4", "log(x) is not a finite number"),
        (&LOGISTIC.replace("(1, ", "(x, "), "x,y\n1,0\n2.5,1\n", "d.csv:3", "whole number"),
        (&LOGISTIC.replace("(1, ", "(x, "), "x,y\n1,0\n2,3\n", "d.csv:3", "cannot produce y = 3, x = 2"),
    ];
    for (model, data, place, cause) in cases {
        let message = told(2, model, data, "fit f.toml d.csv");
        assert!(message.contains(place) && message.contains(cause), "{data} gave {message}");
    }
}

fn fit_xy(model: &str, x: &[f64], y: &[f64]) -> Report {
    crate::try_fit(model, &[("x", x), ("y", y)], &[]).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn under_separation_the_slope_is_infinite_and_has_one_bound() {
    let counts = LOGISTIC.replace("binomial(1, 1 / (1 + exp(-a - b * x)))", "poisson(exp(a - b * x))");
    let cases: [(&str, &[f64], &[f64], f64); 5] = [
        (LOGISTIC, &[1991.0, 1992.0, 1993.0, 1994.0], &[0.0, 0.0, 1.0, 1.0], 0.503_498),
        (LOGISTIC, &[1.0, 2.0, 3.0, 4.0], &[0.0, 0.0, 1.0, 1.0], 0.503_498),
        (LOGISTIC, &[1.0, 2.0, 3.0, 3.0, 4.0, 5.0], &[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], 0.328_156),
        (LOGISTIC, &[0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0], &[0.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0], -0.531_629),
        (&counts, &[1.0, 2.0, 3.0, 1.0, 4.0], &[3.0, 0.0, 0.0, 2.0, 0.0], 0.650_089),
    ];
    for (model, x, y, bound) in cases {
        let report = fit_xy(model, x, y);
        let maxima: Vec<_> = report.rows(Quantity::Mle, None).map(|row| row.value).collect();
        assert!(maxima[0].is_none() && maxima[1].is_some() == (x[0] == 0.0), "{report}");
        assert!(report.notes[0].contains("separation") && report.status == Status::Done, "{report}");
        assert_relative_eq!(at_level(&report, Quantity::Quantile, "root", 0.025), bound, epsilon = 1e-6);
    }
}

#[test]
fn a_covariate_far_from_zero_changes_no_slope() {
    let steps: Vec<f64> = (0..2000).map(|row| f64::from(row * 7919 % 100_003)).collect();
    let y: Vec<f64> =
        steps.iter().zip(0..).map(|(x, row)| f64::from(f64::from(row * 613 % 1009) < 200.0 + x / 500.0)).collect();
    let seconds: Vec<f64> = steps.iter().map(|x| x + 1.7e9).collect();
    for model in [LOGISTIC, &LINE.replace("simple = {}", "root.method = 'root'")] {
        let [near, far] =
            [&steps, &seconds].map(|x| at_level(&fit_xy(model, x, &y), Quantity::Quantile, "root", 0.975));
        assert_relative_eq!(near, far, epsilon = 0.0, max_relative = 1e-5);
    }
}

#[test]
fn a_row_that_is_certain_changes_no_maximum() {
    let probit = LOGISTIC.replace("1 / (1 + exp(-a - b * x))", "(1 + erf((a + b * x) / sqrt(2))) / 2");
    for model in [LOGISTIC, &probit] {
        let (x, y) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 60.0], [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0]);
        let [all, near] = [7, 6].map(|n| at_level(&fit_xy(model, &x[..n], &y[..n]), Quantity::Quantile, "root", 0.975));
        assert_relative_eq!(all, near, epsilon = 1e-6);
    }
}

#[test]
fn jeffreys_prior_is_served_only_where_every_limit_is_known() {
    let by_row = LIFE.replace("constant.stop.value = 2", "covariate.stop = [2, 3]");
    let random = LIFE.replace("constant.stop.value = 2", "covariate.stop = 'exponential(1)'");
    let cases = [
        (LIFE, "time,status\n1,1\n2,0\n", true),
        (LIFE, "time,status\n2,0\n2,0\n", true),
        (LIFE, "time,status\n1,1\n1.5,0\n", false),
        (LIFE, "time,status\n7,1\n2,0\n", false),
        (&by_row, "time,status\n1,1\n3,0\n2,0\n", true),
        (&by_row, "time,status\n1,1\n2,0\n2,0\n", false),
        (&by_row, "time,status,stop\n7,1,9\n4,0,NA\n", true),
        (&random, "time,status,stop\n7,1,9\n4,0,4\n", true),
        (&random, "time,status,stop\n7,1,NA\n4,0,4\n", false),
        (&random, "time,status\n7,1\n4,0\n", false),
    ];
    for (model, data, is_known) in cases {
        let output = told(0, model, data, "fit f.toml d.csv");
        assert_eq!(!output.contains("`j` is skipped: it needs every row's limit"), is_known, "{data} gave {output}");
    }
}

#[test]
fn a_design_file_stands_for_the_lists() {
    let values = |model: &str, more: &str| {
        told(0, model, "\"\";\"dose\"\n\"1\";0,5\n\"2\";1\n\"3\";7\n", &format!("derive f.toml --format csv {more}"))
    };
    assert_eq!(values(LINE, "--design d.csv --column x=dose"), values(&LINE.replace("[1, 2, 4]", "[0.5, 1, 7]"), ""));
    assert!(told(2, LINE, "x\n1\nNA\n", "derive f.toml --design d.csv").contains("d.csv:3"));
    assert!(told(2, LIFE, "x\n1\n2\n", "derive f.toml --design d.csv").contains("no covariates"));
    assert!(told(2, LINE, "x\n1\n2\n", "derive f.toml --design d.csv -o d.csv").contains("d.csv"));
    let shell = Shell::new();
    for (shard, design) in [(1, "x\n1\n2\n"), (2, "x\n1\n3\n")] {
        shell.write("f.toml", LINE);
        shell.write("d.csv", design);
        shell.run(0, &format!("simulate f.toml --design d.csv --n 6 --reps 64 --shard {shard}/2 -o {shard}.json"));
    }
    assert!(shell.run(2, "merge 1.json 2.json").contains("design differs"));
}

/// Each `$` line of the page's transcripts prints the lines that follow it.
#[test]
fn the_page_on_real_data_is_true() {
    let (shell, page) = (Shell::new(), include_str!("../../docs/real-data.md"));
    for file in page.split("```toml\n# ").skip(1).map(|block| block.split("```").next().unwrap()) {
        let (name, text) = file.split_once('\n').unwrap();
        shell.write(name, text);
    }
    let transcripts = page.split("```console\n").skip(1).map(|block| block.split("```").next().unwrap());
    let runs: Vec<&str> = transcripts.flat_map(|block| block.split("$ fidcheck ").skip(1)).collect();
    assert!(runs.len() >= 3);
    for (line, shown) in runs.into_iter().map(|run| run.split_once('\n').unwrap()) {
        let data = format!(" {}/", shlex::try_quote(concat!(env!("CARGO_MANIFEST_DIR"), "/data")).unwrap());
        let output = shell.run(0, &line.replace(" data/", &data));
        assert!(shown.lines().all(|own| output.contains(own)), "{line} gave {output}");
    }
}
