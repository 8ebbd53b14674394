//! The expected sum of the |minors| whose rows come from different observations: the limit of a `linf` volume.

use itertools::Itertools;

use super::Theory;
use super::expectation::{DataAt, Source, by_quadrature};
use crate::algebra::{Domain, Matrix};
use crate::expr::{Expr, Name, Rows, Slots, Values};
use crate::kernel::Evaluator;
use crate::model::{Draw, Equation};

/// Of the ways to share the rows of a minor among an observation's coordinates, and of those that are not plainly 0.
const MAX_CHOICES: usize = 50_000;
const MAX_MINORS: usize = 60;
/// No larger minor is written out.
const MAX_BLOCK: usize = 5;
/// Of integrals within integrals, where the innermost has a kink.
const MAX_DEPTH: usize = 2;
/// Of the choices of rows from a design, where each is written out.
const MAX_TUPLES: usize = 400;

pub struct Minors<'a> {
    pub theory: &'a Theory<'a>,
    pub equation: &'a Equation,
    pub domain: &'a Domain,
}

impl Minors<'_> {
    /// For the rows of one observation, up to a factor free of θ. None where it is out of reach.
    pub fn limit(&self, rows: &Matrix) -> Option<Expr> {
        let choices = choices(rows, rows[0].len())?;
        let choices = choices.iter().filter_map(|counts| Some((counts, blocks(rows, counts)?))).collect_vec();
        let term = |(counts, blocks): &(&Vec<usize>, Vec<Matrix>)| {
            let orders: i64 = counts.iter().map(|count| factorial(*count)).product();
            let means = blocks.iter().map(|block| self.of_block(block, choices.len() == 1));
            Some(means.product::<Option<Expr>>()? / orders)
        };
        (choices.len() <= MAX_MINORS).then(|| choices.iter().map(term).sum())?
    }

    /// E|det|, with an observation for each row. Where the sum has one term, a factor free of θ may be left out.
    fn of_block(&self, block: &Matrix, up_to_a_factor: bool) -> Option<Expr> {
        let Self { theory, equation, domain } = self;
        if let [only] = &block.concat()[..] {
            return Some(theory.expect(equation, &only.abs(), DataAt::Truth, domain));
        } else if block.len() > MAX_BLOCK {
            return None;
        }
        let (source, rows) = self.observations(block);
        let minor = theory.tidy(&Expr::determinant(&rows), &source.domain);
        let designs = (0..block.len()).map(|copy| theory.rows(copy)).collect_vec();
        let columns = source.columns.iter().map(|(name, _)| *name).chain(source.cuts.iter().map(|cut| cut.status));
        let columns = columns.chain(designs.iter().flat_map(|rows| rows.names.iter().copied())).collect_vec();
        let (random, fixed) = minor.split_factors(|factor| factor.has_any(&columns));
        if up_to_a_factor && !random.has_any(&theory.parameters) {
            return Some(fixed.abs());
        }
        let size = minor.is_closed_form().then(|| minor.abs());
        let ordered = || self.in_order(block.iter().all_equal_value().ok()?);
        if !equation.has_like_rows() {
            return ordered().or_else(|| self.of_unlike_rows(&source, block, &Expr::determinant(&rows), &designs));
        }
        let closed = size.as_ref().map(|size| theory.expect_from(&source, size)).filter(Expr::is_closed_form);
        let kinked = || {
            let body = theory.tidy(&size?.with_all(&source.columns), &source.domain);
            Some(by_quadrature(&body, &source.draws, &source.domain)).filter(|mean| mean.depth() <= MAX_DEPTH)
        };
        closed.or_else(ordered).or_else(kinked)
    }

    /// E|minor| for given rows of the design, and then its average over them.
    fn of_unlike_rows(&self, source: &Source, block: &Matrix, minor: &Expr, designs: &[Rows]) -> Option<Expr> {
        let (theory, draws) = (self.theory, source.draws.iter().map(|draw| draw.name).collect_vec());
        let is_plain = source.cuts.is_empty() && self.equation.design.draws.is_empty();
        (minor.is_closed_form() && (is_plain || block.len() <= MAX_DEPTH)).then_some(())?;
        // The algebra gets names in place of the coefficients, which it would only multiply out.
        let (mut slots, terms) = (Slots::new("minor"), minor.with_all(&source.columns).expand_in(&draws, 40));
        let named =
            terms.filter(|_| is_plain).map(|terms| terms.iter().map(|(part, own)| part * slots.stand_in(own)).sum());
        let mean = theory.expect_from(source, &named.unwrap_or(minor.clone()).abs());
        let mean = mean.with_all(&slots.names().into_iter().zip(slots.exprs.clone()).collect_vec());
        (mean.depth() <= MAX_DEPTH).then_some(())?;
        let mut alike = theory.example();
        for (name, own) in designs.iter().flat_map(|rows| rows.held_by(&mean)) {
            alike.insert(name, alike[&own]);
        }
        let vanishes = |values: &Values| {
            let mut at = Evaluator::new(values.clone());
            !slots.exprs.is_empty() && slots.exprs.iter().all(|own| at.enclosure(own).abs().low == 0.0)
        };
        if !vanishes(&alike) {
            return Some(designs.iter().rev().fold(mean, |mean, rows| mean.average(rows)));
        }
        mean.is_closed_form().then(|| self.written_out(&mean, block, designs, &vanishes))?
    }

    /// The average as a sum over the choices of rows, without those whose minor `vanishes`, where the `mean` is 0/0.
    fn written_out(
        &self,
        mean: &Expr,
        block: &Matrix,
        designs: &[Rows],
        vanishes: &dyn Fn(&Values) -> bool,
    ) -> Option<Expr> {
        let ((covariates, table), size) =
            (designs[0].distinct_for(&block.concat().iter().map(Expr::abs).sum()), block.len());
        let (height, is_symmetric) = (table.counts.len(), block.iter().all_equal());
        let tuples = match is_symmetric {
            true => (0..height).combinations_with_replacement(size).take(MAX_TUPLES + 1).collect_vec(),
            false => itertools::repeat_n(0..height, size).multi_cartesian_product().take(MAX_TUPLES + 1).collect_vec(),
        };
        let term = |tuple: &Vec<usize>| {
            let cells = |(rows, row): (&Rows, &usize)| {
                let names = rows.names.iter().zip(designs[0].names.iter()).filter(|(_, own)| covariates.contains(own));
                names.map(|(name, _)| *name).zip(table.row(*row)).collect_vec()
            };
            let cells = designs.iter().zip(tuple).flat_map(cells).collect_vec();
            let ties: i64 = tuple.iter().counts().into_values().map(factorial).product();
            let orders = if is_symmetric { factorial(size) / ties } else { 1 };
            let shares = tuple.iter().map(|row| Expr::ratio(table.counts[*row] as i64, table.total as i64));
            let exact = cells.iter().map(|(name, cell)| (*name, Expr::decimal(*cell))).collect_vec();
            (!vanishes(&self.theory.example().into_iter().chain(cells).collect()))
                .then(|| mean.with_all(&exact) * shares.product::<Expr>() * orders)
        };
        (tuples.len() <= MAX_TUPLES).then(|| tuples.iter().filter_map(term).sum())
    }

    /// An independent observation for each row, and the rows in those.
    fn observations(&self, block: &Matrix) -> (Source, Matrix) {
        let one = self.source();
        let (mut all, mut rows) = (one.clone(), vec![block[0].clone()]);
        for (index, row) in block.iter().enumerate().skip(1) {
            let mut renamed = Vec::new();
            for (name, copy) in self.theory.rows(0).names.iter().zip(self.theory.rows(index).names.iter()) {
                all.domain.insert(*copy, one.domain.range(&Expr::sym(*name)));
                renamed.push((*name, Expr::sym(*copy)));
            }
            let columns = one.columns.iter().map(|(name, _)| *name).chain(one.cuts.iter().map(|cut| cut.status));
            for name in one.draws.iter().map(|draw| draw.name).chain(columns) {
                let copy = Expr::fresh_name(&name, |other| all.domain.knows(other));
                all.domain.insert(copy, one.domain.range(&name.into()));
                renamed.push((name, Expr::sym(copy)));
            }
            let copy = |name: Name| Expr::sym(name).with_all(&renamed).as_name().expect("names replace names");
            all.draws.extend(one.draws.iter().map(|draw| Draw { name: copy(draw.name), ..draw.with_all(&renamed) }));
            all.columns.extend(one.columns.iter().map(|(name, value)| (copy(*name), value.with_all(&renamed))));
            all.cuts.extend(one.cuts.iter().map(|cut| cut.with_all(&renamed)));
            rows.push(row.iter().map(|entry| entry.with_all(&renamed)).collect());
        }
        (all, rows)
    }

    fn source(&self) -> Source {
        self.theory.source(self.equation, DataAt::Truth, self.domain)
    }

    /// Where the rows are of one column, and their determinant keeps its sign while the observations keep their order.
    ///
    /// By de Bruijn's identity, its integral over ordered observations is the Pfaffian of E[sign(y − x)·g_j(x)·g_r(y)].
    fn in_order(&self, row: &[Expr]) -> Option<Expr> {
        let source = self.source();
        let is_held = |(name, _): &&(Name, Expr)| row.iter().any(|entry| entry.has(*name));
        let (column, value) = source.columns.iter().filter(is_held).exactly_one().ok()?;
        let draw = source.draws.iter().filter(|draw| value.has(draw.name)).exactly_one().ok()?;
        let is_deep = row.iter().any(|entry| entry.depth() > 1);
        // With one limit for all, the rows that count are those of a law that is cut off there.
        let cut = source.cuts.iter().find(|cut| cut.draw == draw.name);
        let seen = |entry: &Expr| cut.map_or(entry.clone(), |cut| entry.with(cut.status, &1.into()));
        let start = cut.filter(|cut| !cut.hides_high).map_or(draw.ends()[0].clone(), |cut| cut.threshold.clone());
        let is_alone = cut.is_none_or(|cut| cut.binds.is_one() && self.equation.responses().len() == 1);
        if is_deep
            || !is_alone
            || !self.equation.design.is_empty()
            || source.draws.iter().any(|other| draw.has(other.name))
            || !self.is_chebyshev(&row.iter().map(seen).collect_vec(), *column)
        {
            return None;
        }
        // The simpler entry of each pair goes inside.
        let row = row.iter().sorted_by_key(|entry| (entry.depth(), entry.size())).collect_vec();
        let inner = Expr::fresh_name(&draw.name, |name| source.domain.knows(name));
        let mean = |expr: &Expr| self.theory.expect(self.equation, expr, DataAt::Truth, self.domain);
        let below = |entry: &Expr| {
            let body = self.theory.tidy(&(seen(entry).with(*column, value) * draw.density()), &source.domain);
            let (inside, outside) = body.split_factors(|factor| factor.has(draw.name) || factor.may_overflow());
            outside * inside.with(draw.name, &inner.into()).integral(inner, &start, &draw.name.into())
        };
        let pair = |j: usize, r: usize| match row.get(r) {
            Some(second) => {
                self.theory.expect_from(&source, &(below(row[j]) * *second)) * 2 - mean(row[j]) * mean(second)
            }
            None => mean(row[j]),
        };
        let indices = (0..row.len().next_multiple_of(2)).collect_vec();
        Some(pfaffian(&indices, &pair).abs() * factorial(row.len()))
    }

    /// Whether one function keeps its sign, and the slopes of the others' ratios to it are such a set in turn.
    /// Then no combination of them has as many zeros as there are functions.
    fn is_chebyshev(&self, functions: &[Expr], x: Name) -> bool {
        let outcomes = self.equation.outcomes.over(self.theory.model.frame.free_constants());
        let keeps_sign = |expr: &Expr| {
            let varying = expr.split_factors(|factor| factor.has(x)).0;
            outcomes.sign(&varying).inspect(|(_, grounds)| self.theory.rely_on(*grounds)).is_some()
        };
        let leads = |lead: &Expr| {
            let domain = self.domain.joined(&self.equation.domain);
            let ratios =
                functions.iter().filter(|own| *own != lead).map(|own| self.theory.tidy(&(own / lead), &domain));
            let (ratios, is_smooth) = (ratios.collect_vec(), |ratio: &Expr| poles(ratio, x).iter().all(keeps_sign));
            let slopes = || ratios.iter().map(|ratio| self.theory.tidy(&ratio.diff(x), &domain)).collect_vec();
            keeps_sign(lead) && ratios.iter().all(is_smooth) && self.is_chebyshev(&slopes(), x)
        };
        functions.is_empty()
            || (functions.iter().all_unique() && functions.iter().sorted_by_key(|own| own.size()).any(leads))
    }
}

