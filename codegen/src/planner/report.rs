//! Says what a variant chose, and why.

use serde::{Deserialize, Serialize};
use symshape::{Expr, ShapeEnv, SymBool, Symbol};

use super::question::{Asked, Question};
use crate::plan::{Evidence, Plan};

/// A variant as a person reads it. Names that start with `$` are values that the host computes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// `fill`, `flat`, `strided` or `tiled` without a reduction; `rows`, `held`, `columns`, `turned`, `pooled`, `staged` or `empty` with
    /// one; `none` where nothing is launched.
    pub strategy: String,
    /// The elements that a thread has in flight.
    pub elements_per_thread: u32,
    /// The bytes in one access.
    pub vector_bytes: u32,
    /// The width of the indices.
    pub index_bits: u32,
    /// Whether the kernel writes into its input.
    pub in_place: bool,
    /// The conditions that select this variant.
    pub guards: Vec<String>,
    /// Each question of the planner's, in order.
    pub choices: Vec<Choice>,
    /// Facts that would settle a question that the domain leaves open.
    pub suggestions: Vec<Suggestion>,
    /// The host's named values, the blocks, the workspace's bytes and the kernel's integer arguments.
    pub formulas: Vec<(String, String)>,
}

/// Something that the planner did or did not do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// What it did, or `not` and what it did not.
    pub choice: String,
    /// The condition that decided it, and how that is known.
    pub reason: String,
}

/// A fact worth stating, if it is true.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// An assumption, `alignment = 16`, or both.
    pub fact: String,
    /// What it would bring.
    pub gain: String,
}

impl Suggestion {
    const REMOVES: &str = "removes the variants without";
    const GIVES: &str = "gives";

    /// Whether this says only that a fact gives a choice, of which `other` says that it leaves no variant without.
    pub(crate) fn is_implied_by(&self, other: &Self) -> bool {
        let choice = self.gain.strip_prefix(Self::GIVES);
        self.fact == other.fact && choice.is_some() && choice == other.gain.strip_prefix(Self::REMOVES)
    }
}

/// What is known ahead of time. Just in time, hints answer every question.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    /// Of every variant.
    pub domain: &'a ShapeEnv,
    pub variant: &'a ShapeEnv,
    /// The symbols that stand for the pointers' alignment.
    pub phases: &'a [Symbol],
}

/// What the kernel does if the answer is yes.
fn choice(question: Question) -> String {
    let text = match question {
        Question::NarrowIndices => "32-bit indices",
        Question::StreamingLoads => "loads that leave the cache alone",
        Question::VectorLoads => "vector loads",
        Question::VectorStores => "vector stores",
        Question::VectorLoadsAndStores => "vector loads and stores",
        Question::ShorterVectors => "shorter vectors",
        Question::OneLoadForASlot => "one load for a vector's elements",
        Question::JoinedColumns => "one line for a row of all the matrices",
        Question::FilledLines => "threads for what is hidden of each line",
        Question::SectorFetches => "prefetches of a sector alone",
        Question::DenseVectors => "vectors over all that is dense",
        Question::WholeSectors => "whole sectors written",
        Question::DenseMatrices => "vectors across the short rows of dense matrices",
        Question::DenseBatch => "vectors across neighbouring matrices",
        Question::RepeatingMask => "one mask for several vectors",
        Question::ContiguousLine => "stores along a contiguous line",
        Question::WholeLines => "lines of whole vectors",
        Question::ShortLines => "elements for short lines",
        Question::Tiles => "transposing tiles",
        Question::JoinedTiles => "tiles whose columns are several dimensions",
        Question::LargeTiles => "large tiles",
        Question::NarrowTiles => "narrow tiles",
        Question::TallTiles => "tall tiles",
        Question::LongTiles => "long tiles",
        Question::TileVectors => "vectors through the tile",
        Question::ShiftedLines => "aligned vectors into the tile, wherever lines start",
        Question::SkewedTiles => "tiles skewed to the output's sectors",
        Question::AcrossResults => "threads across the results",
        Question::TinyRuns => "threads across the results of tiny runs",
        Question::Staging => "staging through shared memory",
        Question::AlignedStretches => "stretches that start on a vector",
        Question::NarrowTotals => "32-bit sums of small integers",
        Question::TwistedReads => "reads of shared memory spread over its banks",
        Question::WideReads => "wide reads of shared memory",
        Question::ContiguousRun => "loads along a contiguous run",
        Question::WholeRuns => "runs of whole vectors",
        Question::ShortRuns => "elements for short runs",
        Question::Held { threads, cluster: 1, slots } => {
            return format!("a row held by up to {threads} threads, {slots} loads each");
        }
        Question::Held { threads, cluster, slots } => {
            return format!("a row held by {cluster} blocks of {threads} threads, {slots} loads each");
        }
        Question::FewRows { cluster: 1 } => "a whole block for each of few rows",
        Question::FewRows { .. } => "a cluster for each of few rows",
        Question::Relaunches => "a launch for each pass",
        Question::ThreadForEachResult => "a thread for each result",
        Question::HeldColumns => "columns held from one pass to the next",
        Question::SeveralResults => "several results a thread",
        Question::TurnedResults => "results turned through a tile",
        Question::JoinedRows => "narrow rows joined into vectors",
        Question::ShiftedWords => "slots shifted out of aligned words",
        Question::PooledTotals => "aligned vectors whose totals are regrouped",
        Question::GappedRuns => "vectors over the gaps in a result's elements",
        Question::SeveralSingles => "several elements of a head or a tail for each thread",
        Question::InputsInOrder => "threads in the order of an input",
        Question::Patches => "warps that cover a patch of two dimensions",
        Question::LargeBlocks => "large blocks, so that few share a result",
    };
    text.to_owned()
}

