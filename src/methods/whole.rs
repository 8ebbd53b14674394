//! The likelihood of one parameter, which is its own profile.

use super::asymptotic::{ProfileLikelihood, Summit};
use super::tangent::Tangent;
use crate::density::{Data, Function, Lane, Likelihood, Loaded, inside};
use crate::numeric::Row;

pub struct Whole<'a, T> {
    pub likelihood: &'a mut Likelihood,
    loaded: Loaded<T>,
    height: Row,
    /// With its data, its value at the top, and what its departure from that is multiplied by.
    tangent: Option<(&'a mut Tangent, Loaded<T>, [Row; 2])>,
}

impl<'a, T: Lane> Whole<'a, T> {
    /// `shape` gives ℓ″ and ℓ‴.
    pub fn new(
        likelihood: &'a mut Likelihood,
        shape: &mut Function,
        tangent: Option<&'a mut Tangent>,
        data: &Data<T>,
        top: Row,
        size: f64,
    ) -> (Self, Summit) {
        let (guess, loaded, own) = (likelihood.guess, likelihood.value.load(data), shape.load(data));
        let (near, range) = (inside(guess, &top), guess.range);
        let [curvature, skew] = *shape.at(&own, &near).first_chunk().expect("two derivatives");
        let (sharpness, centre) =
            (Row(curvature.map(|value| (-value).sqrt())), Row(near.map(|theta| range.to_line(theta))));
        let stretch = range.points(&centre).1;
        let stride = Row::from_fn(|lane| {
            Some(1.0 / (sharpness[lane] * stretch[lane]))
                .filter(|stride| *stride < 4.0 * guess.scale)
                .unwrap_or(guess.scale)
        });
        let tangent = tangent.map(|tangent| {
            let loaded = tangent.load(data, &[top]);
            let [at_top, slope] = *tangent.function.at(&loaded, &top).first_chunk().expect("φ and φ′");
            (tangent, loaded, [at_top, Row::from_fn(|lane| sharpness[lane] / slope[lane])])
        });
        let height = likelihood.value.at(&loaded, &near)[0];
        (
            Self { likelihood, loaded, height, tangent },
            Summit { top, range, sharpness, skew, centre, stride, size, irregular: 0 },
        )
    }
}

impl<T: Lane> ProfileLikelihood for Whole<'_, T> {
    fn fall(&mut self, theta: &Row) -> Row {
        let heights = &self.likelihood.value.at(&self.loaded, theta)[0];
        Row::from_fn(|lane| self.height[lane] - heights[lane])
    }

    fn departure(&mut self, theta: &Row) -> Row {
        let (tangent, loaded, [at_top, scale]) = self.tangent.as_mut().expect("it was asked for");
        let values = &tangent.function.at(loaded, theta)[0];
        Row::from_fn(|lane| (values[lane] - at_top[lane]) * scale[lane])
    }
}
