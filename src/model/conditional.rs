//! A draw's law as a function of everything before it.

use super::Draw;
use crate::expr::{Name, Values};
use crate::kernel::{Bounds, Landmarks, Machine, Program};
use crate::numeric::{Interval, Profile, Row, Trouble, tolerance};

#[derive(Clone)]
pub struct Conditional {
    /// Gives the log density and the two ends.
    machine: Machine,
    position: usize,
    landmarks: Landmarks,
}

impl Conditional {
    pub fn new(draw: &Draw, earlier: &[Name], known: &Values) -> Self {
        let outputs = [&[draw.log_density().overflow_free()][..], &draw.ends()].concat();
        let anywhere = vec![Interval::LINE; earlier.len()];
        let [low, high] = draw.ends().map(|end| Bounds::new(&end, earlier, known).over(&anywhere));
        Self {
            machine: Program::of_names(&[earlier, &[draw.name]].concat(), &outputs, known).machine(),
            position: earlier.len(),
            landmarks: Landmarks::new(&draw.density(), draw.name, earlier, known, low.hull(high)),
        }
    }

    /// Fixes the earlier variables, and returns the support.
    pub fn given(&mut self, earlier: &[f64]) -> Interval {
        let machine = self.machine.call(earlier);
        Interval::new(machine.output(1)[0], machine.output(2)[0])
    }

    /// Fixes the earlier variables, and returns the places where the density may have a bump.
    pub fn suspects(&mut self, earlier: &[f64]) -> Vec<f64> {
        let support = self.given(earlier);
        self.landmarks.at(earlier, support)
    }

    pub fn log_density(&mut self, points: &Row) -> Row {
        self.machine.set(self.position, points);
        *self.machine.run().output(0)
    }

    pub fn profile(&mut self, earlier: &[f64]) -> Result<Profile, Trouble> {
        let (support, suspects) = (self.given(earlier), self.suspects(earlier));
        Profile::with_suspects(support, tolerance::INTEGRAL / 100.0, &suspects, &mut |points| self.log_density(points))
    }
}
