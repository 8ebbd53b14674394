//! The chosen candidates, compiled for one kind of data.

use std::sync::Arc;

use itertools::Itertools;

use super::asymptotic::Asymptotic;
use super::family::ExponentialFamily;
use super::pivot::Pivot;
use super::pstar::Pstar;
use super::set::{Compiled, Methods};
use super::tangent::Tangent;
use crate::density::{Fiducial, Likelihood, Plan, most_rows};
use crate::expr::Expr;
use crate::model::{Equation, Frame, Model, Target};
use crate::spec::{Method, Norm, Side};

/// A candidate as the numeric layer takes it.
#[derive(Clone)]
pub enum Recipe {
    Jacobian(Target),
    /// With I′/I, which `expansion` needs.
    Method(Method, Side, Expr),
}

fn family_of(equation: &Equation, frame: &Frame) -> Option<ExponentialFamily> {
    ExponentialFamily::recognize(
        &frame.settle(&equation.log_density),
        &equation.columns,
        frame.theta(),
        &equation.domain,
    )
}

fn fisher(equation: &Equation, frame: &Frame, side: Side) -> Result<Pivot, String> {
    Pivot::fisher(equation, frame, &(0..equation.columns.len()).collect_vec(), 0, side)
}

/// Why a method does not apply to the model, if so.
pub fn obstacle(model: &Model, method: Method, side: Side) -> Option<String> {
    let equation = &model.equation;
    match method {
        Method::Rstar if !equation.censors.is_empty() => {
            Some("the method needs data that are not censored; use `root`".into())
        }
        Method::Fisher | Method::Pstar if !equation.has_like_rows() => {
            Some("the method needs a model with no covariates and no censoring; use a prior, `wald` or `root`".into())
        }
        Method::Fisher if model.frame.is_several() => super::Steps::new(model, side).err(),
        Method::Expansion | Method::Pstar if model.frame.is_several() => {
            Some("for several parameters, the methods are `wald`, `root`, `rstar` and `fisher`".into())
        }
        _ if equation.support_moves => Some("the method needs a support that does not move with the parameter".into()),
        Method::Root if !model.frame.is_several() => None,
        _ if equation.likelihood_has_kinks => {
            Some("the method needs a smooth likelihood, and this one has kinks".into())
        }
        Method::Rstar | Method::Pstar if equation.is_discrete() => {
            Some("the method needs continuous data; for counts use `fisher`".into())
        }
        Method::Fisher => fisher(equation, &model.frame, side).err(),
        _ => None,
    }
}

impl Recipe {
    pub fn target(&self) -> Option<&Target> {
        if let Self::Jacobian(target) = self { Some(target) } else { None }
    }

    pub fn needs_rank(&self) -> bool {
        self.target().is_some_and(|target| target.needs_rank)
    }

    /// The sum of minors is worked out for only so many observations.
    pub fn largest_size(&self) -> usize {
        let minors = self.target().and_then(|target| target.volume.as_ref()).filter(|volume| volume.norm == Norm::Linf);
        minors.map_or(usize::MAX, |volume| most_rows(volume.rows[0].len()) / volume.rows.len())
    }

    /// Why it has no answer for n observations, if so.
    pub fn size_obstacle(&self, model: &Model, n: usize) -> Option<String> {
        let (numbers, parameters, largest) =
            (n * model.equation.responses().len(), model.frame.parameters.len(), self.largest_size());
        if numbers < parameters && !model.equation.is_discrete() {
            Some(format!(
                "n = {n} gives fewer numbers than the {parameters} parameters, so the data cannot tell those apart"
            ))
        } else {
            (n > largest)
                .then(|| format!("n = {n} is past the limit of {largest} for its sum of minors; use norm = \"l2\""))
        }
    }

