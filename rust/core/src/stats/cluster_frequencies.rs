//! What a fit's allele frequencies say of the differences between its clusters, by locus and by block.

use nalgebra::DMatrix;

use crate::{Error, Result};

/// The allele frequencies of two or more clusters.
pub struct ClusterFrequencies<'a> {
    rows: Vec<&'a [f64]>,
    /// Each locus's first column, and last the number of columns.
    starts: Vec<usize>,
}

/// How well one locus tells the clusters apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LocusContrast {
    /// I_n of Rosenberg et al. (2003): what one copy tells of its cluster, in nats, if all are equally likely.
    pub informativeness: f64,
    /// One less the mean diversity within clusters over that between them. NaN if the locus does not vary.
    pub fst: f64,
}

/// Sums over a block's loci, as K x K matrices.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockDiversity {
    /// Of the chance that a copy from one cluster differs from a copy from the other.
    pub between: DMatrix<f64>,
    /// Of that chance less its mean within the two clusters. For SNPs this is f2.
    pub net: DMatrix<f64>,
}

impl<'a> ClusterFrequencies<'a> {
    /// A row has a column for each allele of each locus or, if all loci are biallelic, one for each locus.
    pub fn new(rows: Vec<&'a [f64]>, n_alleles: &[usize]) -> Result<Self> {
        Error::require(rows.len() > 1, "there are no two clusters to compare")?;
        let is_biallelic = n_alleles.iter().all(|&count| count <= 2);
        let mut starts = vec![0];
        for (locus, &count) in n_alleles.iter().enumerate() {
            starts.push(starts[locus] + if is_biallelic { 1 } else { count });
        }
        let n_columns = starts[n_alleles.len()];
        Error::require(rows.iter().all(|row| row.len() == n_columns), "the frequencies are of other loci")?;
        Ok(Self { rows, starts })
    }

    /// Fills `cells` with every cluster's frequency of the locus's first allele, then of its second, and so on.
    fn load(&self, locus: usize, cells: &mut Vec<f64>) {
        let columns = self.starts[locus]..self.starts[locus + 1];
        cells.clear();
        if columns.len() == 1 {
            cells.extend(self.rows.iter().map(|row| 1.0 - row[columns.start]));
        }
        for column in columns {
            cells.extend(self.rows.iter().map(|row| row[column]));
        }
    }

    /// Each locus's contrast, in order.
    pub fn contrasts(&self) -> impl Iterator<Item = LocusContrast> {
        let k = self.rows.len() as f64;
        let entropy = |p: f64| if p <= 0.0 { 0.0 } else { -p * p.ln() };
        let mut cells = Vec::new();
        (0..self.starts.len() - 1).map(move |locus| {
            self.load(locus, &mut cells);
            let (mut informativeness, mut within, mut net) = (0.0, 0.0, 0.0);
            for allele in cells.chunks(self.rows.len()) {
                let mean = allele.iter().sum::<f64>() / k;
                informativeness += entropy(mean) - allele.iter().map(|&p| entropy(p)).sum::<f64>() / k;
                within += allele.iter().map(|p| p * (1.0 - p)).sum::<f64>() / k;
                net += allele.iter().map(|p| (p - mean).powi(2)).sum::<f64>() / (k - 1.0);
            }
            // Rounding can leave a hair under zero.
            LocusContrast { informativeness: informativeness.clamp(0.0, f64::MAX), fst: net / (within + net) }
        })
    }

    /// The sums over these loci.
    pub fn diversity(&self, loci: &[usize]) -> Result<BlockDiversity> {
        Error::require(loci.iter().all(|&locus| locus < self.starts.len() - 1), "there is no such locus")?;
        let k = self.rows.len();
        let mut between = DMatrix::zeros(k, k);
        let mut cells = Vec::new();
        for &locus in loci {
            self.load(locus, &mut cells);
            // A locus without calls has one placeholder in every cluster, which would count as diversity.
            if cells.chunks(k).all(|allele| allele.iter().all(|&p| p == allele[0])) {
                continue;
            }
            for allele in cells.chunks(k) {
                for (sums, other) in between.as_mut_slice().chunks_mut(k).zip(allele) {
                    sums.iter_mut().zip(allele).for_each(|(sum, p)| *sum += p * (1.0 - other));
                }
            }
        }
        // The two halves differ by rounding.
        let between: DMatrix<f64> = (between.transpose() + between) / 2.0;
        let net = DMatrix::from_fn(k, k, |a, b| between[(a, b)] - (between[(a, a)] + between[(b, b)]) / 2.0);
        Ok(BlockDiversity { between, net })
    }
}
