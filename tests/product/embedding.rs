//! The library inside another program: its threads, its errors, what it keeps, and how it is stopped.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use fidcheck::{CheckOptions, Derivation, Outcome, Quantity, Report, Settings, SimulateOptions, Status, Task, Verdict};

use crate::{open, settings};

const AGES: Duration = Duration::from_secs(600);

#[test]
fn an_error_has_its_place_and_names_no_flag() {
    let text = "parameter.'θ' = [0, inf]\nmodel.law.x = \"normal(θ, sigm)\"\ncandidate.simple = {}";
    let error = Derivation::from_text("mine", text, &Settings::default()).err().unwrap();
    let place = error.location().unwrap();
    assert_eq!((place.file.as_str(), place.line, place.column), ("mine", 2, 26));

    let error = open("weibull", &[], "").derive(3).unwrap_err();
    assert!(error.location().is_none() && error.remedy().unwrap().starts_with("leave out `order` 3;"), "{error}");
    let error = Derivation::open("correlation", &settings(&[], "my --set")).err().unwrap();
    assert!(error.message().ends_with("`my --set`"));
}

#[test]
fn a_caller_needs_no_deep_stack() {
    let nested = (0..30).fold("theta".to_string(), |inner, _| format!("sqrt(1 + {inner})"));
    let text =
        format!("parameter.theta = [0, inf]\nmodel.law.x = \"normal(theta, 1)\"\ncandidate.a.prior = \"{nested}\"");
    let caller = std::thread::Builder::new().stack_size(96 << 10).spawn(move || {
        let derivation = open(&text, &[1.0], "");
        derivation.derive(2).map(|report| report.status)
    });
    assert_eq!(caller.unwrap().join().unwrap().unwrap(), Status::Done);
}

#[test]
fn what_was_derived_before_changes_no_result() {
    for (name, first, second) in [
        ("correlation", "matched", "simple"),
        ("weibull", "jeffreys", "simple"),
        ("linear-hazard", "jeffreys", "simple"),
    ] {
        let root = Arc::new(open(name, &[], first));
        let before = root.derive(2).unwrap().to_json();
        for own in [settings(&[], second), settings(&[0.25], first), settings(&[], "")] {
            let variant = root.with_settings(own.clone()).unwrap();
            let fresh = Derivation::open(name, &own).unwrap().derive(2).unwrap().to_json();
            assert_eq!(variant.derive(2).unwrap().to_json(), fresh, "{name}");
            assert!(Arc::ptr_eq(&variant, &root.with_settings(own).unwrap()));
        }
        assert_eq!(root.derive(2).unwrap().to_json(), before, "{name}");
    }
}

#[test]
fn a_report_that_was_read_back_exports_the_same_formulas() {
    for name in
        ["scaled-normal", "lognormal-mean", "meta-analysis", "gamma-shape", "line", "linear-hazard", "life-test"]
    {
        let report = open(name, &[], "").formulas(2).unwrap();
        let back = Report::from_json(&report.to_json()).unwrap();
        assert_eq!(
            (back.to_json(), back.to_sympy(), back.to_r()),
            (report.to_json(), report.to_sympy(), report.to_r())
        );
    }
    for stored in ["formulas", "integrals"] {
        let old = fidcheck::read_report(format!("tests/stored/{stored}.json").as_ref()).unwrap();
        let keys = old.formulas.iter().filter(|own| own.quantity == Quantity::Delta2).count();
        assert!(keys > 0 && old.to_sympy().matches("\"delta2\": ").count() == keys, "{stored}");
    }
}

#[test]
fn a_saved_formula_that_cannot_be_read_is_named() {
    let text = open("exponential-scale", &[], "flat").derive(2).unwrap().to_json().replace("\"-1/3\"", "\"-1/\"");
    let report = Report::from_json(&text).unwrap();
    assert!(report.notes.iter().any(|note| note.starts_with("the saved Δ2 of `flat` cannot be exported")));
    assert!(report.find_formula("delta2", None, None, &[]).is_err());
}

#[test]
fn an_interrupted_check_gives_what_is_finished() {
    let ((finished, has_finished), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel());
    let mut task = Task::start(1, move |_| {
        let may_go_on = std::sync::Mutex::new(may_go_on);
        let progress = |done, _| {
            if done == 1 {
                finished.send(()).unwrap();
                may_go_on.lock().unwrap().recv().unwrap()
            }
        };
        open("correlation", &[0.2, 0.5], "matched").check(&CheckOptions { progress: &progress, ..Default::default() })
    })
    .unwrap();
    has_finished.recv().unwrap();
    task.interrupt();
    go_on.send(()).unwrap();
    let Some(Outcome::Done(Ok(report))) = task.wait(AGES) else { panic!("there is no report") };
    let [first, second] = report.rows(Quantity::Delta2, Some("matched")).collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!((first.verdict, second.verdict), (Some(Verdict::Agree), Some(Verdict::Inconclusive)));
    assert!(second.value.is_none() && second.derived.is_some() && report.to_string().contains("interrupted"));
    assert_eq!(report.status, Status::Inconclusive);
}

#[test]
fn an_interrupted_study_ends_and_its_derivation_serves_again() {
    let (derivation, (started, has_started)) = (Arc::new(open("correlation", &[0.5], "simple")), mpsc::channel());
    let shared = derivation.clone();
    let mut task = Task::start(2, move |_| {
        let progress = |_, _| started.send(()).unwrap();
        shared.simulate(&SimulateOptions { reps: 1_000_000_000_000, progress: &progress, ..Default::default() })
    })
    .unwrap();
    has_started.recv().unwrap();
    task.interrupt();
    assert!(matches!(task.wait(AGES), Some(Outcome::Interrupted)));
    assert_eq!(derivation.check(&CheckOptions::default()).unwrap().status, Status::Done);
}
