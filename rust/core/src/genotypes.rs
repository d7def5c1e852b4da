//! The genotype store, shared by all runs.
//!
//! A locus has two or more alleles and a call has its own ploidy. A biallelic locus whose calls
//! are all diploid or wholly missing is a *SNP row*: 2 bits a genotype, in PLINK's coding. Any
//! other locus is a set of *count rows*, one per allele, with a byte per individual.

use std::ops::Deref;
use std::sync::Arc;

use rayon::prelude::*;

use crate::{Error, Monitor, Result};

/// The most alleles that a locus may have.
pub(crate) const MAX_ALLELES: usize = 1000;
/// PLINK's code of a missing call. 0, 2 and 3 are none, one and two copies of the second allele.
pub(crate) const MISSING: u8 = 1;
/// The code of each number of copies of the second allele.
pub(crate) const CODE_OF_DOSAGE: [u8; 3] = [0, 2, 3];
/// Copies of the first and second allele under each code.
const COPIES_OF_CODE: [[u8; 4]; 2] = [[2, 0, 1, 0], [0, 0, 1, 2]];

pub(crate) fn code_at(row: &[u8], individual: usize) -> u8 {
    (row[individual / 4] >> (2 * (individual % 4))) & 3
}

/// Appends 2-bit codes, four to a byte, with zeros after the last.
pub(crate) fn pack_codes(codes: &[u8], packed: &mut Vec<u8>) {
    let (whole, rest) = codes.as_chunks::<4>();
    packed.extend(whole.iter().map(|c| c[0] | c[1] << 2 | c[2] << 4 | c[3] << 6));
    if !rest.is_empty() {
        packed.push(rest.iter().rev().fold(0, |byte, code| byte << 2 | code));
    }
}

/// Each individual's called copies, from a locus's counts.
pub(crate) fn ploidies(counts: &[u8], n_individuals: usize) -> Vec<u32> {
    let mut ploidies = vec![0; n_individuals];
    for row in counts.chunks(n_individuals) {
        ploidies.iter_mut().zip(row).for_each(|(ploidy, &count)| *ploidy += u32::from(count));
    }
    ploidies
}

/// Where a locus is stored.
#[derive(Clone, Copy, Debug)]
enum Slot {
    Snp { offset: usize },
    Counts { offset: usize, alleles: u32 },
}

