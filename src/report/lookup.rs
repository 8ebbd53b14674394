//! Finds a formula by the names that a user types.

use itertools::Itertools;

use super::{Formula, Report, agree, describe, owner};
use crate::error::{Error, Result, suggestion};

/// Those of the formulas that have the wanted key, or an error with the keys that they do have.
fn having<'a>(
    formulas: Vec<&'a Formula>,
    wanted: &str,
    key: impl Fn(&Formula) -> Option<String>,
    message: String,
) -> Result<Vec<&'a Formula>> {
    let (found, others): (Vec<_>, Vec<_>) = formulas.into_iter().partition(|own| key(own).as_deref() == Some(wanted));
    let keys = others.into_iter().filter_map(key).unique().collect_vec();
    if found.is_empty() {
        Err(Error::new(message).help(suggestion(wanted, keys.iter().map(String::as_str))))
    } else {
        Ok(found)
    }
}

impl Report {
    /// The formula whose key in an export is `quantity`, such as `delta2` or `information_mu_sigma`.
    ///
    /// The candidate may be left out if there is only one, and the interest is by default the first.
    /// `constants` are needed only where a sweep gave several formulas.
    pub fn find_formula(
        &self,
        quantity: &str,
        candidate: Option<&str>,
        interest: Option<&str>,
        constants: &[(String, f64)],
    ) -> Result<&Formula> {
        let (all, constants) = (self.formulas.iter().chain(&self.long_formulas), constants.iter().cloned().collect());
        let lacks = |what: String| format!("the report has no formula {what}");
        let mut found = having(all.collect(), quantity, |own| Some(own.kind()), lacks(format!("`{quantity}`")))?;
        if let Some(name) = candidate {
            found = having(found, name, |own| own.candidate.clone(), lacks(format!("`{quantity}` of `{name}`")))?;
        }
        let is_studied = |name: &str| self.inputs.interests.contains_key(name) || name == self.parameter();
        if let Some(name) = interest.filter(|name| found[0].parameter.is_some() || !is_studied(name)) {
            found = having(found, name, |own| own.parameter.clone(), lacks(format!("`{quantity}` for `{name}`")))?;
        }
        let (first, names) = (found[0], found.iter().filter_map(|own| own.candidate.as_deref()).unique().collect_vec());
        if names.len() > 1 {
            return Err(Error::new(format!("several candidates have a `{quantity}`")).help(suggestion("", names)));
        }
        found.retain(|own| own.parameter == first.parameter && agree(&own.point, &constants));
        let whose = format!("`{quantity}` of {}", owner(first.candidate.as_deref()));
        match found[..] {
            [] => Err(Error::new(lacks(format!("{whose} at {}", describe(&constants))))),
            [own, .., other] if own.point != other.point => Err(Error::new(format!("{whose} varies in the sweep"))
                .help(format!("set the constants to one of their values, such as {}", describe(&own.point)))),
            [own, ..] if own.tree.is_none() => Err(Error::new(format!("the saved {whose} cannot be read"))),
            [own, ..] => Ok(own),
        }
    }
}
