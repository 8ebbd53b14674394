//! A data-generating equation, inverted: its likelihood, its support and its slopes.

use std::sync::Arc;

use super::draw::{Draw, Family};
use super::system::System;
use super::{Censor, Design, Frame, Outcomes, validate};
use crate::algebra::Domain;
use crate::error::{Place, Result};
use crate::expr::{Binder, Expr, Name, Values};
use crate::kernel::{Finding, Grounds};
use crate::numeric::Interval;

pub struct Equation {
    pub place: Place,
    /// Whether the columns are statistics of the whole sample, in which case `n` may occur.
    pub of_statistics: bool,
    pub system: System,
    /// A row as it is recorded: the responses, then the status of each that is censored, then the covariates.
    pub columns: Vec<Name>,
    pub design: Arc<Design>,
    pub censors: Vec<Censor>,
    /// In order, with laws in terms of the parameter, the covariates and earlier draws.
    pub draws: Vec<Draw>,
    /// Each response before any censoring, in terms of the draws, the covariates and the parameter.
    pub generated: Vec<(Name, Expr)>,
    /// Each draw in terms of the columns and the parameter.
    pub inverse: Vec<(Name, Expr)>,
    /// The log density of the columns, with its constant.
    pub log_density: Expr,
    /// Each is positive on the support.
    pub constraints: Vec<Expr>,
    /// For each response, its slope in each parameter, which is 0 where it is censored. A discrete law has none.
    pub slopes: Vec<Vec<Expr>>,
    pub domain: Domain,
    pub outcomes: Outcomes,
    /// What its support, its smoothness, its slopes and its agreement with the model rest on.
    pub grounds: Grounds,
    pub support_moves: bool,
    pub likelihood_has_kinks: bool,
}

impl Equation {
    pub fn new(system: System, frame: &Frame, of_statistics: bool) -> Result<Self> {
        let place = system.columns[0].place.clone();
        let mut domain = frame.domain.clone();
        let mut generated: Vec<(Name, Expr)> = Vec::new();
        let bound =
            |domain: &mut Domain, draw: &Draw| *domain = domain.with_ends(draw.name, &draw.ends()[0], &draw.ends()[1]);
        system.noises.iter().for_each(|draw| bound(&mut domain, draw));
        for column in &system.columns {
            column.draw.iter().for_each(|draw| bound(&mut domain, draw));
            domain.insert(column.name, domain.range(&column.value));
            generated.push((column.name, column.value.with_all(&generated)));
        }
        let draws: Vec<Draw> = system.draws().map(|draw| draw.with_all(&generated)).collect();
        let positive: Vec<Expr> = system.positive.iter().map(|(expr, ..)| expr.clone()).collect();
        let statuses: Vec<Name> = system.censors.iter().map(|censor| censor.status).collect();
        statuses.iter().for_each(|status| domain.insert(*status, Interval::UNIT));
        let outcomes = Outcomes::new(&draws, &generated, &statuses, &positive, &domain, frame);
        validate::laws(&system, &outcomes, &domain, frame)?;

        let names: Vec<Name> = draws.iter().map(|draw| draw.name).collect();
        let by_root = |zero: &Expr, name: Name| {
            let [low, high] = draws.iter().find(|draw| draw.name == name)?.ends();
            Some(zero.bind(Binder::Root, name, &low, &high))
        };
        let sides = system.columns.iter().map(|column| (column.value.clone(), column.name.into())).collect();
        let solved = domain.eliminate(sides, &names, by_root).ok_or_else(|| {
            place.error("the equations cannot be solved for the noises").help("each noise must be recoverable from the columns; try giving the columns one by one, by `law` or `density`")
        })?;
        let inverse: Vec<(Name, Expr)> =
            solved.iter().map(|(name, found)| (*name, domain.simplify(&found.value))).collect();

        let matrix: Vec<Vec<Expr>> =
            system.columns.iter().map(|column| names.iter().map(|name| column.value.diff(*name)).collect()).collect();
        let stretch = Expr::determinant(&matrix);
        let grounds = validate::invertible(&place, &stretch, &inverse, &draws, &outcomes, frame)?;
        let noise_density: Expr = system.draws().map(Draw::log_density).sum();
        let squeeze = -domain.simplify(&stretch.with_all(&inverse)).log_abs();
        let log_density = domain
            .resolve_signs(&(noise_density.with_all(&inverse) + shorter_squeeze(squeeze, &inverse, &system, &domain)));

        let within = |draw: &Draw| {
            let [low, high] = draw.ends();
            [Expr::sym(draw.name) - low, high - draw.name]
                .into_iter()
                .filter(|gap| !gap.is_infinite())
                .map(|gap| gap.with_all(&inverse))
        };
        let constraints: Vec<Expr> =
            system.draws().flat_map(within).chain(solved.into_iter().flat_map(|(_, found)| found.conditions)).collect();
        let responses = system.columns.iter().map(|column| column.name);
        let columns = responses.chain(statuses).chain(frame.design.names.iter().copied()).collect();
        let mut equation = Self {
            place,
            of_statistics,
            system,
            columns,
            design: frame.design.clone(),
            censors: Vec::new(),
            draws,
            generated,
            inverse,
            log_density,
            constraints,
            domain,
            outcomes,
            grounds,
            slopes: Vec::new(),
            support_moves: false,
            likelihood_has_kinks: false,
        };
        let parameters = frame.parameter_names();
        equation.study_shape(&parameters);
        if !equation.is_discrete() {
            let slopes: Vec<Vec<Expr>> = parameters.iter().map(|theta| equation.slopes_in(*theta)).collect();
            let of_column = |column: usize| slopes.iter().map(|own| own[column].clone()).collect();
            equation.slopes = (0..equation.responses().len()).map(of_column).collect();
        }
        equation.system.censors.clone().iter().try_for_each(|limit| equation.censor(limit, frame))?;
        Ok(equation)
    }

