//! One `[[kernel]]` of a spec.

use std::collections::BTreeSet;

use super::scope::Scope;
use super::source::{File, Result, SpecError, Table, Text, Value};
use super::tensor::{self, InputFields, Placement, values};
use crate::Op;
use crate::aot::declaration::Declaration;
use crate::aot::domain::{ANY, Domain};
use crate::aot::model::Model;
use crate::aot::problem::{Place, Problem};

/// The budget of a kernel that lists its inputs. Each class of a held row's length takes a variant.
const PROGRAM_VARIANTS: usize = 40;

const KEYS: [&str; 14] = [
    "name",
    "expr",
    "inputs",
    "outputs",
    "floats",
    "dtype",
    "sizes",
    "strides",
    "out_strides",
    "alignment",
    "assume",
    "max_variants",
    "batch_invariant",
    "dependent_launch",
];

/// A kernel's fields, each with its place in the file.
pub(super) struct Fields<'a> {
    scope: &'a Scope<'a>,
    table: Table<'a>,
    pub name: Text,
    expr: Text,
    op: Op,
    inputs: Vec<InputFields>,
    outputs: Vec<Placement>,
    /// The top-level assumptions that apply, then the kernel's own.
    assume: Vec<Text>,
    /// The symbols of the sizes and strides.
    of_tensors: BTreeSet<String>,
}

