//! An input as rows of lines. In a line the results follow one another, each with one element or a short run.

use symshape::{SymBool, SymInt};

use crate::dimension::{self, Dimension};
use crate::planner::walk::Walk;

#[derive(Clone)]
pub(super) struct Lines<'a> {
    pub walk: &'a Walk,
    /// The elements of one load.
    pub vector: i64,
    /// The kept dimensions, and the first of those that make up a line.
    pub kept: Vec<Dimension>,
    pub axis: usize,
    /// The reduced dimensions: those of the rows, of which there is at least one, and the run if there is one.
    pub down: Vec<Dimension>,
    pub run: &'a [Dimension],
    /// How far one result reaches in a row.
    pub reach: SymInt,
    pub is_joined: bool,
    /// Whether a thread takes the innermost dimension of rows as a sheet of its own, and not all as one.
    pub has_sheets: bool,
}

impl<'a> Lines<'a> {
    /// Lines of the kept dimensions from `axis` on, or else of one result each: in one sheet, and in several if they may be.
    pub fn new(walk: &'a Walk, vector: i64, axis: Option<usize>, has_run: bool) -> Vec<Self> {
        let (down, run) = walk.reduced.split_at(walk.reduced.len() - usize::from(has_run));
        let reach = dimension::span(run, walk.lead);
        let mut kept = walk.kept.clone();
        kept.extend(axis.is_none().then(|| walk.still(1).with_step(walk.lead, &reach)));
        let axis = axis.unwrap_or(walk.kept.len());
        let one =
            Self { walk, vector, kept, axis, down: down.to_vec(), run, reach, is_joined: false, has_sheets: false };
        let several = (down.len() > 1).then(|| Self { has_sheets: true, ..one.clone() });
        [one].into_iter().chain(several).collect()
    }

    /// The same input with a vector's worth of rows taken as one, which makes them whole vectors.
    pub fn joined(&self) -> Self {
        let (row, mut down) = (self.row(), self.sheets().to_vec());
        let pitch = self.pitch() * self.vector;
        down.push(Dimension { size: row.size.ceil_div(self.vector), ..row.clone() }.with_step(self.walk.lead, pitch));
        Self { down, reach: self.pitch() * (self.vector - 1) + &self.reach, is_joined: true, ..self.clone() }
    }

    pub fn outer(&self) -> &[Dimension] {
        &self.kept[..self.axis]
    }

    /// The results of a line.
    pub fn length(&self) -> SymInt {
        dimension::numel(&self.kept[self.axis..])
    }

    /// From one of those to the next.
    pub fn step(&self) -> &SymInt {
        &self.kept[self.kept.len() - 1][self.walk.lead]
    }

    /// The innermost dimension of rows.
    pub fn row(&self) -> &Dimension {
        &self.down[self.down.len() - 1]
    }

    /// The others.
    pub fn sheets(&self) -> &[Dimension] {
        &self.down[..self.down.len() - 1]
    }

    /// The rows of a sheet.
    pub fn rows(&self) -> SymInt {
        if self.has_sheets { self.row().size.clone() } else { dimension::numel(&self.down) }
    }

    /// From one row to the next.
    pub fn pitch(&self) -> &SymInt {
        &self.row()[self.walk.lead]
    }

    /// How far so many results reach.
    pub fn extent(&self, results: &SymInt) -> SymInt {
        (results - 1) * self.step() + &self.reach
    }

    pub fn bytes(&self, elements: &SymInt) -> SymInt {
        elements * self.walk[self.walk.lead].size()
    }

    pub fn is_multiple(&self, elements: &SymInt) -> SymBool {
        (elements % self.vector).sym_eq(0)
    }

    /// The fewest steps along `dimension` that make whole vectors.
    pub fn period_of(&self, dimension: &Dimension) -> SymInt {
        let step = &dimension[self.walk.lead];
        let periods = (0..self.vector.ilog2()).rev().map(|exponent| 1_i64 << exponent);
        periods.fold(self.vector.into(), |longer, period| self.is_multiple(&(step * period)).select(period, longer))
    }

    /// Likewise for rows. If joined, the last but one may be cut short too, so it must be some thread's last.
    pub fn row_period(&self) -> SymInt {
        if self.is_joined { 2.into() } else { self.period_of(self.row()) }
    }

    /// The teams of a tile are a multiple of this, so that a thread's rows, and its sheets, are whole periods apart.
    pub fn period(&self) -> SymInt {
        let sheets = self.sheets().last().filter(|_| self.has_sheets);
        let across = sheets.map(|inner| self.period_of(inner).sym_min(dimension::numel(self.sheets())));
        across.unwrap_or(1.into()) * self.row_period()
    }

    /// That such rows start at one place in a vector, and that only a sheet's first and last can be cut short.
    pub fn keep_their_places(&self) -> SymBool {
        let lead = self.walk.lead;
        let jumps = |dimensions: &[Dimension]| -> Vec<SymInt> {
            dimensions.windows(2).map(|pair| &pair[0][lead] - &pair[1].size * &pair[1][lead]).collect()
        };
        let jumps = jumps(if self.has_sheets { self.sheets() } else { &self.down });
        let mut conditions = Vec::from_iter(jumps.iter().map(|jump| self.is_multiple(jump)));
        if !self.has_sheets && self.down.len() > 1 {
            conditions.extend(jumps.iter().map(|jump| jump.ge(0)));
            conditions.extend(self.is_joined.then(|| self.is_multiple(&self.walk.reduced[self.down.len() - 1].size)));
        }
        SymBool::all(conditions) & self.pitch().ge(1)
    }

    /// That every line starts on a vector.
    pub fn are_aligned(&self) -> SymBool {
        let lead = self.walk.lead;
        let steps = self.outer().iter().chain(&self.down).map(|dimension| &dimension[lead]);
        SymBool::all(self.walk[lead].aligned(self.vector as u32, steps))
    }

    /// That every line also ends on one.
    pub fn are_whole(&self) -> SymBool {
        let is_dense = SymBool::from(!self.is_joined) & self.step().sym_eq(&self.reach);
        self.are_aligned() & is_dense & self.is_multiple(&self.extent(&self.length()))
    }
}
