//! Genotypes from a whole table of small numbers, on the current rayon pool.
//!
//! The table may lie in memory either way round, so it is fetched through a function. That function is
//! given a range of loci, and fills a buffer with their loci x ploidy x individuals numbers.

use std::ops::Range;

use rayon::prelude::*;

use super::{Genotypes, GenotypesBuilder};
use crate::{Error, Monitor, Result};

/// Loci are fetched this many at a time. They span a few cache lines of an individual's row.
const BLOCK_LOCI: usize = 64;
/// A thread takes about this many numbers at a time. A few milliseconds' work.
const BATCH_CELLS: usize = 1 << 19;
/// How many values a 16-bit code can have.
const N_CODES: usize = 1 << 16;
/// What a missing copy adds to a diploid's dosage, so that the sum shows how many are missing.
const ABSENT: i8 = 4;

/// The size of a table of calls.
#[derive(Clone, Copy)]
pub struct TableShape {
    /// The number of individuals.
    pub n_individuals: usize,
    /// The number of loci.
    pub n_loci: usize,
    /// The numbers for each individual at each locus.
    pub depth: usize,
}

impl TableShape {
    /// Has `push` add each locus to a builder. It gets a state for each batch of loci, which `end` sums up.
    fn build<State, End: Send>(
        self,
        fetch: impl Fn(Range<usize>, &mut [i16]) + Sync,
        start: impl Fn() -> State + Sync,
        push: impl Fn(&mut State, &mut GenotypesBuilder, &[i16]) -> Result<()> + Sync,
        end: impl Fn(State) -> End + Sync,
        monitor: &Monitor,
    ) -> Result<(Genotypes, Vec<End>)> {
        let mut whole = GenotypesBuilder::new(self.n_individuals)?;
        let per_locus = self.n_individuals * self.depth;
        let batch_loci = BATCH_CELLS.div_ceil(per_locus).next_multiple_of(BLOCK_LOCI);
        let build_batch = |batch: usize| {
            monitor.check()?;
            let (mut builder, mut state, mut block) = (whole.sibling(), start(), Vec::new());
            let stop = self.n_loci.min((batch + 1) * batch_loci);
            for first in (batch * batch_loci..stop).step_by(BLOCK_LOCI) {
                let loci = first..stop.min(first + BLOCK_LOCI);
                block.resize(loci.len() * per_locus, 0);
                fetch(loci, &mut block);
                block.chunks(per_locus).try_for_each(|locus| push(&mut state, &mut builder, locus))?;
            }
            Ok((builder, end(state)))
        };
        let batches: Vec<Result<_>> =
            (0..self.n_loci.div_ceil(batch_loci)).into_par_iter().map(build_batch).collect();
        let mut ends = Vec::new();
        for batch in batches {
            let (builder, end) = batch?;
            whole.append(builder);
            ends.push(end);
        }
        Ok((whole.finish(), ends))
    }
}

impl Genotypes {
    /// Diploid SNPs from the copies of the second allele. Any value but 0, 1 and 2 is a missing call.
    pub fn from_dosage_table(
        shape: TableShape,
        fetch: impl Fn(Range<usize>, &mut [i16]) + Sync,
        monitor: &Monitor,
    ) -> Result<Self> {
        Error::require(shape.depth == 1, "one dosage per individual and locus is needed")?;
        let push = |_: &mut (), builder: &mut GenotypesBuilder, dosages: &[i16]| {
            builder.push_dosages(dosages.iter().map(|&dosage| dosage.clamp(-1, 3) as i8));
            Ok(())
        };
        Ok(shape.build(fetch, || (), push, drop, monitor)?.0)
    }

    /// Any loci, from codes that stand for one allele copy each, or for several. `allele_of` has a list for
    /// each of those copies, with each code's allele, or a negative number for a missing copy. A code that
    /// it lacks is a missing copy too.
    ///
    /// Also returns the alleles of one locus after another, ascending, with -1 for any that a locus
    /// needs to have two.
    pub fn from_label_table(
        shape: TableShape,
        fetch: impl Fn(Range<usize>, &mut [i16]) + Sync,
        allele_of: &[Vec<i32>],
        monitor: &Monitor,
    ) -> Result<(Self, Vec<i32>)> {
        Error::require(shape.depth * allele_of.len() > 0, "a call needs at least one copy")?;
        let start = || Labelled::new(allele_of, shape.n_individuals);
        let (genotypes, alleles) =
            shape.build(fetch, start, Labelled::push, |state| state.listed, monitor)?;
        Ok((genotypes, alleles.concat()))
    }
}

