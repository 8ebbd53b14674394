//! Lists and ranges of values, points with no answer, and the figures that show them.

use fidcheck::{CheckOptions, Derivation, Quantity, Report, Settings, SimulateOptions, Status, Verdict};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::{Shell, open, open_with, settings};

/// Its `simple` has an infinite expectation from xi = 1 on.
const PARETO: &str = r#"
    parameter.xi = [0, inf]
    model.noise.u = "uniform(0, 1)"
    model.data.x = "(u^(-xi) - 1) / xi"
    candidate.simple = {}
"#;

fn with(source: &str, at: &[f64], candidates: &str, set: &[(&str, &str)]) -> Derivation {
    let set = set.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    open_with(source, &Settings { set, sizes: vec![6], ..settings(at, candidates) })
}

fn json_of(shell: &Shell, status: i32, line: &str) -> Value {
    shell.run(status, &format!("{line} -o out.json"));
    serde_json::from_str(&shell.read("out.json")).unwrap()
}

#[test]
fn a_sweep_gives_the_rows_of_separate_runs() {
    let shell = Shell::new();
    shell.write("d.csv", "x\n1.2\n0.7\n2.1\n1.6\n");
    for command in [
        "derive scaled-normal --at 0.5:1.5:0.5",
        "check scaled-normal --at 1 --candidate matched",
        "simulate scaled-normal --at 1,2 --n 5:6 --reps 500",
        "simulate scaled-normal --at 1 --n 9 --candidate matched --exact --measure coverage",
        "solve scaled-normal --candidate sufficient --at 1",
        "fit scaled-normal d.csv --at 1.5",
    ] {
        let alone = |q: f64| {
            let mut rows = json_of(&shell, 0, &format!("{command} --set q={q}"))["results"].take();
            rows.as_array_mut().unwrap().iter_mut().for_each(|row| row["point"]["q"] = json!(q));
            rows.as_array().unwrap().clone()
        };
        let (expected, line) = ([alone(3.0), alone(2.0)].concat(), format!("{command} --set q=3,2"));
        let swept = json_of(&shell, 0, &line);
        assert_eq!((&swept["results"], &swept["inputs"]["sweep"]), (&json!(expected), &json!({"q": [3.0, 2.0]})));
        assert!(shell.run(0, &line).lines().any(|line| line.split_whitespace().contains("q")), "{command}");
        assert!(shell.run(0, &format!("{line} --format csv")).lines().next().unwrap().ends_with(",q"), "{command}");
    }
}

#[test]
fn an_order_of_matching_is_for_one_value_of_the_constants() {
    let report = with("scaled-normal", &[0.5], "matched", &[("q", "1:3")]).derive(2).unwrap();
    assert!(
        report.to_string().contains("matched: second order at q = 1; exact at q = 2; first order at q = 3"),
        "{report}"
    );
    assert_eq!(report.candidates.iter().map(|own| own.point["q"]).collect_vec(), [1.0, 2.0, 3.0]);
    assert_eq!(report.formulas.iter().filter(|own| own.quantity == Quantity::Delta2).count(), 1);
}

#[test]
fn a_point_with_no_answer_has_null_rows_and_spares_the_others() {
    let delta1 = |report: &Report| report.rows(Quantity::Delta1, Some("simple")).map(|row| row.value).collect_vec();
    let (whole, alone) = (open(PARETO, &[0.0, 0.2, 1.5, 2.0], ""), open(PARETO, &[0.2], ""));
    let report = whole.derive(2).unwrap();
    assert_eq!(delta1(&report), [None, delta1(&alone.derive(2).unwrap())[0], None, None]);
    assert_eq!(report.status, Status::Inconclusive);
    assert!(report.to_string().contains("no answer at xi = 1.5, 2: the Jacobian of `simple` has an infinite"));
    assert!(report.to_string().contains("no answer at xi = 0: xi is outside its open range"));

    let checked = whole.check(&CheckOptions { precision: 0.1, ..CheckOptions::default() }).unwrap();
    let verdicts = checked.rows(Quantity::Delta1, Some("simple")).map(|row| row.verdict == Some(Verdict::Agree));
    assert_eq!(verdicts.collect_vec(), [false, true, false, false]);
    assert!(open(PARETO, &[0.0, 1.5], "").derive(2).unwrap_err().message().contains("infinite expectation"));
}

#[test]
fn so_does_a_value_of_a_constant_or_of_a_later_parameter() {
    let options = SimulateOptions { reps: 200, ..SimulateOptions::default() };
    for (derivation, name) in [
        (with("scaled-normal", &[1.0], "simple", &[("q", "-1:1")]), "q"),
        (with("lognormal-mean", &[1.0], "jeffreys", &[("sigma", "-1:1")]), "sigma"),
    ] {
        let report = derivation.simulate(&options).unwrap();
        let rows = report.results.iter().filter(|row| row.quantity == Quantity::OneSided && row.level == Some(0.5));
        let answers = rows.map(|row| (row.point[name], row.value.is_some())).collect_vec();
        assert_eq!((answers, report.status), (vec![(-1.0, false), (0.0, false), (1.0, true)], Status::Inconclusive));
    }
}

