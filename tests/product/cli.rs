//! The command line's own duties: statuses, files, help, and keeping users' text as text.

use crate::Shell;

#[test]
fn a_new_file_checks_and_is_never_overwritten() {
    let shell = Shell::new();
    shell.run(0, "new mine");
    assert!(shell.run(0, "check mine.toml --at 2").contains("Confirmed"));
    shell.write("mine.toml", "keep");
    shell.run(2, "new mine");
    assert_eq!(shell.read("mine.toml"), "keep");
}

#[test]
fn each_outcome_has_its_status() {
    let shell = Shell::new();
    shell.write("f.toml", include_str!("../data/families.toml"));
    assert!(shell.run(1, "derive f.toml").contains("DIFFERS"));
    assert!(shell.run(3, "check uniform-square").contains("support"));
    assert!(shell.run(2, "derive corelation").contains("did you mean `correlation`"));
    assert!(shell.run(2, "derive correlation --at -1").contains("outside"));
    assert!(shell.run(2, "check f.toml --candidate powers").contains("unknown"));
    assert!(shell.run(2, "simulate scaled-normal --n 1").contains("n = 1"));
}

#[test]
fn an_output_never_replaces_an_input_or_a_good_file_with_a_failure() {
    let shell = Shell::new();
    shell.write("d.csv", "x\n1\n2\n");
    shell.run(2, "fit exponential-scale d.csv -o ./d.csv");
    shell.run(2, "derive correlation --at 7 -o d.csv");
    assert_eq!(shell.read("d.csv"), "x\n1\n2\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_a_closed_pipe_is_not() {
    let shell = Shell::new();
    assert!(shell.run(2, "derive correlation -o /dev/full").contains("space"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let done = shell.command("derive correlation --json").stdout(writer).output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty());
}

#[test]
fn every_command_has_an_example() {
    let shell = Shell::new();
    for command in [
        "check",
        "derive",
        "solve",
        "simulate",
        "fit",
        "export",
        "report",
        "merge",
        "list",
        "new",
        "schema",
        "completions",
    ] {
        assert!(shell.run(0, &format!("{command} --help")).contains(&format!("  fidcheck {command} ")), "{command}");
    }
    assert!(shell.run(0, "completions bash").contains("--candidate"));
}

#[test]
fn names_and_titles_stay_text() {
    let shell = Shell::new();
    let text =
        include_str!("../data/awkward-names.toml").replace("[candidate.gamma]", "[candidate.\"=1+1 <script>&\"]");
    shell.write("f.toml", text);
    shell.write("d.csv", "I\n1\n2\n");
    assert!(shell.run(0, "derive f.toml --format csv").contains(",'=1+1 <script>&,"));
    assert!(shell.run(0, "derive f.toml --format latex").contains(r"50\% \& \$x\_1\$"));
    shell.run(0, "fit f.toml d.csv --plot plot.svg");
    for page in [shell.run(0, "report f.toml"), shell.read("plot.svg")] {
        assert!(
            page.contains("&lt;script&gt;&amp;")
                && !page.contains("<script")
                && !page.contains("<b>50%")
                && !page.contains("merror")
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_stream_is_added_to_under_any_name() {
    let shell = Shell::new();
    shell.write("d.csv", "x\n1\n2\n");
    let succeeds = |script: &str| {
        shell.write("log", "old\n");
        let mut sh = std::process::Command::new("sh");
        sh.current_dir(shell.0.path()).env("F", env!("CARGO_BIN_EXE_fidcheck")).args(["-ec", script]);
        let succeeds = sh.output().unwrap().status.success();
        assert!(shell.read("log").starts_with("old\n"), "{script}");
        succeeds
    };
    for (script, added) in [
        ("$F derive exponential-scale --format csv -o /dev/stdout >> log", "delta1"),
        ("$F export exponential-scale --to r -o /dev/fd/3 3>> log", "delta1"),
        ("$F fit exponential-scale d.csv --plot /proc/self/fd/2 2>> log", "<svg"),
        ("$F fit exponential-scale d.csv --plot /dev/stdout -o /dev/stdout >> log", "MLE"),
        ("ln -s /dev/stdout link; $F solve correlation --candidate sufficient --write link >> log", ".solved]"),
        ("(echo old; $F derive exponential-scale --json -o /dev/stdout; echo end) > log", "}\nend"),
        ("mkfifo pipe; cat pipe >> log & $F derive exponential-scale -o pipe; wait; test -p pipe", "Values"),
    ] {
        assert!(succeeds(script) && shell.read("log").contains(added), "{script}");
    }
    for script in [
        "$F derive exponential-scale -o /dev/stdin < log",
        "$F simulate exponential-scale --checkpoint /dev/stdout >> log",
        "$F simulate exponential-scale --checkpoint pipe",
        "$F fit exponential-scale d.csv --plot log -o /dev/stdout >> log",
        "$F fit exponential-scale - -o d.csv < d.csv",
    ] {
        assert!(!succeeds(script) && shell.read("log") == "old\n", "{script}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_and_kept() {
    let shell = Shell::new();
    let link = |target: &str, name: &str| std::os::unix::fs::symlink(target, shell.0.path().join(name)).unwrap();
    link("new.json", "latest.json");
    link("loop", "loop");
    assert!(shell.run(2, "simulate poisson --checkpoint new.json -o latest.json").contains("two outputs"));
    assert!(shell.run(2, "derive exponential-scale -o loop").contains("links"));
    shell.run(0, "derive exponential-scale -o latest.json");
    assert!(shell.read("new.json").contains("delta1") && shell.0.path().join("latest.json").is_symlink());
}

#[test]
fn a_folder_stands_for_its_shards() {
    let (shell, study) = (Shell::new(), "simulate exponential-scale --n 5 --reps 3000");
    std::fs::create_dir(shell.0.path().join("parts")).unwrap();
    assert!(shell.run(2, "merge parts").contains("no .json file"));
    for shard in 1..=2 {
        shell.run(0, &format!("{study} --shard {shard}/2 --checkpoint parts/{shard}.saved -o parts/{shard}.json"));
    }
    assert_eq!(shell.run(0, "merge parts"), shell.run(0, study));
    assert!(shell.run(2, "merge parts -o parts/1.json").contains("is an input"));
}

#[test]
fn names_in_any_script_are_typeset_in_the_page() {
    let shell = Shell::new();
    shell.write("f.toml", include_str!("../data/other-scripts.toml"));
    let page = shell.run(0, "report f.toml");
    let formulas: String = page.split("<math").skip(1).filter_map(|rest| rest.split("</math>").next()).collect();
    for garbled in ["\\", "$", "U+", "merror"] {
        assert!(!formulas.contains(garbled), "{garbled}");
    }
    for name in ["<mi>σ</mi>", "größe", "масса", "重さ"] {
        assert!(formulas.contains(name), "{name}");
    }
}

#[test]
fn tables_show_errors_that_matter_and_nulls_with_their_reason() {
    let mut report = crate::open("exponential-scale", &[1.0, 2.0, 3.0], "flat").derive(2).unwrap();
    let shown = [(Some(0.1234567), Some(1e-9)), (Some(0.7654321), Some(2e-5)), (None, None)];
    let rows = report.results.iter_mut().filter(|row| row.quantity == fidcheck::Quantity::Delta2);
    for (row, (value, error)) in rows.zip(shown) {
        (row.value, row.error, row.reason) = (value, error, value.is_none().then(|| "too rough".into()));
    }
    let table = report.to_string();
    assert!(table.contains("0.123457 ") && table.contains("0.765432 ± 0.000020") && table.contains(" – "), "{table}");
    assert_eq!(table.matches('±').count(), 1);
    assert!(table.contains("Δ2 of `flat`: too rough") && report.to_latex().contains("too rough"));
    assert!(report.to_csv().contains("delta2,flat,3.0,,,,,too rough\n"));
    report.notes.push("at 3 it is too rough".into());
    assert_eq!(report.to_string().matches("too rough").count(), 1);
}

#[test]
fn a_quantile_that_was_not_found_is_not_shown_as_infinite() {
    let mut report = crate::fit("exponential-scale", &[1.0, 2.0], &[]);
    for row in report.results.iter_mut().filter(|row| row.level == Some(0.975)) {
        (row.value, row.reason) = (None, Some("it was not found".into()));
    }
    assert!(report.to_string().contains(", –)") && !report.to_string().contains("inf"));
}
