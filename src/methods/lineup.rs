//! The chosen candidates, compiled for one kind of data.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::asymptotic::{Asymptotic, Summit};
use super::family::ExponentialFamily;
use super::pivot::Pivot;
use super::pstar::Pstar;
use super::tangent::Tangent;
use crate::density::{Answers, Data, Fiducial, Function, Lane, Likelihood, Plan, Reader};
use crate::expr::{Expr, Values};
use crate::kernel::Program;
use crate::model::{Equation, Frame, Model, Target};
use crate::numeric::special::normal_quantile;
use crate::numeric::{Axis, Interpolant, LANES, Row, Tails, tolerance};
use crate::spec::{Method, Side};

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
        _ if model.frame.parameters.len() > 1 => super::Several::new(model, method, side).err(),
        _ if equation.support_moves => Some("the method needs a support that does not move with the parameter".into()),
        Method::Root => None,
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
    /// The same in the columns of `equation`, if it depends on the data through those alone.
    pub fn in_columns_of(&self, model: &Model, equation: &Equation) -> Option<Self> {
        let convert = |expr: &Expr| {
            if equation.of_statistics { model.in_statistics(expr, equation) } else { Some(model.in_means(expr)) }
                .map(|expr| model.frame.settle(&expr))
        };
        match self {
            Self::Jacobian(Target { jacobian, estimate }) => {
                let estimate = estimate
                    .as_ref()
                    .map(|(name, estimate)| convert(estimate).map(|estimate| (*name, estimate)).ok_or(()))
                    .transpose()
                    .ok()?;
                Some(Self::Jacobian(Target { jacobian: convert(jacobian)?, estimate }))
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
    pub reader: Reader,
    /// Where each recipe's answers stand: the Jacobians' first, then the methods'.
    pub slots: Vec<usize>,
    pub keeps_raw: bool,
}

impl Lineup {
    /// The recipes are in the columns of `equation`.
    pub fn new(mut plan: Plan, equation: &Equation, frame: &Frame, recipes: &[Recipe], needs_mle: bool) -> Self {
        let targets = recipes
            .iter()
            .filter_map(|recipe| if let Recipe::Jacobian(target) = recipe { Some(target.clone()) } else { None })
            .collect_vec();
        let has_methods = targets.len() < recipes.len();
        let likelihood = Likelihood::new(
            &mut plan,
            equation,
            frame,
            needs_mle || has_methods || targets.iter().any(Target::needs_mle),
        );
        let fiducial = (!targets.is_empty()).then(|| Fiducial::new(&mut plan, &targets));
        let compile = |recipe: &Recipe| {
            if let Recipe::Method(method, side, growth) = recipe {
                Some(Compiled::new(&mut plan, equation, frame, *method, *side, growth))
            } else {
                None
            }
        };
        let list = recipes.iter().filter_map(compile).collect_vec();
        let derivatives = frame.settle(&equation.log_density).derivatives(plan.theta, if has_methods { 3 } else { 0 });
        let shape =
            has_methods.then(|| plan.function(&[2, 3].map(|order| derivatives[order].mean() * plan.size as i64)));
        let (reader, known) =
            (plan.reader(), plan.known.clone().into_iter().chain([(plan.theta, plan.anchor())]).collect());
        let methods = shape.map(|shape| Methods {
            list,
            shape,
            reader: reader.clone(),
            known,
            size: plan.size,
            first_slot: targets.len(),
            levels: Vec::new(),
        });
        let mut next = [0, targets.len()];
        let mut slot = |kind: usize| {
            next[kind] += 1;
            next[kind] - 1
        };
        let slots = recipes.iter().map(|recipe| slot(usize::from(matches!(recipe, Recipe::Method(..))))).collect();
        Self { likelihood, fiducial, methods, reader, slots, keeps_raw: plan.keeps_raw }
    }
}

#[derive(Clone)]
enum Compiled {
    Asymptotic(Asymptotic),
    Pstar(Box<Pstar>),
    /// With the features that hold its means.
    Pivot(Arc<Pivot>, Vec<usize>, Memory),
}

/// In a simulation, a pivot's H(θ0) and quantiles depend on the statistic alone.
#[derive(Clone)]
enum Memory {
    Counts(HashMap<Vec<u64>, Vec<f64>>),
    /// In the statistic, less its mean, over its standard error, plus `MIDDLE`.
    Curves([f64; 2], Vec<Arc<Interpolant>>),
}

/// The interpolant's pieces start as octaves, and this is the middle of one.
const MIDDLE: f64 = 12.0;

impl Compiled {
    fn new(plan: &mut Plan, equation: &Equation, frame: &Frame, method: Method, side: Side, growth: &Expr) -> Self {
        let family = || family_of(equation, frame);
        let pivot = match method {
            Method::Wald => return Self::Asymptotic(Asymptotic::Wald),
            Method::Root => return Self::Asymptotic(Asymptotic::Root),
            Method::Expansion => {
                return Self::Asymptotic(Asymptotic::Expansion(
                    Program::hot(&[plan.theta.into()], std::slice::from_ref(growth), &plan.known).machine(),
                ));
            }
            Method::Rstar => {
                let tangent = if let Some(family) = family() {
                    Tangent::natural(plan, &family.natural)
                } else {
                    Tangent::new(plan, equation, frame)
                };
                return Self::Asymptotic(Asymptotic::Rstar(Box::new(tangent)));
            }
            Method::Pstar if let Some(family) = family() => Pivot::saddlepoint(family, frame),
            Method::Pstar => return Self::Pstar(Box::new(Pstar::new(plan, equation, frame))),
            Method::Fisher => fisher(equation, frame, side).expect("its obstacle was looked for"),
        };
        let features = pivot.terms.iter().map(|term| plan.feature(&term.mean()).0).collect();
        Self::Pivot(Arc::new(pivot), features, Memory::Counts(HashMap::new()))
    }
}

#[derive(Clone)]
pub struct Methods {
    list: Vec<Compiled>,
    /// ℓ″ and ℓ‴.
    shape: Function,
    reader: Reader,
    /// With θ at the anchor.
    known: Values,
    size: usize,
    first_slot: usize,
    levels: Vec<f64>,
}

impl Methods {
    /// Prepares for many data sets drawn at the anchor.
    pub fn simulating(mut self, truth: f64, levels: &[f64]) -> Self {
        self.levels = levels.to_vec();
        for compiled in &mut self.list {
            let Compiled::Pivot(pivot, _, memory) = compiled else { continue };
            let Some([mean, error]) = pivot.spread(&self.known, self.size) else { continue };
            let curve = |level: Option<f64>| {
                let (pivot, known, size) = (pivot.clone(), self.known.clone(), self.size);
                let answer = move |key: &f64| {
                    let confidence = pivot.given(&known, size, &[mean + error * (key - MIDDLE)]);
                    level.map_or_else(
                        || confidence.tails(truth).below,
                        |level| confidence.quantile(normal_quantile(level)),
                    )
                };
                // A simulation needs less accuracy than an interpolant aims at.
                Arc::new(Interpolant::new(100.0 * if level.is_some() { truth.abs() } else { 1.0 }, move |keys| {
                    keys.iter().map(&answer).collect()
                }))
            };
            *memory = Memory::Curves(
                [mean, error],
                [None].into_iter().chain(levels.iter().copied().map(Some)).map(curve).collect(),
            );
        }
        self
    }

    /// Answers the first `count` of 64 data sets.
    pub fn push(
        &mut self,
        likelihood: &mut Likelihood,
        data: &Data<Row>,
        count: usize,
        truth: f64,
        answers: &mut Answers,
    ) {
        let needs_top = self
            .list
            .iter()
            .any(|compiled| !matches!(compiled, Compiled::Pivot(pivot, ..) if !pivot.needs_interior_maximum()));
        let summit = needs_top
            .then(|| likelihood.maxima(data))
            .map(|top| Summit::new(likelihood, &mut self.shape, data, top, self.size as f64));
        answers.at_boundary = (0..count)
            .filter(|lane| summit.as_ref().is_some_and(|summit| summit.at_boundary(*lane)))
            .fold(0, |bits, lane| bits | 1 << lane);
        let wanted = self.levels.iter().map(|level| Row::splat(normal_quantile(*level))).collect_vec();
        for index in 0..self.list.len() {
            let [scores, quantiles] =
                self.answer(index, likelihood, data, summit.as_ref(), &[Row::splat(truth)], &wanted, Some(count));
            for lane in 0..count {
                answers.set(
                    self.first_slot + index,
                    lane,
                    Tails::of_score(scores[0][lane]),
                    quantiles.iter().map(|row| row[lane]),
                );
            }
        }
    }

    /// For one data set and each method: H at the `thetas`, and the quantiles at the `levels`.
    pub fn fit(
        &mut self,
        likelihood: &mut Likelihood,
        data: &Data<f64>,
        top: f64,
        thetas: &[f64],
        levels: &[f64],
    ) -> Vec<[Vec<f64>; 2]> {
        let summit = Summit::new(likelihood, &mut self.shape, data, Row::splat(top), self.size as f64);
        let rows = |values: &[f64]| values.chunks(LANES).map(Row::padded).collect_vec();
        let (points, wanted) = (rows(thetas), rows(&levels.iter().copied().map(normal_quantile).collect_vec()));
        let count = self.list.len();
        let answer = |index: usize| {
            let [scores, quantiles] = self
                .answer(index, likelihood, data, Some(&summit), &points, &wanted, None)
                .map(|rows| rows.into_iter().flat_map(|row| row.0));
            [
                scores.take(thetas.len()).map(|score| Tails::of_score(score).below).collect(),
                quantiles.take(levels.len()).collect(),
            ]
        };
        (0..count).map(answer).collect()
    }

    /// Normal scores at the rows of `thetas`, and quantiles at the scores `wanted`. With a `count`, the lanes are that many data sets.
    #[expect(clippy::too_many_arguments)]
    fn answer<T: Lane>(
        &mut self,
        index: usize,
        likelihood: &mut Likelihood,
        data: &Data<T>,
        summit: Option<&Summit<T>>,
        thetas: &[Row],
        wanted: &[Row],
        count: Option<usize>,
    ) -> [Vec<Row>; 2] {
        let width = if count.is_some() { tolerance::SIMULATION * 10.0 } else { tolerance::FIT };
        let mut answers = [thetas.to_vec(), wanted.to_vec()];
        // With one data set, each run of equal lanes is one request.
        let mut fill = |lanes: std::ops::Range<usize>, answer: &mut dyn FnMut(usize, usize, f64) -> f64| {
            for (kind, position) in [thetas, wanted]
                .iter()
                .enumerate()
                .flat_map(|(kind, rows)| (0..rows.len()).map(move |position| (kind, position)))
            {
                let (asked, row) = (&[thetas, wanted][kind][position], &mut answers[kind][position]);
                for lane in lanes.clone() {
                    row[lane] = if lane > lanes.start && asked[lane] == asked[lane - 1] {
                        row[lane - 1]
                    } else {
                        answer(kind, position, asked[lane])
                    };
                }
            }
        };
        let sets = (0..count.unwrap_or(1)).map(|lane| lane..if count.is_some() { lane + 1 } else { LANES });
        match (&mut self.list[index], summit) {
            (Compiled::Pivot(pivot, features, memory), _) => {
                for lanes in sets {
                    let means = || features.iter().map(|feature| data.features[*feature].at(lanes.start)).collect_vec();
                    let direct = || {
                        let confidence = pivot.given(&self.known, self.size, &means());
                        move |kind: usize, asked: f64| {
                            if kind == 0 {
                                confidence.tails(asked).score_unbounded()
                            } else {
                                confidence.quantile(asked)
                            }
                        }
                    };
                    match memory {
                        Memory::Curves([mean, error], curves) => {
                            let key = MIDDLE + (data.features[features[0]].at(lanes.start) - *mean) / *error;
                            fill(lanes, &mut |kind, position, _| {
                                if kind == 0 {
                                    normal_quantile(curves[0].at(key).clamp(0.0, 1.0))
                                } else {
                                    curves[1 + position].at(key)
                                }
                            });
                        }
                        Memory::Counts(known) if count.is_some() => {
                            let all = || {
                                [(0, thetas), (1, wanted)]
                                    .into_iter()
                                    .flat_map(|(kind, rows)| rows.iter().map(move |row| (kind, row[0])))
                            };
                            let totals =
                                means().into_iter().map(|mean| (mean * self.size as f64).round() as u64).collect();
                            let known = known.entry(totals).or_insert_with(|| {
                                let direct = direct();
                                all().map(|(kind, asked)| direct(kind, asked)).collect()
                            });
                            fill(lanes, &mut |kind, position, _| known[kind + position]);
                        }
                        Memory::Counts(_) => {
                            let direct = direct();
                            fill(lanes, &mut |kind, _, asked| direct(kind, asked));
                        }
                    }
                }
                if !pivot.needs_interior_maximum() {
                    return answers;
                }
            }
            (Compiled::Pstar(pstar), Some(summit)) => {
                for lanes in sets.filter(|lanes| !summit.at_boundary(lanes.start)) {
                    let axis = Axis {
                        range: summit.range,
                        centre: summit.centre[lanes.start],
                        scale: summit.stride[lanes.start],
                    };
                    let raw = data.raw.iter().map(|row| row.at(lanes.start)).collect_vec();
                    let mut curve =
                        pstar.curve((likelihood, &mut self.shape, &mut self.reader), &raw, axis, width.max(1e-9));
                    let solve = |curve: &mut super::pstar::Curve, z: f64| {
                        axis.range.solve(axis.centre + z * axis.scale, axis.scale / 4.0, width, |theta| {
                            curve.score(theta) - z
                        })
                    };
                    fill(lanes, &mut |kind, _, asked| {
                        if kind == 0 { curve.score(asked) } else { solve(&mut curve, asked) }
                    });
                }
            }
            (Compiled::Asymptotic(method), Some(summit)) => {
                answers = method.answer(likelihood, data, summit, thetas, wanted, width)
            }
            (_, None) => unreachable!("only a pivot does without the maximum"),
        }
        // With the maximum at an end of the range, only the signed root is defined.
        if let Some(summit) = summit.filter(|summit| (0..LANES).any(|lane| summit.at_boundary(lane))) {
            let by_root = Asymptotic::Root.answer(likelihood, data, summit, thetas, wanted, width);
            for (row, other) in answers.iter_mut().flatten().zip(by_root.iter().flatten()) {
                row.update(|lane, usual| if summit.at_boundary(lane) { other[lane] } else { usual });
            }
        }
        answers
    }
}
