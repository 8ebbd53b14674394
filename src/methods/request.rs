//! What is asked of a method: the same of 64 data sets, or up to 64 things at a time of one.

use itertools::Itertools;

use crate::numeric::special::normal_quantile;
use crate::numeric::{LANES, Row, tolerance};

#[derive(Clone)]
pub struct Request {
    /// Where H is wanted.
    pub thetas: Vec<Row>,
    /// The normal scores of the levels whose quantiles are wanted.
    pub scores: Vec<Row>,
    /// A quantile is found to this many standard errors.
    pub width: f64,
    is_of_one: bool,
}

/// H for each row of θ, and a quantile for each row of scores.
pub type Reply = [Vec<Row>; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Level(f64),
    Quantile(f64),
}

impl Request {
    pub fn of_many(truth: f64, levels: &[f64]) -> Self {
        let scores = levels.iter().map(|level| Row::splat(normal_quantile(*level))).collect();
        Self { thetas: vec![Row::splat(truth)], scores, width: 100.0 * tolerance::SIMULATION, is_of_one: false }
    }

    pub fn of_one(thetas: &[f64], levels: &[f64]) -> Self {
        let rows = |values: &[f64]| values.chunks(LANES).map(Row::padded).collect();
        Self {
            thetas: rows(thetas),
            scores: rows(&levels.iter().copied().map(normal_quantile).collect_vec()),
            width: tolerance::FIT,
            is_of_one: true,
        }
    }

    /// The questions in one lane.
    pub fn questions(&self, lane: usize) -> impl Iterator<Item = Question> {
        self.thetas
            .iter()
            .map(move |row| Question::Level(row[lane]))
            .chain(self.scores.iter().map(move |row| Question::Quantile(row[lane])))
    }

    pub fn reply(&self, mut rows: Vec<Row>) -> Reply {
        let quantiles = rows.split_off(self.thetas.len());
        [rows, quantiles]
    }

    /// For a method that takes one data set at a time. `answer` gets its lane and its questions.
    pub fn one_by_one(&self, mut answer: impl FnMut(usize, &[Question]) -> Vec<f64>) -> Reply {
        let mut rows = vec![Row::ZERO; self.thetas.len() + self.scores.len()];
        let (mut questions, mut answers) = (Vec::new(), Vec::new());
        if self.is_of_one {
            (0..LANES)
                .flat_map(|lane| self.questions(lane))
                .for_each(|question| questions.extend((!questions.contains(&question)).then_some(question)));
            answers = answer(0, &questions);
        }
        for lane in 0..LANES {
            if !self.is_of_one {
                questions = self.questions(lane).collect();
                answers = answer(lane, &questions);
            }
            for (row, question) in rows.iter_mut().zip(self.questions(lane)) {
                row[lane] = questions.iter().position(|own| *own == question).map_or(f64::NAN, |index| answers[index]);
            }
        }
        self.reply(rows)
    }
}
