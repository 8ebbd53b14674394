//! Covariates that come from a file, in place of the derivation's own.

use std::path::Path;

use itertools::Itertools;

use super::{Derivation, Sample};
use crate::error::{Error, Result};
use crate::expr::{Expr, Name};
use crate::format::significant;
use crate::kernel::Bounds;
use crate::model::{Family, Model, Settings};
use crate::numeric::Interval;
use crate::spec::data::{Dataset, Decimal, Request};
use crate::workers::enter;

impl Derivation {
    /// The same derivation with its covariates read from a data file, and notes on how that file was read.
    /// `columns` and `decimal` are as in [`Sample::File`].
    pub fn with_design(
        &self,
        path: &Path,
        columns: &[(String, String)],
        decimal: Option<Decimal>,
    ) -> Result<(Self, Vec<String>)> {
        self.with_design_of(&Sample::File { path: path.into(), columns: columns.into(), decimal })
    }

    /// The same for rows of any kind.
    pub fn with_design_of(&self, rows: &Sample) -> Result<(Self, Vec<String>)> {
        enter(|| self.read_design(rows).and_then(|rows| Ok((self.with(self.settings_with(&rows))?, rows.notes))))
    }

    fn read_design(&self, rows: &Sample) -> Result<Dataset> {
        let design = &self.model.frame.design;
        if design.is_empty() {
            return Err(Error::new(format!("--design: {} has no covariates", self.model.source.name))
                .help("declare each with a line such as covariate.x = []"));
        }
        // One that has a law keeps it, unless the file has its column.
        let is_needed = |name: &Name| design.table.names.is_empty() || design.table.names.contains(name);
        let (wanted, optional): (Vec<Name>, Vec<Name>) = design.names.iter().copied().partition(is_needed);
        let (wanted, optional) = (as_text(&wanted), as_text(&optional));
        let rows = rows.read(&Request { wanted: &wanted, optional: &optional, ..Request::default() })?;
        check_covariates(&self.model, &rows).map(|()| rows)
    }

    /// With the covariates of these rows for the design.
    pub(super) fn settings_with(&self, rows: &Dataset) -> Settings {
        let column = |name: &Name| Some((name.to_string(), rows.named(name)?.collect()));
        Settings { design: self.model.frame.design.names.iter().filter_map(column).collect(), ..self.settings.clone() }
    }
}

pub(super) fn as_text(names: &[Name]) -> Vec<&'static str> {
    names.iter().map(Name::as_str).collect()
}

/// Refuses the first row whose covariates the laws do not allow.
pub(super) fn check_covariates(model: &Model, rows: &Dataset) -> Result<()> {
    let (frame, system) = (&model.frame, &model.equation.system);
    let covariates = frame.design.names.iter().copied().filter(|name| rows.named(name).is_some()).collect_vec();
    let is_given = |name: &Name| covariates.contains(name) || frame.values.contains_key(name);
    // `is_wrong` has the expression's range over all else, and whether a covariate is unlike those in the derivation.
    let check = |expr: &Expr, problem: &str, is_wrong: &dyn Fn(Interval, bool) -> bool| {
        let (own, others): (Vec<Name>, Vec<Name>) =
            expr.names().into_iter().partition(|name| covariates.contains(name));
        let names = own.iter().chain(others.iter().filter(|name| model.domain.knows(**name) && !is_given(name)));
        let (names, columns) = (names.copied().collect_vec(), own.iter().flat_map(|name| rows.named(name)));
        let (bounds, columns) = (Bounds::new(expr, &names, &frame.values), columns.map(Vec::from_iter).collect_vec());
        let usual = names.iter().map(|name| model.domain.range(&Expr::sym(*name))).collect_vec();
        let mut sides = usual.clone();
        let is_faulty = |row: &usize| {
            sides.iter_mut().zip(&columns).for_each(|(side, column)| *side = Interval::at(column[*row]));
            is_wrong(bounds.over(&sides), sides.iter().zip(&usual).any(|(side, usual)| usual.hull(*side) != *usual))
        };
        let Some(row) = (0..rows.rows()).take_while(|_| !own.is_empty()).find(is_faulty) else { return Ok(()) };
        let values = own.iter().zip(&columns).map(|(name, all)| format!("{name} = {}", significant(all[row], 12)));
        let error = Error::new(format!("the model does not allow {}: {problem}", values.format(", ")));
        Err(rows.locate(error.help("check the value, its coding, and that the right column is read"), row))
    };
    let arguments = system.positive.iter().map(|(expr, ..)| expr);
    for expr in system.columns.iter().map(|column| &column.value).chain(arguments.clone()) {
        for part in expr.find(|part| part.is_closed_form() && part.names().iter().all(is_given)) {
            check(&part, &format!("{part} is not a finite number"), &|own, _| !(own.low + own.high).is_finite())?;
        }
    }
    for (expr, what, _) in &system.positive {
        let problem = format!("{what} would not be positive");
        // What holds for all θ in the derivation's own design must still do so, or θ would change its meaning.
        let is_cut = |part: &Expr| {
            let holds = frame.design.open.is_empty() && model.domain.sign(part) == Some(1);
            move |own: Interval, is_unlike: bool| own.high < 0.0 || (holds && is_unlike && own.low < 0.0)
        };
        expr.needs().iter().try_for_each(|need| check(need, &problem, &is_cut(need)))?;
        let is_cut = is_cut(expr);
        check(expr, &problem, &|own, is_unlike| own.high <= 0.0 || is_cut(own, is_unlike))?;
    }
    let sizes = system.draws().filter(|draw| draw.family == Family::Binomial).map(|draw| &draw.shapes[0]);
    sizes.into_iter().try_for_each(|size| {
        check(size, "the size of `binomial` would not be a whole number", &|own, _| own.high.floor() < own.low)
    })
}
