//! A long expression in steps, so that a part that recurs is written once.

use rustc_hash::FxHashMap;

use super::{Expr, Node, Slots};

/// A part with fewer nodes is written wherever it occurs.
const LEAST: usize = 24;

impl Expr {
    /// With a name from the `steps` for each long part. Each step holds only earlier ones. A binder stays whole.
    pub fn in_steps(&self, steps: &mut Slots) -> Expr {
        fn visit(part: &Expr, steps: &mut Slots, done: &mut FxHashMap<Expr, Expr>) -> Expr {
            if let Some(known) = done.get(part).or((part.size() < LEAST).then_some(part)) {
                return known.clone();
            }
            let short = match part.node() {
                Node::Bind(..) | Node::Average(..) => part.clone(),
                _ => part.map_children(|child| visit(child, steps, done)),
            };
            done.entry(part.clone()).or_insert(steps.stand_in(&short)).clone()
        }
        visit(self, steps, &mut FxHashMap::default())
    }

    /// The nodes of all those steps.
    pub fn size_in_steps(&self) -> usize {
        let mut steps = Slots::new("step");
        self.in_steps(&mut steps);
        steps.exprs.iter().map(Expr::size).fold(0, usize::saturating_add)
    }
}
