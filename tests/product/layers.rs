//! The numeric layer cannot see the theory, so a wrong formula cannot confirm itself.

use std::path::PathBuf;

#[test]
fn the_numeric_layer_never_names_the_theory() {
    for layer in ["evidence", "density", "methods", "inference", "kernel"] {
        let (mut waiting, mut seen) = (vec![PathBuf::from("src").join(layer)], 0);
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                waiting.extend(std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
                continue;
            }
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            let mut words = code.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
            assert!(!words.any(|word| word.eq_ignore_ascii_case("theory")), "{} names the theory", path.display());
            seen += 1;
        }
        assert!(seen > 0, "{layer} has no files");
    }
}
