//! The standardised calls of a run of loci, and where they are missing.

use std::ops::Range;

use faer::MatRef;

use super::slabs::STRIP;
use crate::data::Genotypes;
use crate::data::genotypes::{Calls, ploidies};
use crate::simd::{Isa, Lanes, with_lanes};
use crate::stats::expected::Expected;

/// The lower bit of each 2-bit code.
const LOW_BITS: u64 = 0x5555_5555_5555_5555;

pub struct Columns {
    /// Column after column. Each has the individuals, then any spare rows, and then zeros.
    pub values: Vec<f32>,
    /// The length of a column, in whole strips.
    pub height: usize,
    /// The frequency of each column's allele.
    pub frequencies: Vec<f32>,
    /// What each column's shares were multiplied by.
    pub scales: Vec<f32>,
    n_individuals: usize,
}

/// The square of an allele's scale, from its copies and those of all alleles.
pub fn precision(copies: f32, all: f32) -> f32 {
    2.0 * all / (copies + 1.0)
}

/// How the columns of a locus are scaled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scaling {
    /// Each allele by its frequency with one more copy, as [the parent module](super) describes.
    Tamed,
    /// As Patterson, Price & Reich (2006) do: by [`textbook_scale`].
    Textbook,
}

impl Scaling {
    fn precision(self) -> fn(f32, f32) -> f32 {
        match self {
            Self::Tamed => precision,
            Self::Textbook => |copies, all| if copies > 0.0 { 2.0 * all / copies } else { 0.0 },
        }
    }
}

/// The factor on a locus's centred shares, from the frequencies of its columns. With two alleles an outbred
/// diploid gets a variance of one. With more, the paper takes a diploid's counts as they are.
pub fn textbook_scale(frequencies: &[f32]) -> f32 {
    let seen: Vec<f32> = frequencies.iter().copied().filter(|&f| f > 0.0 && f < 1.0).collect();
    match seen[..] {
        [] => 0.0,
        [f] => (2.0 / (f * (1.0 - f))).sqrt(),
        // The file lists further alleles, which nobody has. Two columns then share the variance.
        [f, other] => (1.0 / (f * other)).sqrt(),
        _ => 2.0,
    }
}

impl Columns {
    /// With room for this many columns, and none yet.
    pub fn empty(n_individuals: usize, spare_rows: usize, columns: usize) -> Self {
        let height = (n_individuals + spare_rows).next_multiple_of(STRIP);
        Self {
            values: Vec::with_capacity(height * columns),
            height,
            frequencies: Vec::new(),
            scales: Vec::new(),
            n_individuals,
        }
    }

    pub fn of(isa: Isa, genotypes: &Genotypes, loci: Range<usize>, spare_rows: usize) -> Self {
        Self::scaled(isa, genotypes, loci, spare_rows, Scaling::Tamed)
    }

    pub fn scaled(
        isa: Isa,
        genotypes: &Genotypes,
        loci: Range<usize>,
        spare_rows: usize,
        scaling: Scaling,
    ) -> Self {
        let (n, precision) = (genotypes.n_individuals(), scaling.precision());
        let width = loci.clone().map(|locus| n_columns(genotypes.n_alleles(locus))).sum();
        let mut columns = Self::empty(n, spare_rows, width);
        if let Some(likelihoods) = genotypes.likelihoods() {
            for locus in loci {
                let expected = Expected::at(likelihoods, locus, precision);
                let column = columns.push(expected.frequency, expected.scale);
                let residuals = expected.residuals(std::iter::repeat_n(0.0, n));
                column.iter_mut().zip(residuals).for_each(|(cell, value)| *cell = value);
            }
            return columns;
        }
        with_lanes!(isa, f32, |simd| simd.run(
            #[inline(always)]
            || {
                for locus in loci {
                    match genotypes.calls(locus) {
                        Calls::Snp(codes) => columns.push_snp(simd, &codes, precision),
                        Calls::Counts(counts) if scaling == Scaling::Textbook => columns.push_shares(&counts),
                        Calls::Counts(counts) => columns.push_counts(&counts),
                    }
                }
            }
        ));
        columns
    }

