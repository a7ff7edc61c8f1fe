//! `kernels-gen bench`: checks each case's result, then times it on the GPU.

mod call;
mod check;
mod data;
mod memory;
mod reference;
mod symbolic;
mod timer;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use serde_json::{Map, Value, json};
use symshape_runtime::{Compiler, DType, Device, Function, Geometry, Invocation, Pointers};

use self::call::Call;
use self::data::Pattern;
use self::memory::Arena;
use self::timer::Timer;
use crate::json::{field, geometry};
use crate::{devices, files, report};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The arguments of `bench`.
#[derive(clap::Args)]
pub struct Args {
    /// JSON lines, each with an `id`, `expr`, `dtype`, `sizes`, and perhaps `strides` and `offset`
    #[arg(value_name = "CASES.jsonl")]
    cases: PathBuf,
    /// Write the results to this file, and a table to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also time each row-major case, as `bundle`, through a bundle in which every size is a symbol
    #[arg(long)]
    symbolic: bool,
}

/// One line of the file.
struct Case {
    expr: String,
    dtype: DType,
    geometry: Geometry,
}

struct Bench {
    compiler: Compiler,
    device: Device,
    arena: Arena,
    timer: Timer,
}

pub fn run(args: &Args, install_nvrtc: bool) -> Result<()> {
    let text = files::read_text(&args.cases, MAX_FILE_BYTES)?;
    let mut bench = Bench::new(install_nvrtc)?;
    let create = |path| File::create(path).into_diagnostic().wrap_err_with(|| files::cannot("write", path));
    let mut out = args.out.as_deref().map(create).transpose()?;
    let (mut cases, mut failures) = (0, 0);
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let case = serde_json::from_str::<Value>(line).map_err(|error| miette!("line {}: {error}", index + 1));
        let id = case.as_ref().map_or(Value::Null, |case| case["id"].clone());
        let outcome = case.and_then(|case| bench.measure(&Case::read(&case)?, args.symbolic));
        (cases, failures) = (cases + 1, failures + usize::from(outcome.is_err()));
        let (result, summary) = match outcome {
            Ok(times) => {
                let columns = times.iter().map(|(name, time)| format!("{name} {:>9} us", time.to_string()));
                (json!({ "id": id, "us": times }), columns.collect::<Vec<_>>().join("  "))
            }
            Err(error) => {
                let message = report::one_line(&error);
                (json!({ "id": id, "error": message }), format!("FAILED: {message}"))
            }
        };
        match &mut out {
            None => report::print(result)?,
            Some(file) => {
                writeln!(file, "{result}").into_diagnostic().wrap_err("cannot write a result")?;
                report::print(format_args!("{:32} {summary}", id.as_str().map_or(id.to_string(), str::to_owned)))?;
            }
        }
    }
    if failures > 0 {
        bail!("{failures} of {cases} cases failed");
    }
    Ok(())
}

impl Case {
    fn read(case: &Value) -> Result<Self> {
        Ok(Self {
            expr: field(case, "expr", "a string", Value::as_str)?.to_owned(),
            dtype: field(case, "dtype", "a string", Value::as_str)?.parse()?,
            geometry: geometry(case)?,
        })
    }
}

impl Bench {
    fn new(install_nvrtc: bool) -> Result<Self> {
        symshape_runtime::driver()?;
        let compiler = devices::compiler(install_nvrtc)?;
        let device = Device::builder().compiler(compiler.clone()).open(0)?;
        let context = device.cuda_context().ok_or_else(|| miette!("the device has no context"))?;
        let stream = context.default_stream();
        let (timer, arena) = (Timer::new(&device, &compiler, &stream)?, Arena::new(&device, &stream)?);
        Ok(Self { compiler, device, arena, timer })
    }

    /// Microseconds a call, under the name of each way of making the kernel.
    fn measure(&mut self, case: &Case, symbolic: bool) -> Result<Map<String, Value>> {
        let mut functions = vec![("symshape", self.device.function(case.expr.parse()?, case.dtype)?)];
        if symbolic {
            functions.extend(symbolic::function(case, &self.device, &self.compiler)?.map(|kernel| ("bundle", kernel)));
        }
        let mut times = Map::new();
        for (name, function) in functions {
            let time = self.time(case, &function).wrap_err(name)?;
            times.insert(name.to_owned(), ((time * 100.0).round() / 100.0).into());
        }
        Ok(times)
    }

    fn time(&mut self, case: &Case, function: &Function) -> Result<f64> {
        let invocation = function.on(&case.geometry);
        let output = invocation.output_geometry()?;
        let call = Call::parse(&case.expr, case.geometry.rank())?;
        let pattern = Pattern::new(case.dtype, &call)?;
        let placed = self.arena.place(function, &case.geometry, &output, &pattern)?;
        let arena = &self.arena;
        let run = |index: usize| launch(&invocation, placed.pointers(index), arena);

        run(0)?;
        check::result(&call, &pattern, &placed, arena)?;
        let time = self.timer.median_microseconds(placed.copies(), run)?;
        check::notices_an_outlier(&call, &placed, arena, || run(0))?;
        Ok(time)
    }
}

/// A whole call through the public API: its checks and guards as well as its launch.
fn launch(invocation: &Invocation<'_>, pointers: Pointers, arena: &Arena) -> Result<()> {
    let prepared = invocation.prepare(pointers)?;
    // SAFETY: the arena placed these tensors and a zeroed workspace, and uses them on this stream alone.
    Ok(unsafe { prepared.launch(arena.stream().cu_stream()) }?)
}
