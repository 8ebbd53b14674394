//! A function of 64 data sets at fixed values of θ, with whatever depends on θ alone worked out once.

use std::sync::Arc;

use super::data::{Data, Lane};
use super::fold::Fold;
use super::forms::Forms;
use super::function::{Function, fill_wide_forms};
use super::panel::PANEL;
use super::sum::Sum;
use crate::kernel::Machine;
use crate::numeric::surrogate::{Lattice, RADIUS, Surrogate};
use crate::numeric::{Axis, Interpolant, Real, Row};

/// How a sum over the observations is taken.
#[derive(Clone)]
enum Route {
    /// Term by term, from each observation's parts.
    Direct(Vec<Row>),
    /// |a + b·c| in single precision, a panel at a time.
    Fold(Box<Fold>),
    /// From a table in the one column, for all nodes at once.
    Table(Arc<Interpolant>, Vec<Row>),
    /// Term by term at a few values of θ, and from the polynomial through those.
    Polynomial(Vec<Row>, Option<Box<Surrogate>>),
}

#[derive(Clone)]
pub struct Sweep<T = f64> {
    function: Function,
    /// For each node, every c(θ).
    nodes: Vec<Vec<f64>>,
    /// Every a(data).
    factors: Vec<Row>,
    pub(super) forms: Forms<T>,
    routes: Vec<Route>,
    few: Option<Few>,
}

/// The few values of θ that stand for the nodes.
#[derive(Clone)]
struct Few {
    lattice: Arc<Lattice>,
    /// For each of them, every c(θ).
    factors: Vec<Vec<f64>>,
    /// Each node's distance from θ0, in standard errors.
    scores: Vec<f64>,
}

impl Sweep {
    /// With several parameters, `thetas` has each node's in turn.
    /// A log-likelihood needs absolute accuracy. Other functions need only relative accuracy.
    pub fn new(function: &Function, thetas: &[f64], is_likelihood: bool) -> Self {
        let mut function = function.clone();
        let route = |sum: &Sum| match sum.is_worth_a_table(function.size) {
            _ if sum.is_fold && !is_likelihood => Route::Fold(Box::default()),
            true => {
                let table = sum.table(thetas.to_vec(), is_likelihood).expect("it is univariate");
                Route::Table(Arc::new(table), vec![Row::ZERO; thetas.len()])
            }
            false => Route::Direct(Vec::new()),
        };
        let routes = function.sums.iter().map(route).collect();
        let nodes = factors_at(&mut function, thetas);
        Self { forms: Forms::new(&function, &nodes, None), nodes, factors: Vec::new(), routes, function, few: None }
    }

    /// The same in single precision, for data sets like the pilot's.
    pub fn single(&self, pilot: &Data<Row>) -> Sweep<f32> {
        let Self { mut function, nodes, routes, few, .. } = self.clone();
        let factors: Vec<Row> = function.factors(pilot).outputs().copied().collect();
        Sweep { forms: Forms::new(&function, &nodes, Some(&factors)), function, nodes, factors, routes, few }
    }

    /// The work at each node that polynomials would spare, in additions.
    pub fn direct_cost(&self) -> usize {
        let direct = self.function.sums.iter().zip(&self.routes).filter(|(_, route)| matches!(route, Route::Direct(_)));
        direct.map(|(sum, _)| sum.cost * self.function.size).sum()
    }

    /// With polynomials for the direct sums. The `guess` is centred on θ0 and scaled to a standard error.
    pub fn through(mut self, lattice: &Arc<Lattice>, guess: Axis, thetas: &[f64]) -> Self {
        let own: Vec<f64> =
            lattice.scores().map(|score| guess.range.point(guess.centre + guess.scale * score[0]).0).collect();
        let scores = thetas.iter().map(|theta| (guess.range.to_line(*theta) - guess.centre) / guess.scale).collect();
        self.few = Some(Few { lattice: lattice.clone(), factors: factors_at(&mut self.function, &own), scores });
        for route in self.routes.iter_mut().filter(|route| matches!(route, Route::Direct(_))) {
            *route = Route::Polynomial(Vec::new(), None);
        }
        self
    }

