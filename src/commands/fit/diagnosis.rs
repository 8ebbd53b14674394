//! What in the data keeps a candidate from an answer, or the likelihood from a maximum.

use std::cell::OnceCell;

use super::sample::Data;
use super::{censoring, separation};
use crate::inference::{Fitted, lacks_rank};
use crate::model::{Candidate, Model};
use crate::numeric::Estimate;

pub struct Diagnosis<'a> {
    model: &'a Model,
    data: &'a Data<'a>,
    /// Says so if every row of a regression is censored, or has the least or the greatest count.
    sameness: Option<String>,
    no_slopes: OnceCell<Option<String>>,
}

impl<'a> Diagnosis<'a> {
    pub fn new(model: &'a Model, data: &'a Data) -> Self {
        let is_regression = model.frame.is_several() && !data.equation.has_like_rows();
        let sameness = is_regression.then(|| separation::sameness(&data.at(&model.frame, &model.points()[0])));
        Self { model, data, sameness: sameness.flatten(), no_slopes: OnceCell::new() }
    }

    pub fn obstacle(&self, candidate: &Candidate) -> Option<String> {
        let no_slopes = candidate.terms().and_then(|_| self.no_slopes.get_or_init(|| self.no_slopes()).as_ref());
        let needs_data = candidate.jacobian().is_none() || censoring::needs_limits(candidate);
        let sameness = self.sameness.as_ref().filter(|_| needs_data);
        (no_slopes.map(|cause| format!("its Jacobian is 0, since {cause}")))
            .or(sameness.map(|cause| format!("{cause}, so the likelihood rises without end in many directions")))
            .or(self.data.unknown_limit.clone().filter(|_| censoring::needs_limits(candidate)))
    }

    /// Why the slopes of the values that were seen give J_n = 0, if so.
    fn no_slopes(&self) -> Option<String> {
        let (frame, data) = (&self.model.frame, self.data);
        let is_alike = || !data.equation.censors.is_empty() && lacks_rank(data.observed(), frame);
        self.too_few_seen().or_else(|| {
            is_alike().then(|| {
                let cause = separation::cause(&data.at(frame, &frame.points[0]), &[], false);
                let cause = cause.map(|cause| format!("; {cause}")).unwrap_or_default();
                format!("the rows that are not censored cannot tell the parameters apart{cause}")
            })
        })
    }

    fn too_few_seen(&self) -> Option<String> {
        let (Data { equation, rows, .. }, parameters) = (self.data, self.model.frame.parameters.len());
        let statuses = equation.censors.iter().filter_map(|censor| rows.named(&censor.status)).flatten();
        let hidden = statuses.filter(|status| *status == 0.0).count();
        match rows.rows() * equation.responses().len() - hidden {
            0 => Some("every row is censored".into()),
            seen => (seen < parameters && hidden > 0).then(|| {
                format!(
                    "all but {seen} of the values are censored, which leaves fewer than the {parameters} parameters"
                )
            }),
        }
    }

    /// The cause, if the likelihood has no inner maximum or a density no mass. Maxima that mean nothing are taken back.
    pub fn explain(&self, fitted: &mut Fitted) -> Option<String> {
        let frame = &self.model.frame;
        if self.sameness.is_some() {
            fitted.maxima.fill(Estimate::missing("the likelihood has no maximum"));
            fitted.boundary = None;
            return self.sameness.clone();
        }
        let is_endless =
            fitted.maxima.iter().any(|top| !top.value.is_finite()) || fitted.boundary.as_deref() == Some("");
        let is_odd = is_endless || fitted.boundary.is_some() || fitted.troubles.iter().any(Option::is_some);
        // Like rows with one parameter need no more than the note on the boundary.
        (is_odd && (frame.is_several() || !self.data.equation.has_like_rows())).then_some(())?;
        let cause = separation::cause(&self.data.at(frame, &fitted.near), &frame.parameter_names(), is_endless);
        cause.or_else(|| self.too_few_seen())
    }
}
