//! One pass over a batch of slots: masking and loading them, folding them, and storing them.

use symshape::SymInt;

use super::batch::{Batch, Slot};
use super::body::Body;
use super::bytes::ByteFold;
use super::frame::Values;
use super::mask;
use super::number::{Datum, Number, Variables, register};
use super::pairs::PairFold;
use super::store::{Fill, store_computed, store_copy};
use super::totals::{Measure, Totals};
use crate::graph::{Demand, FoldId, Level, MaskId, NodeId, Pass, Side};
use crate::ir::{Builder, Fetch, Type};

/// What to do with one slot.
pub(in crate::lower) type Visit<'a> = dyn Fn(&mut Builder, &Slot) + 'a;

/// A pass, with its totals and those of the passes before it.
#[derive(Clone, Copy)]
pub(in crate::lower) struct Work<'a> {
    pub pass: &'a Pass,
    pub totals: &'a Totals<'a>,
    pub earlier: &'a [Totals<'a>],
}

/// A pass that is ready for its slots.
#[derive(Clone)]
pub(in crate::lower) struct Sweep<'a> {
    body: &'a Body<'a>,
    pass: &'a Pass,
    totals: Totals<'a>,
    pub demand: Demand,
    /// What the elements need of each of the thread's results, and whether that is held as bits.
    known: Vec<(NodeId, Variables, bool)>,
    /// Whether the totals hold nothing yet.
    is_first: bool,
}

impl<'a> Sweep<'a> {
    /// The one pass of a graph that has no fold.
    pub fn map(b: &mut Builder, body: &'a Body<'a>) -> Self {
        let totals = Totals::new(b, body.frame, "total", &[], 1);
        let pass = &body.frame.plan.schedule.passes[0];
        Self {
            body,
            pass,
            totals,
            demand: body.demand(&pass.roots(body.frame.graph), Level::Element, None),
            known: Vec::new(),
            is_first: false,
        }
    }

    /// Computes, once for each result, what `work`'s elements need of it. `locate` gives a result's kept coordinates.
    pub fn new(
        b: &mut Builder,
        body: &'a Body<'a>,
        work: Work<'a>,
        locate: impl Fn(&mut Builder, u32) -> Vec<SymInt>,
    ) -> Self {
        let graph = body.frame.graph;
        let roots = work.pass.roots(graph);
        let mut wanted = body.demand(&[&roots[..], &graph.bounds()].concat(), Level::Element, None).given;
        wanted.retain(|node| body.frame.plan.schedule.level(*node) == Level::Result);
        let of_results = body.demand(&wanted, Level::Result, None);
        let is_placed = of_results.nodes.iter().any(|node| graph.is_placed(*node));

        let mut known = Vec::new();
        for result in (0..work.totals.count).filter(|_| !wanted.is_empty()) {
            let at = if is_placed { locate(b, result) } else { Vec::new() };
            let index = SymInt::from(i64::from(result));
            let values = body.evaluate_result(b, &of_results, &at, (work.earlier, &index));
            for (place, node) in wanted.iter().enumerate() {
                let (number, is_bits) = match &values[node] {
                    Datum::Bits(bits) => (Number::real(bits.clone()), true),
                    Datum::Number(number) => (number.clone(), false),
                };
                match known.get(place) {
                    Some(&(_, variables, _)) => Variables::set(variables, b, &index, &number),
                    None => known.push((*node, Variables::filled(b, "known", work.totals.count, number), is_bits)),
                }
            }
        }
        let demand = body.demand(&roots, Level::Element, None);
        Self { body, pass: work.pass, totals: work.totals.clone(), demand, known, is_first: false }
    }

    /// The same pass over elements that are all on one side of a mask.
    pub fn assuming(&self, side: Side) -> Self {
        let demand = self.body.demand(&self.pass.roots(self.body.frame.graph), Level::Element, Some(side));
        Self { demand, ..self.clone() }
    }

    /// The same pass, for one batch that comes before all the thread's others.
    pub fn starting(&self) -> Self {
        Self { is_first: true, ..self.clone() }
    }

    pub fn only_stores(&self) -> bool {
        self.pass.folds.is_empty()
    }

