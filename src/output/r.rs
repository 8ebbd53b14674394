//! The formulas as an R script that needs no package.

use itertools::Itertools;

use crate::expr::{Binder, Expr, Func, Name, Notation, spelled_out};
use crate::report::{Quantity, Report};

const HELPERS: &str = r#".erf <- function(x) ifelse(abs(x) < 1e-3, 2 / sqrt(pi) * x * (1 - x^2 / 3 + x^4 / 10), 2 * pnorm(x * sqrt(2)) - 1)
.erfc <- function(x) 2 * pnorm(-x * sqrt(2))
# A plain list's `$` would take part of a name for the whole.
.exact <- function(...) structure(list(...), class = c("fidcheck_list", "list"))
registerS3method("$", "fidcheck_list", function(x, name) .subset2(x, name))
registerS3method("[", "fidcheck_list", function(x, ...) structure(NextMethod(), class = class(x)))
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
        let (head, far_end) = match binder {
            Binder::Root => (".root", String::new()),
            Binder::Integral => (".integral", String::new()),
            Binder::Tail { end } => (".integral", format!(", {:?}", end.value()).replace("inf", "Inf")),
        };
        format!("{head}({body}, {}, {low}, {high}{far_end})", self.name(variable))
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
            let (named, body) =
                (arguments.iter().map(|(name, _)| format!("{name} = {name}")).join(", "), r.write(tree));
            let with_defaults = arguments
                .iter()
                .map(|(name, value)| value.map_or(name.clone(), |value| format!("{name} = {value:?}")))
                .join(", ");
            let body = match arguments.first() {
                _ if !formula.closed_form => format!(".quadrature(quote({body}), list({named}))"),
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
            "# Formulas derived by fidcheck {}.\n\n{HELPERS}{}\nmodel <- .exact(title = {})\nformulas <- .exact()\n{lists}\n{}",
            self.version,
            if self.formulas.iter().all(|formula| formula.closed_form) { "" } else { include_str!("quadrature.R") },
            string(&self.title),
            self.trees().map(definition).join("")
        )
    }
}
