//! Gathers what planning decided into a kernel, a host program and a report.

use std::sync::Arc;

use symshape::{Layout, ProgramBuilder, ShapeEnv, SymBool, SymInt, Symbol};

use super::order::{Origin, Rearrangement};
use super::planner::{Asked, Decision, Definition, Planner, Pointer};
use super::{Input, Plan, Policy, Report, report};
use crate::{Argument, Error, HostGuard, HostLaunch, HostProgram, Kernel, Otherwise, Verification, Width};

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

impl Variant {
    /// Tries to prove that each access is in bounds and aligned and that no index overflows, wherever the guards hold.
    pub fn verify(&self) -> Verification {
        match (&self.kernel, &self.evidence) {
            (Some(kernel), Some(evidence)) => crate::verify::verify(kernel, evidence),
            _ => Verification::default(),
        }
    }
}

/// What the host program establishes, as terms for the verifier.
#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    /// The domain and the guards.
    pub env: ShapeEnv,
    pub definitions: Vec<Definition>,
    /// The steps by which the host orders dimensions. Their definitions come first.
    pub rearrangements: Arc<[Rearrangement]>,
    /// The host's value for each of the plan's inputs that is not a constant.
    pub arguments: Vec<SymInt>,
    pub blocks: SymInt,
    pub workspace: SymInt,
    /// The input's and the output's first walked element, and the layout that it belongs to.
    pub tensors: [(Pointer, Layout); 2],
}

/// The text of a guard that passes a call on to the variant that will refuse it.
pub(super) const NOT_REFUSED: &str = "the call is valid";

#[derive(Clone)]
enum Step {
    /// A guard, with a message if its condition is not its text.
    Guard(SymBool, Otherwise, Option<String>),
    Define(Definition),
}

/// A host program so far, and the facts that hold after it.
#[derive(Clone)]
pub(super) struct Trace {
    pub env: ShapeEnv,
    /// The facts before any question was asked.
    domain: ShapeEnv,
    steps: Vec<Step>,
    rearrangements: Arc<[Rearrangement]>,
    inputs: Vec<Symbol>,
    sizes: [usize; 2],
    layouts: [Layout; 2],
    hinted: bool,
    ended: bool,
    /// Whether this variant answers the calls that need no kernel. The others pass them on, so that one answers.
    pub leads: bool,
}

impl Trace {
    pub fn new(env: ShapeEnv, pointers: [&Pointer; 2], layouts: [&Layout; 2], inputs: &[Symbol], hinted: bool) -> Self {
        let phases = pointers.iter().filter_map(|pointer| pointer.phase.as_symbol());
        Self {
            domain: env.fork(),
            env,
            steps: Vec::new(),
            rearrangements: Arc::default(),
            inputs: phases.chain(inputs.iter().cloned()).collect(),
            sizes: pointers.map(|pointer| pointer.dtype.size()),
            layouts: layouts.map(Layout::clone),
            hinted,
            ended: false,
            leads: true,
        }
    }

    /// The facts that every variant shares; just in time there is only one variant.
    pub fn domain(&self) -> Option<&ShapeEnv> {
        (!self.hinted).then_some(&self.domain)
    }

    /// Whether a call can pass every guard so far.
    pub fn goes_on(&self) -> bool {
        !self.ended
    }

    fn fails(&self, condition: &SymBool) -> bool {
        match self.hinted {
            true => self.env.hint(&condition.select(1, 0)) == Some(0),
            false => self.env.statically_known_true(&!condition),
        }
    }

    /// Adds a guard. If a call can pass it, later steps rely on `facts`.
    fn guard(
        &mut self,
        condition: SymBool,
        facts: &[SymBool],
        otherwise: Otherwise,
        message: Option<String>,
    ) -> Result<(), Error> {
        if self.ended || condition.as_bool() == Some(true) {
            return Ok(());
        }
        self.ended = self.fails(&condition) || facts.iter().any(|fact| self.env.assume(fact).is_err());
        if self.ended && !self.hinted && otherwise == Otherwise::Refuse {
            let message = message.unwrap_or_default();
            let (cause, mend) = message.split_once("; ").unwrap_or((&message, ""));
            return Err(Error::invalid(cause, mend));
        }
        self.steps.push(Step::Guard(condition, otherwise, message));
        Ok(())
    }

    /// Guards on `conditions`, which later steps then rely on.
    pub fn require(
        &mut self,
        mut conditions: Vec<SymBool>,
        otherwise: Otherwise,
        message: Option<String>,
    ) -> Result<(), Error> {
        conditions.retain(|condition| !self.env.statically_known_true(condition));
        self.guard(SymBool::all(conditions.iter().cloned()), &conditions, otherwise, message)
    }

    /// Refuses calls that fail `condition`. `message` gives the cause and then, after a semicolon, the mend.
    pub fn refuse_unless(&mut self, condition: SymBool, message: String) -> Result<(), Error> {
        self.guard(condition, &[], Otherwise::Refuse, Some(message))
    }

    /// The trace of the calls that satisfy `conditions`, if there may be any.
    pub fn branch(&self, conditions: Vec<SymBool>) -> Result<Option<Self>, Error> {
        let mut branch = self.clone();
        branch.require(conditions, Otherwise::OtherVariant, None)?;
        Ok(branch.goes_on().then_some(branch))
    }

    /// The trace after the guards that `env` recorded, and then `definitions`.
    pub fn continued(&self, env: ShapeEnv, definitions: Vec<Definition>) -> Self {
        let guards =
            env.guards().iter().map(|guard| Step::Guard(guard.condition().clone(), Otherwise::OtherVariant, None));
        let steps = self.steps.iter().cloned().chain(guards).chain(definitions.into_iter().map(Step::Define)).collect();
        Self { env: env.fork(), steps, ..self.clone() }
    }

