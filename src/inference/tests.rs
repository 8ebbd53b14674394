//! A study's fast path gives what `fit` gives for the same data sets.

use itertools::Itertools;
use rand::SeedableRng;

use super::{Batch, Fitted, Setting};
use crate::commands::recipes;
use crate::density::{Accuracy, Data, Observed};
use crate::expr::Expr;
use crate::kernel::{Evaluator, Wanted};
use crate::model::{Generator, Sampler};
use crate::numeric::{Row, ScoreMap};
use crate::{Derivation, Settings};

/// The worst error in H, and in a quantile as a share of the interval's width.
fn worst_errors(model: &str, candidate: &str, n: usize) -> (f64, f64) {
    worst_errors_at(model, candidate, n, &[0.025, 0.975])
}

fn worst_errors_at(model: &str, candidate: &str, n: usize, levels: &[f64]) -> (f64, f64) {
    let settings = Settings { candidates: vec!["own".into()], ..Settings::default() };
    let model =
        Derivation::from_text("test", &format!("{model}\ncandidate.own = {{ {candidate} }}"), &settings).unwrap().model;
    let (equation, recipes, interests, truth) =
        (&*model.equation, recipes(&model), model.studied_interests(), &model.points()[0]);
    let (accuracy, mut generator) = (Accuracy::SIMULATION, Generator::seed_from_u64(n as u64));
    let setting = Setting {
        model: &model,
        equation,
        recipes: &recipes,
        interests: &interests,
        truth,
        n,
        accuracy,
        levels,
        extras: &[],
    };
    let mut sampler = Sampler::of(equation, &model.frame.values_at(truth));
    let (mut batch, mut data, mut answers) =
        (Batch::new(setting, &mut sampler, &mut generator).unwrap(), Data::empty(), Vec::new());
    batch.reader.draw(&mut data, &mut sampler, &mut generator.clone());
    let rows =
        (0..n).flat_map(|row| sampler.draw_row(row, &mut generator).outputs().copied().collect_vec()).collect_vec();
    batch.push(&mut data, 64, 0);
    batch.finish(1, &mut answers);
    // The most extreme data sets, and two others.
    let order = (0..64).sorted_by(|a, b| answers[0].below[0][*a].total_cmp(&answers[0].below[0][*b])).step_by(21);
    let errors = |lane: usize| {
        let raw = rows.iter().map(|row| row[lane]).collect_vec();
        let mut fitted = Fitted::new(&model, Observed { equation, raw: &raw, n }, &recipes, &interests, 0.025).unwrap();
        let map = recipes[0].target().and_then(|target| target.calibrations.first()).and_then(|own| {
            let known = model.frame.values_at(&fitted.peak()?);
            let exactly = |term: &Expr| {
                Evaluator::new(known.clone()).derived(term, Wanted { share: 1e-6, floor: 1.0, is_thorough: true })
            };
            Some(ScoreMap::new(&[&own.shift, &own.stretch].map(|term| Row::splat(exactly(term).unwrap().value)), n))
        });
        let [level, quantiles] =
            fitted.replies(&[vec![interests[0].at(&model.frame, truth)]], levels, &[map]).remove(0);
        let gaps = quantiles.iter().zip(&answers[0].quantiles).map(|(own, fast)| (own.value - fast[lane]).abs());
        (
            (level[0].value - answers[0].below[0][lane]).abs(),
            gaps.map(|gap| gap / (quantiles[1].value - quantiles[0].value)).sum::<f64>(),
        )
    };
    let (levels, quantiles): (Vec<f64>, Vec<f64>) = order.map(errors).unzip();
    [levels, quantiles].map(|all| all.into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap()).into()
}

