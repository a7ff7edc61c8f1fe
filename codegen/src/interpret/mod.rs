//! Runs a kernel on the host, with a GPU's grid, block and warp semantics, and traps on what a GPU leaves undefined.
//!
//! A block's threads go in lockstep, a statement at a time, and blocks go one after another in a seeded order. Races
//! are found from the order that barriers and arrivals guarantee, so they show whatever order the threads ran in.

mod evaluate;
mod memory;
mod scalar;

use std::collections::HashMap;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use self::memory::{Arrivals, Stamp, Storage, Tracked};
pub use self::memory::{Memory, Region, RegionMut};
use crate::ir::{Function, Loop, Parameter, Space, Statement, View};
use crate::{Error, Launch, WORKSPACE_COUNTER_BYTES, Width};

type Trap = String;

/// One launch in progress.
struct Machine<'a> {
    function: &'a Function,
    /// The address of each view's first element.
    bases: Vec<u64>,
    storages: Vec<Storage<'a>>,
    /// For each view, the storage that its first element lies in.
    homes: Vec<Option<usize>>,
    workspace: u64,
    /// The bits of each parameter, of which the scalars' are read.
    scalars: Vec<u64>,
    /// The multiplier and the shift of each symbol that is a divisor.
    divisors: Vec<Option<(u64, u32)>>,
    /// For each thread, the value of each symbol.
    indices: Vec<Vec<i64>>,
    /// For each local, its elements in each thread in turn.
    locals: Vec<Vec<Option<u128>>>,
    block: u32,
    epoch: u32,
    arrivals: Arrivals,
}

/// Whether a block goes on after a statement.
#[derive(PartialEq)]
enum Flow {
    Next,
    Leave,
}

/// The storages of a call.
pub(crate) struct Regions<'a> {
    pub read: Vec<Region<'a>>,
    pub written: Vec<RegionMut<'a>>,
    pub workspace: RegionMut<'a>,
}

fn is_shared(view: &View) -> bool {
    matches!(view.space, Space::Shared | Space::Cluster)
}

pub(crate) fn run(function: &Function, launch: &Launch, regions: Regions<'_>, seed: u64) -> Result<(), Error> {
    let shared = function.views.iter().filter(|view| is_shared(view));
    let mut shared: Vec<_> = shared.map(|view| vec![0; view.shared_length() * view.element.bytes as usize]).collect();
    let mut machine = Machine::new(function, launch).map_err(Error::Trap)?;
    machine.attach(regions, &mut shared);
    let mut order = SmallRng::seed_from_u64(seed);
    let mut blocks: Vec<u32> = (0..launch.blocks / function.cluster).collect();
    for number in 0..launch.launches {
        machine.begin_launch(number);
        blocks.shuffle(&mut order);
        for &block in &blocks {
            machine.run_block(block).map_err(|trap| Error::Trap(format!("{trap}, in block {block}")))?;
        }
    }
    Ok(())
}

impl<'a> Machine<'a> {
    /// A machine that has read its arguments, and has no memory yet.
    fn new(function: &'a Function, launch: &Launch) -> Result<Self, Trap> {
        let mut arguments = launch.arguments().iter().copied();
        let mut next = || arguments.next().ok_or("the launch has too few arguments for this kernel");
        let index = |bits: u64| if function.width == Width::W32 { (bits as i32).into() } else { bits as i64 };
        let mut indices = vec![0; function.symbols.len()];
        let mut divisors = vec![None; function.symbols.len()];
        let mut pointers = HashMap::new();
        let mut scalars = Vec::new();
        let mut workspace = 0;
        for declared in &function.parameters {
            let bits = next()?;
            scalars.push(bits);
            match declared {
                Parameter::Pointer { track, .. } => pointers.extend([(Space::Tensor(*track), bits)]),
                Parameter::Workspace => workspace = bits,
                Parameter::Scalar(..) => {}
                Parameter::Index(symbol) => indices[symbol.index()] = index(bits),
                Parameter::Divisor(symbol) => {
                    indices[symbol.index()] = index(bits);
                    divisors[symbol.index()] = Some((next()?, next()? as u32));
                }
            }
        }
        pointers.insert(Space::Workspace, workspace.wrapping_add(WORKSPACE_COUNTER_BYTES as u64));

        let threads = function.threads as usize;
        let mut indices = vec![indices; threads];
        for (thread, indices) in indices.iter_mut().enumerate() {
            indices[function.thread.index()] = thread as i64;
        }
        Ok(Self {
            function,
            bases: function.views.iter().map(|view| pointers.get(&view.space).copied().unwrap_or(0)).collect(),
            storages: Vec::new(),
            homes: vec![None; function.views.len()],
            workspace,
            scalars,
            divisors,
            indices,
            locals: function.locals.iter().map(|local| vec![None; local.length as usize * threads]).collect(),
            block: 0,
            epoch: 0,
            arrivals: Arrivals::default(),
        })
    }

