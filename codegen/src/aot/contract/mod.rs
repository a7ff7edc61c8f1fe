//! What a call must satisfy, as programs that also recover its symbols' values.

mod recover;

use serde::{Deserialize, Serialize};
use symshape::{Program, ProgramBuilder, Register, Stop, SymBool, SymInt, Symbol};

use self::recover::{Observation, Values};
use super::Point;
use super::model::{Model, Place, Problem};
use crate::DType;

/// The conditions on a call that do not involve its memory.
///
/// The stages take the input's sizes, its steps and the arguments; the output's stage then takes the output's sizes
/// and steps. A *step* is a stride, but 0 for a dimension of size 1 and throughout an empty tensor. Where no strides
/// were declared, the host checks that the tensor is row-major.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contract {
    /// The type of the result's elements.
    pub output_dtype: DType,
    /// Whether the result replaces the input.
    pub in_place: bool,
    /// The symbols, in the order in which host programs take their values.
    pub symbols: Vec<String>,
    /// Checks the input and the arguments.
    pub input: Stage,
    /// The registers of the input's stage that hold the result's sizes.
    pub output_sizes: Vec<Register>,
    /// Checks an output that has declared strides.
    pub output: Option<Stage>,
}

/// One program of a [`Contract`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    /// The program.
    pub program: Program,
    /// What each of its guards asks for.
    pub conditions: Vec<String>,
    /// In the last stage, the registers that hold the values of [`Contract::symbols`].
    pub symbols: Vec<Register>,
}

impl Stage {
    /// Runs the program on registers that start with its inputs.
    ///
    /// # Errors
    /// What the call should have been.
    #[inline]
    pub fn run(&self, registers: &mut [i64]) -> Result<(), &str> {
        self.program.run(registers).map_err(|stop| match stop {
            Stop::Guard(index) => self.conditions[index].as_str(),
            _ => Self::UNDEFINED,
        })
    }

    pub(super) const UNDEFINED: &str = "the sizes, strides and arguments must not overflow 64 bits or divide by zero";
}

/// A stage being built.
struct Draft {
    program: ProgramBuilder,
    conditions: Vec<String>,
}

impl Contract {
    /// Why an input with no declared strides is refused.
    pub const INPUT_NOT_ROW_MAJOR: &str = "x must be row-major, since no strides were declared";
    /// Why an output with no declared strides is refused.
    pub const OUTPUT_NOT_ROW_MAJOR: &str = "out must be row-major, since no strides were declared for it";

    /// The values of [`symbols`](Self::symbols) at `point`.
    ///
    /// # Errors
    /// The condition that the point breaks.
    pub fn values_at(&self, point: &Point) -> Result<Vec<i64>, String> {
        if point.sizes.iter().any(|&size| size < 0) {
            return Err("sizes must not be negative".into());
        }
        let steps = |sizes: &[i64], strides: &[i64]| -> Vec<i64> {
            let step = |(&size, &stride)| if size == 1 || sizes.contains(&0) { 0 } else { stride };
            sizes.iter().zip(strides).map(step).collect()
        };
        let input = [&point.sizes[..], &steps(&point.sizes, &point.strides), &point.arguments].concat();
        let both = [&input[..], &point.output_sizes, &steps(&point.output_sizes, &point.output_strides)].concat();
        let (stage, mut registers) = self.output.as_ref().map_or((&self.input, input), |output| (output, both));
        registers.resize(stage.program.registers(), 0);
        stage.run(&mut registers)?;
        Ok(stage.symbols.iter().map(|register| registers[register.index()]).collect())
    }

    pub(super) fn derive(model: &Model<'_>) -> Result<Self, Problem> {
        let (mut input, values) = Draft::new(model, false)?;
        let size = |size| input.value(&values.apply(size));
        let output_sizes = model.output_sizes.iter().map(size).collect::<Result<_, _>>()?;
        model.check_diagonal()?;
        let (input, output) = match model.out_strides {
            None => (input.finish(&model.symbols, &values)?, None),
            Some(_) => {
                let (output, values) = Draft::new(model, true)?;
                (input.finish(&[], &values)?, Some(output.finish(&model.symbols, &values)?))
            }
        };
        let symbols = model.symbols.iter().map(|symbol| symbol.name().to_owned()).collect();
        Ok(Self {
            output_dtype: model.output_dtype,
            in_place: model.op.is_in_place(),
            symbols,
            input,
            output_sizes,
            output,
        })
    }
}

