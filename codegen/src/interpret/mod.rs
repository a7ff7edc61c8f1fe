//! Runs a kernel on the host, with a GPU's grid, block and warp semantics, and traps on what a GPU leaves undefined.
//!
//! A block's threads go in lockstep, a statement at a time, and blocks go one after another in a seeded order. Races
//! are found from the order that barriers and arrivals guarantee, so they show whatever order the threads ran in.

mod evaluate;
mod memory;
mod scalar;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use self::memory::{Arrivals, Stamp, Tracked};
pub use self::memory::{Memory, Region, RegionMut};
use crate::ir::{Function, Loop, Parameter, Space, Statement};
use crate::{Error, Launch, WORKSPACE_COUNTER_BYTES, Width};

type Trap = String;

/// One launch in progress.
struct Machine<'a> {
    function: &'a Function,
    /// The address of each view's first element.
    bases: Vec<u64>,
    input: Region<'a>,
    /// The memory behind each view but the input.
    tracked: Vec<Option<Tracked<'a>>>,
    workspace: u64,
    parameter: u64,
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

pub(crate) fn run(function: &Function, launch: &Launch, memory: Memory<'_>, seed: u64) -> Result<(), Error> {
    let shared = function.views.iter().filter(|view| view.space == Space::Shared);
    let mut shared: Vec<_> = shared.map(|view| vec![0; view.shared_length() * view.element.bytes as usize]).collect();
    let mut machine = Machine::new(function, launch, memory, &mut shared).map_err(Error::Trap)?;
    let mut blocks: Vec<u32> = (0..launch.blocks).collect();
    blocks.shuffle(&mut SmallRng::seed_from_u64(seed));
    blocks
        .into_iter()
        .try_for_each(|block| machine.run_block(block).map_err(|trap| Error::Trap(format!("{trap}, in block {block}"))))
}

impl<'a> Machine<'a> {
    fn new<'m: 'a>(
        function: &'a Function,
        launch: &Launch,
        memory: Memory<'m>,
        shared: &'a mut [Vec<u8>],
    ) -> Result<Self, Trap> {
        let mut arguments = launch.arguments().iter().copied();
        let mut next = || arguments.next().ok_or("the launch has too few arguments for this kernel");
        let index = |bits: u64| if function.width == Width::W32 { (bits as i32).into() } else { bits as i64 };
        let (mut indices, mut divisors) = (vec![0; function.symbols.len()], vec![None; function.symbols.len()]);
        let (mut pointers, mut parameter) = ([0; 4], 0);
        for declared in &function.parameters {
            match declared {
                Parameter::Pointer(space) => pointers[*space as usize] = next()?,
                Parameter::Real => parameter = next()?,
                Parameter::Index(symbol) => indices[symbol.index()] = index(next()?),
                Parameter::Divisor(symbol) => {
                    indices[symbol.index()] = index(next()?);
                    divisors[symbol.index()] = Some((next()?, next()? as u32));
                }
            }
        }
        let workspace = pointers[Space::Workspace as usize];
        pointers[Space::Workspace as usize] = workspace.wrapping_add(WORKSPACE_COUNTER_BYTES as u64);

        let Memory { input, output, workspace: partials } = memory;
        let (mut output, mut partials, mut shared) = (Some(output), Some(partials), shared.iter_mut());
        let tracked = function.views.iter().map(|view| {
            let region = match view.space {
                Space::Input => None,
                Space::Output => output.take(),
                Space::Workspace => partials.take(),
                Space::Shared => shared.next().map(|bytes| RegionMut { address: 0, bytes }),
            };
            region.map(|region| Tracked::new(region, view.element.bytes, view.space == Space::Output))
        });
        let threads = function.threads as usize;
        let mut indices = vec![indices; threads];
        for (thread, indices) in indices.iter_mut().enumerate() {
            indices[function.thread.index()] = thread as i64;
        }
        Ok(Self {
            function,
            bases: function.views.iter().map(|view| pointers[view.space as usize]).collect(),
            input,
            tracked: tracked.collect(),
            workspace,
            parameter,
            divisors,
            indices,
            locals: function.locals.iter().map(|local| vec![None; local.length as usize * threads]).collect(),
            block: 0,
            epoch: 0,
            arrivals: Arrivals::default(),
        })
    }

    fn run_block(&mut self, block: u32) -> Result<(), Trap> {
        let function = self.function;
        (self.block, self.epoch, self.arrivals.last_at) = (block, 0, None);
        for indices in &mut self.indices {
            indices[function.block.index()] = block.into();
        }
        let shared = self.tracked.iter_mut().zip(&function.views).filter(|(_, view)| view.space == Space::Shared);
        shared.filter_map(|(tracked, _)| tracked.as_mut()).for_each(Tracked::forget);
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
            Statement::Comment(_) | Statement::Lemma(_) => {}
            Statement::Let(symbol, index, _) => {
                for &thread in active {
                    self.indices[thread][symbol.index()] = self.index(index, thread)?;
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
                    Loop::Halving(from) => (i64::from(*from) >> round, i64::from(*from) >> round > 0),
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
        let workspace = view.and_then(|view| self.tracked[view].as_mut()).ok_or("an arrival with no workspace")?;
        if !(0..WORKSPACE_COUNTER_BYTES as i64 / 4).contains(&counter) {
            return Err(format!("an arrival at counter {counter}, which is out of bounds"));
        }
        let bytes = workspace.counter(self.workspace.wrapping_add(4 * counter as u64))?;
        let before = bytes.iter().rev().fold(0, |count, &byte| count << 8 | i64::from(byte));
        if before != self.arrivals.left_at.values().filter(|&&left| left == counter).count() as i64 {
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
