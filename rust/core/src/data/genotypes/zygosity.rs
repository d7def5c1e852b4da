//! Which individuals have heterozygous calls, and how many. Haploids that are written as diploids have none.

use rayon::prelude::*;

use super::haploids::{called, heterozygous};
use super::{Genotypes, Stored, code_at};
use crate::{Monitor, Result};

/// Loci between checks for cancellation, and in a thread's task. A byte can count them.
const BATCH_LOCI: usize = u8::MAX as usize;
/// Expectations are summed as whole multiples of one over this, so that the order cannot change them.
const UNITS: f64 = (1 << 24) as f64;

impl Genotypes {
    /// The individuals that have diploid calls, and none that is heterozygous or of a higher ploidy.
    ///
    /// The search ends once everybody has had such a call, so ordinary data are hardly read.
    pub fn homozygous_diploids(&self, monitor: &Monitor) -> Result<Vec<usize>> {
        let n = self.n_individuals;
        let mut left: Vec<usize> = (0..n).collect();
        // Flags in the layout of a SNP row, so that a byte's four calls are looked at together.
        let (mut is_ruled_out, mut is_diploid) = (vec![0; n.div_ceil(4)], vec![0; n.div_ceil(4)]);
        let no_flags = vec![0; n.div_ceil(4)];
        for first in (0..self.n_loci()).step_by(BATCH_LOCI) {
            for locus in first..self.n_loci().min(first + BATCH_LOCI) {
                let (codes, haploids) = match self.stored(locus) {
                    Stored::Snp(codes) => (codes, &no_flags[..]),
                    Stored::Haploids(codes, flags) => (codes, flags),
                    Stored::Counts(counts) => {
                        for &i in &left {
                            let own = counts[i..].iter().step_by(n).map(|&count| u32::from(count));
                            let (copies, most) =
                                own.fold((0, 0), |(sum, most), count| (sum + count, count.max(most)));
                            is_ruled_out[i / 4] |= u8::from(most < copies || copies > 2) << (2 * (i % 4));
                            is_diploid[i / 4] |= u8::from(copies == 2) << (2 * (i % 4));
                        }
                        continue;
                    }
                };
                let found = is_ruled_out.iter_mut().zip(&mut is_diploid);
                for ((ruled_out, diploid), (&codes, haploids)) in found.zip(codes.iter().zip(haploids)) {
                    *ruled_out |= heterozygous(codes);
                    *diploid |= called(codes) & !haploids;
                }
            }
            monitor.check()?;
            left.retain(|&individual| code_at(&is_ruled_out, individual) == 0);
            if left.is_empty() {
                break;
            }
        }
        left.retain(|&individual| code_at(&is_diploid, individual) != 0);
        Ok(left)
    }

    /// For each individual: its calls of several copies, the heterozygous ones among them, and how many
    /// would be so if each were two copies drawn from everybody's at that locus.
    pub fn heterozygous_calls(&self, monitor: &Monitor) -> Result<Vec<[f64; 3]>> {
        let n = self.n_individuals;
        let add_batch = |mut sums: Vec<[u64; 3]>, first: usize| {
            // A batch's sums are as narrow as they can be, so that many individuals are added at once.
            let (mut n_several, mut n_heterozygous, mut expected) =
                (vec![0_u8; n], vec![0_u8; n], vec![0_u32; n]);
            for locus in first..self.n_loci().min(first + BATCH_LOCI) {
                let (mut copies, mut carried) = (vec![0_u8; n], vec![0_u8; n]);
                let (mut total, mut alike) = (0.0, 0.0);
                for row in self.allele_counts(locus).chunks(n) {
                    for ((copies, carried), &count) in copies.iter_mut().zip(&mut carried).zip(row) {
                        (*copies, *carried) =
                            (copies.saturating_add(count), carried.saturating_add(count.min(1)));
                    }
                    let count = f64::from(row.iter().map(|&count| u32::from(count)).sum::<u32>());
                    total += count;
                    alike += count * (count - 1.0);
                }
                let chance = (UNITS * (1.0 - alike / f64::max(total * (total - 1.0), 1.0))) as u32;
                n_several.iter_mut().zip(&copies).for_each(|(sum, &copies)| *sum += u8::from(copies > 1));
                n_heterozygous
                    .iter_mut()
                    .zip(&carried)
                    .for_each(|(sum, &carried)| *sum += u8::from(carried > 1));
                expected
                    .iter_mut()
                    .zip(&copies)
                    .for_each(|(sum, &copies)| *sum += u32::from(copies > 1) * chance);
            }
            for (i, sums) in sums.iter_mut().enumerate() {
                *sums = add(*sums, [n_several[i].into(), n_heterozygous[i].into(), expected[i].into()]);
            }
            monitor.check().map(|()| sums)
        };
        let zeros = || vec![[0; 3]; n];
        let sums = (0..self.n_loci())
            .into_par_iter()
            .step_by(BATCH_LOCI)
            .try_fold(zeros, add_batch)
            .try_reduce(zeros, |a, b| Ok(a.into_iter().zip(b).map(|(a, b)| add(a, b)).collect()))?;
        Ok(sums.iter().map(|sums| [sums[0] as f64, sums[1] as f64, sums[2] as f64 / UNITS]).collect())
    }
}

fn add(ours: [u64; 3], theirs: [u64; 3]) -> [u64; 3] {
    std::array::from_fn(|at| ours[at] + theirs[at])
}