/// The stored calls of one locus.
#[derive(Clone, Copy)]
pub(crate) enum Calls<'a> {
    /// 2-bit codes.
    Snp(&'a [u8]),
    /// Alleles x individuals. A missing call has no copies of any allele.
    Counts(&'a [u8]),
}

pub(crate) type Bytes = Arc<dyn Deref<Target = [u8]> + Send + Sync>;

/// Calls of individuals at loci. Cloning and selecting loci share the calls.
#[derive(Clone)]
pub struct Genotypes {
    n_individuals: usize,
    slots: Vec<Slot>,
    snps: Bytes,
    counts: Bytes,
}

impl Genotypes {
    /// SNP rows that lie back to back in `bytes`, after `start` bytes.
    pub(crate) fn from_snp_rows(bytes: Bytes, start: usize, n_individuals: usize, n_loci: usize) -> Self {
        let stride = n_individuals.div_ceil(4);
        let slots = (0..n_loci).map(|l| Slot::Snp { offset: start + l * stride }).collect();
        Self { n_individuals, slots, snps: bytes, counts: Arc::new(Vec::new()) }
    }

    /// The number of individuals.
    pub fn n_individuals(&self) -> usize {
        self.n_individuals
    }

    /// The number of loci.
    pub fn n_loci(&self) -> usize {
        self.slots.len()
    }

    /// The number of alleles of a locus, at least two.
    pub fn n_alleles(&self, locus: usize) -> usize {
        match self.slots[locus] {
            Slot::Snp { .. } => 2,
            Slot::Counts { alleles, .. } => alleles as usize,
        }
    }

    /// Whether a locus is biallelic with only diploid and missing calls: the fast case.
    pub fn is_diploid_snp(&self, locus: usize) -> bool {
        matches!(self.slots[locus], Slot::Snp { .. })
    }

    pub(crate) fn calls(&self, locus: usize) -> Calls<'_> {
        let n = self.n_individuals;
        match self.slots[locus] {
            Slot::Snp { offset } => Calls::Snp(&self.snps[offset..][..n.div_ceil(4)]),
            Slot::Counts { offset, alleles } => Calls::Counts(&self.counts[offset..][..alleles as usize * n]),
        }
    }

    /// Each individual's copies of each allele of a locus, as alleles x individuals.
    pub fn allele_counts(&self, locus: usize) -> Vec<u8> {
        match self.calls(locus) {
            Calls::Counts(counts) => counts.to_vec(),
            Calls::Snp(row) => {
                let n = self.n_individuals;
                let mut counts = Vec::with_capacity(2 * n + 3);
                for (allele, copies) in COPIES_OF_CODE.iter().enumerate() {
                    for byte in row {
                        counts.extend([0, 2, 4, 6].map(|shift| copies[usize::from(byte >> shift & 3)]));
                    }
                    counts.truncate((allele + 1) * n);
                }
                counts
            }
        }
    }

    /// The given loci, in the given order.
    pub fn select_loci(&self, loci: &[usize]) -> Result<Self> {
        check_indices(loci, self.n_loci(), "locus")?;
        let slots = loci.iter().map(|&l| self.slots[l]).collect();
        Ok(Self { slots, snps: self.snps.clone(), counts: self.counts.clone(), ..*self })
    }

    /// A copy with the given individuals, in the given order.
    pub fn select_individuals(&self, individuals: &[usize], monitor: &Monitor) -> Result<Self> {
        check_indices(individuals, self.n_individuals, "individual")?;
        self.rebuild(individuals.len(), monitor, |builder, locus| match self.calls(locus) {
            Calls::Snp(row) => {
                builder.push_codes(&individuals.iter().map(|&i| code_at(row, i)).collect::<Vec<_>>());
            }
            Calls::Counts(counts) => {
                let rows = counts.chunks(self.n_individuals);
                builder.push_counts(
                    &rows.flat_map(|row| individuals.iter().map(|&i| row[i])).collect::<Vec<_>>(),
                );
            }
        })
    }

    /// A copy in which the calls where `observed(individual, locus)` is false are missing.
    pub fn masked(&self, observed: impl Fn(usize, usize) -> bool + Sync, monitor: &Monitor) -> Result<Self> {
        self.rebuild(self.n_individuals, monitor, |builder, locus| {
            let mut counts = self.allele_counts(locus);
            for row in counts.chunks_mut(self.n_individuals) {
                for (i, count) in row.iter_mut().enumerate() {
                    *count *= u8::from(observed(i, locus));
                }
            }
            builder.push_counts(&counts);
        })
    }

    /// The loci at which two or more alleles were seen, with only those alleles.
    ///
    /// In a Bayesian model every cluster would pay for predicting an allele that is never seen, so
    /// such alleles would vote for a small K.
    pub fn varying(&self, monitor: &Monitor) -> Result<Self> {
        let n = self.n_individuals;
        let totals = self.locus_totals(monitor)?;
        let loci: Vec<usize> =
            (0..self.n_loci()).filter(|&l| totals[l].major_copies < totals[l].copies).collect();
        let varying = self.select_loci(&loci)?;
        if loci.iter().all(|&locus| self.n_alleles(locus) == 2) {
            return Ok(varying);
        }
        varying.rebuild(n, monitor, |builder, locus| {
            let counts = varying.allele_counts(locus);
            let seen: Vec<&[u8]> =
                counts.chunks(n).filter(|row| row.iter().any(|&count| count > 0)).collect();
            builder.push_counts(&seen.concat());
        })
    }

    fn rebuild(
        &self,
        n_individuals: usize,
        monitor: &Monitor,
        push: impl Fn(&mut GenotypesBuilder, usize) + Sync,
    ) -> Result<Self> {
        const LOCI_PER_TASK: usize = 256;
        let mut whole = GenotypesBuilder::new(n_individuals)?;
        let firsts: Vec<usize> = (0..self.n_loci()).step_by(LOCI_PER_TASK).collect();
        // Batches keep the second copy, held by the parts, small.
        for batch in firsts.chunks(64) {
            monitor.check()?;
            let parts = batch.par_iter().map(|&first| {
                let mut part = whole.sibling();
                (first..self.n_loci().min(first + LOCI_PER_TASK)).for_each(|l| push(&mut part, l));
                part
            });
            parts.collect::<Vec<_>>().into_iter().for_each(|part| whole.append(part));
        }
        Ok(whole.finish())
    }
}

fn check_indices(indices: &[usize], len: usize, what: &str) -> Result<()> {
    match indices.iter().find(|&&index| index >= len) {
        Some(index) => Err(Error::Invalid(format!("there is no {what} {index}: the data have {len}"))),
        None => Ok(()),
    }
}

