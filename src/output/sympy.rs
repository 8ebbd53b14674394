//! The formulas as a Python module for SymPy.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::export::{Interest, Recurring, shortened, step_of};
use crate::expr::{Binder, Expr, Func, Level, Name, Node, Notation, Rows, Slots};
use crate::report::{Formula, Report};

const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally for from global if import \
    in is lambda nonlocal not or pass raise return try while with yield model formulas interests title constants evaluate _sp _root __debug__ \
    _quadrature _far_ends _qnorm _mean _parts _rows _steps covariates over_design abs enumerate float next";

/// For formulas that hold integrals, roots or averages.
fn evaluate(has_design: bool) -> String {
    let design = if has_design { "covariates | values, _rows" } else { "{}, []" };
    format!(
        r#"
_root = _sp.Function("root_between")  # the zero of a monotone Lambda between two ends


def evaluate(formula, values):
    """A formula's value by quadrature, since SymPy's evalf misses peaks and cannot nest integrals."""
    return _quadrature(formula, constants | values, _far_ends, {design})


{}
"#,
        include_str!("quadrature.py")
    )
}

/// SymPy has no normal quantile, and its `erfinv` loses the tail.
const QNORM: &str = r#"

class _qnorm(_sp.Function):
    """The standard normal quantile."""

    is_extended_real = True

    def fdiff(self, argindex=1):
        return _sp.sqrt(2 * _sp.pi) * _sp.exp(self**2 / 2)

    def _eval_evalf(self, prec):
        from statistics import NormalDist

        level = self.args[0].evalf(30)
        if level.is_Number and 0 < level < 1:
            return _sp.sign(_sp.S.Half - level) * _sp.Float(NormalDist().inv_cdf(_sp.Min(level, 1 - level).__float__()))

"#;

/// For formulas that average over a design.
const AVERAGES: &str = r#"
_mean = _sp.Function("mean", real=True)  # the average over the design's rows
_steps = []


def over_design(formula, values=None):
    """A formula with each mean written out. `values` may give a covariate a vector in place of that in `covariates`."""
    from builtins import all, float, isinstance, len, repr, reversed, zip  # noqa: UP029  (the module's symbols may hide these)
    from collections import Counter
    from functools import cache

    design = covariates | (values or {})

    def written_out(body):
        for names in reversed(_rows):
            if held := [name for name in names if name in body.free_symbols]:
                rows = Counter(zip(*(design[names[name]] for name in held), strict=True))
                exact = ({name: _sp.Rational(repr(float(x))) for name, x in zip(held, row)} for row in rows)
                terms = (count * body.xreplace(row) for row, count in zip(exact, rows.values()))
                return _sp.Add(*terms) / len(design[names[held[0]]])
        return body

    @cache
    def visit(part):
        if isinstance(part, (_sp.Integral, _sp.Sum, _sp.Lambda)):
            return part
        arguments = [visit(argument) for argument in part.args]
        if part.func == _mean:
            return written_out(*arguments)
        if all(new is old for new, old in zip(arguments, part.args)):
            return part
        return part.func(*arguments, evaluate=not _steps)

    return visit(_sp.sympify(formula))

"#;

struct Python<'a> {
    names: &'a [Name],
    recurring: Recurring,
}

