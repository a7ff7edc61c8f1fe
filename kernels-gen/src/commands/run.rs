//! `kernels-gen run`: one call on a tensor from a file.

use std::path::PathBuf;

use miette::{Result, bail, miette};
use symshape_runtime::Op;

use crate::devices::{Choice, Devices};
use crate::pretty::Pretty;
use crate::{files, report};

/// The arguments of `run`.
#[derive(clap::Args)]
pub struct Args {
    /// The call, such as 'sum(triu(x, 1), dim=-1)'
    expr: String,
    /// The tensor `x`, as .npy or .safetensors
    #[arg(long, value_name = "X.npy")]
    input: PathBuf,
    /// Save the result, as .npy or .safetensors, and do not print it
    #[arg(long, value_name = "Y.npy")]
    output: Option<PathBuf>,
    /// Where to run
    #[arg(long, default_value = "auto")]
    device: Choice,
    /// Which tensor of a .safetensors file that has several [default: x]
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// The values of the call's symbols
    #[arg(long, value_name = "NAME=N,...", value_delimiter = ',', value_parser = super::binding)]
    at: Vec<(String, i64)>,
}

pub fn run(args: &Args, install_nvrtc: bool) -> Result<()> {
    let op: Op = args.expr.parse()?;
    if op.takes_parameter() {
        bail!(help = "write the number in its place", "only the library can pass `parameter`");
    }
    if let Some((name, _)) = args.at.iter().find(|(name, _)| !op.symbols().contains(name)) {
        bail!("`{op}` has no symbol `{name}`");
    }
    let value = |name: &String| {
        let given = args.at.iter().rfind(|(given, _)| given == name).map(|&(_, value)| value);
        given.ok_or_else(|| miette!(help = format!("add --at {name}=N"), "`{name}` has no value"))
    };
    let arguments = op.symbols().iter().map(value).collect::<Result<Vec<_>>>()?;
    let input = files::read_tensor(&args.input, args.tensor.as_deref())?;
    let function = Devices::new(args.device, install_nvrtc).get()?.function(op, input.dtype())?;
    let geometry = *input.geometry();
    let output = function.on(&geometry).arguments(&arguments).run_host(input)?;
    match &args.output {
        Some(path) => files::write_tensor(path, &output),
        None => report::print(Pretty(&output)),
    }
}