fn joined<'a>(conditions: impl IntoIterator<Item = &'a SymBool>) -> String {
    SymBool::all(conditions.into_iter().cloned()).to_string()
}

/// A condition in its simplest form under `domain`, unless that is only `True` or `False`.
pub(super) fn text(domain: &ShapeEnv, condition: &SymBool) -> String {
    match domain.simplify_bool(condition) {
        Expr::Bool(_) => condition.to_string(),
        simplified => simplified.to_string(),
    }
}

impl Report {
    pub(super) fn idle() -> Self {
        Self { strategy: "none".into(), ..Self::default() }
    }

    pub(super) fn new(
        plan: &Plan,
        evidence: &Evidence,
        guards: Vec<String>,
        asked: &[Asked],
        facts: Option<Facts>,
    ) -> Self {
        let defined = evidence.definitions.iter().map(|definition| (definition.symbol.to_string(), &definition.value));
        let launch = [("blocks".to_owned(), &evidence.blocks), ("workspace".to_owned(), &evidence.workspace)];
        let formulas =
            defined.chain(launch).chain(plan.indices.iter().map(|index| index.name.clone()).zip(&evidence.indices));
        let mut report = Self {
            strategy: plan.shape.strategy.name().into(),
            elements_per_thread: plan.elements_per_thread(),
            vector_bytes: plan.vector_bytes(),
            index_bits: plan.width.bits(),
            in_place: plan.in_place(),
            guards,
            formulas: formulas.map(|(name, value)| (name, value.to_string())).collect(),
            ..Self::default()
        };
        for question in asked {
            let reason = match facts {
                Some(facts) => report.explain(question, facts),
                None => format!("{} {}", joined(&question.conditions), if question.answer { "holds" } else { "fails" }),
            };
            let choice = format!("{}{}", if question.answer { "" } else { "not " }, choice(question.question));
            report.choices.push(Choice { choice, reason });
        }
        report
    }

    /// Why `question` has its answer in `variant`; adds a suggestion if `domain` leaves it open.
    fn explain(&mut self, question: &Asked, Facts { domain, variant, phases }: Facts) -> String {
        if let Some(refuted) = question.conditions.iter().find(|condition| domain.statically_known_true(&!*condition)) {
            return if refuted.as_bool().is_some() {
                "the layout rules it out".into()
            } else {
                format!("{} never holds", text(domain, refuted))
            };
        }
        let open: Vec<_> =
            question.conditions.iter().filter(|condition| !domain.statically_known_true(condition)).collect();
        if open.is_empty() {
            let always = format!("{} always holds", joined(&question.conditions));
            return if question.conditions.is_empty() { "the layout allows it".into() } else { always };
        }
        let all = SymBool::all(open.iter().copied().cloned());
        let forked = question.answer || variant.statically_known_true(&!&all);
        let gain = if forked { Suggestion::REMOVES } else { Suggestion::GIVES };
        // Only the declared symbols, and the pointers' alignment, can be the subject of an assumption.
        let is_alignment = |condition: &SymBool| condition.symbols().iter().any(|symbol| phases.contains(symbol));
        let (aligned, others): (Vec<_>, Vec<_>) = open.into_iter().cloned().partition(is_alignment);
        let fact = match (aligned.is_empty(), (!others.is_empty()).then(|| text(domain, &SymBool::all(others)))) {
            (true, Some(assumption)) => assumption,
            (false, Some(assumption)) => format!("{assumption}, with alignment = 16"),
            (_, None) => "alignment = 16".into(),
        };
        if !fact.contains('$') {
            self.suggestions.push(Suggestion { fact, gain: format!("{gain} {}", choice(question.question)) });
        }
        let text = text(domain, &all);
        match (question.answer, forked) {
            (true, _) => format!("the guards give {text}"),
            (false, true) => format!("the guards rule out {text}"),
            (false, false) => format!("{text} is not known, and no variant was left for it"),
        }
    }
}