/// Those in `x`, outside any integral.
fn poles(expr: &Expr, x: Name) -> Vec<Expr> {
    expr.breaks(&[x]).into_iter().filter(|pole| pole.names().iter().all(|name| expr.has(*name))).collect()
}

fn factorial(count: usize) -> i64 {
    (1..=count as i64).product()
}

fn pfaffian(indices: &[usize], entry: &dyn Fn(usize, usize) -> Expr) -> Expr {
    let Some((first, rest)) = indices.split_first() else { return 1.into() };
    let term = |at: usize| {
        let others = [&rest[..at], &rest[at + 1..]].concat();
        entry(*first, rest[at]) * pfaffian(&others, entry) * if at.is_multiple_of(2) { 1 } else { -1 }
    };
    (0..rest.len()).map(term).sum()
}

/// How often each row may be taken, for `size` in all. None if there are too many ways.
fn choices(rows: &[Vec<Expr>], size: usize) -> Option<Vec<Vec<usize>>> {
    let width = |row: &Vec<Expr>| row.iter().filter(|entry| !entry.is_zero()).count();
    let Some((last, before)) = rows.split_last() else { return Some(vec![Vec::new()]) };
    let mut all = Vec::new();
    for count in size.saturating_sub(before.iter().map(width).sum())..=size.min(width(last)) {
        all.extend(choices(before, size - count)?.into_iter().map(|counts| [counts, vec![count]].concat()));
        (all.len() <= MAX_CHOICES).then_some(())?;
    }
    Some(all)
}

