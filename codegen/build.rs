//! Hashes the generator's source, so that a cached kernel is never served after the generator has changed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

fn hash(path: &Path, digest: &mut Sha256) -> io::Result<()> {
    if !path.is_dir() {
        digest.update(fs::read_to_string(path)?.replace('\r', ""));
        return Ok(());
    }
    let mut entries: Vec<PathBuf> = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    entries.retain(|entry| entry.is_dir() || entry.extension().is_some_and(|kind| kind == "rs" || kind == "cu"));
    entries.sort();
    entries.iter().try_for_each(|entry| hash(entry, digest))
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    // The engine, whose answers shape the output too, has the same version.
    let mut digest = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION"));
    hash(Path::new("src"), &mut digest)?;
    let hex: String = digest.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=SYMSHAPE_GENERATOR={hex}");
    Ok(())
}
