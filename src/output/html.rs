//! The report: one page that needs nothing else.

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use pulldown_latex::{Parser, RenderConfig, Storage, push_mathml};

use super::blocks::Block;
use super::sections::order_words;
use crate::commands::Page;
use crate::expr::{Latex, as_greek};
use crate::report::{Formula, Quantity, Report, key_of};
use crate::theory::Order;

/// A longer formula is folded away, and one ten times as long is left to `export`.
const FOLDED: usize = 350;

fn mathml(latex: &str) -> Markup {
    let (storage, mut rendered) = (Storage::new(), String::new());
    push_mathml(&mut rendered, Parser::new(latex, &storage), RenderConfig::default())
        .expect("writing to memory cannot fail");
    html! { div.wide { (PreEscaped(rendered)) } }
}

fn formula(formula: &Formula, parameter: &str) -> Markup {
    let equations = || html! { @for equation in formula.equations(parameter, Latex::UNICODE) { (mathml(&equation)) } };
    html! {
        @if formula.expr.len() <= FOLDED { (equations()) }
        @else if formula.expr.len() <= 30 * FOLDED { details { summary { (formula.label()) " is long" } (equations()) } }
        @else { p { (formula.label()) " is too long to show; " code { "fidcheck export" } " gives it." } }
    }
}

fn render(blocks: Vec<Block>, parameter: &str) -> Markup {
    let typeset = |cell: &String| {
        if cell == parameter {
            as_greek(cell)
        } else if cell.contains(|letter: char| letter.is_ascii_digit()) {
            cell.replace(" -", " −").replacen('-', "−", usize::from(cell.starts_with('-')))
        } else {
            cell.clone()
        }
    };
    html! {
        @for block in blocks {
            @match block {
                Block::Heading(text) => h3 { (text) },
                Block::Text(text) => p { (text) },
                Block::Formulas(formulas) => @for own in formulas { (formula(own, parameter)) },
                Block::Table(table) => @if !table.rows.is_empty() {
                    div.wide { table {
                        tr { @for (index, cell) in table.header.iter().enumerate() { th.label[index < table.labels] { (typeset(cell)) } } }
                        @for row in &table.rows { tr { @for (index, cell) in row.iter().enumerate() { td.label[index < table.labels] { (typeset(cell)) } } } }
                    } }
                },
            }
        }
    }
}

/// The candidate of the highest order, and among those the one whose next term is smallest at its worst point.
fn best(check: &Report) -> Option<String> {
    let worst = |name: &str, quantities: &[Quantity]| {
        quantities
            .iter()
            .flat_map(|quantity| check.rows(*quantity, Some(name)))
            .map(|row| row.derived.map_or(f64::INFINITY, f64::abs))
            .fold(0.0, f64::max)
    };
    let size = |name: &str, order: Order| match order {
        Order::None => worst(name, &[Quantity::Delta1]),
        Order::First => worst(name, &[Quantity::Delta2]),
        _ => worst(name, &[Quantity::Delta3a, Quantity::Delta3b]),
    };
    let ranked = check
        .candidates
        .iter()
        .filter(|standing| standing.matching != Order::Unknown)
        .map(|standing| {
            (standing.matching, (size(&standing.candidate, standing.matching) * 1e8) as u64, &standing.candidate)
        })
        .filter(|(order, size, _)| *size < u64::MAX || *order < Order::First)
        .collect_vec();
    let (order, least) = ranked.iter().map(|(order, size, _)| (*order, *size)).min()?;
    let names = ranked.iter().filter(|own| (own.0, own.1) == (order, least)).map(|own| own.2).collect_vec();
    let quality = if order == Order::None { "the smallest Δ1, though none matches" } else { order_words(order) };
    Some(
        format!(
            "The best {}: {} ({quality}).",
            if names.len() > 1 { "candidates are" } else { "candidate is" },
            names.iter().join(", ")
        )
        .replacen(':', "", 1),
    )
}

