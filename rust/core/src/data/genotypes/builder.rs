//! Building genotypes locus by locus.

use std::sync::Arc;

use super::haploids::{called, overlap};
use super::{Backing, CODE_OF_DOSAGE, Genotypes, MAX_ALLELES, MAX_PLOIDY, MISSING, Slot, pack_codes};
use crate::{Error, Result};

/// Collects [`Genotypes`] one locus at a time, storing each in the smallest form that holds it.
pub struct GenotypesBuilder {
    n_individuals: usize,
    slots: Vec<Slot>,
    snps: Vec<u8>,
    counts: Vec<u8>,
    /// Where the latest flags of haploids lie in `counts`, and the flags of those called diploid under them.
    latest_flags: Option<(usize, Vec<u8>)>,
}

impl GenotypesBuilder {
    /// A builder with no loci yet.
    pub fn new(n_individuals: usize) -> Result<Self> {
        if n_individuals == 0 {
            return Err(Error::Invalid("there are no individuals".into()));
        }
        Ok(Self {
            n_individuals,
            slots: Vec::new(),
            snps: Vec::new(),
            counts: Vec::new(),
            latest_flags: None,
        })
    }

    /// An empty builder for the same individuals, to [`append`](Self::append) later.
    pub fn sibling(&self) -> Self {
        Self { slots: Vec::new(), snps: Vec::new(), counts: Vec::new(), latest_flags: None, ..*self }
    }

    pub(crate) fn push_codes(&mut self, codes: &[u8]) {
        assert_eq!(codes.len(), self.n_individuals, "one code per individual");
        self.slots.push(Slot::Snp { offset: self.snps.len() });
        pack_codes(codes, &mut self.snps);
    }

    /// Rows that grow step by step leave their earlier copies with the allocator.
    pub(super) fn reserve_snp_rows(&mut self, n_rows: usize) {
        self.snps.reserve_exact(n_rows * self.n_individuals.div_ceil(4));
    }

    /// Adds a SNP whose codes are already packed.
    pub(super) fn push_snp_row(&mut self, row: &[u8]) {
        self.slots.push(Slot::Snp { offset: self.snps.len() });
        self.snps.extend_from_slice(row);
    }

    /// Adds a locus as count rows, with rows of zeros for `unseen` further alleles.
    pub(super) fn push_count_rows(&mut self, counts: &[u8], unseen: usize) {
        let (offset, alleles) = (self.counts.len(), counts.len() / self.n_individuals + unseen);
        self.counts.extend_from_slice(counts);
        self.counts.resize(offset + alleles * self.n_individuals, 0);
        let slot = Slot::of_counts(offset, &self.counts[offset..], self.n_individuals);
        self.slots.push(slot.expect("fewer than 2^32 alleles"));
    }

    /// Adds a diploid SNP from each individual's copies of the second allele.
    /// Any value but 0, 1 and 2 is a missing call.
    ///
    /// # Panics
    /// If there is not one value per individual.
    pub fn push_dosages(&mut self, dosages: impl IntoIterator<Item = i8>) {
        // Unlike a look-up in the table, this is done for many calls at once.
        const { assert!(matches!(CODE_OF_DOSAGE, [0, 2, 3])) };
        let code = |dosage: i8| match dosage.cast_unsigned() {
            dosage @ 0..=2 => dosage + dosage.min(1),
            _ => MISSING,
        };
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
        let calls = || counts[..n].iter().zip(&counts[n..]);
        let ploidies = || calls().map(|(first, &second)| first.saturating_add(second));
        if alleles > 2 || ploidies().fold(0, u8::max) > 2 {
            return self.push_count_rows(counts, 0);
        }
        // The higher bit of a code says that the second allele is there, and the lower that the first is not.
        let code = |(&first, &second): (&u8, &u8)| 2 * second.min(1) + u8::from(first == 0);
        self.push_codes(&calls().map(code).collect::<Vec<_>>());
        if ploidies().fold(0, |bits, ploidy| bits | ploidy) & 1 == 1 {
            let mut haploids = Vec::new();
            pack_codes(&ploidies().map(|ploidy| ploidy & 1).collect::<Vec<_>>(), &mut haploids);
            self.flag_last_row(&haploids);
        }
    }

    /// Says who is haploid in the SNP row that was added last. It shares the latest flags, unless somebody
    /// has another ploidy than at an earlier locus.
    fn flag_last_row(&mut self, haploids: &[u8]) {
        let offset = self.snps.len() - haploids.len();
        let codes = &self.snps[offset..];
        let diploids = || codes.iter().zip(haploids).map(|(&codes, haploids)| called(codes) & !haploids);
        let agrees = |(flags, known_diploids): &(usize, Vec<u8>)| {
            !overlap(diploids(), &self.counts[*flags..]) && !overlap(haploids.iter().copied(), known_diploids)
        };
        let (flags, mut known_diploids) = self.latest_flags.take().filter(agrees).unwrap_or_else(|| {
            let flags = self.counts.len();
            self.counts.resize(flags + haploids.len(), 0);
            (flags, vec![0; haploids.len()])
        });
        self.counts[flags..].iter_mut().zip(haploids).for_each(|(known, new)| *known |= new);
        known_diploids.iter_mut().zip(diploids()).for_each(|(known, new)| *known |= new);
        self.latest_flags = Some((flags, known_diploids));
        *self.slots.last_mut().expect("a row was added") = Slot::Haploids { offset, flags };
    }

    /// Adds a locus from the allele of each copy, as individuals x ploidy. Negative values are
    /// missing copies. `alleles` lists, in ascending order, the values that get a row.
    pub fn push_copies(&mut self, copies: &[i32], alleles: &[i32]) -> Result<()> {
        let (n, ploidy) = (self.n_individuals, copies.len() / self.n_individuals);
        check_limits(alleles.len(), ploidy)?;
        Error::require(copies.len() == n * ploidy, "every individual needs the same number of copies")?;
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
        self.slots.extend(other.slots.iter().map(|slot| slot.moved(self.snps.len(), self.counts.len())));
        self.snps.extend(other.snps);
        self.counts.extend(other.counts);
    }

    /// The loci added so far. The builder is left empty.
    pub fn finish(&mut self) -> Genotypes {
        let Self { n_individuals, slots, snps, counts, .. } = std::mem::replace(self, self.sibling());
        Genotypes::new(n_individuals, slots, Arc::new(snps), Arc::new(counts), Backing::Memory)
    }
}

/// Refuses a locus that cannot be stored.
pub(super) fn check_limits(n_alleles: usize, ploidy: usize) -> Result<()> {
    if (1..=MAX_PLOIDY).contains(&ploidy) && n_alleles <= MAX_ALLELES {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "a locus has {n_alleles} alleles and a ploidy of {ploidy}, and the limits are {MAX_ALLELES} and \
         {MAX_PLOIDY}. Check that every column holds alleles."
    )))
}
