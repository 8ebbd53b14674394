//! Numbers as people read them.

/// At most this many significant digits, with no trailing zeros.
pub fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{:.*e}", digits - 1, value + 0.0).parse().unwrap_or(value);
    if rounded == 0.0 || !rounded.is_finite() || (1e-4..1e12).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// A fixed number of decimals, and never −0.
pub fn fixed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if text.bytes().all(|byte| b"-0.".contains(&byte)) { text.replace('-', "") } else { text }
}

/// A value and its error, both to the error's second digit.
pub fn with_error(value: f64, error: f64) -> String {
    let place = error.log10().floor() - 1.0;
    if !place.is_finite() || !value.is_finite() {
        significant(value, 6)
    } else if place < -8.0 && value.abs() < 1e-4 && (value == 0.0 || value.abs() > 100.0 * error) || place > 6.0 {
        format!(
            "{} ± {error:.1e}",
            significant(value, (value.abs().log10().floor() - place + 1.0).clamp(1.0, 10.0) as usize)
        )
    } else {
        let decimals = (-place).clamp(0.0, 8.0) as usize;
        format!("{} ± {}", fixed(value, decimals), fixed(error.max(1e-8), decimals))
    }
}