#[test]
fn a_bad_sweep_is_refused_with_its_cause() {
    let shell = Shell::new();
    for (line, cause) in [
        ("derive scaled-normal --set q=2 --set q=3", "`q` is set twice"),
        ("derive scaled-normal --at 1:2:1e-9", "limit of 1000"),
        ("derive scaled-normal --at 1:500 --set q=1:500", "limit is 10000"),
        ("derive weibull --at 1:100 --set scale=1:100", "limit of 1000"),
        ("derive scaled-normal --at 1:0.1:2", "FROM:TO:STEP"),
        ("derive scaled-normal --set q=-2,-1", "outside"),
        ("derive scaled-normal --set p=1,2", "`p` is not a constant"),
        ("derive scaled-normal --set q=1,x", "--set q: `x`"),
        ("report scaled-normal --set q=1,2", "one value"),
        ("solve scaled-normal --candidate sufficient --set q=1,2 --write out.toml", "one value"),
        ("fit scaled-normal - --set q=1,2", "stream"),
        ("derive scaled-normal --plot a.svg -o a.svg", "two outputs"),
    ] {
        assert!(shell.run(2, line).contains(cause), "{line}");
    }
}

fn zero(value: &mut Value) {
    match value {
        Value::Array(all) => all.iter_mut().for_each(zero),
        Value::Object(all) => all.values_mut().for_each(zero),
        Value::String(_) => *value = json!("0p0"),
        _ => *value = json!(0),
    }
}

#[test]
fn a_sweep_is_sharded_and_resumed_to_the_same_bytes() {
    let (shell, study) =
        (Shell::new(), "simulate scaled-normal --at 0:2 --set q=0:2 --n 5 --reps 9000 --candidate simple");
    let whole = json_of(&shell, 3, study);
    for shard in 1..=2 {
        shell.run(0, &format!("{study} --shard {shard}/2 -o {shard}.json"));
    }
    assert_eq!(json_of(&shell, 3, "merge 2.json 1.json"), whole);
    assert_eq!(json_of(&shell, 3, &format!("{study} --checkpoint saved")), whole);

    let mut halfway: Value = serde_json::from_str(&shell.read("saved")).unwrap();
    let share = &mut halfway["partial"]["parts"][1]["share"];
    share["next"] = json!(0);
    zero(&mut share["tallies"]);
    shell.write("saved", halfway.to_string());
    assert_eq!(json_of(&shell, 3, &format!("{study} --checkpoint saved")), whole);
    assert!(shell.run(2, &format!("{} --checkpoint saved", study.replace("q=0:2", "q=0:3"))).contains("another study"));
}

#[test]
fn each_figure_has_its_axes_and_its_lines() {
    let shell = Shell::new();
    for (line, labels, markers) in [
        ("derive correlation --candidate simple,matched", &["ρ", "Δ₁", "Δ₂", "simple", "matched"][..], 0),
        ("derive scaled-normal --candidate matched --at 1:3 --set q=2,3", &["μ", "q = 2", "q = 3"], 0),
        ("derive scaled-normal --candidate matched --at 2 --set q=1:5", &["q", "matched"], 2 * 5 + 1),
        ("derive lognormal-mean --candidate jeffreys", &["σ", "for average"], 0),
        ("check correlation --candidate matched --at 0.2,0.5 --order 3", &["ρ", "Δ₃a"], 4 * 2 + 1),
        ("simulate correlation --candidate simple --at 0.5 --n 5,7,30 --reps 500", &["n", "7", "ρ = 0.5"], 4 * 3 + 1),
        ("simulate correlation --candidate simple --at 0.5 --n 5 --reps 500", &["nominal level"], 5 + 2 + 1),
    ] {
        shell.run(0, &format!("{line} --plot plot.svg"));
        let plot = shell.read("plot.svg");
        labels.iter().for_each(|label| assert!(plot.lines().contains(label), "{line}: {label}"));
        assert_eq!(plot.matches("<circle").count(), markers, "{line}");
    }
    assert!(shell.run(0, "derive uniform-square --plot none.svg").contains("nothing to plot"));
}

#[test]
fn the_page_opens_with_its_main_figure() {
    let page = Shell::new().run(0, "report exponential-scale");
    assert!(page.find("Figure 1.").unwrap() < page.find("<table").unwrap());
}

#[test]
fn the_sizes_needed_have_a_row_for_each_of_many_points() {
    let table = Shell::new().run(0, "derive exponential-scale --order 3 --at 1:12");
    let ranking = table.split("best first").nth(1).unwrap().trim().lines().collect_vec();
    assert!(ranking.len() == 2 + 12 && ranking[0].ends_with("flat"), "{table}");
}
