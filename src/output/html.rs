//! The report: one page that needs nothing else.

use itertools::Itertools;
use maud::{DOCTYPE, Html, html};

use super::blocks::Block;
use super::figures::rows;
use super::latex::Typesetter;
use super::markup::{WIDTH, mathml, render};
use super::sections::order_words;
use crate::commands::Page;
use crate::expr::{Latex, as_greek};
use crate::report::{Quantity, Report, key_of};
use crate::theory::Order;

/// The candidate of the highest order, and among those the one whose next term is smallest at its worst point.
fn best(check: &Report, interest: &Option<String>) -> Option<String> {
    let worst = |name: &str, quantities: &[Quantity]| {
        quantities
            .iter()
            .flat_map(|quantity| rows(check, *quantity, name, interest))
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
        .filter(|standing| standing.matching != Order::Unknown && standing.parameter == *interest)
        .map(|standing| {
            (standing.matching, (size(&standing.candidate, standing.matching) * 1e8) as u64, &standing.candidate)
        })
        .filter(|(order, size, _)| *size < u64::MAX || *order < Order::First)
        .collect_vec();
    let (order, least) = ranked.iter().map(|(order, size, _)| (*order, *size)).min()?;
    let names = ranked.iter().filter(|own| (own.0, own.1) == (order, least)).map(|own| own.2).collect_vec();
    let quality = if order == Order::None { "the smallest Δ1, though none matches" } else { order_words(order) };
    let (noun, verb) = if names.len() > 1 { ("candidates", "are") } else { ("candidate", "is") };
    Some(format!("The best {noun}{} {verb} {} ({quality}).", about(interest), names.iter().join(", ")))
}

fn about(interest: &Option<String>) -> String {
    interest.as_ref().map_or(String::new(), |name| format!(" for {}", as_greek(name)))
}

impl Page {
    fn parameters(&self) -> Vec<String> {
        self.coverage.inputs.at.keys().map(|name| as_greek(name)).collect()
    }

    fn place(&self) -> String {
        self.parameters().iter().zip(&self.point).map(|(name, value)| format!("{name} = {value}")).join(", ")
    }

    /// What the terms are drawn against, for a caption.
    fn abscissae(&self, interest: &Option<String>) -> String {
        let (names, influences) = (self.parameters(), self.influences(interest));
        let list = influences.iter().map(|index| &names[*index]).join(" and ");
        match (&names[..], influences.len()) {
            ([only], _) => format!(" against {only}"),
            (_, 0) => ", which vary with no parameter".into(),
            (_, 1) => format!(" against {list}, the only parameter with which they vary"),
            _ => format!(" against each of {list}, through the point {}", self.place()),
        }
    }

    /// Each plot on one interest with its caption, the main one first.
    fn figures(&self, interest: &Option<String>) -> Vec<(String, String)> {
        use Quantity::{Delta1, Delta2, Delta2Published, Delta3a, Delta3b};
        let (about, against, point) = (about(interest), self.abscissae(interest), self.place());
        let level = match interest {
            Some(name) => format!("H at the true {}", as_greek(name)),
            None => format!("H({}₀)", as_greek(self.coverage.parameter())),
        };
        let replicates = self.coverage.inputs.reps.unwrap_or_default();
        let figures = [
            self.terms_plot(interest, [(Delta1, Delta1), (Delta2, Delta2)]).map(|svg| (svg, format!("The derived Δ₁ and Δ₂{about}{against} (lines), and the values measured from coverage (points, with bars of two standard errors). Curves may coincide."))),
            self.terms_plot(interest, [(Delta2, Delta2), (Delta2Published, Delta2)]).map(|svg| (svg, "The same measured Δ₂ under the corrected formula (left) and under the published one (right, dashed).".into())),
            self.terms_plot(interest, [(Delta3a, Delta3a), (Delta3b, Delta3b)]).map(|svg| (svg, format!("The third-order terms{about}, derived and measured."))),
            Some((self.coverage_plot(interest), format!("The error of one-sided coverage{about} against n at {point}: simulated from {replicates} replicates (points, with bars of two standard errors), and predicted by the expansion where there is one (lines)."))),
            Some((self.uniformity_plot(interest), format!("The distribution function of {level} less the uniform one, at {point}. An exact candidate stays inside the grey band 95 times in 100."))),
        ];
        let contour = self.contour.iter().filter(|contour| contour.interest == *interest).map(|contour| {
            let terms = contour.surfaces.iter().map(|(quantity, _)| quantity.label()).join(" and ");
            let [(x, _), (y, _)] = &contour.axes;
            let kind = if self.coverage.inputs.at.contains_key(y) { "" } else { "the constant " };
            let rest = if self.point.len() > 1 + usize::from(kind.is_empty()) {
                format!(", through the point {point}")
            } else {
                String::new()
            };
            (
                contour.plot(),
                format!(
                    "{terms} of {}{about} over {} and {kind}{}{rest}.",
                    contour.candidate,
                    as_greek(x),
                    as_greek(y)
                ),
            )
        });
        figures.into_iter().flatten().chain(contour).collect()
    }

    /// The page. `command` is shown as the one that reproduces it.
    pub fn to_html(&self, command: &str) -> String {
        let (report, interests) = (self.check.as_ref().unwrap_or(&self.coverage), self.interests());
        let notes = [&self.check, &self.ranking]
            .into_iter()
            .flatten()
            .chain([&self.coverage])
            .flat_map(|report| [report.notes.clone(), report.further_reasons()].concat())
            .unique();
        let mut typesetter = Typesetter::new(report, Latex::UNICODE, WIDTH);
        let mut render = |blocks: Vec<Block>| render(blocks, report, &mut typesetter);
        let mut figures = interests.iter().map(|interest| self.figures(interest)).collect_vec();
        let main = figures.iter_mut().map(|own| own.remove(0)).collect_vec();
        let mut figures = (1..).zip(main.into_iter().chain(figures.concat())).map(|(number, (svg, caption))| {
            html! { figure { (Html::from_already_escaped(svg)) figcaption { b { "Figure " (number) ". " } (caption) } } }
        });
        let main = html! { @for figure in figures.by_ref().take(interests.len()) { (figure) } };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (report.title) }
                    style { (Html::from_already_escaped(include_str!("report.css").into())) }
                }
                body {
                    h1 { (report.title) }
                    @if let Some(check) = &self.check {
                        @if let Some(line) = check.subtitle() { p { (line) } }
                        (render(check.definition_blocks()))
                        div class={ "verdict " (key_of(check.status)) } { p { strong { (check.conclusion()) } } @for interest in &interests { p { (best(check, interest).unwrap_or_default()) } } }
                        (main)
                        (render(check.verdict_blocks()))
                        (render(check.comparison_blocks()))
                        @if let Some(ranking) = &self.ranking { (render(ranking.ranking_blocks())) }
                        h2 { "Formulas" }
                        p { "One-sided coverage at level p, with z = Φ⁻¹(p), is" }
                        @if self.point.len() > 1 {
                            (mathml(r"p + \varphi(z) \left( \frac{\Delta_1}{\sqrt{n}} + \frac{z \Delta_2}{n} \right) + O(n^{-3/2})"))
                            p { "I is the information in one observation, and the variance of an interest g is ∇gᵀ I⁻¹ ∇g. Entries of I that are 0 are left out." }
                        } @else {
                            (mathml(r"p + \varphi(z) \left( \frac{\Delta_1}{\sqrt{n}} + \frac{z \Delta_2}{n} + \frac{\Delta_{3a} + \Delta_{3b} z^2}{n^{3/2}} \right) + O(n^{-2})"))
                        }
                        (render(check.derivation_blocks()))
                    } @else {
                        (render(report.definition_blocks()))
                        div.verdict { @for interest in &interests { p { strong { (self.best_method(interest)) } } } }
                        (main)
                    }
                    h2 { "Evidence" }
                    @for figure in figures { (figure) }
                    @if let Some(check) = &self.check { details { summary { "The derived and measured values" } (render(check.measurement_blocks())) } }
                    details open[self.check.is_none()] { summary { "Coverage and length at " (self.place()) } (render(self.coverage.simulation_blocks())) }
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
    fn best_method(&self, interest: &Option<String>) -> String {
        let (report, n) = (&self.distribution, self.distribution.inputs.n[0]);
        let distance = |name: &String| {
            report
                .rows(Quantity::OneSided, Some(name))
                .filter(|row| row.n == Some(n) && (report.inputs.interests.is_empty() || row.parameter == *interest))
                .map(|row| row.value.zip(row.level).map_or(f64::INFINITY, |(value, level)| (value - level).abs()))
                .fold(0.0, f64::max)
        };
        let least = report.inputs.candidates.iter().map(distance).fold(f64::INFINITY, f64::min);
        let about = about(if report.inputs.interests.is_empty() { &None } else { interest }).replacen("for", "of", 1);
        if least.is_infinite() {
            return format!("At n = {n}, no candidate's coverage{about} could be measured.");
        }
        let noise = 1.0 / (report.inputs.reps.unwrap_or(1) as f64).sqrt();
        let names = report.inputs.candidates.iter().filter(|name| distance(name) <= least + noise).join(", ");
        format!(
            "At n = {n}, one-sided coverage{about} is nearest its level for {names}: within {:.1} percentage points at every level.",
            100.0 * (least + noise)
        )
    }
}
