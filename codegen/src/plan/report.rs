//! Says what a variant chose, and why.

use serde::{Deserialize, Serialize};
use symshape::{Expr, ShapeEnv, SymBool};

use super::planner::Asked;
use super::variant::NOT_REFUSED;
use super::{Evidence, Plan};
use crate::{HostProgram, Otherwise};

/// A variant as a person reads it. Names that start with `$` are values that the host computes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// `flat`, `strided` or `tiled` for a triangle; `rows`, `columns`, `staged` or `empty` for a reduction; `none`
    /// where nothing is launched.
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

    /// `domain` is given ahead of time; just in time, hints answer every question.
    pub(super) fn new(
        plan: &Plan,
        host: &HostProgram,
        asked: &[Asked],
        domain: Option<&ShapeEnv>,
        evidence: &Evidence,
        arguments: impl Iterator<Item = String>,
    ) -> Self {
        let selecting =
            host.guards.iter().filter(|guard| guard.otherwise != Otherwise::Refuse && guard.text != NOT_REFUSED);
        let defined = evidence.definitions.iter().map(|definition| (definition.symbol.to_string(), &definition.value));
        let launch = [("blocks".to_owned(), &evidence.blocks), ("workspace".to_owned(), &evidence.workspace)];
        let formulas = defined.chain(launch).chain(arguments.zip(&evidence.arguments));
        let mut report = Self {
            strategy: plan.strategy().into(),
            elements_per_thread: plan.elements_per_thread(),
            vector_bytes: plan.vector_bytes(),
            index_bits: plan.width.bits(),
            in_place: plan.in_place(),
            guards: selecting.map(|guard| guard.text.clone()).collect(),
            formulas: formulas.map(|(name, value)| (name, value.to_string())).collect(),
            ..Self::default()
        };
        for question in asked {
            let reason = match domain {
                Some(domain) => report.explain(question, domain, &evidence.env),
                None => format!("{} {}", joined(&question.conditions), if question.answer { "holds" } else { "fails" }),
            };
            let choice = format!("{}{}", if question.answer { "" } else { "not " }, question.choice);
            report.choices.push(Choice { choice, reason });
        }
        report
    }

    /// Why `question` has its answer in `variant`; adds a suggestion if `domain` leaves it open.
    fn explain(&mut self, question: &Asked, domain: &ShapeEnv, variant: &ShapeEnv) -> String {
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
        let is_alignment =
            |condition: &SymBool| condition.symbols().iter().any(|symbol| symbol.name().ends_with("_phase"));
        let (aligned, others): (Vec<_>, Vec<_>) = open.into_iter().cloned().partition(is_alignment);
        let fact = match (aligned.is_empty(), (!others.is_empty()).then(|| text(domain, &SymBool::all(others)))) {
            (true, Some(assumption)) => assumption,
            (false, Some(assumption)) => format!("{assumption}, with alignment = 16"),
            (_, None) => "alignment = 16".into(),
        };
        if !fact.contains('$') {
            self.suggestions.push(Suggestion { fact, gain: format!("{gain} {}", question.choice) });
        }
        let text = text(domain, &all);
        match (question.answer, forked) {
            (true, _) => format!("the guards give {text}"),
            (false, true) => format!("the guards rule out {text}"),
            (false, false) => format!("{text} is not known, and no variant was left for it"),
        }
    }
}
