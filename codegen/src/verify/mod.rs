//! Proves that a variant's accesses are in bounds and aligned, and that its indices fit their width.
//!
//! The proof has two halves that meet at the kernel's contract. [`body`] proves the kernel safe for all parameters that
//! satisfy the contract. [`launch`] proves that the host program passes only such parameters, and that the kernel's
//! views lie inside the caller's tensors and the workspace. Races and barriers are left to the interpreter.

mod body;
mod facts;
mod launch;
mod terms;

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use symshape::{ShapeEnv, SymBool, Verdict};

use crate::ir::Function;
use crate::plan::Evidence;
use crate::{Error, Kernel};

/// What the verifier could prove of a variant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verification {
    /// How many conditions had to hold.
    pub obligations: usize,
    /// Those that the prover could not settle.
    pub open: Vec<String>,
    /// Those that fail, each with a point where it does.
    pub refuted: Vec<String>,
}

impl Verification {
    /// Whether every obligation was proved.
    pub fn is_proved(&self) -> bool {
        self.open.is_empty() && self.refuted.is_empty()
    }

    /// Counts an obligation, given the prover's verdict on it from all the facts.
    fn record(&mut self, claim: &SymBool, verdict: Option<Verdict>, what: &str) {
        self.obligations += 1;
        let (list, line) = match verdict {
            Some(Verdict::True) => return,
            Some(Verdict::Depends { fails_at, .. }) => {
                (&mut self.refuted, format!("{what}: {claim} fails at {fails_at}"))
            }
            Some(Verdict::False) => (&mut self.refuted, format!("{what}: {claim} never holds")),
            _ => (&mut self.open, format!("{what}: {claim}")),
        };
        if !list.contains(&line) {
            list.push(line);
        }
    }
}

/// Bounds the time that one variant takes. The prover is slow only when it gives up, so that is what is counted.
#[derive(Default)]
struct Effort {
    given_up: Cell<usize>,
}

impl Effort {
    const PATIENCE: usize = 12;

    fn is_spent(&self) -> bool {
        self.given_up.get() >= Self::PATIENCE
    }

    /// The prover's verdict; once patience has run out, only what intervals show.
    fn prove(&self, env: &ShapeEnv, claim: &SymBool) -> Option<Verdict> {
        if self.is_spent() {
            let least = env.bounds(&claim.select(1, 0)).0;
            return (least == Some(1)).then_some(Verdict::True);
        }
        let verdict = env.prove(claim).ok().filter(|verdict| !matches!(verdict, Verdict::Unknown(_)));
        self.given_up.set(self.given_up.get() + usize::from(verdict.is_none()));
        verdict
    }
}

pub(crate) fn verify(kernel: &Kernel, evidence: &Evidence) -> Verification {
    match kernel.function() {
        Ok(function) => verify_function(function, evidence),
        Err(error) => Verification { obligations: 1, open: vec![error.to_string()], refuted: Vec::new() },
    }
}

fn verify_function(function: &Function, evidence: &Evidence) -> Verification {
    let mut verification = Verification::default();
    let results: [Result<(), Error>; 2] =
        [body::verify(function, &mut verification), launch::verify(function, evidence, &mut verification)];
    verification.open.extend(results.into_iter().filter_map(Result::err).map(|error| error.to_string()));
    verification
}

#[cfg(test)]
mod tests;