    /// Individuals x columns.
    pub fn calls(&self) -> MatRef<'_, f32> {
        MatRef::from_column_major_slice(&self.values, self.height, self.frequencies.len())
            .subrows(0, self.n_individuals)
    }

    /// Adds a column of zeros, and returns it.
    #[inline(always)]
    pub fn push(&mut self, frequency: f32, scale: f32) -> &mut [f32] {
        let start = self.values.len();
        self.frequencies.push(frequency);
        self.scales.push(scale);
        self.values.resize(start + self.height, 0.0);
        &mut self.values[start..]
    }

    #[inline(always)]
    fn push_snp<L: Lanes<T = f32>>(&mut self, simd: L, codes: &[u8], precision: fn(f32, f32) -> f32) {
        let n = self.n_individuals;
        let [n_missing, ones, twos] = count_codes(codes, n);
        let (copies, called) = ((ones + 2 * twos) as f32, 2.0 * (n as u32 - n_missing) as f32);
        let all = called.max(1.0);
        let (frequency, scale) =
            (copies / all, (precision(copies, all) + precision(called - copies, all)).sqrt());
        let table = [-frequency * scale, 0.0, (0.5 - frequency) * scale, (1.0 - frequency) * scale];

        let shifts: [u32; 16] = std::array::from_fn(|place| 2 * place as u32);
        let column = self.push(frequency, scale);
        for (index, cells) in column.as_chunks_mut::<32>().0[..n.div_ceil(32)].iter_mut().enumerate() {
            let word = word_of(codes, n, index);
            for lane in (0..32).step_by(L::N) {
                let half = simd.splat_word((word >> (lane / 16 * 32)) as u32);
                let codes = simd.shift_right(half, simd.load_words(&shifts[lane % 16..]));
                simd.store(simd.lookup(table, codes), &mut cells[lane..]);
            }
        }
        column[n..].fill(0.0);
    }

    #[inline(always)]
    fn push_counts(&mut self, counts: &[u8]) {
        let n = self.n_individuals;
        let ploidies = ploidies(counts, n);
        let copies = |row: &[u8]| row.iter().map(|&count| u32::from(count)).sum::<u32>() as f32;
        let totals: Vec<f32> = counts.chunks(n).map(copies).collect();
        let all = totals.iter().sum::<f32>().max(1.0);
        let is_pair = totals.len() == 2;
        for (row, &total) in counts.chunks(n).zip(&totals).skip(is_pair.into()) {
            let other = if is_pair { precision(totals[0], all) } else { 0.0 };
            let (frequency, scale) = (total / all, (precision(total, all) + other).sqrt());
            for ((cell, &count), &ploidy) in self.push(frequency, scale).iter_mut().zip(row).zip(&ploidies) {
                let ploidy = ploidy as f32;
                *cell = (f32::from(count) - ploidy * frequency) * scale / ploidy.max(1.0);
            }
        }
    }

    /// The textbook's columns. A frequency is the mean of the shares, so that ploidies may be mixed.
    #[inline(always)]
    fn push_shares(&mut self, counts: &[u8]) {
        let (n, first) = (self.n_individuals, self.frequencies.len());
        let ploidies = ploidies(counts, n);
        let n_called = ploidies.iter().filter(|&&ploidy| ploidy > 0).count().max(1);
        for row in counts.chunks(n).skip((counts.len() == 2 * n).into()) {
            let column = self.push(0.0, 0.0);
            for ((cell, &count), &ploidy) in column.iter_mut().zip(row).zip(&ploidies) {
                *cell = f32::from(count) / ploidy.max(1) as f32;
            }
            // The columns are whole strips, whose lanes are summed apart.
            let mut sums = [0.0; STRIP];
            for strip in column.as_chunks::<STRIP>().0 {
                sums.iter_mut().zip(strip).for_each(|(sum, &cell)| *sum += f64::from(cell));
            }
            *self.frequencies.last_mut().expect("one was pushed") =
                (sums.iter().sum::<f64>() / n_called as f64) as f32;
        }
        let scale = textbook_scale(&self.frequencies[first..]);
        self.scales[first..].fill(scale);
        for (column, frequency) in self.values.chunks_mut(self.height).zip(&self.frequencies).skip(first) {
            for (cell, &ploidy) in column.iter_mut().zip(&ploidies) {
                *cell = if ploidy > 0 { (*cell - frequency) * scale } else { 0.0 };
            }
        }
    }
}

