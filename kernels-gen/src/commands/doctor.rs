//! `kernels-gen doctor`: what was found, and what to do about what was not.

use miette::{Result, bail, miette};
use symshape_runtime::{Compiler, DType, Device, Element, Geometry, HostTensor};

use super::cache;
use crate::{devices, report};

/// Fails if a part that is there does not work, or an installation that was asked for did not succeed.
/// A part that is merely absent is reported: the engine and the `cpu` device need none of them.
pub fn run(install_nvrtc: bool) -> Result<()> {
    let compiler = devices::compiler(install_nvrtc)?;
    report::print(format_args!("kernels-gen {}", env!("CARGO_PKG_VERSION")))?;
    let cache = cache::from_env().and_then(|cache| Ok(cache.check_writable().map(|()| cache::describe(&cache))?));
    finding("cache", cache)?;
    let can_compile = finding("NVRTC", nvrtc(&compiler))?;
    let driver = symshape_runtime::driver();
    let gpus = driver.as_ref().map_or(0, |driver| driver.gpus);
    let version = driver.map(|driver| format!("CUDA {}.{}, GPUs: {gpus}", driver.version.0, driver.version.1));
    finding("driver", version.map_err(Into::into))?;

    let mut healthy = finding("cpu", try_a_kernel(&Device::cpu()))?;
    for ordinal in 0..gpus {
        let check = || {
            let device = Device::builder().compiler(compiler.clone()).open(ordinal)?;
            let card = device.card().ok_or_else(|| miette!("the device is no GPU"))?;
            let state = if can_compile { try_a_kernel(&device)? } else { "runs bundles only, without NVRTC".into() };
            Ok(format!("{}, sm_{}, {} multiprocessors: {state}", card.name, card.architecture, card.multiprocessors))
        };
        healthy &= finding(&format!("GPU {ordinal}"), check())?;
    }
    if !healthy {
        bail!("a device does not work");
    }
    Ok(())
}

/// Prints a line, with advice below a bad one, and says whether it was good.
fn finding(part: &str, state: Result<String>) -> Result<bool> {
    match &state {
        Ok(description) => report::print(format_args!("ok  {part:7} {description}"))?,
        Err(error) => {
            report::print(format_args!("no  {part:7} {}", report::causes(error)))?;
            error.help().map_or(Ok(()), |help| report::print(format_args!("{:12}{help}", "")))?;
        }
    }
    Ok(state.is_ok())
}

fn nvrtc(compiler: &Compiler) -> Result<String> {
    let nvrtc = compiler.nvrtc()?;
    let (major, minor) = nvrtc.version;
    let [oldest, newest] = [nvrtc.architectures.first(), nvrtc.architectures.last()].map(|sm| sm.unwrap_or(&0));
    Ok(format!("{major}.{minor}, for sm_{oldest} to sm_{newest}, at {}", nvrtc.path.display()))
}

fn try_a_kernel(device: &Device) -> Result<String> {
    let geometry = Geometry::contiguous(&[2, 2])?;
    let function = device.function("sum(triu(x))".parse()?, DType::Int32)?;
    let sum = function.on(&geometry).run_host(HostTensor::from_slice(geometry, &[1, 2, 4, 8])?)?;
    if !sum.elements().eq([Element::Int(11)]) {
        bail!(help = "please report this, with the lines above", "a test kernel gave a wrong result");
    }
    Ok("runs a kernel".into())
}