/// Turns one locus after another from codes into calls.
struct Labelled<'a> {
    allele_of: &'a [Vec<i32>],
    n_individuals: usize,
    /// The alleles of all the loci so far.
    listed: Vec<i32>,
    // The rest describe the locus in hand, and are kept only to save allocating them again.
    codes: Vec<i16>,
    alleles: Vec<i32>,
    dosages: Vec<i8>,
    counts: Vec<u8>,
    is_seen: Box<[bool; N_CODES]>,
    /// For each list of `allele_of`, each code's place among `alleles`, or -1.
    row_of: Vec<Vec<i16>>,
    /// What each code adds to a diploid's dosage.
    share_of: Box<[i8; N_CODES]>,
}

fn index(code: i16) -> usize {
    code.cast_unsigned().into()
}

impl<'a> Labelled<'a> {
    fn new(allele_of: &'a [Vec<i32>], n_individuals: usize) -> Self {
        Self {
            allele_of,
            n_individuals,
            listed: Vec::new(),
            codes: Vec::new(),
            alleles: Vec::new(),
            dosages: Vec::new(),
            counts: Vec::new(),
            is_seen: vec![false; N_CODES].try_into().expect("the same length"),
            row_of: allele_of.iter().map(|alleles| vec![0; alleles.len()]).collect(),
            share_of: vec![0; N_CODES].try_into().expect("the same length"),
        }
    }

    /// Adds a locus, given as depth x individuals codes.
    fn push(&mut self, builder: &mut GenotypesBuilder, cells: &[i16]) -> Result<()> {
        let n = self.n_individuals;
        let ploidy = cells.len() / n * self.allele_of.len();
        self.find_alleles(cells);
        super::builder::check_limits(self.alleles.len(), ploidy)?;
        self.alleles.resize(self.alleles.len().max(2), -1);
        self.listed.extend(&self.alleles);

        if self.alleles.len() == 2 && ploidy == 2 && self.find_dosages(cells) {
            builder.push_dosages(self.dosages.iter().copied());
            return Ok(());
        }
        self.counts.clear();
        self.counts.resize(self.alleles.len() * n, 0);
        for row_of in &self.row_of {
            for codes in cells.chunks(n) {
                for (individual, &code) in codes.iter().enumerate() {
                    if let Some(row) = row(row_of, code) {
                        self.counts[row * n + individual] += 1;
                    }
                }
            }
        }
        builder.push_counts(&self.counts);
        Ok(())
    }

    fn find_alleles(&mut self, cells: &[i16]) {
        self.codes.clear();
        let is_seen = &mut *self.is_seen;
        for &code in cells {
            if !is_seen[index(code)] {
                is_seen[index(code)] = true;
                self.codes.push(code);
            }
        }
        self.codes.iter().for_each(|&code| is_seen[index(code)] = false);
        self.alleles.clear();
        for allele_of in self.allele_of {
            let alleles = self.codes.iter().filter_map(|&code| allele_of.get(index(code)));
            self.alleles.extend(alleles.filter(|&&allele| allele >= 0));
        }
        self.alleles.sort_unstable();
        self.alleles.dedup();
        for (allele_of, row_of) in self.allele_of.iter().zip(&mut self.row_of) {
            for code in self.codes.iter().map(|&code| index(code)).filter(|&code| code < allele_of.len()) {
                row_of[code] = self.alleles.binary_search(&allele_of[code]).map_or(-1, |row| row as i16);
            }
        }
    }

    /// For a diploid SNP. False if a call has only one of its copies, which a dosage cannot say.
    fn find_dosages(&mut self, cells: &[i16]) -> bool {
        let share_of = &mut *self.share_of;
        for &code in &self.codes {
            let shares = self.row_of.iter().map(|row_of| row(row_of, code).map_or(ABSENT, |row| row as i8));
            share_of[index(code)] = shares.sum();
        }
        let share = |&code: &i16| share_of[index(code)];
        self.dosages.clear();
        match cells.split_at(self.n_individuals) {
            (calls, []) => self.dosages.extend(calls.iter().map(share)),
            (first, second) => {
                self.dosages.extend(first.iter().zip(second).map(|(a, b)| share(a) + share(b)))
            }
        }
        self.dosages.iter().fold(0, |bits, dosage| bits | dosage) & ABSENT == 0
    }
}

/// The place of a code's allele among those of the locus, unless the copy is missing.
fn row(row_of: &[i16], code: i16) -> Option<usize> {
    usize::try_from(*row_of.get(index(code))?).ok()
}