impl<'a> Fields<'a> {
    pub fn read(scope: &'a Scope<'a>, value: &'a Value<'a>) -> Result<Self> {
        let file = scope.file;
        let table = file.table(value, &KEYS, "[[kernel]]")?;
        let name = file.text(table.require("name", r#""causal_mask""#)?)?;
        let expr = file.program(table.require("expr", r#""sum(x, dim=-1)""#)?)?;
        let inputs = tensor::inputs(file, &table)?;
        let outputs = tensor::outputs(file, &table)?;
        let floats = table.get("floats").map_or(Ok(Vec::new()), |list| file.texts(list, r#"["eps"]"#))?;
        floats.iter().try_for_each(|float| tensor::check_name(file, float))?;

        let placements = inputs.iter().map(|input| &input.placement).chain(&outputs);
        let strides = placements.flat_map(Placement::listed).filter(|stride| stride.value != ANY);
        let mut of_tensors = BTreeSet::new();
        for text in inputs.iter().flat_map(|input| &input.sizes).chain(strides) {
            of_tensors.extend(scope.symbols_of(text)?);
        }
        let names: Vec<_> = inputs.iter().map(|input| input.name.clone()).collect();
        check_distinct(file, names.iter().chain(&floats))?;
        let op = program(scope, &expr, &values(&names), &values(&floats))?;

        let is_used = |name: &String| of_tensors.contains(name) || op.symbols().contains(name);
        let assume = assumptions(scope, &table, is_used)?;
        Ok(Self { scope, table, name, expr, op, inputs, outputs, assume, of_tensors })
    }

    pub fn declare(&self) -> Result<Declaration> {
        let mut domain = self.domain()?;
        // The program gives the ranks of its outputs, and so how many strides a lone "any" stands for.
        let mut ranks = Vec::new();
        if self.outputs.iter().any(Placement::needs_rank) {
            let model = Model::new(&self.op, &domain).map_err(|problem| self.locate(problem))?;
            ranks.extend(model.outputs().iter().map(|output| output.sizes.len()));
        }
        let rank = |output: usize| ranks.get(output).copied().unwrap_or(0);
        domain.set_outputs(self.outputs.iter().enumerate().map(|(index, output)| output.domain(rank(index))).collect());
        Declaration::checked(self.op.clone(), domain).map_err(|problem| self.locate(problem))
    }

    /// The domain, less what is said of the outputs.
    fn domain(&self) -> Result<Domain> {
        let inputs = self.inputs.iter().map(InputFields::domain).collect();
        let domain = Domain::new(self.op.to_string(), inputs, Vec::new()).expect("a kernel has an input");
        let used = self.of_tensors.iter().chain(self.op.symbols());
        let default_variants = if self.table.get("inputs").is_some() { PROGRAM_VARIANTS } else { domain.max_variants };
        Ok(Domain {
            symbols: used.map(|name| (name.clone(), self.scope.symbols[name].0)).collect(),
            arguments: self.op.symbols().iter().filter(|name| !self.of_tensors.contains(*name)).cloned().collect(),
            floats: self.op.floats().to_vec(),
            assume: values(&self.assume),
            alignment: self.table.count("alignment")?.unwrap_or(domain.alignment),
            max_variants: self.table.count("max_variants")?.unwrap_or(default_variants),
            batch_invariant: self.table.flag("batch_invariant")?.unwrap_or(false),
            dependent_launch: self.table.flag("dependent_launch")?.unwrap_or(self.scope.dependent_launch),
            ..domain
        })
    }

    fn locate(&self, problem: Problem) -> SpecError {
        let file = self.scope.file;
        let key = |key| self.table.get(key).map(Value::span);
        let within = |text: &Text| file.within(text, &text.value, problem.span.clone());
        let placement = |tensor| self.inputs.iter().map(|input| &input.placement).chain(&self.outputs).nth(tensor);
        let span = || match problem.place {
            Place::Program => None,
            Place::Symbol(ref name) => Some(self.scope.symbols.get(name)?.1.clone()),
            Place::Assumption(index) => self.assume.get(index).map(within),
            Place::Sizes { tensor } => Some(self.inputs.get(tensor)?.sizes_span.clone()),
            Place::Size { tensor, dim } => self.inputs.get(tensor)?.sizes.get(dim).map(within),
            Place::Strides { tensor } => Some(placement(tensor)?.strides.as_ref()?.span.clone()),
            Place::Stride { tensor, dim } => placement(tensor)?.listed().get(dim).map(within),
            Place::Alignment { tensor: Some(tensor) } => Some(placement(tensor)?.alignment.clone()?.1),
            Place::Alignment { tensor: None } => key("alignment"),
            Place::Outputs => key("outputs").or_else(|| key("out_strides")),
            Place::MaxVariants => key("max_variants"),
        };
        match span() {
            Some(span) => file.error(span, problem.message, problem.help),
            None => in_program(file, &self.expr, problem),
        }
    }
}

fn in_program(file: File<'_>, expr: &Text, problem: Problem) -> SpecError {
    let span = problem.program.map_or(expr.span.clone(), |quoted| file.within(expr, &quoted, problem.span));
    file.error(span, problem.message, problem.help)
}

fn check_distinct<'t>(file: File<'_>, mut names: impl Iterator<Item = &'t Text>) -> Result<()> {
    let mut seen = BTreeSet::new();
    let Some(name) = names.find(|name| !seen.insert(&name.value)) else { return Ok(()) };
    let message = format!("`{}` is listed twice", name.value);
    Err(file.error(name.span.clone(), message, "give each input and float a name of its own"))
}

/// Reads a program, all of whose integers must be symbols of the spec.
fn program(scope: &Scope<'_>, expr: &Text, inputs: &[String], floats: &[String]) -> Result<Op> {
    let op = Op::program(&expr.value, inputs, floats);
    let op = op.map_err(|error| in_program(scope.file, expr, Problem::in_program(error)))?;
    match op.symbols().iter().find(|name| !scope.symbols.contains_key(*name)) {
        Some(name) => {
            let others = [inputs, floats].concat();
            Err(scope.unknown_symbol(expr, name, &others, ", or list it in `inputs` or `floats`"))
        }
        None => Ok(op),
    }
}

/// The top-level assumptions of which a kernel uses every symbol, and then those of its `table`.
fn assumptions<'a>(scope: &Scope<'a>, table: &Table<'a>, is_used: impl Fn(&String) -> bool) -> Result<Vec<Text>> {
    let mut assume = Vec::new();
    for fact in &scope.assume {
        if scope.symbols_of(fact)?.iter().all(&is_used) {
            assume.push(fact.clone());
        }
    }
    for fact in scope.assumptions(table)? {
        if let Some(name) = scope.symbols_of(&fact)?.iter().find(|name| !is_used(name)) {
            let help = format!("use `{name}` in this kernel's sizes, strides or `expr`, or drop the assumption");
            return Err(scope.error_at_word(&fact, name, format!("the tensors do not determine `{name}`"), help));
        }
        assume.push(fact);
    }
    Ok(assume)
}