    /// The same in the columns of `equation`, if it depends on the data through those alone.
    pub fn in_columns_of(&self, model: &Model, equation: &Equation) -> Option<Self> {
        let convert = |expr: &Expr| {
            if equation.of_statistics { model.in_statistics(expr, equation) } else { Some(model.in_means(expr)) }
                .map(|expr| model.frame.settle(&expr))
        };
        match self {
            Self::Jacobian(Target { volume: Some(_), .. }) if equation.of_statistics => None,
            Self::Jacobian(target @ Target { jacobian, estimate, .. }) => {
                let estimate = estimate
                    .as_ref()
                    .map(|(name, estimate)| convert(estimate).map(|estimate| (*name, estimate)).ok_or(()))
                    .transpose()
                    .ok()?;
                Some(Self::Jacobian(Target { jacobian: convert(jacobian)?, estimate, ..target.clone() }))
            }
            Self::Method(Method::Rstar | Method::Fisher, ..) if equation.of_statistics && model.frame.is_several() => {
                None
            }
            Self::Method(Method::Rstar | Method::Pstar, ..) if equation.of_statistics => {
                family_of(equation, &model.frame).map(|_| self.clone())
            }
            Self::Method(Method::Fisher, side, _) if equation.of_statistics => {
                fisher(equation, &model.frame, *side).ok().map(|_| self.clone())
            }
            Self::Method(..) => Some(self.clone()),
        }
    }
}

pub struct Lineup {
    pub likelihood: Likelihood,
    pub fiducial: Option<Fiducial>,
    pub methods: Option<Methods>,
    /// Where each recipe's answers stand: the Jacobians' first, then the methods'.
    pub slots: Vec<usize>,
}

impl Lineup {
    /// The recipes are in the columns of `equation`.
    pub fn new(plan: &mut Plan, equation: &Equation, frame: &Frame, recipes: &[Recipe], needs_mle: bool) -> Self {
        let targets = recipes.iter().filter_map(Recipe::target).cloned().collect_vec();
        let has_methods = targets.len() < recipes.len();
        let likelihood =
            Likelihood::new(plan, equation, frame, needs_mle || has_methods || targets.iter().any(Target::needs_mle));
        let fiducial = (!targets.is_empty()).then(|| Fiducial::new(plan, &targets));
        let compile = |recipe: &Recipe| {
            if let Recipe::Method(method, side, growth) = recipe {
                Some(Compiled::new(plan, equation, frame, *method, *side, growth))
            } else {
                None
            }
        };
        let list = recipes.iter().filter_map(compile).collect_vec();
        let is_rstar = |method: &Compiled| matches!(method, Compiled::Asymptotic(Asymptotic::Rstar));
        let tangent = list.iter().any(is_rstar).then(|| match family_of(equation, frame) {
            Some(family) => Tangent::natural(plan, &family.natural),
            None => Tangent::new(plan, equation, &|expr| frame.settle(expr)),
        });
        let derivatives = if has_methods {
            plan.steadied_logarithm(&frame.settle(&equation.log_density)).derivatives(plan.theta(), 3)
        } else {
            Vec::new()
        };
        let shape =
            has_methods.then(|| plan.function(&[2, 3].map(|order| derivatives[order].mean() * plan.size as i64)));
        let known = plan.known.clone().into_iter().chain([(plan.theta(), plan.anchor()[0])]).collect();
        let methods = shape.map(|shape| Methods {
            list,
            shape,
            tangent,
            reader: plan.reader(),
            known,
            size: plan.size,
            first_slot: targets.len(),
        });
        let mut next = [0, targets.len()];
        let mut slot = |kind: usize| {
            next[kind] += 1;
            next[kind] - 1
        };
        let slots = recipes.iter().map(|recipe| slot(usize::from(matches!(recipe, Recipe::Method(..))))).collect();
        Self { likelihood, fiducial, methods, slots }
    }
}

impl Compiled {
    fn new(plan: &mut Plan, equation: &Equation, frame: &Frame, method: Method, side: Side, growth: &Expr) -> Self {
        let family = || family_of(equation, frame);
        let pivot = match method {
            Method::Wald => return Self::Asymptotic(Asymptotic::Wald),
            Method::Root => return Self::Asymptotic(Asymptotic::Root),
            Method::Expansion => {
                return Self::Asymptotic(Asymptotic::Expansion(
                    plan.compile(&[plan.theta()], std::slice::from_ref(growth)).machine(),
                ));
            }
            Method::Rstar => return Self::Asymptotic(Asymptotic::Rstar),
            Method::Pstar if let Some(family) = family() => Pivot::saddlepoint(family, frame),
            Method::Pstar => return Self::Pstar(Box::new(Pstar::new(plan, equation, frame))),
            Method::Fisher => fisher(equation, frame, side).expect("its obstacle was looked for"),
        };
        let features = pivot.terms.iter().map(|term| plan.feature(&term.mean())).collect();
        Self::Pivot(Arc::new(pivot), features, None)
    }
}
