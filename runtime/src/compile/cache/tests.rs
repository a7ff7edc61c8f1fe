use std::process::{Child, Command, Stdio};

use super::*;

/// Set in a child process to the folder that it should hammer.
const CHILD_FOLDER: &str = "SYMSHAPE_TEST_CHILD_FOLDER";
const CHILD_ROUNDS: &str = "SYMSHAPE_TEST_CHILD_ROUNDS";
const KEYS: u8 = 24;

fn key(number: u8) -> Key {
    Key::new(&[&[number]])
}

fn payload(number: u8) -> Vec<u8> {
    (0..20_000 + usize::from(number)).map(|at| (at as u8).wrapping_mul(number | 1)).collect()
}

fn backdate(path: &Path, age: Duration) {
    File::open(path).unwrap().set_modified(SystemTime::now() - age).unwrap();
}

/// Runs the test `name` again in a child process, where [`hammer_if_child`] takes over.
fn spawn(name: &str, folder: &Path, rounds: u32) -> Child {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.arg(name).env(CHILD_FOLDER, folder).env(CHILD_ROUNDS, rounds.to_string());
    child.stdout(Stdio::null()).spawn().unwrap()
}

/// In a child: writes and reads entries, in a cache so small that it is always evicting.
fn hammer_if_child() -> bool {
    let Some(folder) = variable(CHILD_FOLDER) else { return false };
    let cache = Cache::new(folder).with_capacity(u64::from(SHARDS) * 30_000);
    for round in 0..std::env::var(CHILD_ROUNDS).unwrap().parse::<u32>().unwrap() {
        let number = (round.wrapping_add(std::process::id()) % u32::from(KEYS)) as u8;
        cache.write(&key(number), &payload(number)).unwrap();
        assert_whole(&cache, (number + 1) % KEYS);
    }
    true
}

/// An entry may be absent, but never partly there.
fn assert_whole(cache: &Cache, number: u8) {
    if let Ok(bytes) = fs::read(cache.path(&key(number))) {
        assert!(bytes.ends_with(&payload(number)));
    }
    assert!(cache.get(&key(number)).is_none_or(|found| found == payload(number)));
}

#[test]
fn sixteen_racing_processes_see_only_whole_entries() {
    if hammer_if_child() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let children: Vec<_> = (0..16).map(|_| spawn("sixteen_racing_processes", folder.path(), 100)).collect();
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    let cache = Cache::new(folder.path());
    assert!(cache.usage().entries > 0 && cache.files().all(|file| file.finished));
}

#[test]
fn a_writer_killed_in_mid_write_leaves_only_whole_entries() {
    if hammer_if_child() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path());
    let abandoned = || cache.files().find(|file| !file.finished);
    // Kill writers until one dies with its temporary file still there.
    let leftover = loop {
        let mut child = spawn("a_writer_killed_in_mid_write", folder.path(), u32::MAX);
        while abandoned().is_none() {
            assert!(child.try_wait().unwrap().is_none(), "the writer failed");
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        (0..KEYS).for_each(|number| assert_whole(&cache, number));
        if let Some(file) = abandoned() {
            break file.path;
        }
    };
    backdate(&leftover, 2 * STALE);
    (0..KEYS).for_each(|number| cache.put(&key(number), &payload(number)));
    assert!(!leftover.exists(), "a later write clears it away");
    assert!((0..KEYS).all(|number| cache.get(&key(number)) == Some(payload(number))));
}

#[test]
fn every_flipped_bit_and_every_truncation_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, key) = (Cache::new(folder.path()), key(1));
    cache.put(&key, b"machine code");
    let good = fs::read(cache.path(&key)).unwrap();
    let flipped = (0..8 * good.len()).map(|bit| {
        let mut bytes = good.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    for damaged in flipped.chain((0..good.len()).map(|len| good[..len].to_vec())).chain([good.repeat(2)]) {
        fs::write(cache.path(&key), damaged).unwrap();
        assert_eq!(cache.get(&key), None);
    }
    cache.put(&key, b"machine code");
    assert_eq!(cache.get(&key).as_deref(), Some(&b"machine code"[..]));
}

#[test]
fn an_entry_under_another_name_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path());
    [1, 2].into_iter().for_each(|number| cache.put(&key(number), &payload(number)));
    fs::copy(cache.path(&key(1)), cache.path(&key(2))).unwrap();
    assert_eq!(cache.get(&key(2)), None);
}

#[test]
fn keys_keep_their_parts_apart() {
    assert_ne!(Key::new(&[b"ab", b"c"]), Key::new(&[b"a", b"bc"]));
}

#[test]
fn eviction_removes_what_was_used_longest_ago() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path()).with_capacity(u64::from(SHARDS) * 50_000);
    let same_shard: Vec<u8> = (0..=255).filter(|&number| key(number).0[0].is_multiple_of(SHARDS)).collect();
    let [reused, idle, new, ..] = same_shard[..] else { panic!("too few keys fall in one shard") };
    for (number, age) in [(reused, 3 * STALE), (idle, 2 * STALE)] {
        cache.put(&key(number), &payload(number));
        backdate(&cache.path(&key(number)), age);
    }
    assert!(cache.get(&key(reused)).is_some());
    cache.put(&key(new), &payload(new));
    assert_eq!([reused, idle, new].map(|number| cache.get(&key(number)).is_some()), [true, false, true]);

    (0..=255).for_each(|number| cache.put(&key(number), &payload(number)));
    assert!(cache.usage().bytes <= cache.capacity());
}

#[test]
fn clearing_spares_files_that_are_not_entries() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path());
    cache.put(&key(1), &payload(1));
    let notes = cache.path(&key(1)).with_file_name("notes.txt");
    fs::write(&notes, "mine").unwrap();
    cache.clear().unwrap();
    assert_eq!((cache.usage(), notes.exists()), (CacheUsage::default(), true));
}

#[test]
fn a_folder_that_cannot_be_written_is_a_miss() {
    // Under a file no folder can be made, even by root.
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = Cache::new(file.path().join("cache"));
    cache.put(&key(1), &payload(1));
    assert!(cache.get(&key(1)).is_none() && cache.warned.is_completed() && cache.check_writable().is_err());
}