impl Page {
    /// The page. `command` is shown as the one that reproduces it.
    pub fn to_html(&self, command: &str) -> String {
        use Quantity::{Delta1, Delta2, Delta2Published, Delta3a, Delta3b};
        let (report, parameter) = (self.check.as_ref().unwrap_or(&self.coverage), self.coverage.parameter());
        let (theta, point) =
            (as_greek(parameter), format!("{} = {}", as_greek(parameter), self.coverage.inputs.at[0][0]));
        let replicates = self.coverage.inputs.reps.unwrap_or_default();
        let figures = [
            self.terms_plot([(Delta1, Delta1), (Delta2, Delta2)]).map(|svg| (svg, format!("The derived Δ₁ and Δ₂ against {theta} (lines), and the values measured from coverage (points, with bars of two standard errors). Curves may coincide."))),
            self.terms_plot([(Delta2, Delta2), (Delta2Published, Delta2)]).map(|svg| (svg, "The same measured Δ₂ under the corrected formula (left) and under the published one (right, dashed).".into())),
            self.terms_plot([(Delta3a, Delta3a), (Delta3b, Delta3b)]).map(|svg| (svg, "The third-order terms, derived and measured.".into())),
            Some((self.coverage_plot(), format!("The error of one-sided coverage against n at {point}: simulated from {replicates} replicates (points, with bars of two standard errors), and predicted by the expansion where there is one (lines)."))),
            Some((self.uniformity_plot(), format!("The distribution function of H({theta}₀) less the uniform one, at {point}. An exact candidate stays inside the grey band 95 times in 100."))),
            self.contour.as_ref().map(|contour| (contour.plot(), format!("{} of {} over {theta} and the constant {}.", contour.surfaces.iter().map(|(quantity, _)| quantity.label()).join(" and "), contour.candidate, as_greek(&contour.axes[1].0)))),
        ];
        let notes = [&self.check, &self.ranking]
            .into_iter()
            .flatten()
            .chain([&self.coverage])
            .flat_map(|report| [report.notes.clone(), report.further_reasons()].concat())
            .unique();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (report.title) }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    h1 { (report.title) }
                    @if let Some(check) = &self.check {
                        @if let Some(line) = check.subtitle() { p { (line) } }
                        div class={ "verdict " (key_of(check.status)) } { p { strong { (check.conclusion()) } } p { (best(check).unwrap_or_default()) } }
                        (render(check.verdict_blocks(), parameter))
                        (render(check.comparison_blocks(), parameter))
                        @if let Some(ranking) = &self.ranking { (render(ranking.ranking_blocks(), parameter)) }
                        h2 { "Formulas" }
                        p { "One-sided coverage at level p, with z = Φ⁻¹(p), is" }
                        (mathml(r"p + \varphi(z) \left( \frac{\Delta_1}{\sqrt{n}} + \frac{z \Delta_2}{n} + \frac{\Delta_{3a} + \Delta_{3b} z^2}{n^{3/2}} \right) + O(n^{-2})"))
                        (render(check.formula_blocks(), parameter))
                    } @else {
                        div.verdict { p { strong { (self.best_method()) } } }
                    }
                    h2 { "Evidence" }
                    @for (number, (svg, caption)) in (1..).zip(figures.into_iter().flatten()) {
                        figure { (PreEscaped(svg)) figcaption { b { "Figure " (number) ". " } (caption) } }
                    }
                    @if let Some(check) = &self.check { details { summary { "The derived and measured values" } (render(check.measurement_blocks(), parameter)) } }
                    details open[self.check.is_none()] { summary { "Coverage and length at " (point) } (render(self.coverage.simulation_blocks(), parameter)) }
                    @for note in notes { p { "Note: " (note) "." } }
                    h2 { "To reproduce" }
                    pre { (command) }
                    details { summary { "The derivation, as read by fidcheck " (report.version) } pre { (self.text) } }
                }
            }
        };
        page.into_string()
    }

    /// For a file with only methods: the one whose coverage is nearest its level at the smallest n.
    fn best_method(&self) -> String {
        let (report, n) = (&self.distribution, self.distribution.inputs.n[0]);
        let distance = |name: &String| {
            report
                .rows(Quantity::OneSided, Some(name))
                .filter(|row| row.n == Some(n))
                .map(|row| row.value.zip(row.level).map_or(f64::INFINITY, |(value, level)| (value - level).abs()))
                .fold(0.0, f64::max)
        };
        let least = report.inputs.candidates.iter().map(distance).fold(f64::INFINITY, f64::min);
        if least.is_infinite() {
            return format!("At n = {n}, no candidate's coverage could be measured.");
        }
        let noise = 1.0 / (report.inputs.reps.unwrap_or(1) as f64).sqrt();
        let names = report.inputs.candidates.iter().filter(|name| distance(name) <= least + noise).join(", ");
        format!(
            "At n = {n}, one-sided coverage is nearest its level for {names}: within {:.1} percentage points at every level.",
            100.0 * (least + noise)
        )
    }
}
