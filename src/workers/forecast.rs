//! How long work should take, by its pace so far.

use std::time::Duration;

/// In seconds: the pace is watched for this long, and less that is left is not worth a word.
const WATCHED: f64 = 2.0;
const NOTABLE: f64 = 10.0;
/// Work with no pace is spoken of after this long.
const PATIENCE: f64 = 20.0;

#[derive(Clone, Copy)]
struct Reading {
    seconds: f64,
    share: f64,
}

pub struct Forecast {
    threads: usize,
    /// The first and the latest. Work that resumes does not start at 0.
    readings: Option<[Reading; 2]>,
    parts: u64,
    is_announced: bool,
}

impl Forecast {
    pub fn new(threads: usize) -> Self {
        Self { threads, readings: None, parts: 1, is_announced: false }
    }

    pub fn record(&mut self, now: Duration, done: u64, total: u64) {
        let reading = Reading { seconds: now.as_secs_f64(), share: done as f64 / total.max(1) as f64 };
        (self.readings.get_or_insert([reading; 2])[1], self.parts) = (reading, total);
    }

    pub fn announce(&mut self, now: Duration) -> Option<String> {
        let sentence = (!self.is_announced).then(|| self.sentence(now.as_secs_f64()))??;
        self.is_announced = true;
        Some(sentence)
    }

    fn sentence(&self, now: f64) -> Option<String> {
        let paced = self.readings.filter(|[first, last]| last.share > first.share);
        let Some([first, last]) = paced else {
            let least = now * self.parts.div_ceil(self.threads as u64).max(1) as f64;
            return (now > PATIENCE)
                .then(|| format!("This should take at least {}, since no part is finished yet.", span(least)));
        };
        let pace = (last.seconds - first.seconds) / (last.share - first.share);
        let (left, idle) = ((1.0 - last.share) * pace, now - last.seconds);
        if now - first.seconds > WATCHED && left > NOTABLE {
            return Some(format!("This should take about {} more.", span(left)));
        }
        (idle > PATIENCE).then(|| {
            format!(
                "This should take at least {} more: {:.0}% is done, and the rest is slower.",
                span(idle),
                100.0 * last.share
            )
        })
    }
}

fn span(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 1.5 * length).unwrap_or((1.0, "seconds"));
    format!("{} {unit}", crate::format::significant((seconds / length).round(), 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(readings: &[(u64, u64)], now: u64) -> [Option<String>; 2] {
        let mut forecast = Forecast::new(2);
        readings.iter().for_each(|(seconds, done)| forecast.record(Duration::from_secs(*seconds), *done, 100));
        [now, now + 1].map(|now| forecast.announce(Duration::from_secs(now)))
    }

    #[test]
    fn long_work_is_announced_once_by_its_own_pace() {
        assert_eq!(said(&[(1, 50), (7, 51)], 7), [Some("This should take about 5 minutes more.".into()), None]);
        assert_eq!(said(&[(0, 0), (3, 60)], 3), [None, None]);
        assert!(said(&[(0, 0)], 24)[0].as_ref().unwrap().contains("at least 20 minutes,"));
        assert!(said(&[(0, 0), (1, 90)], 30)[0].as_ref().unwrap().contains("29 seconds more: 90% is done"));
    }
}