impl Notation for Python<'_> {
    fn name(&self, name: Name) -> String {
        let is_reserved = |name: &str| RESERVED.split(' ').any(|word| word == name);
        match name.as_str() {
            "pi" => "_sp.pi".into(),
            "inf" => "_sp.oo".into(),
            own if let Some(step) = step_of(own) => format!("_steps[{step}]"),
            own if is_reserved(own) => (1..)
                .map(|count| format!("{own}{}", "_".repeat(count)))
                .find(|free| !self.names.contains(&free.as_str().into()))
                .unwrap_or_default(),
            own => own.into(),
        }
    }

    fn alias(&self, part: &Expr) -> Option<String> {
        self.recurring.place(part).map(|place| format!("_parts[{place}]"))
    }

    /// Python would divide two plain integers in floating point.
    fn quotient(&self, above: &[Expr], below: &[Expr]) -> String {
        let dividend =
            above
                .iter()
                .map(|factor| {
                    if let [only] = above {
                        self.exact(only, Level::Power)
                    } else {
                        self.at_least(Level::Power, factor)
                    }
                })
                .join("*");
        if below.len() > 1 {
            format!("{dividend}/({})", self.factors(below))
        } else {
            format!("{dividend}/{}", self.factors(below))
        }
    }

    fn power(&self, base: &Expr, exponent: &Expr) -> String {
        format!("{}**{}", self.exact(base, Level::Atom), self.at_least(Level::Atom, exponent))
    }

    fn sqrt(&self, argument: &str) -> String {
        format!("_sp.sqrt({argument})")
    }

    fn call(&self, func: Func, argument: &str) -> String {
        match func {
            // SymPy would multiply the argument out, and take its conjugate.
            Func::Abs if ["Integral(", "_parts[", "erfc(", "bessel"].iter().any(|text| argument.contains(text)) => {
                format!("_sp.Abs({argument}, evaluate=False)")
            }
            // SymPy would write 2 - erfc(x) for erfc(-x), and lose the tail.
            Func::Erfc => format!("_sp.erfc({argument}, evaluate=False)"),
            Func::Abs => format!("_sp.Abs({argument})"),
            Func::Qnorm => format!("_qnorm({argument})"),
            Func::Bessel(own) => format!("_sp.{}(_sp.Rational(\"{}\"), {argument})", func.name(), own.order()),
            Func::Lgamma => format!("_sp.loggamma({argument})"),
            Func::Polygamma(order) => format!("_sp.polygamma({order}, {argument})"),
            _ => format!("_sp.{}({argument})", func.name()),
        }
    }

    fn max(&self, first: &str, second: &str) -> String {
        format!("_sp.Max({first}, {second})")
    }

    fn average(&self, _: &Rows, body: &Expr) -> String {
        format!("_mean({})", self.write(body))
    }

    fn bind(&self, binder: Binder, variable: Name, parts: &[Expr; 3]) -> String {
        let (variable, [body, low, high]) = (self.name(variable), parts.each_ref().map(|part| self.write(part)));
        match binder {
            Binder::Root => format!("_root(_sp.Lambda({variable}, {body}), {low}, {high})"),
            Binder::Sum => format!("_sp.Sum({body}, ({variable}, {low}, {high}))"),
            _ => format!("_sp.Integral({body}, ({variable}, {low}, {high}))"),
        }
    }
}

impl Python<'_> {
    fn parts(&self) -> String {
        let lines = self.recurring.define(|_, part| format!("_parts.append({})\n", self.write(part)));
        if lines.is_empty() {
            lines
        } else {
            format!("\n# The parts that recur in long formulas.\n_parts = []\n{lines}")
        }
    }

    fn steps(&self, steps: &[Expr]) -> String {
        // Unevaluated, a chain of operators would nest deeper than Python can recurse.
        let flat =
            |head: &str, parts: &[Expr]| format!("_sp.{head}({})", parts.iter().map(|own| self.write(own)).join(", "));
        let write = |step: &Expr| match step.node() {
            Node::Add(terms) => flat("Add", terms),
            Node::Mul(factors) => flat("Mul", factors),
            _ => self.write(step),
        };
        let lines = steps.iter().map(|step| format!("    _steps.append({})\n", write(step))).join("");
        let head = "# The parts of the formulas that are too long to write out. Use `evaluate` on those, not `subs` or `print`.";
        if steps.is_empty() { lines } else { format!("\n{head}\n_steps = []\nwith _sp.evaluate(False):\n{lines}") }
    }

    fn design(&self, report: &Report) -> String {
        let column = |(name, values): (Name, String)| format!("{}: [{values}]", self.name(name));
        let pair = |(name, own): &(Name, Name)| format!("{}: {}", self.name(*name), self.name(*own));
        format!(
            "\ncovariates = {{{}}}\n\n# The covariates' names in one row, and in each further, independent row.\n_rows = [{}]\n",
            report.exported_design().into_iter().map(column).join(", "),
            report.exported_rows().iter().map(|names| format!("{{{}}}", names.iter().map(pair).join(", "))).join(", ")
        )
    }

    fn far_ends(&self, binders: &[Expr]) -> String {
        let entry = |part: &Expr| {
            let Node::Bind(Binder::Tail { end }, ..) = part.node() else { return None };
            Some(format!("    {}: {},\n", self.write(part), format!("{:?}", end.value()).replace("inf", "_sp.oo")))
        };
        format!(
            "\n# Each of these integrals would be 0 if it ran to this end, so its other tail gives it too.\n_far_ends = {{\n{}}}\n",
            binders.iter().unique().filter_map(entry).join("")
        )
    }

    fn exact(&self, expr: &Expr, level: Level) -> String {
        if expr.as_number().is_some_and(|number| number.is_integer()) {
            format!("_sp.Integer({expr})")
        } else {
            self.at_least(level, expr)
        }
    }
}

