//! `--where`, `--drop-missing`, `--confidence`, and TRUE and FALSE.

use fidcheck::{FitOptions, Quantity, Sample};

use crate::{Shell, fit, open};

const SITES: &str =
    "site,dose,hours,remark\nA,0.5,3,NA\nB,0.5,8,\nA,1.0,NA,lost\nA,1.0,5,\nNA,1,7,\nA,2,#N/A,\nC,2,lost,\n";

/// The results, and the notes.
fn run(status: i32, model: &str, text: &str, more: &str) -> (String, String) {
    let shell = Shell::new();
    shell.write("d.csv", text);
    shell.write("out.csv", "");
    let told = shell.run(status, &format!("fit {model} d.csv -o out.csv {more}"));
    (shell.read("out.csv"), told)
}

#[test]
fn rows_are_chosen_by_text_or_number_and_counted() {
    let cases = [
        (SITES, "--where site=A", "3\n5", "2 of 4 rows are left out"),
        (SITES, "--where site=A --where site=B", "3\n8\n5", "1 of the others lack"),
        (SITES, "--where dose=1", "5\n7", "3 of the 7 rows have dose = 1"),
        (SITES, "--where site=A --where dose=.5", "3", "0 of 1 rows are left out"),
        ("\u{feff}dose;hours\r\n0,5;3,5\r\n1,5;4\r\n0,50;\r\n", "--where dose=0.5", "3.5", "1 of 2 rows"),
        (",hours,late\n0,3.0,True\n1,,True\n2,4.0,False\n", "--where late=TRUE", "3", "1 of 2 rows"),
        ("\"hours\" \"g\"\n\"1\" 3 \"a b\"\n\"2\" NA \"a b\"\n\"3\" 4 \"c\"\n", "--where 'g=a b'", "3", "1 of 2 rows"),
    ];
    for (text, flags, kept, note) in cases {
        let (results, told) = run(0, "cauchy-location", text, &format!("--column x=hours --drop-missing {flags}"));
        assert_eq!(results, run(0, "cauchy-location", kept, "").0, "{flags}");
        assert!(told.contains(note), "{flags} gave {told}");
    }
}

#[test]
fn a_choice_that_fails_says_why() {
    let cases = [
        ("--where site=a", "did you mean `A`"),
        ("--where dose=3", "`0.5`, `1.0`, `1`, `2`"),
        ("--where place=A", "no column `place`"),
        ("--where site=B --where dose=2", "no row has site = B and dose = 2"),
        ("--where site=A", "--drop-missing"),
        ("--where site=C --drop-missing", "`lost`, which is not a number"),
        ("--where remark=lost --drop-missing", "there are no data"),
        ("--where site=B --confidence 95", "write 95% as 0.95"),
        ("--where site=B --confidence 0.9 --levels 0.1", "cannot be used with"),
    ];
    for (flags, cause) in cases {
        let told = run(2, "cauchy-location", SITES, &format!("--column x=hours {flags}")).1;
        assert!(told.contains(cause), "{flags} gave {told}");
    }
}

#[test]
fn true_and_false_are_one_and_zero_but_no_measurements() {
    let clean = run(0, "binomial", "x\n1\n0\n1\n", "--set size=1").0;
    for text in [
        "TRUE\nFALSE\nTRUE\n",
        "won\nTrue\nFalse\n1\n",
        "x,y\ntrue,true\nfalse,true\ntrue,false\n",
        "x;y\nWAHR;a\nFALSCH;b\nWAHR;c",
    ] {
        assert_eq!(run(0, "binomial", text, "--set size=1").0, clean, "{text}");
    }
    let told = run(2, "exponential-scale", "x\nTRUE\n2.5\n", "").1;
    assert!(told.contains("d.csv:3") && told.contains("TRUE or FALSE"), "{told}");
}

#[test]
fn the_library_chooses_rows_and_levels_alike() {
    let columns = vec![("x".into(), vec![3.0, f64::NAN, 5.0, 9.0]), ("g".into(), vec![1.0, 1.0, 1.0, 2.0])];
    let (derivation, sample) = (open("exponential-scale", &[], ""), Sample::Columns(columns));
    let only = vec![("g".into(), "1".into())];
    let options = FitOptions { only, drop_missing: true, confidence: vec![0.95, 0.9], ..FitOptions::default() };
    let (chosen, plain) = (derivation.fit(&sample, &options).unwrap().0, fit("exponential-scale", &[3.0, 5.0], &[]));
    assert_eq!(chosen.to_csv(), plain.to_csv());
    let levels: Vec<f64> = chosen.rows(Quantity::Quantile, Some("flat")).filter_map(|row| row.level).collect();
    assert_eq!(levels, [0.025, 0.05, 0.5, 0.95, 0.975]);
    let error = derivation.fit(&sample, &FitOptions::default()).unwrap_err();
    assert_eq!(error.message(), "the value of `x` is missing, in row 2");
}
