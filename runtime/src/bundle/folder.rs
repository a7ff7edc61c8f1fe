//! A bundle's folder.
//!
//! Every file is first written to a staging folder. A new folder then appears by one rename. In one that exists, the
//! files are renamed into place with the manifest last; those that it points to are named after their content, so
//! until that moment the old manifest still describes a whole bundle. The old bundle's other files go after it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use symshape_codegen::aot::{FileEntry, Manifest, Package};

use crate::{Error, Result};

pub(super) fn read(folder: &Path) -> Result<Package> {
    let path = folder.join(Manifest::FILE);
    let manifest = Manifest::parse(&read_up_to(&path, Manifest::MAX_BYTES).map_err(Error::io("read", &path))?)?;
    Package::from_files(manifest, |file| {
        let path = folder.join(&file.name);
        read_up_to(&path, file.bytes).map_err(Error::io("read", &path))
    })
}

pub(super) fn write(package: &Package, folder: &Path) -> Result<()> {
    let json = package.manifest_json();
    let listed =
        package.manifest().files.iter().filter_map(|file| Some((file.name.as_str(), package.file(&file.name)?)));
    let files: Vec<_> = listed.chain([(Manifest::FILE, json.as_bytes())]).collect();
    if folder.exists() { replace(folder, &files) } else { create(folder, &files) }
}

fn create(folder: &Path, files: &[(&str, &[u8])]) -> Result<()> {
    let parent = folder.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(Error::io("create", parent))?;
    let staging = stage(parent, files).map_err(Error::io("write", folder))?;
    match fs::rename(staging.path(), folder) {
        // Another build got there first.
        Err(_) if folder.is_dir() => replace(folder, files),
        renamed => renamed.map_err(Error::io("create", folder)),
    }
}

fn replace(folder: &Path, files: &[(&str, &[u8])]) -> Result<()> {
    let previous = previous_files(folder);
    let mut changed = Vec::new();
    for &(name, bytes) in files {
        let path = folder.join(name);
        if read_up_to(&path, bytes.len()).is_ok_and(|existing| existing == bytes) {
            continue;
        }
        let was_listed =
            |listed: &Vec<FileEntry>| name == Manifest::FILE || listed.iter().any(|file| file.name == name);
        if path.symlink_metadata().is_ok() && !previous.as_ref().is_some_and(was_listed) {
            return Err(Error::NotOurs(path));
        }
        changed.push((name, bytes));
    }
    let staging = stage(folder, &changed).map_err(Error::io("write to", folder))?;
    for (name, _) in changed {
        let path = folder.join(name);
        fs::rename(staging.path().join(name), &path).map_err(Error::io("replace", &path))?;
    }
    for stale in previous.iter().flatten().filter(|old| files.iter().all(|(name, _)| *name != old.name)) {
        let path = folder.join(&stale.name);
        // A file that has been edited is no longer one that a build wrote.
        if read_up_to(&path, stale.bytes).is_ok_and(|bytes| stale.matches(&bytes)) {
            fs::remove_file(&path).map_err(Error::io("remove", &path))?;
        }
    }
    Ok(())
}

/// The files of the bundle that is in `folder`, of whatever format; none if there is no bundle.
fn previous_files(folder: &Path) -> Option<Vec<FileEntry>> {
    Manifest::files_of(&read_up_to(&folder.join(Manifest::FILE), Manifest::MAX_BYTES).ok()?)
}

/// A hidden folder in `parent` that holds `files`, and is removed when dropped.
fn stage(parent: &Path, files: &[(&str, &[u8])]) -> io::Result<tempfile::TempDir> {
    let staging = tempfile::Builder::new().prefix(".staging-").tempdir_in(parent)?;
    files.iter().try_for_each(|(name, bytes)| File::create_new(staging.path().join(name))?.write_all(bytes))?;
    Ok(staging)
}

/// A file's bytes; of a longer file than `limit`, enough of them to show that it is.
fn read_up_to(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
