//! Files as people save them give the clean file's result, or a message that names the cause.

use crate::Shell;

fn fitted(model: &str, bytes: impl AsRef<[u8]>, more: &str) -> String {
    let shell = Shell::new();
    shell.write("d.csv", bytes);
    shell.run(0, &format!("fit {model} d.csv --candidate simple -o out.csv {more}"));
    shell.read("out.csv")
}

fn refused(model: &str, bytes: impl AsRef<[u8]>) -> String {
    let shell = Shell::new();
    shell.write("d.csv", bytes);
    shell.run(2, &format!("fit {model} d.csv"))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn two_columns_in_many_dialects() {
    let clean = fitted("gamma-hyperbola", "x,y\n0.62,0.41\n1200.5,2\n1.4,1.3\n", "");
    let variants = [
        "\u{feff}Flows, 2026;\r\n;\r\nX;Y\r\n0,62;0,41\r\n1.200,5;2\r\n\r\n1,4;1,3\r\n;\r\n",
        "\"\",\"y\",\"x\"\n\"1\",0.41,0.62\n\"2\",2,1200.5\n\"3\",1.3,1.4\n",
        "\"x\" \"y\"\n\"1\" 0.62 0.41\n\"2\" 1200.5 2\n\"3\" 1.4 1.3\n",
        "site\t x (mm)\t y\nA\t6.2e-1\t.41\nB\t1,200.5\t2\nC\t1.4\t1.3",
        "0.62,0.41\r1200.5,2\r1.4,1.3\r",
        "x,y,remark\n\"0,62\",\"0,41\",\"wet, cold\"\n\"1200,5\",2,\n\"1,4\",\"1,3\",\n",
        "   x      y\n   0.62   0.41\n1200.5    2\n   1.4    1.3\n",
    ];
    for variant in variants {
        assert_eq!(fitted("gamma-hyperbola", variant, ""), clean, "{variant}");
    }
    assert_eq!(fitted("gamma-hyperbola", utf16(variants[3]), ""), clean);
    assert_eq!(fitted("gamma-hyperbola", "a,b\n0.41,0.62\n2,1200.5\n1.3,1.4\n", "--column x=B --column y=1"), clean);
}

#[test]
fn one_column_whatever_its_name() {
    let clean = fitted("exponential-scale", "x\n0.62\n3\n1.4\n", "");
    for variant in [
        "hours\n0.62\n3\n1.4\n",
        "0.62\n3\n1.4",
        "Zeit\n0,62\n3\n1,4\n",
        "0,62\n3\n1,4\n",
        "\"\",\"t\"\n\"1\",0.62\n\"2\",3\n\"3\",1.4\n",
        "sep=,\nhours\n0.62\n3\n1.4\n",
        "hours,remark\n0.62,checked\n3,\n1.4,late\n",
        "# Source: trial 7\nhours\n0.62\n3\n1.4\n",
        "Trial 7\n\"\"\nhours\n0.62\n3\n1.4\n",
        "Trial 7\n\nhours,\n0.62,\n3,\n1.4,\n",
    ] {
        assert_eq!(fitted("exponential-scale", variant, ""), clean, "{variant}");
    }
}

#[test]
fn what_is_missing_or_ambiguous_is_refused_with_its_line() {
    let cases = [
        ("gamma-hyperbola", "x,y\n1,2\n3,NA\n", "d.csv:3", "missing"),
        ("gamma-hyperbola", "x,y\n1,2\n3\n", "d.csv:3", "missing"),
        ("gamma-hyperbola", "x,y\n1,2\n3,5,4\n", "d.csv:3", "3 cells"),
        ("gamma-hyperbola", "site,x,y\nA,1,2\nB,3,4\nTotal,4,6\n", "d.csv:4", "summary"),
        ("gamma-hyperbola", "x,y,x\n1,2,3\n", "d.csv:1", "more than one"),
        ("gamma-hyperbola", "x\ty\n1,234\t2\n5\t7\n", "d.csv:2", "ambiguous"),
        ("exponential-scale", "dose;x\n2,5;8.064\n2,5;408\n", "d.csv:2", "ambiguous"),
        ("exponential-scale", "5,6\n7,2\n", "d.csv:1", "ambiguous"),
        ("exponential-scale", "NA\n2\n3\n", "d.csv:1", "missing"),
        ("exponential-scale", "1.2.3\n2\n3\n", "d.csv:1", "not a number"),
        ("exponential-scale", "x\n2\n\"\"\n3\n", "d.csv:3", "missing"),
        ("exponential-scale", "hours\ninf\n2\n3\n", "d.csv:2", "not a number"),
        ("exponential-scale", "#DIV/0!\n2\n3\n", "d.csv:1", "not a number"),
        ("exponential-scale", "hours\ncensored\n2\n3\n", "d.csv:2", "ambiguous"),
        ("exponential-scale", "time to failure\nabout 3\n2\n3\n", "d.csv:2", "ambiguous"),
        ("exponential-scale", "time to failure\ncensored\n2\n3\n", "d.csv:2", "ambiguous"),
        ("exponential-scale", "```csv\nx\n2\n```\n", "d.csv", "code fence"),
        ("exponential-scale", "unit,remark\n1,good\n2,bad\n", "d.csv:1", "no column"),
        ("exponential-scale", "x\n2\n\n-18\n", "d.csv:4", "x = -18"),
    ];
    for (model, text, place, cause) in cases {
        let message = refused(model, text);
        assert!(message.contains(place) && message.contains(cause), "{text} gave {message}");
    }
}

#[test]
fn a_stray_quote_swallows_no_row() {
    let late = format!("x,note\n{}2,\"see log\n3,ok\n", "1,ok\n".repeat(300));
    let cases = [
        (include_str!("../hard/open-quote.csv"), "d.csv:5", "not closed"),
        (include_str!("../hard/ditto.tsv"), "d.csv:3", "swallow observations"),
        (&late, "d.csv:302", "not closed"),
        ("x,note\n3,\"see log\n5,\"ok\"\n7,ok\n", "d.csv:2", "not closed"),
        ("x,note\r\n3,\"long\r\n5,12\"\r\n7,ok\r\n", "d.csv:2", "swallow observations"),
        ("site;x\nA;3\n\";5\n\";7\nB;9\n", "d.csv:3", "swallow observations"),
        ("x,note\n3,\"\nlost,\"\n7,ok\n", "d.csv:2", "swallow observations"),
        ("x,\"note\n3,12\"\n7,ok\n", "d.csv:1", "swallow observations"),
        ("\"Trial 7\nx\n3\n5\n", "d.csv:1", "not closed"),
        ("site,unit,x,z\nA,m,1,9\n\",\",2,8\n\",\",3,7\n", "d.csv:3", "ditto marks"),
    ];
    for (text, place, cause) in cases {
        let message = refused("exponential-scale", text);
        assert!(message.contains(place) && message.contains(cause), "{text} gave {message}");
    }
}

#[test]
fn a_quoted_cell_may_have_several_lines() {
    let clean = fitted("exponential-scale", "x\n3\n5\n7\n", "");
    for variant in [
        "x,note\r\n3,\"wet, cold\nand \"\"late\"\", too\"\r\n5,\"Lab 4\n\n12 Main St\"\r\n7,\"\nok\n\"\r\n",
        "\"\",\"note\",\"x\"\n\"1\",\"two\nlines\",3\n\"2\",\"\",5\n\"3\",\"ends\n\",7\n",
        "\"x\n(hours)\";note\n3;a 5\" pipe\n5;ok\n7;\"",
    ] {
        assert_eq!(fitted("exponential-scale", variant, ""), clean, "{variant}");
    }
}

#[test]
fn blank_lines_in_one_column_are_counted() {
    let told = |text: &str| {
        let shell = Shell::new();
        shell.write("d.csv", text);
        shell.run(0, "fit exponential-scale d.csv")
    };
    assert!(told("x\r\n\r\n3\r\n \r\n\r\n5\r\n7\r\n\r\n").contains("3 blank line(s)"));
    assert!(told("x,\n3,\n,\n5,\n").contains("1 blank line(s)"));
    for harmless in ["Trial 7\n\nx\n3\n5\n\n\n", "\n\n3\n5\n", "x,note\n3,ok\n\n5,ok\n"] {
        assert!(!told(harmless).contains("blank"), "{harmless}");
    }
}

#[test]
fn another_encoding_is_named_where_it_is_the_cause() {
    let cases: [(&str, &[u8]); 6] = [
        ("exponential-scale --column x=Größe", b"Gr\xf6\xdfe,y\n1,2\n"),
        ("gamma-hyperbola", b"x\xa0,y\n1,2\n"),
        ("exponential-scale", b"x\n3\n1\xa0200\n"),
        ("exponential-scale", b"\x963\n5\n7\n"),
        ("exponential-scale", b"hours\n1\xa0200\n3\xa0400\n"),
        ("exponential-scale", b"x\0\n\x003\0\n\0"),
    ];
    for (model, bytes) in cases {
        let message = refused(model, bytes);
        assert!(message.lines().next().unwrap().contains("UTF-8"), "{message}");
    }
    assert!(!refused("gamma-hyperbola", b"x,Gr\xf6\xdfe\n1,2\n").contains("UTF-8"));
    assert_eq!(fitted("exponential-scale", b"x,note\n3,caf\xe9\n", ""), fitted("exponential-scale", "x\n3\n", ""));
}

#[test]
fn a_derivation_saved_on_windows_is_the_same_derivation() {
    let (shell, text) = (Shell::new(), include_str!("../data/awkward-names.toml"));
    let derived = |bytes: &[u8]| {
        shell.write("f.toml", bytes);
        shell.run(0, "derive f.toml --json")
    };
    let windows = text.replace('\n', "\r\n");
    assert_eq!(derived(format!("\u{feff}{windows}").as_bytes()), derived(text.as_bytes()));
    assert_eq!(derived(&utf16(&windows)), derived(text.as_bytes()));
    shell.write("f.toml", b"title = \"Fr\xe9chet\"\n");
    assert!(shell.run(2, "derive f.toml").contains("not UTF-8"));
}
