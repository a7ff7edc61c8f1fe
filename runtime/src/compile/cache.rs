//! The disk cache: one checksummed file an entry, written under a temporary name and renamed.
//!
//! There are no locks. Racing writers of one key write the same bytes, a reader sees a whole file or none, and an
//! entry that fails its checksum is a miss, which the next write replaces.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::search::variable;
use crate::{Error, Result};

/// Starts every entry and is part of every key, so formats share a folder without reading each other's entries.
const FORMAT: &[u8] = b"symshape cache 1\n";
const EXTENSION: &str = "entry";
const TEMPORARY_PREFIX: &str = ".writing-";
const DEFAULT_CAPACITY: u64 = 1 << 30;
const MAX_ENTRY_BYTES: u64 = 64 << 20;
/// Each shard holds its share of the capacity, so that a write lists a sixteenth of the entries.
const SHARDS: u8 = 16;
/// A temporary file this old has lost its writer, and a hit renews an entry's age no more often than this.
const STALE: Duration = Duration::from_secs(3600);

/// The digest of everything that decides an entry's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub(crate) fn new(parts: &[&[u8]]) -> Self {
        let mut digest = Sha256::new_with_prefix(FORMAT);
        for part in parts {
            digest.update((part.len() as u64).to_le_bytes());
            digest.update(part);
        }
        Self(digest.finalize().into())
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The checksum covers the key, so an entry under another entry's name is a miss too.
    fn checksum(&self, payload: &[u8]) -> Self {
        Self::new(&[&self.0, payload])
    }
}

/// A folder of compiled kernels that any number of processes may share.
#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    capacity: u64,
    warned: Once,
}

/// What a [`Cache`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The number of entries.
    pub entries: usize,
    /// Their total size.
    pub bytes: u64,
}

/// A file that the cache wrote.
struct Stored {
    path: PathBuf,
    bytes: u64,
    age: Duration,
    finished: bool,
}

impl Cache {
    /// The cache in `folder`, which is created at the first write. It holds up to 1 GiB.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), capacity: DEFAULT_CAPACITY, warned: Once::new() }
    }

    /// The cache in `SYMSHAPE_CACHE_DIR`, or else under `XDG_CACHE_HOME` or `HOME`; none if all are unset.
    /// `SYMSHAPE_CACHE_MB` sets its capacity.
    pub fn from_env() -> Option<Self> {
        let user_caches = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let cache = Self::new(variable("SYMSHAPE_CACHE_DIR").or_else(|| Some(user_caches()?.join("symshape")))?);
        let Some(setting) = variable("SYMSHAPE_CACHE_MB") else { return Some(cache) };
        let megabytes = setting.to_str().and_then(|text| text.trim().parse::<u64>().ok());
        if megabytes.is_none() {
            tracing::warn!("SYMSHAPE_CACHE_MB is {setting:?}, not a whole number of megabytes; it is ignored");
        }
        Some(cache.with_capacity(megabytes.map_or(DEFAULT_CAPACITY, |megabytes| megabytes.saturating_mul(1 << 20))))
    }

    /// Sets the size past which the entries that were used longest ago are removed.
    #[must_use]
    pub fn with_capacity(self, bytes: u64) -> Self {
        Self { capacity: bytes, ..self }
    }

    /// The cache's folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The most bytes that it keeps.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// Counts the entries.
    pub fn usage(&self) -> CacheUsage {
        let entries = self.files().filter(|file| file.finished);
        entries.fold(CacheUsage::default(), |sum, file| CacheUsage {
            entries: sum.entries + 1,
            bytes: sum.bytes + file.bytes,
        })
    }

    /// Removes every entry, and nothing else in the folder.
    ///
    /// # Errors
    /// If an entry cannot be removed.
    pub fn clear(&self) -> Result<()> {
        self.files().try_for_each(|file| remove(&file.path).map_err(Error::io("remove", &file.path)))
    }

    /// Checks that an entry could be written.
    ///
    /// # Errors
    /// If the folder cannot be created or written to.
    pub fn check_writable(&self) -> Result<()> {
        temporary_file(&self.shard(0)).map(drop).map_err(Error::io("write to", &self.folder))
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        let file = File::open(&path).ok()?;
        let metadata = file.metadata().ok()?;
        let mut bytes = Vec::with_capacity(metadata.len().min(MAX_ENTRY_BYTES) as usize);
        (&file).take(MAX_ENTRY_BYTES).read_to_end(&mut bytes).ok()?;
        let parts = bytes.strip_prefix(FORMAT).and_then(<[u8]>::split_first_chunk);
        let Some((_, payload)) = parts.filter(|(checksum, payload)| key.checksum(payload).0 == **checksum) else {
            tracing::info!(path = %path.display(), "ignoring a damaged cache entry");
            return None;
        };
        if age(&metadata) > STALE {
            // In a folder that is not ours the entry merely ages.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(payload.to_vec())
    }

    /// Stores an entry if it can. Failing to is a warning, given once.
    pub(crate) fn put(&self, key: &Key, payload: &[u8]) {
        if let Err(error) = self.write(key, payload) {
            self.warned.call_once(|| {
                let folder = self.folder.display();
                tracing::warn!(
                    "cannot write to the cache in {folder}: {error}; set SYMSHAPE_CACHE_DIR to keep kernels"
                );
            });
        }
    }

    fn write(&self, key: &Key, payload: &[u8]) -> io::Result<()> {
        let shard = self.shard(key.0[0] % SHARDS);
        let mut file = temporary_file(&shard)?;
        file.write_all(&[FORMAT, &key.checksum(payload).0, payload].concat())?;
        file.persist(self.path(key))?;
        self.evict(&shard)
    }

    fn evict(&self, shard: &Path) -> io::Result<()> {
        let mut files = stored_in(shard);
        files.retain(|file| file.finished || file.age > STALE);
        files.sort_by_key(|file| file.age);
        let mut kept = 0;
        for file in files {
            kept += if file.finished { file.bytes } else { 0 };
            if !file.finished || kept > self.capacity / u64::from(SHARDS) {
                remove(&file.path)?;
            }
        }
        Ok(())
    }

    fn files(&self) -> impl Iterator<Item = Stored> {
        (0..SHARDS).flat_map(|shard| stored_in(&self.shard(shard)))
    }

    fn shard(&self, number: u8) -> PathBuf {
        self.folder.join(format!("kernels/{number:x}"))
    }

    fn path(&self, key: &Key) -> PathBuf {
        let mut name = String::new();
        key.0.iter().for_each(|byte| write!(name, "{byte:02x}").expect("a string takes any text"));
        self.shard(key.0[0] % SHARDS).join(name).with_extension(EXTENSION)
    }
}

fn temporary_file(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    fs::create_dir_all(folder)?;
    // `File::create_new` leaves the permissions to the umask, so a team can share the folder.
    tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, |path| File::create_new(path))
}

fn stored_in(shard: &Path) -> Vec<Stored> {
    let stored = |entry: fs::DirEntry| {
        let (path, metadata) = (entry.path(), entry.metadata().ok()?);
        let finished = path.extension().is_some_and(|extension| extension == EXTENSION);
        let ours = finished || entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX);
        (ours && metadata.is_file()).then(|| Stored { path, bytes: metadata.len(), age: age(&metadata), finished })
    };
    fs::read_dir(shard).into_iter().flatten().flatten().filter_map(stored).collect()
}

fn age(metadata: &fs::Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// Removes a file, unless another process already has.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests;