/// Collects [`Genotypes`] one locus at a time, storing each in the smallest form that holds it.
pub struct GenotypesBuilder {
    n_individuals: usize,
    slots: Vec<Slot>,
    snps: Vec<u8>,
    counts: Vec<u8>,
}

impl GenotypesBuilder {
    /// A builder with no loci yet.
    pub fn new(n_individuals: usize) -> Result<Self> {
        if n_individuals == 0 {
            return Err(Error::Invalid("there are no individuals".into()));
        }
        Ok(Self { n_individuals, slots: Vec::new(), snps: Vec::new(), counts: Vec::new() })
    }

    /// An empty builder for the same individuals, to [`append`](Self::append) later.
    pub fn sibling(&self) -> Self {
        Self { slots: Vec::new(), snps: Vec::new(), counts: Vec::new(), ..*self }
    }

    pub(crate) fn push_codes(&mut self, codes: &[u8]) {
        assert_eq!(codes.len(), self.n_individuals, "one code per individual");
        self.slots.push(Slot::Snp { offset: self.snps.len() });
        pack_codes(codes, &mut self.snps);
    }

    /// Adds a diploid SNP from each individual's copies of the second allele.
    /// Any value but 0, 1 and 2 is a missing call.
    ///
    /// # Panics
    /// If there is not one value per individual.
    pub fn push_dosages(&mut self, dosages: impl IntoIterator<Item = i8>) {
        let code = |dosage: i8| CODE_OF_DOSAGE.get(dosage as usize).copied().unwrap_or(MISSING);
        self.push_codes(&dosages.into_iter().map(code).collect::<Vec<_>>());
    }

    /// Adds a locus from each individual's copies of each allele, as alleles x individuals.
    ///
    /// # Panics
    /// If `counts` is not two or more whole rows.
    pub fn push_counts(&mut self, counts: &[u8]) {
        let n = self.n_individuals;
        let alleles = counts.len() / n;
        assert!(alleles >= 2 && counts.len() == alleles * n, "two or more whole rows");
        let pairs = || counts[..n].iter().zip(&counts[n..]).map(|(&a, &b)| (u16::from(a) + u16::from(b), b));
        if alleles == 2 && pairs().all(|(ploidy, _)| ploidy == 0 || ploidy == 2) {
            self.push_dosages(pairs().map(|(ploidy, second)| if ploidy == 0 { -1 } else { second as i8 }));
        } else {
            self.slots.push(Slot::Counts { offset: self.counts.len(), alleles: alleles as u32 });
            self.counts.extend_from_slice(counts);
        }
    }

    /// Adds a locus from the allele of each copy, as individuals x ploidy. Negative values are
    /// missing copies. `alleles` lists, in ascending order, the values that get a row.
    pub fn push_copies(&mut self, copies: &[i32], alleles: &[i32]) -> Result<()> {
        let (n, ploidy) = (self.n_individuals, copies.len() / self.n_individuals);
        if !(1..=255).contains(&ploidy) || copies.len() != n * ploidy || alleles.len() > MAX_ALLELES {
            return Err(Error::Invalid(format!(
                "a locus has {} alleles and a ploidy of {ploidy}, and the limits are {MAX_ALLELES} and 255. \
                 Check that every column holds alleles.",
                alleles.len()
            )));
        }
        let mut counts = vec![0; alleles.len().max(2) * n];
        for (individual, call) in copies.chunks(ploidy).enumerate() {
            for row in call.iter().filter_map(|copy| alleles.binary_search(copy).ok()) {
                counts[row * n + individual] += 1;
            }
        }
        self.push_counts(&counts);
        Ok(())
    }

    /// Adds the loci of another builder.
    ///
    /// # Panics
    /// If it has another number of individuals.
    pub fn append(&mut self, other: Self) {
        assert_eq!(other.n_individuals, self.n_individuals, "the same individuals");
        self.slots.extend(other.slots.iter().map(|&slot| match slot {
            Slot::Snp { offset } => Slot::Snp { offset: offset + self.snps.len() },
            Slot::Counts { offset, alleles } => Slot::Counts { offset: offset + self.counts.len(), alleles },
        }));
        self.snps.extend(other.snps);
        self.counts.extend(other.counts);
    }

    /// The loci added so far. The builder is left empty.
    pub fn finish(&mut self) -> Genotypes {
        let Self { n_individuals, slots, snps, counts } = std::mem::replace(self, self.sibling());
        Genotypes { n_individuals, slots, snps: Arc::new(snps), counts: Arc::new(counts) }
    }
}
