//! `kernels-gen cache`.

use indicatif::HumanBytes;
use miette::{Result, miette};
use symshape_runtime::Cache;

use crate::report;

/// What to do with the cache.
#[derive(clap::Subcommand)]
pub enum Action {
    /// Show the cache's folder and size
    Info,
    /// Remove every cached kernel; an installed NVRTC stays
    Clear,
}

pub fn run(action: &Action) -> Result<()> {
    let cache = from_env()?;
    match action {
        Action::Info => report::print(describe(&cache)),
        Action::Clear => {
            let usage = cache.usage();
            cache.clear()?;
            let folder = cache.folder().display();
            report::print(format_args!("removed {} entries ({}) from {folder}", usage.entries, HumanBytes(usage.bytes)))
        }
    }
}

pub fn from_env() -> Result<Cache> {
    Cache::from_env().ok_or_else(|| miette!(help = "set SYMSHAPE_CACHE_DIR", "there is no cache: HOME is not set"))
}

pub fn describe(cache: &Cache) -> String {
    let (usage, capacity) = (cache.usage(), HumanBytes(cache.capacity()));
    format!("{}: {} entries, {} of {capacity}", cache.folder().display(), usage.entries, HumanBytes(usage.bytes))
}