    /// Runs the part of planning that every variant shares.
    pub fn prepare<T>(
        &mut self,
        policy: &Policy,
        run: impl FnOnce(&mut Planner) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut env = self.env.fork();
        let mut planner = Planner::new(&mut env, policy);
        let prepared = run(&mut planner)?;
        let definitions = planner.definitions;
        self.rearrangements = planner.rearrangements.into();
        *self = self.continued(env, definitions);
        self.domain = self.env.fork();
        Ok(prepared)
    }

    /// Compiles the steps. The builder is returned so that a launch can follow them.
    fn compile(&self) -> Result<(ProgramBuilder, Vec<HostGuard>), Error> {
        let (mut builder, mut guards) = (ProgramBuilder::new(&self.inputs), Vec::new());
        let mut shared = true;
        for step in &self.steps {
            match step {
                Step::Guard(condition, otherwise, message) => {
                    builder.require(condition)?;
                    shared &= *otherwise != Otherwise::OtherVariant;
                    let passed_on = shared && !self.leads;
                    let text = match message {
                        Some(_) if passed_on => NOT_REFUSED.to_owned(),
                        Some(message) => message.clone(),
                        None => self
                            .domain()
                            .map_or_else(|| condition.to_string(), |domain| report::text(domain, condition)),
                    };
                    guards.push(HostGuard {
                        text,
                        otherwise: if passed_on { Otherwise::OtherVariant } else { *otherwise },
                    });
                }
                Step::Define(Definition { symbol, value }) => {
                    let symbol = symbol.as_symbol().ok_or_else(|| Error::Internal(format!("{symbol} is no symbol")))?;
                    builder.bind(&symbol, value)?;
                }
            }
        }
        Ok((builder, guards))
    }

    fn host(&self, builder: ProgramBuilder, guards: Vec<HostGuard>, launch: Option<HostLaunch>) -> HostProgram {
        HostProgram { program: builder.finish(), guards, launch, input_size: self.sizes[0], output_size: self.sizes[1] }
    }

    /// The variant of calls that end at the last guard. Any that pass it belong to another.
    pub fn ended(mut self) -> Result<Variant, Error> {
        self.steps.push(Step::Guard(false.into(), Otherwise::OtherVariant, None));
        let (builder, guards) = self.compile()?;
        Ok(Variant { kernel: None, host: self.host(builder, guards, None), report: Report::idle(), evidence: None })
    }

    pub fn launching(
        mut self,
        decision: Decision,
        width: Width,
        origin: &Origin,
        asked: &[Asked],
        policy: &Policy,
    ) -> Result<Variant, Error> {
        let Decision { work, streaming, blocks, workspace, extents, inputs } = decision;
        let wide = extents.iter().filter(|_| width == Width::W64).map(|extent| extent.le(width.limit()));
        let mut limits: Vec<_> = wide.chain([blocks.le(i64::from(i32::MAX))]).collect();
        limits.retain(|limit| !self.env.statically_known_true(limit));
        if !limits.is_empty() {
            let message = "the tensor is too large for one launch; split it".to_owned();
            self.steps.push(Step::Guard(SymBool::all(limits.iter().cloned()), Otherwise::Refuse, Some(message)));
            // A call that is always too large is refused by the guard, and needs no facts.
            let _ = limits
                .iter()
                .try_for_each(|limit| if self.hinted && self.fails(limit) { Ok(()) } else { self.env.assume(limit) });
        }
        let names = inputs.0.iter().map(|(name, input, _)| (name.clone(), *input)).collect();
        let plan = Plan { dtype: origin.input.dtype, threads: policy.threads, width, streaming, work, inputs: names };

        let (mut builder, guards) = self.compile()?;
        let mut arguments = Vec::new();
        if !plan.in_place() {
            arguments.push(Argument::Input(builder.value(&origin.input.offset)?));
        }
        arguments.push(Argument::Output(builder.value(&origin.output.offset)?));
        arguments.extend(plan.splits().then_some(Argument::Workspace));
        arguments.extend(plan.takes_parameter().then_some(Argument::Parameter));
        let passed: Vec<_> =
            inputs.0.into_iter().filter(|(_, input, _)| !matches!(input, Input::Constant(_))).collect();
        for (_, input, value) in &passed {
            let register = builder.value(value)?;
            arguments.push(Argument::Int(register, width));
            if *input == Input::Divisor {
                arguments.extend([Argument::Multiplier(register, width), Argument::Shift(register)]);
            }
        }
        let launch = HostLaunch { blocks: builder.value(&blocks)?, workspace: builder.value(&workspace)?, arguments };
        let host = self.host(builder, guards, Some(launch));

        let defined = |step: Step| if let Step::Define(definition) = step { Some(definition) } else { None };
        let [input, output] = self.layouts.clone();
        let evidence = Evidence {
            env: self.env.fork(),
            definitions: self.steps.iter().cloned().filter_map(defined).collect(),
            rearrangements: self.rearrangements.clone(),
            arguments: passed.iter().map(|(.., value)| value.clone()).collect(),
            blocks,
            workspace,
            tensors: [(origin.input.clone(), input), (origin.output.clone(), output)],
        };
        let names = passed.into_iter().map(|(name, ..)| name);
        let report = Report::new(&plan, &host, asked, self.domain(), &evidence, names);
        Ok(Variant { kernel: Some(Kernel::new(plan)), host, report, evidence: Some(Arc::new(evidence)) })
    }
}
