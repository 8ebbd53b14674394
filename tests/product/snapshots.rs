//! Snapshots of every built-in's formulas, of the error messages and of the tables, and the published schemas.

use fidcheck::{CheckOptions, Derivation, Settings, SimulateOptions, builtins};

use crate::{fit, open};

fn snapshot(name: &str, text: &str) {
    insta::with_settings!({ snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn the_formulas_of_every_built_in() {
    for builtin in
        builtins().filter(|builtin| !builtin.text.contains("method =") || builtin.text.contains("covariate."))
    {
        let derivation = open(builtin.name, &[], "");
        // Several parameters have no third order, and the copula's takes minutes.
        let order = if builtin.name == "clayton" { 2 } else { 3 };
        let report = derivation.formulas(order).or_else(|_| derivation.formulas(2)).unwrap();
        let orders = report.candidates.iter().map(|standing| {
            let interest = standing.parameter.iter().map(|name| format!(" for {name}")).collect::<String>();
            format!("{}{interest}: {:?}, {}\n", standing.candidate, standing.matching, standing.reason)
        });
        let formulas = report.formulas.iter().map(|formula| {
            let digest = format!(
                "({} characters, digest {:016x})",
                formula.expr.len(),
                xxhash_rust::xxh3::xxh3_64(formula.expr.as_bytes())
            );
            let owner = [&formula.candidate, &formula.parameter, &formula.name]
                .into_iter()
                .flatten()
                .map(|part| format!("{part} "))
                .collect::<String>();
            format!(
                "{owner}{} = {}\n",
                formula.quantity.key(),
                if formula.expr.len() < 1500 { &formula.expr } else { &digest }
            )
        });
        snapshot(&format!("formulas-{}", builtin.name), &orders.chain(formulas).collect::<String>());
    }
}

#[test]
fn the_message_for_every_bad_file() {
    for entry in std::fs::read_dir("tests/bad").unwrap() {
        let path = entry.unwrap().path();
        let (name, text) = (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
        let outcome = Derivation::from_text(&format!("{name}.toml"), &text, &Settings::default())
            .and_then(|derivation| derivation.derive(2));
        snapshot(&format!("error-{name}"), &outcome.expect_err(name).to_string());
    }
}

#[test]
fn the_tables() {
    snapshot("table-derive", &open("correlation", &[0.25, 0.5], "sufficient,matched").derive(3).unwrap().to_string());
    snapshot(
        "table-check",
        &open("correlation", &[0.5], "matched,jeffreys").check(&CheckOptions::default()).unwrap().to_string(),
    );
    snapshot("table-solve", &open("correlation", &[0.5], "sufficient").solve(1).unwrap().0.to_string());
    snapshot(
        "table-simulate",
        &open("poisson", &[2.0], "")
            .simulate(&SimulateOptions { exact: true, ..SimulateOptions::default() })
            .unwrap()
            .to_string(),
    );
    snapshot("table-fit-exponential", &fit("exponential-methods", &[3.0, 5.0, 7.0, 18.0, 43.0], &[10.0]).to_string());
    snapshot("table-fit-cauchy", &fit("cauchy-methods", &[-0.4, 0.3, 2.2], &[0.0]).to_string());
    snapshot("table-fit-binomial", &fit("binomial", &[0.0], &[0.1]).to_string());
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for (name, schema) in [("output", fidcheck::report_schema()), ("derivation", fidcheck::derivation_schema())] {
        let published = std::fs::read_to_string(format!("schemas/{name}.schema.json")).unwrap();
        assert!(published == schema, "run: fidcheck schema {name} > schemas/{name}.schema.json");
    }
}