/// The square blocks whose determinants multiply to that minor. None where its zeros alone make it 0.
fn blocks(rows: &Matrix, counts: &[usize]) -> Option<Vec<Matrix>> {
    let mut taken = rows.iter().zip(counts.iter().copied()).filter(|(_, count)| *count > 0).collect_vec();
    let (mut columns, mut blocks) = ((0..rows[0].len()).collect_vec(), Vec::new());
    let filled = |row: &[Expr], columns: &[usize]| columns.iter().copied().filter(|j| !row[*j].is_zero()).collect_vec();
    let part =
        |row: &[Expr], count: usize, columns: &[usize]| vec![columns.iter().map(|j| row[*j].clone()).collect(); count];
    while let Some(at) = taken.iter().position(|(row, count)| filled(row, &columns).len() <= *count) {
        let (row, count) = taken.remove(at);
        let own = Some(filled(row, &columns)).filter(|own| own.len() == count)?;
        blocks.push(part(row, count, &own));
        columns.retain(|j| !own.contains(j));
    }
    let rest: Matrix = taken.iter().flat_map(|(row, count)| part(row, *count, &columns)).collect();
    let is_filled = (0..columns.len()).all(|j| rest.iter().any(|row| !row[j].is_zero()));
    is_filled.then(|| blocks.into_iter().chain((!rest.is_empty()).then_some(rest)).collect())
}
