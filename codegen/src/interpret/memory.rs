//! Memory that remembers who touched it, and so notices races and reads of what nothing wrote.

use std::collections::HashMap;
use std::ops::Range;

/// Host bytes that stand for read-only device memory.
#[derive(Debug)]
pub struct Region<'a> {
    /// The device address of the first byte.
    pub address: u64,
    /// The contents.
    pub bytes: &'a [u8],
}

/// Host bytes that stand for writable device memory.
#[derive(Debug)]
pub struct RegionMut<'a> {
    /// The device address of the first byte.
    pub address: u64,
    /// The contents.
    pub bytes: &'a mut [u8],
}

/// All that a kernel of one input and one output may touch. In place, the tensor is `output` and `input` is empty.
#[derive(Debug)]
pub struct Memory<'a> {
    /// The input's storage.
    pub input: Region<'a>,
    /// The output's storage.
    pub output: RegionMut<'a>,
    /// The workspace, its counters zero.
    pub workspace: RegionMut<'a>,
}

/// Who made an access, and after how many of its block's barriers.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub block: u32,
    pub thread: u16,
    pub epoch: u32,
}

/// Stands for several threads, or several blocks, that read the same element.
const SEVERAL: Stamp = Stamp { block: u32::MAX, thread: u16::MAX, epoch: 0 };

/// Stands for a launch that has ended.
const EARLIER_LAUNCH: Stamp = Stamp { block: u32::MAX - 1, thread: 0, epoch: 0 };

/// The memory behind some of a kernel's views.
pub(super) enum Storage<'a> {
    ReadOnly(Region<'a>),
    Tracked(Tracked<'a>),
}

/// What orders accesses of different blocks.
#[derive(Default)]
pub(super) struct Arrivals {
    /// The counter at which each finished block left.
    pub left_at: HashMap<u32, i64>,
    /// The counter at which the running block came last.
    pub last_at: Option<i64>,
}

impl Arrivals {
    fn orders(&self, earlier: Stamp, now: Stamp) -> bool {
        if earlier.block == now.block {
            return earlier.thread == now.thread || earlier.epoch < now.epoch;
        }
        earlier == EARLIER_LAUNCH
            || self.last_at.is_some_and(|counter| self.left_at.get(&earlier.block) == Some(&counter))
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    write: Option<Stamp>,
    read: Option<Stamp>,
}

const PAGE: usize = 256;

/// Writable memory with a history for each element. Pages of history are made as they are touched.
pub(super) struct Tracked<'a> {
    region: RegionMut<'a>,
    element: usize,
    starts_written: bool,
    pages: Vec<Option<Box<[History; PAGE]>>>,
}

/// Where an access lies in a region that starts at `base`.
fn locate(base: u64, length: usize, address: u64, bytes: u32) -> Result<Range<usize>, &'static str> {
    if !address.is_multiple_of(bytes.into()) {
        return Err("a misaligned access");
    }
    let start = address.checked_sub(base).and_then(|start| usize::try_from(start).ok());
    let range = start.and_then(|start| Some(start..start.checked_add(bytes as usize)?));
    range.filter(|range| range.end <= length).ok_or("an access out of bounds")
}

fn little_endian(bytes: &[u8]) -> u128 {
    let mut padded = [0; 16];
    padded[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(padded)
}

impl Region<'_> {
    pub(super) fn load(&self, address: u64, bytes: u32) -> Result<u128, &'static str> {
        Ok(little_endian(&self.bytes[locate(self.address, self.bytes.len(), address, bytes)?]))
    }
}

impl<'a> Tracked<'a> {
    pub fn new(region: RegionMut<'a>, element: u32, starts_written: bool) -> Self {
        let pages = vec![None; region.bytes.len() / element as usize / PAGE + 1];
        Self { region, element: element as usize, starts_written, pages }
    }

    /// Forgets every write, as a new block's shared memory does.
    pub fn forget(&mut self) {
        self.pages.fill(None);
    }

    /// Notes the end of a launch, which comes before everything in the next.
    pub fn settle(&mut self) {
        for history in self.pages.iter_mut().flatten().flat_map(|page| page.iter_mut()) {
            *history = History { write: history.write.map(|_| EARLIER_LAUNCH), read: None };
        }
    }

    /// The same bytes, for reads that need no order.
    pub fn untracked(&self) -> Region<'_> {
        Region { address: self.region.address, bytes: self.region.bytes }
    }

    /// The bytes of a counter, which only the arrival touches.
    pub fn counter(&mut self, address: u64) -> Result<&mut [u8], &'static str> {
        let range = locate(self.region.address, self.region.bytes.len(), address, 4)?;
        Ok(&mut self.region.bytes[range])
    }

    fn visit(
        &mut self,
        (address, bytes): (u64, u32),
        mut visit: impl FnMut(&mut History) -> Result<(), &'static str>,
    ) -> Result<&mut [u8], &'static str> {
        let range = locate(self.region.address, self.region.bytes.len(), address, bytes)?;
        for element in range.start / self.element..range.end.div_ceil(self.element) {
            let page = self.pages[element / PAGE].get_or_insert_with(|| Box::new([History::default(); PAGE]));
            visit(&mut page[element % PAGE])?;
        }
        Ok(&mut self.region.bytes[range])
    }

    pub fn load(&mut self, at: (u64, u32), now: Stamp, arrivals: &Arrivals) -> Result<u128, &'static str> {
        let starts_written = self.starts_written;
        let bytes = self.visit(at, |history| {
            match history.write {
                None if !starts_written => return Err("a read of memory that nothing wrote"),
                Some(write) if !arrivals.orders(write, now) => return Err("a read that races with a write"),
                _ => {}
            }
            history.read = Some(match history.read {
                Some(read) if read.block != now.block => SEVERAL,
                Some(read) if !arrivals.orders(read, now) => Stamp { thread: SEVERAL.thread, ..now },
                _ => now,
            });
            Ok(())
        })?;
        Ok(little_endian(bytes))
    }

    pub fn store(&mut self, at: (u64, u32), value: u128, now: Stamp, arrivals: &Arrivals) -> Result<(), &'static str> {
        let bytes = self.visit(at, |history| {
            if !history.write.iter().chain(&history.read).all(|&earlier| arrivals.orders(earlier, now)) {
                return Err("a write that races with another access");
            }
            *history = History { write: Some(now), read: None };
            Ok(())
        })?;
        bytes.copy_from_slice(&value.to_le_bytes()[..at.1 as usize]);
        Ok(())
    }
}