/// JSON's string syntax is also Python's.
fn string(text: &str) -> String {
    serde_json::json!(text).to_string()
}

/// An entry a line, for a place that is indented `depth` times.
fn dict(entries: impl Iterator<Item = (String, String)>, depth: usize) -> String {
    let indent = "    ".repeat(depth);
    format!(
        "{{\n{}{indent}}}",
        entries.map(|(key, value)| format!("{indent}    {}: {value},\n", string(&key))).join("")
    )
}

impl Report {
    /// A module with the symbols by name, `model["m3"]` and `formulas["matched"]["delta2"]`.
    /// With several parameters, each entry of `interests` has a `value`, a `variance` and `formulas` of its own.
    pub fn to_sympy(&self) -> String {
        let binders = self.exported_binders();
        let bound = binders
            .iter()
            .filter_map(|part| if let Node::Bind(_, variable, _) = part.node() { Some(*variable) } else { None });
        let names = self.free_names().into_iter().chain(bound).unique().collect_vec();
        let mut steps = Slots::new("step");
        let short = self.trees().map(|(_, tree)| (tree, shortened(tree, &mut steps))).collect_vec();
        let recurring = Recurring::of(&steps, short.iter().map(|(_, short)| short));
        let short = FxHashMap::from_iter(short);
        let (python, has_design) = (Python { names: &names, recurring }, !self.design.names.is_empty());
        let has_evaluate = has_design || self.exports_quadrature();
        let is_qnorm = |part: &Expr| part.argument_of(Func::Qnorm).is_some();
        let symbol = |name: &Name| {
            format!(
                "{} = _sp.Symbol({}, {}=True)",
                python.name(*name),
                string(name),
                if self.positive.contains(name) { "positive" } else { "real" }
            )
        };
        let write = |tree: &Expr| python.exact(&short[tree], Level::Sum);
        let entries = |trees: &[(&Formula, &Expr)], candidate: Option<&String>, depth: usize| {
            let own = trees.iter().filter(|(formula, _)| formula.candidate.as_ref() == candidate);
            dict(own.map(|(formula, tree)| (formula.key(), write(tree))), depth)
        };
        let formulas = |trees: &[(&Formula, &Expr)], depth: usize| {
            dict(self.owners().into_iter().map(|name| (name.clone(), entries(trees, Some(name), depth + 1))), depth)
        };
        let interest = |Interest { name, value, parts, terms }: Interest| {
            let parts = itertools::chain!(
                [("value".into(), python.exact(&value, Level::Sum))],
                parts.into_iter().map(|(key, tree)| (key, write(tree))),
                [("formulas".into(), terms.map_or("formulas".into(), |terms| formulas(&terms, 2)))],
            );
            (name.into(), dict(parts, 1))
        };
        let interests = Some(self.exported_interests()).filter(|interests| !interests.is_empty());
        format!(
            "\"\"\"Formulas derived by fidcheck {}.\"\"\"\n\nimport sympy as _sp\n{}{}{}\ntitle = {}\n\n{}\n\nconstants = {{{}}}\n{}{}\nmodel = {}\n\nformulas = {}\n{}{}",
            self.version,
            if self.exported_trees().all(|tree| tree.find(is_qnorm).is_empty()) { "" } else { QNORM },
            if has_design { AVERAGES } else { "" },
            if has_evaluate { evaluate(has_design) } else { String::new() },
            string(&self.title),
            names.iter().map(symbol).join("\n"),
            self.inputs
                .set
                .iter()
                .map(|(name, value)| format!("{}: {value:?}", python.name(name.as_str().into())))
                .join(", "),
            if has_design { python.design(self) } else { String::new() },
            python.parts() + &python.steps(&steps.exprs),
            entries(&self.main_trees(), None, 0),
            formulas(&self.main_trees(), 0),
            interests
                .map_or(String::new(), |all| format!("\ninterests = {}\n", dict(all.into_iter().map(interest), 0))),
            if has_evaluate { python.far_ends(&binders) } else { String::new() },
        )
    }

    /// The module of [`to_sympy`](Self::to_sympy) with just this formula, as the only entry of `model`.
    pub fn formula_to_sympy(&self, formula: &Formula) -> String {
        let formulas = vec![Formula { candidate: None, parameter: None, ..formula.clone() }];
        let mut alone = Self { formulas, long_formulas: Vec::new(), definitions: Vec::new(), ..self.clone() };
        alone.inputs.interests.clear();
        alone.to_sympy()
    }
}
