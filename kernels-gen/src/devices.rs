//! Opens the device and the compiler that the options ask for, no sooner than they are needed.

use clap::ValueEnum;
use miette::Result;
use symshape_runtime::{Compiler, Device};

/// The value of `--device`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Choice {
    /// The first GPU if there is one, and otherwise the interpreter
    Auto,
    /// The interpreter, which needs no GPU
    Cpu,
    /// The first GPU
    Cuda,
}

/// A device that is opened at its first use.
pub struct Devices {
    choice: Choice,
    install_nvrtc: bool,
    open: Option<Device>,
}

impl Devices {
    pub fn new(choice: Choice, install_nvrtc: bool) -> Self {
        Self { choice, install_nvrtc, open: None }
    }

    pub fn get(&mut self) -> Result<&Device> {
        let device = self.open.take().map_or_else(|| self.open(), Ok)?;
        Ok(self.open.insert(device))
    }

    fn open(&self) -> Result<Device> {
        let has_gpu = || symshape_runtime::driver().is_ok_and(|driver| driver.gpus > 0);
        match self.choice {
            Choice::Cpu => Ok(Device::cpu()),
            Choice::Auto if !has_gpu() => {
                tracing::warn!("no GPU was found, so the kernel is interpreted; `--device cpu` says so in advance");
                Ok(Device::cpu())
            }
            // With no GPU, the error comes before any download.
            _ => Ok(Device::builder().compiler(compiler(self.install_nvrtc && has_gpu())?).open(0)?),
        }
    }
}

/// The compiler that the environment describes, with NVRTC installed if that is allowed and needed.
pub fn compiler(install_nvrtc: bool) -> Result<Compiler> {
    let compiler = Compiler::from_env();
    if install_nvrtc {
        compiler.install_nvrtc()?;
    }
    Ok(compiler)
}
