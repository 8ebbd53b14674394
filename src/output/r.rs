//! The formulas as an R script that needs no package.

use itertools::Itertools;

use crate::expr::{Binder, Expr, Func, Name, Notation, spelled_out};
use crate::report::{Quantity, Report};

const HELPERS: &str = r#".erf <- function(x) 2 * pnorm(x * sqrt(2)) - 1
.erfc <- function(x) 2 * pnorm(-x * sqrt(2))
# A plain list's `$` would take part of a name for the whole.
.exact <- function(...) structure(list(...), class = c("fidcheck_list", "list"))
registerS3method("$", "fidcheck_list", function(x, name) .subset2(x, name))
registerS3method("[", "fidcheck_list", function(x, ...) structure(NextMethod(), class = class(x)))
.integral <- function(f, low, high) {
  # Far in a tail, 0 * Inf is underflow.
  values <- function(x) vapply(x, function(one) { y <- suppressWarnings(f(one)); if (is.finite(y)) y else 0 }, 0)
  area <- function(f, ...) integrate(f, low, high, ..., subdivisions = 300L, stop.on.error = FALSE)$value
  size <- area(function(x) abs(values(x)), rel.tol = 0.01, abs.tol = 0)
  area(values, rel.tol = 1e-9, abs.tol = 1e-11 * size)
}
.root <- function(f, low, high) {
  point <- function(t) {
    if (is.finite(low) && is.finite(high)) low + (high - low) * plogis(t)
    else if (is.finite(low)) low + exp(t) else if (is.finite(high)) high - exp(-t) else t
  }
  tryCatch(point(uniroot(function(t) f(point(t)), c(-1, 1), extendInt = "yes", tol = 1e-13)$root), error = function(e) NaN)
}
"#;

const RESERVED: &str = "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA NA_integer_ NA_real_ NA_character_ NA_complex_";

struct R<'a> {
    names: &'a [Name],
}

impl Notation for R<'_> {
    /// In ASCII, which R reads in every locale.
    fn name(&self, name: Name) -> String {
        let ascii = spelled_out(&name);
        match name.as_str() {
            "inf" => "Inf".into(),
            own if own.starts_with('_') => format!("X.{ascii}"),
            own if RESERVED.split(' ').any(|word| word == own)
                || (ascii != own && (ascii == "pi" || self.names.contains(&ascii.as_str().into()))) =>
            {
                format!("{ascii}.")
            }
            _ => ascii,
        }
    }

    fn call(&self, func: Func, argument: &str) -> String {
        match func {
            Func::Erf | Func::Erfc => format!(".{}({argument})", func.name()),
            Func::Polygamma(order @ 2..) => format!("psigamma({argument}, {order})"),
            _ => format!("{}({argument})", func.name()),
        }
    }

    fn bind(&self, binder: Binder, variable: Name, parts: &[Expr; 3]) -> String {
        let [body, low, high] = parts.each_ref().map(|part| self.write(part));
        format!(
            "{}(function({}) {body}, {low}, {high})",
            if binder == Binder::Root { ".root" } else { ".integral" },
            self.name(variable)
        )
    }
}

fn string(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.into(),
        _ => format!("\\U{{{:x}}}", u32::from(letter).max(1)),
    };
    format!("\"{}\"", text.chars().map(escape).join(""))
}

impl Report {
    /// A script that defines `model$m3(rho)` and `formulas$matched$delta2(rho)`, with the constants as further arguments.
    pub fn to_r(&self) -> String {
        let names = self.free_names();
        let r = R { names: &names };
        let definition = |(formula, tree): (&crate::report::Formula, &Expr)| {
            let is_argument = |(index, name): &(usize, &Name)| match index {
                0 => formula.quantity != Quantity::Weight,
                1 => formula.quantity == Quantity::Jacobian,
                _ => tree.has(**name) || self.inputs.set.contains_key(name.as_str()),
            };
            let arguments = names
                .iter()
                .enumerate()
                .filter(is_argument)
                .map(|(_, name)| (r.name(*name), self.inputs.set.get(name.as_str())))
                .sorted_by_key(|(_, value)| value.is_some())
                .collect_vec();
            let (plain, body) = (arguments.iter().map(|(name, _)| name).join(", "), r.write(tree));
            let with_defaults = arguments
                .iter()
                .map(|(name, value)| value.map_or(name.clone(), |value| format!("{name} = {value:?}")))
                .join(", ");
            let body = match arguments.first() {
                Some(_) if !formula.closed_form => format!("mapply(function({plain}) {body}, {plain})"),
                Some((first, _)) if !tree.has(names[0]) => format!("{body} + 0 * {first}"),
                _ => body,
            };
            let owner =
                formula.candidate.as_ref().map_or("model".into(), |name| format!("formulas[[{}]]", string(name)));
            format!("{owner}[[{}]] <- function({with_defaults}) {body}\n", string(&formula.key()))
        };
        let lists = self
            .formulas
            .iter()
            .filter_map(|formula| formula.candidate.as_ref())
            .unique()
            .map(|name| format!("formulas[[{}]] <- .exact()\n", string(name)))
            .join("");
        format!(
            "# Formulas derived by fidcheck {}.\n\n{HELPERS}\nmodel <- .exact(title = {})\nformulas <- .exact()\n{lists}\n{}",
            self.version,
            string(&self.title),
            self.trees().map(definition).join("")
        )
    }
}