    /// How far the polynomials' errors move each output at a node near θ0, and the outputs there.
    pub fn doubts(&mut self, node: usize) -> Vec<[Row; 2]> {
        let mut doubts: Vec<[Row; 2]> = self.at(node).outputs().map(|value| [Row::ZERO, *value]).collect();
        for (index, route) in self.routes.iter().enumerate() {
            let (Route::Polynomial(_, Some(polynomial)), combine) = (route, &mut self.forms.machine) else {
                continue;
            };
            let mean = *combine.input(index);
            combine.input(index).update(|lane, mean| mean + polynomial.error[lane]);
            for ([doubt, value], moved) in doubts.iter_mut().zip(combine.run().outputs()) {
                doubt.update(|lane, doubt| doubt + (moved[lane] - value[lane]).abs());
            }
            *combine.input(index) = mean;
        }
        doubts
    }
}

impl<T: Real> Sweep<T> {
    /// The factor in θ alone that `at` leaves out of an output.
    #[inline(always)]
    pub fn scale(&self, node: usize, output: usize) -> f64 {
        self.nodes[node][self.function.scales[output]]
    }

    /// Loads what depends on the features. False if any of it is not a number.
    pub fn load_features(&mut self, data: &Data<Row>) -> bool {
        self.factors.clear();
        self.factors.extend(self.function.factors(data).outputs());
        self.forms.load(&self.factors)
    }

    pub fn load(&mut self, data: &Data<Row>) -> bool {
        for (sum, route) in self.function.sums.iter_mut().zip(&mut self.routes) {
            let width = sum.parts.inputs();
            match route {
                Route::Direct(parts) => sum.load(&data.raw, parts),
                Route::Polynomial(parts, polynomial) => {
                    sum.load(&data.raw, parts);
                    let Few { lattice, factors, .. } = self.few.as_ref().expect("it has polynomials");
                    let means = factors.iter().map(|c| direct(sum, parts, self.function.size, c));
                    *polynomial = Some(Surrogate::through(means, lattice).into());
                }
                Route::Fold(fold) => fold.load(&mut sum.parts, &data.raw),
                Route::Table(table, means) => {
                    data.look_up(table, (sum.univariate.as_ref().map_or(0, |(column, _)| *column), width), means)
                }
            }
        }
        self.load_features(data)
    }

    /// The machine that holds the outputs at a node. A panel's nodes must be visited in order.
    #[inline(always)]
    pub fn at(&mut self, node: usize) -> &Machine<T> {
        let (function, c) = (&mut self.function, &self.nodes[node]);
        for (index, (sum, route)) in function.sums.iter_mut().zip(&mut self.routes).enumerate() {
            let input = self.forms.machine.input(index);
            match route {
                Route::Polynomial(_, Some(polynomial))
                    if let Some(score) =
                        self.few.as_ref().map(|few| few.scores[node]).filter(|score| score.abs() < RADIUS) =>
                {
                    polynomial.place(0, &Row::splat(score));
                    *input = polynomial.value().to();
                }
                Route::Direct(parts) | Route::Polynomial(parts, _) => {
                    *input = direct(sum, parts, function.size, c).to()
                }
                Route::Table(_, means) => *input = means[node].to(),
                Route::Fold(fold) => {
                    if node.is_multiple_of(PANEL) {
                        fold.sum(&self.nodes[node..node + PANEL], sum.factors[0]);
                    }
                    *input = fold.means[node % PANEL].to();
                }
            }
        }
        self.forms.at(node)
    }

    /// At the node that it is at: each output as it has it, and as double precision gives it.
    #[inline(always)]
    pub fn beside_double(&mut self, node: usize) -> impl Iterator<Item = (&Row<T>, &Row)> {
        let (Function { combine, forms, sums, .. }, c) = (&mut self.function, &self.nodes[node]);
        for index in 0..sums.len() {
            *combine.input(index) = self.forms.machine.input(index).to();
        }
        fill_wide_forms(combine, forms, &self.factors, |factor| &c[factor]);
        self.forms.machine.outputs().zip(combine.run().outputs())
    }
}

/// For each θ, every c(θ).
fn factors_at(function: &mut Function, thetas: &[f64]) -> Vec<Vec<f64>> {
    let mut values = Vec::new();
    f64::map(&mut function.per_theta, thetas, &mut values);
    values.chunks(function.per_theta.outputs().count()).map(<[f64]>::to_vec).collect()
}

fn direct(sum: &mut Sum, parts: &[Row], size: usize, c: &[f64]) -> Row {
    let mut mean = [Row::ZERO];
    sum.add_means((parts, &[]), size, |factor| &c[factor], &mut mean);
    mean[0]
}