#[test]
fn a_study_has_each_data_set_to_a_millionth() {
    let two = |law: &str, interest: &str| {
        format!(
            "parameter = {{ a = [0, inf], b = [0, inf] }}\nmodel.law.x = '{law}'\ninterest.psi = '{interest}'\nstudy.at = {{ a = [2], b = [3] }}"
        )
    };
    let groups = "parameter = { a = [-inf, inf], b = [-inf, inf], s = [0, inf], t = [0, inf] }\n\
        model.law = { x = 'normal(a, s)', y = 'normal(b, t)' }\nstudy.at = { a = [1], b = [1], s = [1], t = [2] }";
    let line = |law: &str| {
        format!(
            "parameter = {{ b = [-inf, inf], a = [-inf, inf], s = [0, inf] }}\ncovariate.x = [-1, 0, 2]\n\
             model.law.y = '{law}'\nmodel.censor.y = {{ above = 3 }}\nstudy.at = {{ a = [0], b = [0.5], s = [1] }}"
        )
    };
    let pooled = "parameter = { mu = [-inf, inf], tau2 = [0, inf] }\ncovariate.v = [0.05, 0.2, 1, 3]\n\
        model.law.y = 'normal(mu, sqrt(tau2 + v))'\nstudy.at = { mu = [1e4], tau2 = [0.3] }";
    let cases = [
        (line("weibull(s, exp(a + b * x))"), "", &[30, 600][..]),
        (line("normal(a + b * x, s * exp(b * x))"), "norm = 'l2'", &[60]),
        (two("weibull(a, b)", "b * 0.1^(1 / a)"), "", &[4, 30, 400][..]),
        (two("gamma(a, b)", "a / b"), "norm = 'l2'", &[40]),
        (two("beta(a, b)", "a / (a + b)"), "prior = 'jeffreys'", &[10]),
        (two("gamma(a, b)", "a / b"), "prior = 'jeffreys'", &[6, 15, 2000]),
        (two("normal(a * 100, b / 10)", "b"), "prior = 'a / b'", &[12]),
        (pooled.into(), "norm = 'l2'", &[5, 10, 300]),
        (two("cauchy(a, b)", "a"), "", &[8]),
        (two("uniform(a, a + b)", "a + b / 2"), "", &[5]),
        (format!("interest.psi = 'a - b'\n{groups}"), "", &[4, 50]),
        (format!("interest.psi = 'a / b'\n{groups}"), "method = 'wald'", &[20]),
        (format!("interest.psi = 'a + s * t'\n{groups}"), "method = 'rstar'", &[6]),
    ];
    for (model, candidate, sizes) in cases {
        for n in sizes {
            let (level, quantile) = worst_errors(&model, candidate, *n);
            assert!(level < 3e-6 && quantile < 1e-3, "{model} at n = {n}: {level}, {quantile}");
        }
    }
}

#[test]
fn coverage_alone_has_them_too_where_the_interest_is_normal_or_nearly() {
    let pooled = |mu: &str, unit: &str| {
        format!(
            "parameter = {{ mu = [-inf, inf], tau2 = [0, inf] }}\ncovariate.v = [0.05, 0.2, 1, 3]\n\
             model.law.y = 'normal(mu, sqrt(tau2 + v * 1{unit}))'\nstudy.at = {{ mu = [{mu}], tau2 = [0.6{unit}] }}"
        )
    };
    let line = "parameter = { b = [-inf, inf], a = [-inf, inf], s = [0, inf] }\ncovariate.x = [1990, 2000, 2020]\n\
        model.law.y = 'normal(a + b * x, s)'\nstudy.at = { a = [-70], b = [0.5], s = [2] }";
    let lognormal = "parameter = { m = [-inf, inf], s = [0, inf] }\nmodel.law.x = 'lognormal(m, s)'\n\
        interest.psi = 'm + s^2 / 2'\nstudy.at = { m = [20], s = [1.5] }";
    let cases = [
        (pooled("0", ""), "norm = 'l2'", &[6, 12, 400][..]),
        (pooled("1e4", ""), "prior = 'jeffreys'", &[8]),
        (pooled("3e-9", "e-20"), "norm = 'l2'", &[20]),
        (pooled("0", ""), "prior = '1 / (1 + mu^2 / 400) / sqrt(tau2)'", &[16]),
        (pooled("0", ""), "prior = 'exp(-mu^2) / sqrt(tau2)'", &[16]),
        (line.into(), "norm = 'l2'", &[15]),
        (lognormal.into(), "prior = '1 / s'", &[14, 3000]),
    ];
    for (model, candidate, sizes) in cases {
        for n in sizes {
            let level = worst_errors_at(&model, candidate, *n, &[]).0;
            assert!(level < 1e-6, "{model} with {candidate} at n = {n}: {level}");
        }
    }
}

#[test]
fn single_precision_gives_way_where_it_would_show() {
    let scale = |at: &str| format!("parameter.t = [0, inf]\nmodel.law.x = 'normal(t, t)'\nstudy.at.t = [{at}]");
    let shift = "parameter.t = [-inf, inf]\nmodel.law.x = 'normal(t, 1)'\nstudy.at.t = [3000]";
    let cases = [
        (scale("1"), "norm = 'l2'", &[2, 50_000][..]),
        (scale("1e-30"), "norm = 'l2'", &[4]),
        (scale("1e25"), "prior = 't^3'", &[9]),
        (shift.into(), "jacobian = 'mean(x^2) - 2 * t * mean(x) + t^2'", &[3]),
        (shift.into(), "jacobian = 'exp(t * (mean(x) - 3000) / 10)'", &[3]),
    ];
    for (model, candidate, sizes) in cases {
        for n in sizes {
            let (level, quantile) = worst_errors(&model, candidate, *n);
            assert!(level < 1e-6 && quantile < 1e-3, "{model} with {candidate} at n = {n}: {level}, {quantile}");
        }
    }
}