/// A SNP's missing calls, and those with one copy of the second allele and with two.
#[inline(always)]
pub fn count_codes(codes: &[u8], n: usize) -> [u32; 3] {
    let (mut lows, mut highs, mut twos) = (0, 0, 0);
    for index in 0..n.div_ceil(32) {
        let word = word_of(codes, n, index);
        let (low, high) = (word & LOW_BITS, word >> 1 & LOW_BITS);
        lows += low.count_ones();
        highs += high.count_ones();
        twos += (low & high).count_ones();
    }
    [lows - twos, highs - twos, twos]
}

/// The codes of a SNP's 32 individuals from number `32 * index`, with zeros after the last of the `n`.
#[inline(always)]
fn word_of(codes: &[u8], n: usize, index: usize) -> u64 {
    let bytes = &codes[8 * index..];
    match bytes.first_chunk() {
        Some(&whole) if index < n / 32 => u64::from_le_bytes(whole),
        _ => {
            bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
                & !(u64::MAX << (n % 32 * 2))
        }
    }
}

/// The individuals that have no call, at each of a run of loci.
pub struct Gaps {
    individuals: Vec<u32>,
    /// Each locus's number of alleles, and its part of `individuals`.
    loci: Vec<(usize, Range<usize>)>,
}

impl Gaps {
    pub fn of(genotypes: &Genotypes, run: Range<usize>) -> Self {
        let n = genotypes.n_individuals();
        let (mut individuals, mut loci) = (Vec::new(), Vec::with_capacity(run.len()));
        for locus in run {
            let start = individuals.len();
            match genotypes.calls(locus) {
                Calls::Snp(codes) => {
                    for index in 0..n.div_ceil(32) {
                        let word = word_of(&codes, n, index);
                        let mut missing = word & !(word >> 1) & LOW_BITS;
                        while missing != 0 {
                            individuals.push(32 * index as u32 + missing.trailing_zeros() / 2);
                            missing &= missing - 1;
                        }
                    }
                }
                Calls::Counts(counts) => {
                    let ploidies = (0..).zip(ploidies(&counts, n));
                    individuals.extend(ploidies.filter(|&(_, ploidy)| ploidy == 0).map(|(i, _)| i));
                }
            }
            loci.push((genotypes.n_alleles(locus), start..individuals.len()));
        }
        Self { individuals, loci }
    }

    /// Those of each locus.
    pub fn by_locus(&self) -> Vec<&[u32]> {
        self.repeated(|_| 1)
    }

    /// Those of each locus, once for each of its alleles but one.
    pub fn by_free_allele(&self) -> Vec<&[u32]> {
        self.repeated(|alleles| alleles - 1)
    }

    /// Those of each of the loci's [`Columns`].
    pub fn by_column(&self) -> Vec<&[u32]> {
        self.repeated(n_columns)
    }

    fn repeated(&self, times: fn(usize) -> usize) -> Vec<&[u32]> {
        let loci = self.loci.iter();
        loci.flat_map(|(alleles, part)| std::iter::repeat_n(&self.individuals[part.clone()], times(*alleles)))
            .collect()
    }
}

/// The columns of a locus with this many alleles.
pub fn n_columns(alleles: usize) -> usize {
    if alleles == 2 { 1 } else { alleles }
}
