//! The distinct genotypes of a locus, so that each is scored only once.

use std::collections::HashMap;

use crate::data::Genotypes;
use crate::data::genotypes::Calls;

/// Each allele that a call has, in order, with its copies. A missing call has none.
pub type Genotype = Vec<(usize, u32)>;

pub struct Kinds {
    pub genotypes: Vec<Genotype>,
    /// Each individual's place in `genotypes`.
    pub of_individual: Vec<u32>,
    pub n_alleles: usize,
}

impl Kinds {
    pub fn of(genotypes: &Genotypes, locus: usize) -> Self {
        let n = genotypes.n_individuals();
        match genotypes.calls(locus) {
            Calls::Snp(row) => Self::of_snp(&row, n),
            Calls::Counts(counts) => Self::of_counts(&counts, n),
        }
    }

    /// The kinds are PLINK's codes.
    fn of_snp(row: &[u8], n: usize) -> Self {
        let codes = |&byte: &u8| [0, 2, 4, 6].map(|shift| u32::from(byte) >> shift & 3);
        let mut of_individual = row.iter().map(codes).collect::<Vec<_>>().into_flattened();
        of_individual.truncate(n);
        let genotypes = vec![vec![(0, 2)], vec![], vec![(0, 1), (1, 1)], vec![(1, 2)]];
        Self { genotypes, of_individual, n_alleles: 2 }
    }

    /// All start as one kind, and each allele splits the kinds by its copies.
    fn of_counts(counts: &[u8], n: usize) -> Self {
        let mut genotypes: Vec<Genotype> = vec![Vec::new()];
        let mut of_individual = vec![0u32; n];
        for (allele, row) in counts.chunks(n).enumerate() {
            let n_counts = usize::from(row.iter().copied().fold(0, u8::max)) + 1;
            let mut numbers = vec![u32::MAX; genotypes.len() * n_counts];
            let mut split = Vec::new();
            for (kind, &copies) in of_individual.iter_mut().zip(row) {
                let number = &mut numbers[*kind as usize * n_counts + usize::from(copies)];
                if *number == u32::MAX {
                    *number = split.len() as u32;
                    let mut genotype = genotypes[*kind as usize].clone();
                    genotype.extend((copies > 0).then_some((allele, u32::from(copies))));
                    split.push(genotype);
                }
                *kind = *number;
            }
            genotypes = split;
        }
        Self { genotypes, of_individual, n_alleles: counts.len() / n }
    }

    /// Adds other individuals, whose alleles are at these places among ours, or are new.
    pub fn append(&mut self, other: Self, places: &[Option<usize>]) {
        let mut numbers: HashMap<Genotype, u32> = self.genotypes.iter().cloned().zip(0..).collect();
        let mut renumbered = Vec::with_capacity(other.genotypes.len());
        for mut genotype in other.genotypes {
            for (allele, _) in &mut genotype {
                *allele = places[*allele].unwrap_or(self.n_alleles + *allele);
            }
            genotype.sort_unstable();
            renumbered.push(*numbers.entry(genotype).or_insert_with_key(|genotype| {
                self.genotypes.push(genotype.clone());
                self.genotypes.len() as u32 - 1
            }));
        }
        self.of_individual.extend(other.of_individual.iter().map(|&kind| renumbered[kind as usize]));
        self.n_alleles += other.n_alleles;
    }

    /// The number of alleles in the kinds that somebody carries.
    pub fn n_seen_alleles(&self, is_carried: &[bool]) -> usize {
        let mut is_seen = vec![false; self.n_alleles];
        for (genotype, _) in self.genotypes.iter().zip(is_carried).filter(|(_, carried)| **carried) {
            genotype.iter().for_each(|&(allele, _)| is_seen[allele] = true);
        }
        is_seen.iter().filter(|&&seen| seen).count()
    }
}