#[test]
fn a_table_is_not_trusted_across_a_bump_that_its_points_miss() {
    let model = "parameter.t = [-inf, inf]\nmodel.support.x = [-inf, inf]\nstudy.at.t = [0]\n\
        model.density.x = '0.9 / (pi * (1 + (x - t)^2)) + 0.1 * exp(-(x - t - 700)^2 / 2) / sqrt(2 * pi)'";
    for n in [40, 600] {
        let (level, quantile) = worst_errors(model, "prior = '1'", n);
        assert!(level < 1e-6 && quantile < 1e-3, "at n = {n}: {level}, {quantile}");
    }
}

#[test]
fn a_prior_with_integrals_is_held_only_where_that_cannot_show() {
    let on = |range: &str, density: &str, support: &str| {
        format!("parameter.t = {range}\nmodel.density.x = '{density}'\nmodel.support.x = {support}\nstudy.at.t = [0.3]")
    };
    let mixture = on("[0, 1]", "(t * exp(-x^2 / 2) + (1 - t) * exp(-(x - 3)^2 / 2)) / sqrt(2 * pi)", "[-inf, inf]");
    for model in [mixture, on("[-1, 1]", "(1 + t * x^3) / 2", "[-1, 1]")] {
        let (level, quantile) = worst_errors(&model, "prior = 'jeffreys'", 8);
        assert!(level < 2e-6 && quantile < 1e-3, "{model}: {level}, {quantile}");
    }
}

#[test]
fn a_study_of_pstar_has_what_a_fit_has() {
    let curved = "parameter.r = [-1, 1]\nmodel.noise = { z = 'normal(0, 1)', w = 'normal(0, 1)' }\n\
        model.data = { x = 'z', y = 'r * z + sqrt(1 - r^2) * w' }\nstudy.at.r = [0.8]";
    let moving = "parameter.t = [0, inf]\nmodel.law.x = 'gamma(t, t^2)'\nstudy.at.t = [3]";
    for (model, n) in [(curved, 12), (moving, 5)] {
        let (level, quantile) = worst_errors(model, "method = 'pstar'", n);
        assert!(level < 1e-4 && quantile < 1e-3, "{model}: {level}, {quantile}");
    }
}

#[test]
fn polynomials_in_the_parameter_keep_that_accuracy() {
    let clayton = "parameter.t = [0, inf]\nmodel.law.u = 'uniform(0, 1)'\nmodel.support.v = [0, 1]\nstudy.at.t = [2]\n\
        model.density.v = '(1 + t) * (u * v)^(-1 - t) * (u^(-t) + v^(-t) - 1)^(-2 - 1 / t)'";
    let slope =
        "parameter.t = [-inf, inf]\nmodel.law = { x = 'normal(0, 1)', y = 'cauchy(t * x, 1)' }\nstudy.at.t = [1e5]";
    for (model, candidate, allowed) in
        [(clayton, "prior = '1'", 3e-6), (clayton, "", 1e-4), (slope, "norm = 'l2'", 3e-6)]
    {
        for n in [40, 500] {
            let (level, quantile) = worst_errors(model, candidate, n);
            assert!(level < allowed && quantile < 1e-3, "{model} at n = {n}: {level}, {quantile}");
        }
    }
}

#[test]
fn a_calibrated_study_has_them_too_by_every_route() {
    let scale = "parameter = { b = [0, inf], a = [0, inf] }\nmodel.noise.z = 'normal(0, 1)'\n\
        model.data.x = 'b * (a * z / 2 + sqrt((a * z / 2)^2 + 1))^2'\nstudy.at = { a = [1], b = [3e5] }";
    let stopped = "parameter = { a = [0, inf], b = [0, inf] }\nmodel.law.x = 'weibull(a, b)'\n\
        model.censor.x = { above = 4 }\nstudy.at = { a = [2], b = [3] }";
    let falling = "parameter.a = [0, inf]\ninterest.psi = '1 / a'\nmodel.density.x = '(1 + a * x) * exp(-x - a * x^2 / 2)'\n\
        model.support.x = [0, inf]\nstudy.at.a = [2]";
    let weibull = "parameter = { a = [0, inf], b = [0, inf] }\nmodel.law.x = 'weibull(a, b)'\n\
        interest.psi = 'b * gamma(1 + 1 / a)'\nstudy.at = { a = [2], b = [3] }";
    let cases = [
        (weibull, "", 6, 3e-6),
        (falling, ", norm = 'l2'", 8, 4e-5),
        (scale, ", norm = 'l2'", 12, 4e-5),
        (stopped, ", norm = 'l2'", 24, 2e-4),
    ];
    for (model, more, n, allowed) in cases {
        let (level, quantile) = worst_errors(model, &format!("calibrate = true{more}"), n);
        assert!(level < allowed && quantile < 1e-3, "{model}: {level}, {quantile}");
    }
}
