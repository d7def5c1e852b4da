//! Counting each group's alleles at one locus. Call it inside a parallel pass over loci.

use crate::data::Genotypes;
use crate::data::genotypes::Calls;
use crate::simd::{Isa, Lanes, Precision, with_lanes};
use crate::{Error, Result};

/// The low bit of every 2-bit code in a word.
const LOW_BITS: u64 = 0x5555_5555_5555_5555;
/// The individuals whose codes fill two words, and so one word of low bits and one of high bits.
const PLANE_INDIVIDUALS: usize = 64;

/// One group's calls at a locus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupCalls {
    /// The members that have a call.
    pub individuals: u32,
    /// Their called copies.
    pub copies: u32,
    /// The ordered pairs of copies within one call: two for each diploid, and none for a haploid.
    pub own_pairs: u64,
    /// Those of them that are different alleles: two for each heterozygous diploid.
    pub own_differing: u64,
}

/// What [`Membership::count`] found at a locus. Keep one for each thread, and its memory is used again.
#[derive(Clone, Debug, Default)]
pub struct GroupCounts {
    /// Each group's calls.
    pub groups: Vec<GroupCalls>,
    /// Copies, as alleles x groups.
    pub copies: Vec<u32>,
    /// The low and high bits of a SNP row's codes.
    planes: Vec<[u64; 2]>,
    /// For count rows: each individual's copies, and the sum of its squared copies of each allele.
    calls: Vec<[u32; 2]>,
}

impl GroupCounts {
    /// For each allele, every group's copies.
    pub fn alleles(&self) -> std::slice::Chunks<'_, u32> {
        self.copies.chunks(self.groups.len())
    }

    /// The ordered pairs of a group's copies that are different alleles.
    pub fn differing(&self, group: usize) -> f64 {
        let alike: f64 = self.alleles().map(|copies| f64::from(copies[group]).powi(2)).sum();
        f64::from(self.groups[group].copies).powi(2) - alike
    }
}

/// Which individuals are in which group.
pub struct Membership {
    n_individuals: usize,
    /// Each group's individuals.
    members: Vec<Vec<usize>>,
    /// For each group, the planes that hold its members, each with the bits that are theirs.
    masks: Vec<Vec<(usize, u64)>>,
    isa: Isa,
}

impl Membership {
    /// `labels` number each individual's group from 0, and are negative for one that is in none. A group may
    /// be empty.
    pub fn new(genotypes: &Genotypes, labels: &[i64], n_groups: usize) -> Result<Self> {
        let n_individuals = genotypes.n_individuals();
        let fits = labels.len() == n_individuals && labels.iter().all(|&label| label < n_groups as i64);
        Error::require(fits && n_groups > 0, "each individual needs a group, or a negative label")?;
        let mut members = vec![Vec::new(); n_groups];
        let mut masks: Vec<Vec<(usize, u64)>> = vec![Vec::new(); n_groups];
        for (individual, &label) in labels.iter().enumerate() {
            let Ok(group) = usize::try_from(label) else { continue };
            members[group].push(individual);
            // A plane has the first word's individuals in its even bits, and the second's in its odd bits.
            let (plane, place) = (individual / PLANE_INDIVIDUALS, individual % PLANE_INDIVIDUALS);
            let bit = 1 << (2 * (place % 32) + place / 32);
            match masks[group].last_mut() {
                Some((last, mask)) if *last == plane => *mask |= bit,
                _ => masks[group].push((plane, bit)),
            }
        }
        Ok(Self { n_individuals, members, masks, isa: Isa::best() })
    }

    /// The number of groups.
    pub fn n_groups(&self) -> usize {
        self.members.len()
    }

    /// A group's individuals, in ascending order.
    pub fn members(&self, group: usize) -> &[usize] {
        &self.members[group]
    }

    /// Overwrites `counts` with those of a locus. Likelihoods are counted as their likeliest genotypes.
    ///
    /// # Panics
    /// If the genotypes have another number of individuals than those given to [`new`](Self::new).
    pub fn count(&self, genotypes: &Genotypes, locus: usize, counts: &mut GroupCounts) {
        assert_eq!(genotypes.n_individuals(), self.n_individuals, "the same individuals");
        counts.groups.resize(self.n_groups(), GroupCalls::default());
        counts.copies.resize(genotypes.n_alleles(locus) * self.n_groups(), 0);
        match genotypes.calls(locus) {
            // `run` lets the compiler use the CPU's bit-count instruction.
            Calls::Snp(row) => with_lanes!(self.isa, Precision::Single, |simd| simd.run(
                #[inline(always)]
                || self.count_snp(&row, counts)
            )),
            Calls::Counts(rows) => self.count_rows(&rows, counts),
        }
    }

    #[inline(always)]
    fn count_snp(&self, row: &[u8], counts: &mut GroupCounts) {
        let (whole, rest) = row.as_chunks::<16>();
        let mut last = [0; 16];
        last[..rest.len()].copy_from_slice(rest);
        counts.planes.resize(whole.len() + 1, [0; 2]);
        for (planes, bytes) in counts.planes.iter_mut().zip(whole) {
            *planes = split_bits(bytes);
        }
        counts.planes[whole.len()] = split_bits(&last);

        for (group, masks) in self.masks.iter().enumerate() {
            let (mut lows, mut highs, mut both) = (0, 0, 0);
            for &(plane, mask) in masks {
                let [low, high] = counts.planes[plane];
                lows += (low & mask).count_ones();
                highs += (high & mask).count_ones();
                both += (low & high & mask).count_ones();
            }
            // The low bit alone is a missing call, the high bit alone a heterozygote, and both two copies.
            let individuals = self.members[group].len() as u32 - (lows - both);
            let copies = 2 * individuals;
            let own_differing = 2 * u64::from(highs - both);
            counts.groups[group] =
                GroupCalls { individuals, copies, own_pairs: copies.into(), own_differing };
            counts.copies[group] = copies - (highs + both);
            counts.copies[self.n_groups() + group] = highs + both;
        }
    }

    fn count_rows(&self, rows: &[u8], counts: &mut GroupCounts) {
        counts.calls.clear();
        counts.calls.resize(self.n_individuals, [0; 2]);
        for (row, copies) in rows.chunks(self.n_individuals).zip(counts.copies.chunks_mut(self.n_groups())) {
            for (call, &count) in counts.calls.iter_mut().zip(row) {
                *call = [call[0] + u32::from(count), call[1] + u32::from(count).pow(2)];
            }
            for (copies, members) in copies.iter_mut().zip(&self.members) {
                *copies = members.iter().map(|&individual| u32::from(row[individual])).sum();
            }
        }
        for (group, members) in counts.groups.iter_mut().zip(&self.members) {
            *group = GroupCalls::default();
            for &individual in members {
                let [ploidy, alike] = counts.calls[individual];
                let squared = u64::from(ploidy).pow(2);
                group.individuals += u32::from(ploidy > 0);
                group.copies += ploidy;
                group.own_pairs += squared - u64::from(ploidy);
                group.own_differing += squared - u64::from(alike);
            }
        }
    }
}

/// The low bits and the high bits of 64 codes.
#[inline(always)]
fn split_bits(bytes: &[u8; 16]) -> [u64; 2] {
    let codes = u128::from_le_bytes(*bytes);
    let (first, second) = (codes as u64, (codes >> 64) as u64);
    [(first & LOW_BITS) | (second & LOW_BITS) << 1, (first >> 1 & LOW_BITS) | (second & !LOW_BITS)]
}
