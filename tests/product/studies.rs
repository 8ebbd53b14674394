//! Threads, shards and checkpoints change no byte, and what was stored still opens.

use std::time::{Duration, Instant};

use crate::Shell;

const STUDY: &str = "simulate correlation --at 0.25,0.9 --n 3,40 --reps 9000 --candidate simple,matched";

#[test]
fn any_split_gives_the_same_bytes() {
    let shell = Shell::new();
    let whole = shell.run(0, &format!("{STUDY} --json --threads 1"));
    assert_eq!(shell.run(0, &format!("{STUDY} --json --threads 3")), whole);
    for shards in [2, 17] {
        (1..=shards).for_each(|shard| drop(shell.run(0, &format!("{STUDY} --shard {shard}/{shards} -o {shard}.json"))));
        assert_eq!(
            shell.run(
                0,
                &format!(
                    "merge --json {}",
                    (1..=shards).rev().map(|shard| format!("{shard}.json ")).collect::<String>()
                )
            ),
            whole
        );
    }
}

#[test]
fn failures_and_their_cause_survive_a_split() {
    let (shell, study) = (Shell::new(), "simulate flat.toml --at 1 --n 1,2 --reps 9000 --measure coverage");
    shell.write("flat.toml", "parameter.t = [0, inf]\nmodel.law.x = 'exponential(1 / t)'\ncandidate.flat.prior = '1'");
    let whole = shell.run(3, &format!("{study} --json"));
    assert!(whole.contains("because the density is improper"), "{whole}");
    (1..=3).for_each(|shard| drop(shell.run(0, &format!("{study} --shard {shard}/3 -o {shard}.json"))));
    assert_eq!(shell.run(3, "merge --json 3.json 1.json 2.json"), whole);
}

#[test]
fn merge_names_the_shard_at_fault() {
    let shell = Shell::new();
    for (name, options) in [
        ("1", "--shard 1/3"),
        ("2", "--shard 2/3"),
        ("3", "--shard 3/3"),
        ("other", "--shard 3/3 --seed 5"),
        ("half", "--shard 2/2"),
    ] {
        shell.run(0, &format!("{STUDY} {options} -o {name}.json"));
    }
    shell.write("cut.json", &shell.read("3.json")[..700]);
    let faults = [
        ("", "missing: 3"),
        ("2.json", "2/3 is repeated"),
        ("cut.json", "cut.json is truncated"),
        ("other.json", "seed is 5"),
        ("half.json", "one of 2 shards"),
    ];
    for (third, cause) in faults {
        assert!(shell.run(2, &format!("merge 1.json 2.json {third}")).contains(cause), "{cause}");
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    let (shell, study) =
        (Shell::new(), "simulate cauchy-location --at 0 --n 5 --reps 1500000 --measure coverage --format csv");
    let done = || {
        fidcheck::read_report(&shell.0.path().join("saved")).is_ok() && !shell.read("saved").contains("\"next\": 0,")
    };
    let (mut child, start) =
        (shell.command(&format!("{study} --threads 1 --checkpoint saved -o cut.csv")).spawn().unwrap(), Instant::now());
    while !done() && start.elapsed() < Duration::from_secs(120) {
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let saved = shell.read("saved");
    assert!(shell.run(2, &format!("{study} --seed 2 --checkpoint saved")).contains("another study"));
    assert_eq!(shell.read("saved"), saved);
    assert_eq!(shell.run(0, &format!("{study} --checkpoint saved")), shell.run(0, study));
}

#[test]
fn what_format_1_stored_still_opens() {
    let merged = fidcheck::merge(&["tests/stored/shard-1-of-2.json", "tests/stored/shard-2-of-2.json"]).unwrap();
    assert_eq!(merged.to_csv(), fidcheck::read_report("tests/stored/result.json".as_ref()).unwrap().to_csv());

    let shell = Shell::new();
    shell.write("study.toml", include_str!("../stored/study.toml"));
    shell.write("saved", include_str!("../stored/checkpoint.json"));
    shell.write("formulas.json", include_str!("../stored/formulas.json"));
    shell.run(0, "simulate study.toml --reps 10000 --checkpoint saved -o resumed.json");
    let resumed = fidcheck::read_report(&shell.0.path().join("resumed.json")).unwrap();
    assert!(merged.results.len() >= 11 && resumed.results.len() == merged.results.len());
    for (resumed, stored) in resumed.results.iter().zip(&merged.results) {
        assert_eq!((resumed.quantity, resumed.level), (stored.quantity, stored.level));
        approx::assert_abs_diff_eq!(resumed.value.unwrap(), stored.value.unwrap(), epsilon = 1e-3);
    }
    shell.run(0, "derive study.toml --against formulas.json");
}