    /// Declares registers for `count` slots of `length` elements.
    pub fn batch(&self, b: &mut Builder, count: u32, length: u32) -> Batch<'a> {
        Batch::new(b, self.body, &self.demand, count, length)
    }

    fn known(&self, b: &Builder, result: &SymInt) -> Values {
        let datum = |&(node, variables, is_bits): &(NodeId, Variables, bool)| {
            let number = variables.get(b, result);
            (node, if is_bits { Datum::Bits(number.re) } else { Datum::Number(number) })
        };
        self.known.iter().map(datum).collect()
    }

    /// How far a mask's edge falls short of 0 at a slot's start. Coordinates that are left out are 0.
    pub fn shortfall(&self, b: &mut Builder, mask: MaskId, slot: &Slot) -> SymInt {
        let bound: Vec<NodeId> = self.body.frame.graph[mask].bound.iter().map(|bound| bound.value).collect();
        let demand = self.body.demand(&bound, Level::Element, None);
        let mut at = slot.at.clone();
        at.resize(self.body.dimensions.len(), 0.into());
        let values = self.body.evaluate(b, &demand, &at, self.known(b, &slot.result));
        self.body.shortfall(b, mask, &slot.at, &values)
    }

    /// Finds which of a slot's elements each mask shows.
    pub fn mask(&self, b: &mut Builder, batch: &Batch, slot: &Slot) {
        for mask in batch.masks() {
            let shortfall = self.shortfall(b, mask, slot);
            let slope = &self.body.dimensions[self.body.vectors.axis][self.body.frame.graph[mask].edge];
            let bits = mask::shown_bits(b, shortfall, slope, batch.length);
            batch.set_shown(b, mask, slot, bits);
        }
    }

    /// Masks and loads a slot.
    pub fn load(&self, b: &mut Builder, batch: &Batch, slot: &Slot) {
        self.mask(b, batch, slot);
        batch.load(b, slot, &self.demand.loads);
    }

    fn result(&self, slot: &Slot, lane: &SymInt) -> SymInt {
        if self.body.is_across_results() && self.totals.count > 1 { &slot.result + lane } else { slot.result.clone() }
    }

    /// The graph at one element of a slot.
    fn element(&self, b: &mut Builder, batch: &Batch, slot: &Slot, lane: &SymInt) -> Values {
        let mut values = batch.leaves(b, &self.demand, slot, lane);
        values.extend(self.known(b, &self.result(slot, lane)));
        let carried =
            |(node, variables)| (node, Datum::Number(Number::real(b.get(variables, batch.place(slot, lane)))));
        values.extend(batch.carried.map(carried));
        self.body.evaluate(b, &self.demand, &self.body.along(&slot.at, lane), values)
    }

    fn operands(&self, b: &Builder, fold: FoldId, values: &Values) -> Vec<Number> {
        let graph = self.body.frame.graph;
        let types = [register(graph[graph[fold].operands[0]].dtype), b.index_type()];
        let operand =
            |(node, ty): (&NodeId, Type)| values[node].number(b, graph[*node].dtype).each(|part| part.convert(ty));
        graph[fold].operands.iter().zip(types).map(operand).collect()
    }

    /// Folds and then stores the loaded slots that `each` visits.
    pub fn take(&self, b: &mut Builder, batch: &Batch, each: &dyn Fn(&mut Builder, &Visit)) {
        self.fold(b, batch, each);
        if !self.pass.stores.is_empty() {
            each(b, &|b, slot| self.store(b, batch, slot));
        }
    }

    /// Folds the slots as one chunk, in a sweep for each part of a total.
    fn fold(&self, b: &mut Builder, batch: &Batch, each: &dyn Fn(&mut Builder, &Visit)) {
        let graph = self.body.frame.graph;
        let parts_of = |fold: &FoldId| graph[*fold].combiner.parts.len();
        let mut unpacked = Vec::new();
        for &fold in &self.pass.folds {
            match ByteFold::of(graph, fold, &self.demand, batch).filter(|_| self.body.is_across_results()) {
                Some(bytes) => bytes.across(b, batch, each, &self.totals),
                None => unpacked.push(fold),
            }
        }
        let parts = unpacked.iter().map(parts_of).max().unwrap_or(0);
        let along_one_result = batch.length > 1 && !self.body.is_across_results();
        // Along one result, a total of the chunk's own keeps the chain of roundings short.
        let is_apart = !self.is_first && (parts > 1 || along_one_result);
        let chunk = is_apart.then(|| self.totals.fresh(b, "chunk", self.totals.count));
        let totals = chunk.as_ref().unwrap_or(&self.totals);
        for part in 0..parts {
            let mut measures = Vec::new();
            for &fold in unpacked.iter().filter(|fold| parts_of(fold) > part) {
                match PairFold::of(self.body, fold, &self.demand, batch, totals.count).filter(|_| part == 0) {
                    Some(pairs) => pairs.take(b, batch, each, totals),
                    None => measures.push(totals.measure(b, fold, part)),
                }
            }
            each(b, &|b, slot| {
                self.by_side(b, batch, slot, &|b, sweep| sweep.fold_slot(b, batch, slot, &measures, totals));
            });
        }
        if let Some(chunk) = &chunk {
            b.unrolled("e", chunk.count, |b, e| self.totals.merge(b, &e, chunk.words(b, &e)));
        }
    }

    /// Joins a slot's elements to one part of some folds' totals.
    fn fold_slot(&self, b: &mut Builder, batch: &Batch, slot: &Slot, measures: &[Measure], totals: &Totals) {
        let graph = self.body.frame.graph;
        let is_along = !self.body.is_across_results();
        let is_alike = !self.demand.nodes.iter().any(|node| graph.is_placed(*node));
        let add = |b: &mut Builder, measures: &[&Measure], lane: &SymInt, count: u32| {
            let values = self.element(b, batch, slot, lane);
            for measure in measures {
                let operands = self.operands(b, measure.fold, &values);
                totals.add(b, measure, &self.result(slot, lane), &operands, &i64::from(count).into());
            }
        };
        let (mut as_one, mut by_element) = (Vec::new(), Vec::new());
        for measure in measures {
            let part = &graph[measure.fold].combiner.parts[measure.part];
            match ByteFold::of(graph, measure.fold, &self.demand, batch) {
                Some(bytes) if is_along => bytes.along(b, batch, slot, totals),
                _ if is_along && part.takes_repeats() && (is_alike || part.has_constant_term()) => as_one.push(measure),
                _ => by_element.push(measure),
            }
        }
        if !as_one.is_empty() {
            add(b, &as_one, &0.into(), batch.length);
        }
        b.unrolled("j", batch.length, |b, j| add(b, &by_element, &j, 1));
    }

    /// Visits a slot with the sweep that suits it. Where a mask hides all of it, its elements are computed as one.
    fn by_side(&self, b: &mut Builder, batch: &Batch, slot: &Slot, visit: &dyn Fn(&mut Builder, &Self)) {
        const MAX_SHORTCUTS: usize = 2;
        let masks = batch.masks().filter(|_| batch.length > 1 && self.demand.assumed.is_none());
        let hidden = masks.map(|mask| (mask, self.assuming(Side { mask, shown: false })));
        let shortcuts = hidden.filter(|(_, sweep)| sweep.demand.loads.len() < self.demand.loads.len());
        self.first_hiding(b, batch, slot, &Vec::from_iter(shortcuts.take(MAX_SHORTCUTS)), visit);
    }

    fn first_hiding(
        &self,
        b: &mut Builder,
        batch: &Batch,
        slot: &Slot,
        shortcuts: &[(MaskId, Self)],
        visit: &dyn Fn(&mut Builder, &Self),
    ) {
        let [(mask, hidden), others @ ..] = shortcuts else { return visit(b, self) };
        let any_shown = mask::any_shown(&batch.shown(b, *mask, slot));
        b.branch(any_shown, |b| self.first_hiding(b, batch, slot, others, visit), |b| visit(b, hidden));
    }

    /// Computes the node that the batch holds in place of its loads.
    pub fn carry(&self, b: &mut Builder, batch: &Batch, slot: &Slot) {
        let Some((node, variables)) = batch.carried else { return };
        let demand = self.body.demand(&[node], Level::Element, None);
        b.unrolled("j", batch.length, |b, j| {
            let mut values = batch.leaves(b, &demand, slot, &j);
            values.extend(self.known(b, &slot.result));
            let values = self.body.evaluate(b, &demand, &self.body.along(&slot.at, &j), values);
            let number = values[&node].number(b, self.body.frame.graph[node].dtype);
            b.set(variables, batch.place(slot, &j), number.re);
        });
    }

    /// Folds `count` elements, at least one, that need no load and are all alike.
    pub fn fold_alike(&self, b: &mut Builder, count: &SymInt) {
        let values = self.body.evaluate(b, &self.demand, &[], self.known(b, &0.into()));
        for &fold in &self.pass.folds {
            let measure = self.totals.measure(b, fold, 0);
            self.totals.add(b, &measure, &0.into(), &self.operands(b, fold, &values), count);
        }
    }

    /// Makes the pass's stores of a slot. A fill in place writes only what is hidden, so its loads go unused.
    pub fn store(&self, b: &mut Builder, batch: &Batch, slot: &Slot) {
        let Some((store, mask, bits)) = self.body.frame.graph.as_fill().filter(|_| self.demand.assumed.is_none())
        else {
            return self.store_whole(b, batch, slot);
        };
        let shown = batch.shown(b, mask, slot);
        if batch.length > 1 {
            b.when_value(mask::any_hidden(&shown, batch.length), |b| {
                self.body.touch(b, store.track, &slot.at, Fetch::CacheLine)
            });
        }
        Fill::new(self.body, store.track, bits).store(b, self.body, store.track, &slot.at, batch.length, &shown);
    }

    /// Makes the pass's stores of every element of a slot.
    pub fn store_whole(&self, b: &mut Builder, batch: &Batch, slot: &Slot) {
        let mut stores = self.pass.stores.clone();
        stores.retain(|store| !store_copy(b, self.body, batch, slot, *store));
        if stores.is_empty() {
            return;
        }
        self.by_side(b, batch, slot, &|b, sweep| {
            store_computed(b, self.body, &stores, (&slot.at, batch.length), |b, j| sweep.element(b, batch, slot, j));
        });
    }

    /// Loads, computes and stores one element of a graph that has no fold.
    pub fn single(&self, b: &mut Builder, at: Vec<SymInt>) {
        let batch = self.batch(b, 1, 1);
        let slot = Slot::new(0, at);
        self.load(b, &batch, &slot);
        self.store(b, &batch, &slot);
    }
}