impl Draft {
    /// A stage with all of its checks, and the symbols' values in terms of its inputs.
    fn new(model: &Model<'_>, with_output: bool) -> Result<(Self, Values), Problem> {
        let (mut env, mut inputs) = (model.env.fork(), Vec::new());
        let mut take = |count: usize| -> Result<Vec<SymInt>, Problem> {
            let mut next = |_| {
                let input = env.unbacked(&env.fresh_name("input"), ..).map_err(Problem::at(Place::Field("sizes")))?;
                inputs.extend(input.as_symbol());
                Ok(input)
            };
            (0..count).map(&mut next).collect()
        };
        let rank = model.sizes.len();
        let (sizes, steps, arguments) = (take(rank)?, take(rank)?, take(model.domain.arguments.len())?);
        let mut observations = Observation::sizes(&model.sizes, &sizes);
        let first_stride = observations.len();
        if model.domain.strides.is_some() {
            observations.extend(Observation::strides("x", "strides", &model.strides, &sizes, &steps));
        }
        if let Some(declared) = model.out_strides.as_ref().filter(|_| with_output) {
            let (sizes, steps) = (take(declared.len())?, take(declared.len())?);
            observations.extend(Observation::strides("out", "out_strides", declared, &sizes, &steps));
        }
        let values = Values::recover(model, &observations, &arguments)?;

        let mut draft = Self { program: ProgramBuilder::new(&inputs), conditions: Vec::new() };
        let (sizes, strides) = observations.split_at(first_stride);
        sizes.iter().try_for_each(|size| draft.observe(size, &values))?;
        draft.require_facts(model, &values)?;
        strides.iter().try_for_each(|stride| draft.observe(stride, &values))?;
        Ok((draft, values))
    }

    fn observe(&mut self, observation: &Observation, values: &Values) -> Result<(), Problem> {
        self.require(&values.agree_with(observation), observation.requirement.clone(), observation.place.clone())
    }

    /// Checks the ranges and the assumptions of the symbols that have values.
    fn require_facts(&mut self, model: &Model<'_>, values: &Values) -> Result<(), Problem> {
        for (symbol, (name, bounds)) in model.symbols.iter().zip(&model.domain.symbols) {
            let Some(value) = values.get(symbol) else { continue };
            let least = bounds.min.map(|min| (value.ge(min), format!("{name} must be at least {min}")));
            let most = bounds.max.map(|max| (value.le(max), format!("{name} must be at most {max}")));
            for (holds, text) in least.into_iter().chain(most) {
                self.require(&holds, text, Place::Symbol(name.clone()))?;
            }
        }
        for (index, (fact, text)) in model.assume.iter().zip(&model.domain.assume).enumerate() {
            if values.has_all(&fact.symbols()) {
                self.require(&values.apply_to(fact), format!("{text} must hold"), Place::Entry("assume", index))?;
            }
        }
        Ok(())
    }

    fn require(&mut self, condition: &SymBool, text: String, place: Place) -> Result<(), Problem> {
        let condition = condition.definedness() & condition;
        if condition.as_bool() != Some(true) {
            let help = "every call checks it, in integers: use `+ - * // %`, `min`, `max` and comparisons";
            self.program.require(&condition).map_err(|error| Problem::new(place, error.to_string(), help))?;
            self.conditions.push(text);
        }
        Ok(())
    }

    fn value(&mut self, term: &SymInt) -> Result<Register, Problem> {
        self.program.value(term).map_err(Problem::at(Place::Field("sizes")))
    }

    fn finish(mut self, symbols: &[Symbol], values: &Values) -> Result<Stage, Problem> {
        let mut register = |symbol: &Symbol| {
            let help = "it cancels out of every size and stride: remove it";
            let missing = || {
                Problem::new(
                    Place::Symbol(symbol.name().into()),
                    format!("the tensors do not determine `{symbol}`"),
                    help,
                )
            };
            self.value(values.get(symbol).ok_or_else(missing)?)
        };
        let symbols = symbols.iter().map(&mut register).collect::<Result<_, _>>()?;
        Ok(Stage { program: self.program.finish(), conditions: self.conditions, symbols })
    }
}