    /// The columns that the equation makes.
    pub fn responses(&self) -> &[Name] {
        &self.columns[..self.system.columns.len()]
    }

    pub fn is_discrete(&self) -> bool {
        self.draws.iter().any(Draw::is_discrete)
    }

    /// Checks what the laws require of the values in `known` alone, such as a positive n − 1.
    pub fn check_at(&self, known: &Values) -> Result<()> {
        let applies = |expr: &Expr| expr.names().iter().all(|name| known.contains_key(name));
        let Some((expr, what, place)) =
            self.system.positive.iter().find(|(expr, ..)| applies(expr) && expr.value(known) <= 0.0)
        else {
            return Ok(());
        };
        let point: Vec<String> = expr.names().iter().map(|name| format!("{name} = {}", known[name])).collect();
        Err(place.error(format!("{what} is not positive at {}", point.join(", "))))
    }

    /// The log density of some of the columns, if each has a draw of its own and uses no other column.
    pub fn log_density_of(&self, columns: &[usize]) -> Option<Expr> {
        let own = |index: &usize| {
            let column = &self.system.columns[*index];
            let [draw] = self.system.draws().filter(|draw| column.value.has(draw.name)).collect::<Vec<_>>()[..] else {
                return None;
            };
            let log_density = (draw.log_density() - column.value.diff(draw.name).log_abs()).with_all(&self.inverse);
            self.columns
                .iter()
                .all(|other| *other == column.name || !log_density.has(*other))
                .then(|| self.domain.resolve_signs(&log_density))
        };
        columns.iter().map(own).sum()
    }

    /// Sees whether data drawn at one value of the parameter are impossible at another, or lie across a kink.
    fn study_shape(&mut self, parameters: &[Name]) {
        let crossed = self.outcomes.crossed();
        let moving = self.constraints.iter().filter(|gap| gap.has_any(parameters));
        let roots = self.inverse.iter().map(|(_, value)| value).filter(|value| !value.is_closed_form());
        let support = Finding::all(
            moving
                .map(|gap| crossed.never_negative(gap))
                .chain(roots.map(|root| has_value(root, &crossed, parameters[0]))),
        );
        let kinks: Vec<Expr> =
            parameters.iter().flat_map(|theta| self.log_density.diff(*theta).kinks(*theta)).collect();
        let smooth: Option<Vec<_>> = kinks.iter().map(|kink| crossed.sign(kink)).collect();
        (self.support_moves, self.likelihood_has_kinks) = (matches!(support, Finding::Fails(_)), smooth.is_none());
        let grounds = smooth.into_iter().flatten().map(|(_, grounds)| grounds).chain(support.grounds());
        self.grounds = grounds.fold(self.grounds, Grounds::and);
    }
}

/// The logarithm of the inverse's Jacobian is taken from the inverse itself, where putting that in has left much uncancelled.
fn shorter_squeeze(substituted: Expr, inverse: &[(Name, Expr)], system: &System, domain: &Domain) -> Expr {
    if substituted.size() < 40 || !substituted.is_closed_form() {
        return substituted;
    }
    let slopes = |(_, value): &(Name, Expr)| system.columns.iter().map(|column| value.diff(column.name)).collect();
    let direct = domain.simplify(&Expr::determinant(&inverse.iter().map(slopes).collect::<Vec<_>>())).log_abs();
    if 3 * direct.size() < 2 * substituted.size() { direct } else { substituted }
}

/// Whether a root exists at the ordinary points. Farther out, overflow may hide it.
fn has_value(root: &Expr, outcomes: &Outcomes, theta: Name) -> Finding {
    let (root, points) = outcomes.points(root);
    let (found, lost): (Vec<Values>, Vec<Values>) =
        points.into_iter().take(48).partition(|point| !root.value(point).is_nan());
    let seen = found.iter().map(|point| Interval::at(point[&theta])).reduce(Interval::hull);
    lost.into_iter()
        .nth(1)
        .map(Finding::Fails)
        .or(seen.map(|seen| Finding::Holds(Grounds::Seen(seen))))
        .unwrap_or(Finding::Unknown)
}

impl Expr {
    pub fn determinant(rows: &[Vec<Expr>]) -> Expr {
        let Some((first, rest)) = rows.split_first() else { return 1.into() };
        let cofactor = |(at, entry): (usize, &Expr)| {
            let minor: Vec<Vec<Expr>> = rest.iter().map(|row| [&row[..at], &row[at + 1..]].concat()).collect();
            entry * Self::determinant(&minor) * if at % 2 == 0 { 1 } else { -1 }
        };
        first.iter().enumerate().filter(|(_, entry)| !entry.is_zero()).map(cofactor).sum()
    }
}

impl Equation {
    /// Whether every column is a count whose total has the same kind of law, given the earlier totals.
    pub fn totals_suffice(&self, frame: &Frame) -> bool {
        let is_linear = |size: &Expr| self.columns.iter().all(|column| !size.diff(*column).has_any(&self.columns));
        let is_plain = |draw: &Draw| {
            draw.is_discrete()
                && !draw.shapes[draw.shapes.len() - 1].has_any(&self.columns)
                && is_linear(&draw.shapes[0])
                && !(draw.family == Family::NegativeBinomial && draw.shapes[0].has_any(&frame.parameter_names()))
        };
        self.has_like_rows() && self.system.columns.iter().all(|column| column.draw.as_ref().is_some_and(is_plain))
    }
}
