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