    /// Gives each view its storage. A tensor's is the one that its pointer points into.
    fn attach<'m: 'a>(&mut self, regions: Regions<'m>, shared: &'a mut [Vec<u8>]) {
        let (views, bases) = (&self.function.views, self.bases.clone());
        let tensors_in = |address: u64, bytes: &[u8]| -> Vec<usize> {
            let lies_in = |view: &usize| bases[*view].wrapping_sub(address) < bytes.len() as u64;
            (0..views.len()).filter(|view| matches!(views[*view].space, Space::Tensor(_))).filter(lies_in).collect()
        };
        let tracked = |tenants: &[usize], region, starts_written| {
            let element = tenants.iter().map(|view| views[*view].element.bytes).min().unwrap_or(1);
            Storage::Tracked(Tracked::new(region, element, starts_written))
        };
        for region in regions.read {
            self.house(&tensors_in(region.address, region.bytes), Storage::ReadOnly(region));
        }
        for region in regions.written {
            let tenants = tensors_in(region.address, region.bytes);
            self.house(&tenants, tracked(&tenants, region, true));
        }
        let tenants: Vec<usize> = (0..views.len()).filter(|view| views[*view].space == Space::Workspace).collect();
        self.house(&tenants, tracked(&tenants, regions.workspace, false));
        for (view, bytes) in (0..views.len()).filter(|view| is_shared(&views[*view])).zip(shared) {
            self.house(&[view], tracked(&[view], RegionMut { address: 0, bytes }, false));
        }
    }

    fn house(&mut self, views: &[usize], storage: Storage<'a>) {
        views.iter().for_each(|view| self.homes[*view] = Some(self.storages.len()));
        self.storages.push(storage);
    }

