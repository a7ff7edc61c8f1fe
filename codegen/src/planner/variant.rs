//! Gathers what planning decided into a kernel, a host program and a report.

use std::sync::Arc;

use symshape::{ProgramBuilder, SymInt};

use super::asker::{Asker, Decision, Record};
use super::cursor::Cursor;
use super::question::{Benefit, Question};
use super::report::{Facts, Report};
use super::script::Script;
use super::walk::Walk;
use crate::graph::{Role, TensorId};
use crate::plan::{Evidence, Index, Parameter, Plan, Pointer, Shape, Track};
use crate::{Argument, Error, HostLaunch, HostProgram, Kernel, MAX_ARGUMENTS, Verification, Width};

/// A kernel, and the host program that says when it is right and how to launch it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variant {
    /// Absent if the host program never launches.
    pub kernel: Option<Kernel>,
    /// The guards and the launch.
    pub host: HostProgram,
    /// What was chosen, and why.
    pub report: Report,
    pub(crate) evidence: Option<Arc<Evidence>>,
}

/// A plan, and the terms that its host program is to compute.
pub(super) struct Draft {
    plan: Plan,
    blocks: SymInt,
    workspace: SymInt,
    pub record: Record,
}

impl Draft {
    /// Completes a strategy's decision with what all strategies share.
    pub fn new(walk: &Walk, mut asker: Asker, decision: Decision) -> Self {
        let Decision { threads, kept, reduced, vectors, strategy, blocks, workspace } = decision;
        let repeats = asker.index("repeats", &walk.repeats);
        let mut track = |cursor: &Cursor| {
            let start = match cursor.role {
                Role::Memory(_) => Index::Constant(0),
                _ => asker.index(&format!("{}_start", cursor.name), &cursor.start),
            };
            Track { name: cursor.name.clone(), role: cursor.role, dtype: cursor.dtype, level: cursor.level, start }
        };
        let tracks = walk.cursors.iter().map(&mut track).collect();

        let extents = std::mem::take(&mut asker.record.extents);
        let limit = asker.policy.narrow_limit;
        let is_narrow =
            asker.choose(Question::NarrowIndices, Benefit::Modest, extents.iter().map(|extent| extent.le(limit)));
        if !is_narrow {
            asker.record.limits.extend(extents.iter().map(|extent| extent.le(Width::W64.limit())));
        }
        let plan = Plan {
            name: walk.name.clone(),
            graph: walk.graph.clone(),
            // What is stored early is on its way while the threads combine their totals.
            schedule: if strategy.is_eager() { walk.schedule.storing_early() } else { walk.schedule.clone() },
            tracks,
            floats: walk.floats,
            integers: walk.integers.iter().map(SymInt::as_i64).collect(),
            indices: asker.record.indices.iter().map(|(parameter, _)| parameter.clone()).collect(),
            width: if is_narrow { Width::W32 } else { Width::W64 },
            // A cluster that starts early keeps whole multiprocessors from the kernel ahead of it.
            dependent: asker.policy.launches_dependently() && strategy.cluster() == 1,
            overwrites: walk.overwrites,
            shape: Shape { threads, kept, reduced, repeats, vectors, strategy },
        };
        Self { plan, blocks, workspace, record: asker.record }
    }

    /// What the host passes for each of the kernel's parameters.
    fn arguments(&self, walk: &Walk, builder: &mut ProgramBuilder) -> Result<Vec<Argument>, Error> {
        let width = self.plan.width;
        let mut arguments = Vec::new();
        for parameter in self.plan.parameters() {
            match parameter {
                Parameter::Pointer(track) => {
                    let Role::Memory(TensorId(tensor)) = walk[track].role else { continue };
                    arguments.push(Argument::pointer(tensor, builder.value(&walk[track].start)?));
                }
                Parameter::Workspace => arguments.push(Argument::Workspace),
                Parameter::Float(float) => arguments.push(Argument::float(float)),
                Parameter::Integer(at) => arguments.push(Argument::Int(builder.value(&walk.integers[at])?, Width::W64)),
                Parameter::Index(at) => {
                    let (index, value) = &self.record.indices[at];
                    let register = builder.value(value)?;
                    arguments.push(Argument::Int(register, width));
                    if index.is_divisor {
                        arguments.extend([Argument::Multiplier(register, width), Argument::Shift(register)]);
                    }
                }
                Parameter::Pass => arguments.push(Argument::Pass),
            }
        }
        if arguments.len() > MAX_ARGUMENTS {
            let message =
                format!("the kernel would take {} arguments, and the most is {MAX_ARGUMENTS}", arguments.len());
            return Err(Error::invalid(message, "use fewer tensors, or contiguous ones, or fewer dimensions"));
        }
        Ok(arguments)
    }
}

impl Variant {
    /// Tries to prove that each access is in bounds and aligned and that no index overflows, wherever the guards hold.
    pub fn verify(&self) -> Verification {
        match (&self.kernel, &self.evidence) {
            (Some(kernel), Some(evidence)) => crate::verify::verify(kernel, evidence),
            _ => Verification::default(),
        }
    }

    /// The variant of calls that end at the script's last guard. Any that pass it belong to another.
    pub(super) fn idle(mut script: Script) -> Result<Self, Error> {
        script.pass_on();
        Ok(Self { kernel: None, host: script.compile()?.finish(None), report: Report::idle(), evidence: None })
    }

    pub(super) fn launching(mut script: Script, walk: &Walk, draft: Draft) -> Result<Self, Error> {
        let grid = &draft.blocks * i64::from(draft.plan.cluster());
        script.limit([&draft.record.limits[..], &[grid.le(i64::from(i32::MAX))]].concat());
        let mut compiled = script.compile()?;
        let arguments = draft.arguments(walk, &mut compiled.builder)?;
        let Draft { plan, blocks, workspace, record } = draft;
        let launch = HostLaunch {
            blocks: compiled.builder.value(&grid)?,
            workspace: compiled.builder.value(&workspace)?,
            arguments: arguments.clone(),
            launches: plan.launches(),
            dependent: plan.dependent,
        };

        let tensor = |cursor: &Cursor| {
            let Role::Memory(TensorId(tensor)) = cursor.role else { return None };
            let pointer = Pointer { phase: cursor.phase.clone(), offset: cursor.start.clone() };
            Some((pointer, script.operands[tensor].layout.clone()))
        };
        let evidence = Evidence {
            env: script.env.fork(),
            definitions: script.definitions(),
            rearrangements: script.rearrangements.clone(),
            indices: record.indices.into_iter().map(|(_, value)| value).collect(),
            arguments,
            blocks,
            workspace,
            tensors: walk.cursors.iter().map(tensor).collect(),
        };
        let phases: Vec<_> = script.operands.iter().filter_map(|operand| operand.phase.as_symbol()).collect();
        let facts = script.domain().map(|domain| Facts { domain, variant: &evidence.env, phases: &phases });
        let report = Report::new(&plan, &evidence, compiled.selectors.clone(), &record.asked, facts);
        let host = compiled.finish(Some(launch));
        Ok(Self { kernel: Some(Kernel::new(plan)?), host, report, evidence: Some(Arc::new(evidence)) })
    }
}
