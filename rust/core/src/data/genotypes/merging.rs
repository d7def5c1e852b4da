//! The individuals of several data sets, at loci that have already been matched.

use rayon::prelude::*;

use super::builder::check_limits;
use super::{Genotypes, GenotypesBuilder};
use crate::data::LikelihoodsBuilder;
use crate::data::likelihoods::Triple;
use crate::{Error, Monitor, Result};

/// The likelihoods of this many loci are one task, and as many tasks are one batch.
const TASK_LOCI: usize = 64;

/// One data set, and where its alleles go.
struct Part<'a> {
    genotypes: &'a Genotypes,
    places: &'a [usize],
    /// Where each locus starts in `places`, and at last where they end.
    starts: Vec<usize>,
}

impl<'a> Part<'a> {
    fn new(genotypes: &'a Genotypes, places: &'a [usize], n_alleles: &[usize]) -> Result<Self> {
        Error::require(genotypes.n_loci() == n_alleles.len(), "the data sets need the same loci")?;
        let mut starts = vec![0];
        (0..n_alleles.len()).for_each(|locus| starts.push(starts[locus] + genotypes.n_alleles(locus)));
        Error::require(starts[n_alleles.len()] == places.len(), "each allele needs a place")?;
        let part = Self { genotypes, places, starts };
        let fit = |locus: usize| part.places(locus).iter().all(|&place| place < n_alleles[locus]);
        Error::require((0..n_alleles.len()).all(fit), "an allele's place is beyond its locus")?;
        Ok(part)
    }

    fn places(&self, locus: usize) -> &[usize] {
        &self.places[self.starts[locus]..self.starts[locus + 1]]
    }

    /// Its SNP row, and whether the alleles change places.
    fn snp_row(&self, locus: usize) -> Option<(Vec<u8>, bool)> {
        match (self.genotypes.snp_codes(locus)?, self.places(locus)) {
            (row, [0, 1]) => Some((row.into_owned(), false)),
            (row, [1, 0]) => Some((row.into_owned(), true)),
            _ => None,
        }
    }

    /// Adds its copies to those of all, as alleles x `n_individuals`, from the individual `first` on.
    fn add_counts(&self, locus: usize, all: &mut [u8], n_individuals: usize, first: usize) {
        let counts = self.genotypes.allele_counts(locus);
        for (row, &place) in counts.chunks(self.genotypes.n_individuals).zip(self.places(locus)) {
            let cells = all[place * n_individuals + first..].iter_mut();
            cells.zip(row).for_each(|(cell, &count)| *cell = cell.saturating_add(count));
        }
    }

    /// A diploid call is certain, and a haploid one is as a single read without error.
    fn push_triples(&self, locus: usize, triples: &mut Vec<Triple>) -> Result<()> {
        if let Some(own) = self.genotypes.triples(locus) {
            let is_swapped = self.places(locus)[0] == 1;
            triples.extend(own.map(|[x0, x1, x2]| if is_swapped { [x2, x1, x0] } else { [x0, x1, x2] }));
            return Ok(());
        }
        let n = self.genotypes.n_individuals;
        let mut counts = vec![0; 2 * n];
        self.add_counts(locus, &mut counts, n, 0);
        for call in counts[..n].iter().zip(&counts[n..]) {
            triples.push(match call {
                (0, 0) => [1.0; 3],
                (2, 0) => [1.0, 0.0, 0.0],
                (1, 1) => [0.0, 1.0, 0.0],
                (0, 2) => [0.0, 0.0, 1.0],
                (1, 0) => [1.0, 0.5, 0.0],
                (0, 1) => [0.0, 0.5, 1.0],
                _ => return Err(Error::PolyploidsAmongLikelihoods),
            });
        }
        Ok(())
    }
}

impl Genotypes {
    /// The individuals of all the data sets, in order. If any has likelihoods, so has the result.
    ///
    /// The data sets have the same loci in the same order, which in the result have `n_alleles`. With each
    /// comes the place of each of its alleles among those of its locus, locus after locus.
    pub fn merge(sets: &[(Self, Vec<usize>)], n_alleles: &[usize], monitor: &Monitor) -> Result<Self> {
        let parts = sets.iter().map(|(genotypes, places)| Part::new(genotypes, places, n_alleles));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        Error::require(!parts.is_empty() && n_alleles.iter().all(|&n| n > 1), "there is nothing to merge")?;
        check_limits(n_alleles.iter().copied().max().unwrap_or(2), 1)?;
        let n_individuals = parts.iter().map(|part| part.genotypes.n_individuals).sum();
        if parts.iter().any(|part| part.genotypes.has_likelihoods()) {
            Error::require(n_alleles.iter().all(|&n| n == 2), "likelihoods are of two alleles")?;
            return merge_likelihoods(&parts, n_individuals, monitor);
        }
        let push = |builder: &mut GenotypesBuilder, locus: usize| match join_snp_rows(
            &parts,
            locus,
            n_individuals,
        ) {
            Some(row) if n_alleles[locus] == 2 => builder.push_snp_row(&row),
            _ => {
                let mut counts = vec![0; n_alleles[locus] * n_individuals];
                let mut first = 0;
                for part in &parts {
                    part.add_counts(locus, &mut counts, n_individuals, first);
                    first += part.genotypes.n_individuals;
                }
                builder.push_counts(&counts);
            }
        };
        parts[0].genotypes.rebuild(n_individuals, monitor, push)
    }
}

/// The parts' SNP rows as one, without unpacking them. `None` if any has other rows.
fn join_snp_rows(parts: &[Part], locus: usize, n_individuals: usize) -> Option<Vec<u8>> {
    let mut joined = vec![0; n_individuals.div_ceil(4) + 1];
    let mut first = 0;
    for part in parts {
        let n = part.genotypes.n_individuals;
        let (mut row, is_swapped) = part.snp_row(locus)?;
        if is_swapped {
            // The homozygotes are the codes whose two bits are alike.
            row.iter_mut().for_each(|byte| *byte ^= (!(*byte ^ *byte >> 1) & 0x55) * 3);
        }
        // The spare bits of the last byte are the writer's choice.
        row[n.div_ceil(4) - 1] &= u8::MAX >> (2 * (n.next_multiple_of(4) - n));
        let shifted = |byte: &u8| (u16::from(*byte) << (2 * (first % 4))).to_le_bytes();
        for half in 0..2 {
            let cells = joined[first / 4 + half..].iter_mut();
            cells.zip(&row).for_each(|(cell, byte)| *cell |= shifted(byte)[half]);
        }
        first += n;
    }
    joined.pop();
    Some(joined)
}

fn merge_likelihoods(parts: &[Part], n_individuals: usize, monitor: &Monitor) -> Result<Genotypes> {
    let mut whole = LikelihoodsBuilder::new(n_individuals)?;
    let loci: Vec<usize> = (0..parts[0].genotypes.n_loci()).collect();
    for batch in loci.chunks(TASK_LOCI * TASK_LOCI) {
        let task = |loci: &[usize]| {
            monitor.check()?;
            let (mut builder, mut triples) = (whole.sibling(), Vec::new());
            for &locus in loci {
                triples.clear();
                parts.iter().try_for_each(|part| part.push_triples(locus, &mut triples))?;
                builder.push(&triples).map_err(|_| Error::Invalid("the likelihoods are damaged".into()))?;
            }
            Ok(builder)
        };
        let builders = batch.par_chunks(TASK_LOCI).map(task).collect::<Result<Vec<_>>>()?;
        builders.into_iter().for_each(|builder| whole.append(builder));
    }
    Ok(whole.finish())
}
