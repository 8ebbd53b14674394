//! Reads the keys of a data-generating equation, and puts its variables in the order in which they are made.

use itertools::Itertools;

use super::Frame;
use super::censor::Limit;
use super::draw::{Draw, Family};
use super::laws::Law;
use super::reader::Reader;
use crate::error::{Place, Result, quoted};
use crate::expr::{Expr, Name};
use crate::spec::{At, Block};

const MAX_COLUMNS: usize = 8;

pub struct Column {
    pub name: Name,
    pub place: Place,
    /// In terms of draws, earlier columns and the parameter.
    pub value: Expr,
    /// The column's own draw, if it is given by a law or a density.
    pub draw: Option<Draw>,
}

impl Column {
    pub fn uses(&self, name: Name) -> bool {
        self.value.has(name) || self.draw.as_ref().is_some_and(|draw| draw.has(name))
    }

    pub fn is_by_density(&self) -> bool {
        self.draw.as_ref().is_some_and(|draw| draw.family == Family::Density)
    }
}

/// An equation as written.
pub struct System {
    pub noises: Vec<Draw>,
    /// The noises that are not in standard form, so that their draws differ from what the file means by those names.
    pub rescaled: Vec<Name>,
    pub columns: Vec<Column>,
    /// What must be positive, with its description and place.
    pub positive: Vec<(Expr, String, Place)>,
    /// A free name for each column, to integrate over.
    pub spare_names: Vec<Name>,
    pub censors: Vec<Limit>,
}

impl Block {
    pub fn column_keys(&self) -> impl Iterator<Item = &At<String>> {
        self.data.keys().chain(self.law.keys()).chain(self.density.keys()).sorted_by_key(|key| key.span.start)
    }

    pub fn has_equation(&self) -> bool {
        self.column_keys().chain(self.noise.keys()).chain(self.support.keys()).next().is_some()
    }
}

impl System {
    /// The columns are already declared. `fixed` holds the constants, and the covariates or, for statistics, `n`.
    pub fn read(block: &Block, mut reader: Reader, frame: &Frame, fixed: &[Name], censors: Vec<Limit>) -> Result<Self> {
        let parameters = &frame.parameter_names()[..];
        check_keys(block, &reader)?;
        let mut system = Self {
            noises: Vec::new(),
            rescaled: Vec::new(),
            columns: Vec::new(),
            positive: Vec::new(),
            spare_names: Vec::new(),
            censors,
        };
        let mut noises = Vec::new();
        for (key, formula) in &block.noise {
            let (name, place) = (reader.declare(key, "a noise")?, reader.place(formula));
            let (law, arguments) = reader.call(formula, &[fixed, parameters].concat())?;
            if let Some(parameter) =
                parameters.iter().find(|parameter| arguments.iter().any(|argument| argument.has(**parameter)))
            {
                return Err(place
                    .error(format!("the law of the noise `{name}` depends on `{parameter}`"))
                    .help("move the parameter into `data`, or give the column by `law`"));
            }
            let law = system.law(&law, &arguments, name, &place)?;
            if law.draw.is_discrete() {
                return Err(place.error("a noise must be continuous").help("give a count by `law.NAME`"));
            }
            system.rescaled.extend((law.value != name.into()).then_some(name));
            noises.push((name, law.value));
            system.noises.push(law.draw);
        }
        let names: Vec<Name> = block.column_keys().map(|key| Name::from(key)).collect();
        for (key, &name) in block.column_keys().zip(&names) {
            let others: Vec<Name> =
                names.iter().copied().filter(|other| *other != name).chain([parameters, fixed].concat()).collect();
            let (formula, value, draw) = if let Some(formula) = block.data.get(key) {
                let allowed = [others, noises.iter().map(|(name, _)| *name).collect()].concat();
                (formula, reader.pointwise(formula, &allowed)?.with_all(&noises), None)
            } else if let Some(formula) = block.law.get(key) {
                let (law, arguments) = reader.call(formula, &others)?;
                let law = system.law(&law, &arguments, reader.invent("u"), &reader.place(formula))?;
                (formula, law.value, Some(law.draw))
            } else {
                let (formula, u) = (&block.density[key], reader.invent("u"));
                let density = reader.pointwise(formula, &[&others[..], &[name]].concat())?.with(name, &u.into());
                let density = density.with_ones_cancelled();
                let [low, high] = reader.ends(&block.support[key], &others)?;
                system.positive.push((
                    &high - &low,
                    format!("the width of the support of `{name}`"),
                    reader.place(&block.support[key]),
                ));
                let draw = Draw { name: u, family: Family::Density, shapes: vec![density, low, high] };
                let (value, draw) =
                    draw.standardized(&[parameters, &names, &frame.design.names].concat(), &frame.domain);
                (formula, value, Some(draw))
            };
            system.columns.push(Column { name, place: reader.place(formula), value, draw });
        }
        system.spare_names = names.iter().map(|_| reader.invent("t")).collect();
        system.columns = in_order(system.columns)?;
        Ok(system)
    }

    fn law(&mut self, law: &str, arguments: &[Expr], name: Name, place: &Place) -> Result<Law> {
        let law = Law::new(law, arguments, name).map_err(|error| error.at(place))?;
        self.positive.extend(law.positive.iter().map(|(expr, what)| (expr.clone(), what.clone(), place.clone())));
        Ok(law)
    }

    pub fn draws(&self) -> impl Iterator<Item = &Draw> {
        self.noises.iter().chain(self.columns.iter().filter_map(|column| column.draw.as_ref()))
    }
}

fn check_keys(block: &Block, reader: &Reader) -> Result<()> {
    let fail = |key: &At<String>, message: String, help: &str| Err(reader.place(key).error(message).help(help));
    if let Some(key) = block.column_keys().duplicates().next() {
        return fail(key, format!("`{}` is defined twice", key.value), "give it by one of `data`, `law` and `density`");
    } else if let Some(key) = block.column_keys().nth(MAX_COLUMNS) {
        return fail(
            key,
            format!("there are more columns than the limit of {MAX_COLUMNS}"),
            "write the equation for one observation",
        );
    } else if let Some(key) = block.density.keys().find(|key| !block.support.contains_key(*key)) {
        return fail(
            key,
            format!("the density of `{}` has no support", key.value),
            &format!("add support.{} = [low, high]", key.value),
        );
    } else if let Some(key) = block.support.keys().find(|key| !block.density.contains_key(*key)) {
        return fail(
            key,
            format!("`{}` has a support but no density", key.value),
            "`support` goes with `density`; a law or an equation implies its own",
        );
    } else if let Some(key) = block.noise.keys().nth(block.data.len()).or(block.data.keys().nth(block.noise.len())) {
        let message = format!("there are {} noises for {} `data` equations", block.noise.len(), block.data.len());
        return fail(
            key,
            message,
            "the equation is invertible only with one noise for each; otherwise give the column by `law` or `density`",
        );
    }
    Ok(())
}

/// Each column after those that it uses.
fn in_order(mut waiting: Vec<Column>) -> Result<Vec<Column>> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        match waiting.iter().position(|column| waiting.iter().all(|other| !column.uses(other.name))) {
            Some(ready) => ordered.push(waiting.remove(ready)),
            None => {
                let message = format!(
                    "the columns {} depend on each other in a cycle",
                    quoted(waiting.iter().map(|column| column.name))
                );
                return Err(waiting[0].place.error(message).help("give one of them without the others"));
            }
        }
    }
    Ok(ordered)
}