    fn tracked(&mut self, view: usize) -> Option<&mut Tracked<'a>> {
        match &mut self.storages[self.homes[view]?] {
            Storage::Tracked(memory) => Some(memory),
            Storage::ReadOnly(_) => None,
        }
    }

    /// A launch after the first has its number in the last parameter.
    fn begin_launch(&mut self, number: u32) {
        let (1.., Some(Parameter::Index(pass))) = (number, self.function.parameters.last()) else { return };
        self.indices.iter_mut().for_each(|indices| indices[pass.index()] = number.into());
        self.arrivals = Arrivals::default();
        for view in 0..self.homes.len() {
            self.tracked(view).into_iter().for_each(Tracked::settle);
        }
    }

    fn run_block(&mut self, block: u32) -> Result<(), Trap> {
        let function = self.function;
        self.block = block;
        self.epoch = 0;
        self.arrivals.last_at = None;
        for indices in &mut self.indices {
            indices[function.block.index()] = block.into();
        }
        for view in (0..function.views.len()).filter(|view| is_shared(&function.views[*view])) {
            self.tracked(view).into_iter().for_each(Tracked::forget);
        }
        let threads: Vec<usize> = (0..function.threads as usize).collect();
        self.run_all(&function.body, &threads).map(drop)
    }

    fn stamp(&self, thread: usize) -> Stamp {
        Stamp { block: self.block, thread: thread as u16, epoch: self.epoch }
    }

    fn run_all(&mut self, body: &[Statement], active: &[usize]) -> Result<Flow, Trap> {
        for statement in body.iter().take_while(|_| !active.is_empty()) {
            if self.run(statement, active)? == Flow::Leave {
                return Ok(Flow::Leave);
            }
        }
        Ok(Flow::Next)
    }

    fn run(&mut self, statement: &Statement, active: &[usize]) -> Result<Flow, Trap> {
        match statement {
            Statement::Comment(_) | Statement::Lemma(_) | Statement::SendLoads => {}
            Statement::Let(symbol, index, _) => {
                for &thread in active {
                    self.indices[thread][symbol.index()] = self.index(index, thread)?;
                }
            }
            Statement::Clamp(symbol, value, magnitude) => {
                for (&thread, bits) in active.iter().zip(self.values(value, active)?) {
                    let value = scalar::integer(value.ty, bits) as i64;
                    self.indices[thread][symbol.index()] = value.clamp(-magnitude, *magnitude);
                }
            }
            Statement::Declare(local, value) => {
                let length = self.function.locals[*local].length as usize;
                for &thread in active {
                    let value = value.as_ref().map(|value| self.value(value, thread, active)).transpose()?;
                    self.locals[*local][thread * length..][..length].fill(value);
                }
            }
            Statement::Set(place, value) => {
                // Every thread reads before any writes, as a shuffle needs.
                for (&thread, value) in active.iter().zip(self.values(value, active)?) {
                    let slot = self.slot(place, thread)?;
                    self.locals[place.local][slot] = Some(value);
                }
            }
            Statement::Store(access, value) => {
                for (&thread, value) in active.iter().zip(self.values(value, active)?) {
                    self.store(access, value, thread)?;
                }
            }
            Statement::Touch(access, _) => {
                active.iter().try_for_each(|&thread| self.locate(access, thread).map(drop))?
            }
            Statement::If(test, then, otherwise) => {
                let mut sides = [Vec::new(), Vec::new()];
                for (&thread, holds) in active.iter().zip(self.values(test, active)?) {
                    sides[usize::from(holds == 0)].push(thread);
                }
                if self.run_all(then, &sides[0])? == Flow::Leave {
                    return Ok(Flow::Leave);
                }
                return self.run_all(otherwise, &sides[1]);
            }
            Statement::For(variable, kind, body) => return self.run_loop(variable.index(), kind, body, active),
            Statement::Barrier => self.barrier(active)?,
            Statement::Arrive { counter, expected } => {
                self.barrier(active)?;
                return self.arrive(self.index(counter, 0)?, self.index(expected, 0)?);
            }
        }
        Ok(Flow::Next)
    }

    fn run_loop(&mut self, variable: usize, kind: &Loop, body: &[Statement], active: &[usize]) -> Result<Flow, Trap> {
        let mut active = active.to_vec();
        for round in 0.. {
            let mut remaining = Vec::with_capacity(active.len());
            for thread in active {
                let (value, goes_on) = match kind {
                    Loop::Unrolled(count) => (round, round < i64::from(*count)),
                    Loop::Halving { from, .. } => (i64::from(*from) >> round, i64::from(*from) >> round > 0),
                    Loop::Range { start, end, step, .. } => {
                        let value = match (round, self.index(step, thread)?) {
                            (_, ..=0) => return Err("a loop whose step is not positive".into()),
                            (0, _) => self.index(start, thread)?,
                            (_, step) => self.fitting(self.indices[thread][variable].checked_add(step), &"a loop")?,
                        };
                        (value, value < self.index(end, thread)?)
                    }
                };
                self.indices[thread][variable] = value;
                remaining.extend(goes_on.then_some(thread));
            }
            active = remaining;
            if active.is_empty() {
                break;
            }
            if self.run_all(body, &active)? == Flow::Leave {
                return Ok(Flow::Leave);
            }
        }
        Ok(Flow::Next)
    }

    fn barrier(&mut self, active: &[usize]) -> Result<(), Trap> {
        self.epoch += 1;
        match active.len() == self.function.threads as usize {
            true => Ok(()),
            false => Err(format!("a barrier that only {} threads reach", active.len())),
        }
    }

    fn arrive(&mut self, counter: i64, expected: i64) -> Result<Flow, Trap> {
        let view = self.function.views.iter().position(|view| view.space == Space::Workspace);
        let arrived = self.arrivals.left_at.values().filter(|&&left| left == counter).count() as i64;
        let address = self.workspace.wrapping_add((counter as u64).wrapping_mul(4));
        let workspace = view.and_then(|view| self.tracked(view)).ok_or("an arrival with no workspace")?;
        if !(0..WORKSPACE_COUNTER_BYTES as i64 / 4).contains(&counter) {
            return Err(format!("an arrival at counter {counter}, which is out of bounds"));
        }
        let bytes = workspace.counter(address)?;
        let before = bytes.iter().rev().fold(0, |count, &byte| count << 8 | i64::from(byte));
        if before != arrived {
            return Err("a workspace counter that was not zero at the launch".into());
        }
        let last = before + 1 == expected;
        bytes.copy_from_slice(&(if last { 0 } else { before as u32 + 1 }).to_le_bytes());
        if last {
            self.arrivals.last_at = Some(counter);
            return Ok(Flow::Next);
        }
        self.arrivals.left_at.insert(self.block, counter);
        Ok(Flow::Leave)
    }
}
