//! Leading principal components of the visible calls, from which starts are made.

use nalgebra::{DMatrix, DVector, SymmetricEigen};
use rand::RngExt;

use super::{Observations, Problem};
use crate::Result;
use crate::kernel::{Dosages, GRADIENT, Matrix, Rounded};
use crate::random::Stream;
use crate::simd::{Isa, Lanes, Real};

/// Products with the Gram matrix, each two passes over the data. A start needs only rough axes,
/// and these cost about as much as a short run.
const MAX_PRODUCTS: usize = 7;
/// At a large K there are fewer, down to this many: two would hardly improve on the random block.
const MIN_PRODUCTS: usize = 3;
/// They stop at about this many basis vectors, whose orthogonalisation takes quadratic time.
const MAX_BASIS: usize = 300;
/// Added to a SNP's variance f(1 - f) before dividing by it. Full standardisation would give the
/// leading axes to whoever carries most rare alleles, which the likelihood cares little about.
/// At twice the largest variance, this keeps the weights of all SNPs within a factor of 1.5.
const VARIANCE_FLOOR: f64 = 0.5;
/// The same for the frequency of an allele in a count row. It is a judgement: alleles rarer than this
/// all get about the same weight.
const ALLELE_FLOOR: f64 = 0.1;
/// An eigenvalue under this many times the last one computed is plainly noise. Among 2,000 simulated
/// individuals the largest of noise is at 1.02. On the real panels, the axes of K up to 10 are all above 1.08.
const MAX_NOISE_RATIO: f64 = 1.03;
/// From this many genotypes, products are rounded to bytes. With fewer, exact axes take only a few
/// milliseconds, and give calls the very start that certain likelihoods get.
const MIN_ROUNDED_GENOTYPES: usize = 1 << 20;

/// Individuals' coordinates on the leading principal components, from which starts are made.
#[derive(Clone, Debug)]
pub struct Axes {
    /// Individuals x axes, each scaled by its singular value, the largest first.
    pub scores: DMatrix<f64>,
    /// The squares of those singular values.
    pub eigenvalues: Vec<f64>,
}

/// The number of axes computed for a fit with K sources. Values of K that get the same number
/// share one decomposition; it depends on K alone, so a run does not depend on the rest of a sweep.
pub fn axes_for(k: usize) -> usize {
    (k + 2).next_multiple_of(12)
}

/// The products with the Gram matrix that find this many axes. Each adds as many vectors to the basis.
pub(crate) fn krylov_products(width: usize) -> usize {
    (MAX_BASIS / width).clamp(MIN_PRODUCTS, MAX_PRODUCTS)
}

impl Axes {
    /// Whether K sources are plainly too many: the last has no axis that stands out from those after it.
    pub(crate) fn is_surplus(&self, k: usize) -> bool {
        let last = self.eigenvalues[self.eigenvalues.len() - 1];
        self.eigenvalues[k - 2] < MAX_NOISE_RATIO * last
    }

    /// A block Krylov method on the Gram matrix of centred calls, which is never formed.
    pub(crate) fn compute<L: Lanes>(
        problem: &Problem<L, impl Observations>,
        isa: Isa,
        width: usize,
        mut random: Stream,
    ) -> Result<Self> {
        let n = problem.panel.n_individuals();
        let mut block = DMatrix::from_fn(n, width, |_, _| random.random::<f64>() - 0.5);
        let (mut basis, mut images) = (Vec::new(), Vec::new());
        for _ in 0..krylov_products(width) {
            let known = basis.len();
            for column in block.column_iter() {
                problem.panel.monitor.check()?;
                extend_basis(&mut basis, column.into_owned());
            }
            if basis.len() == known {
                break;
            }
            block = multiply(problem, isa, &basis[known..])?;
            images.extend(block.column_iter().map(|column| column.into_owned()));
        }
        // One at a time, so that each list is freed before the next is copied.
        let [basis, images] = [basis, images].map(|columns| DMatrix::from_columns(&columns));
        let eigen = SymmetricEigen::new(basis.tr_mul(&images));
        let mut order: Vec<usize> = (0..basis.ncols()).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let mut scores = DMatrix::zeros(n, width);
        for (mut column, &index) in scores.column_iter_mut().zip(&order) {
            // The image of a Ritz vector is one power step better than the vector, at no cost.
            let root = eigen.eigenvalues[index].max(1e-12).sqrt();
            column.copy_from(&(&images * eigen.eigenvectors.column(index) / root));
        }
        // Missing calls pull an individual towards the origin. Undo that, within reason.
        let mean = problem.pooled.tallies.iter().map(|tally| tally.copies as f64).sum::<f64>() / n as f64;
        for (mut row, tally) in scores.row_iter_mut().zip(&problem.pooled.tallies) {
            row /= (tally.copies as f64 / mean.max(1.0)).max(0.5);
        }
        let eigenvalues = (0..width)
            .map(|a| order.get(a).map_or(0.0, |&index| eigen.eigenvalues[index].max(0.0)))
            .collect();
        Ok(Self { scores, eigenvalues })
    }
}

/// Adds what is new in `vector` to an orthonormal basis.
fn extend_basis(basis: &mut Vec<DVector<f64>>, mut vector: DVector<f64>) {
    let size = vector.norm();
    for _ in 0..2 {
        basis.iter().for_each(|known| vector.axpy(-known.dot(&vector), known, 1.0));
    }
    if vector.norm() > 1e-5 * size {
        basis.push(vector.normalize());
    }
}

/// The Gram matrix times some vectors.
///
/// At the pooled frequency f, the kernel's slope is (g - 2f) / f(1 - f). Two gradient passes with a
/// factor per locus between them therefore give the product, and missing calls add nothing.
/// In large data, diploid SNPs get the same product several times as fast, from the dosages themselves.
fn multiply<L: Lanes>(
    problem: &Problem<L, impl Observations>,
    isa: Isa,
    vectors: &[DVector<f64>],
) -> Result<DMatrix<f64>> {
    let (simd, n, width) = (problem.simd, problem.panel.n_individuals(), vectors.len());
    let ones = Matrix::filled(n, 1, 1.0);
    let features = Matrix::from_fn(n, width, 0.0, |i, c| vectors[c][i]);
    let is_large = n * problem.panel.data.n_loci() >= MIN_ROUNDED_GENOTYPES;
    let rounded = is_large.then(|| Rounded::new(isa, &features));
    let totals = problem.panel.total(
        &mut vec![(); problem.panel.chunks.len()],
        width,
        |chunk, tile, (), totals| {
            let p = &problem.pooled.frequencies[chunk.index];
            if let (Some(snps), Some(rounded)) = (tile.snps(), &rounded) {
                let dosages = Dosages::new(snps, p);
                let mut loadings: Matrix<L::T> = dosages.sum_by_locus(rounded);
                for block in 0..p.blocks() {
                    let weight = |f: L::T| L::T::of(1.0 / (f.wide() * (1.0 - f.wide()) + VARIANCE_FLOOR));
                    let weights = p.block(block)[0].0.map(weight);
                    for strip in loadings.block_mut(block) {
                        strip.0.iter_mut().zip(&weights).for_each(|(loading, &weight)| *loading *= weight);
                    }
                }
                return dosages.add_by_individual(&Rounded::new(isa, &loadings), &mut totals.sums);
            }
            let mut loadings = tile.sum_by_row::<L, GRADIENT>(simd, &ones, p, &features);
            if chunk.is_snps {
                for row in 0..chunk.rows {
                    let variance = p[(row, 0)].wide() * (1.0 - p[(row, 0)].wide());
                    let weight = L::T::of(variance * variance / (variance + VARIANCE_FLOOR));
                    (0..width).for_each(|c| loadings[(row, c)] *= weight);
                }
            } else {
                // A count row's slope, c / f, is not centred: centre the loadings instead, on both sides
                // of a weight that makes a biallelic locus count about as much as a SNP row.
                for rows in chunk.row_ranges() {
                    for c in 0..width {
                        let centre_and_scale = |loadings: &mut Matrix<L::T>, scale: fn(f64) -> f64| {
                            let mean = L::T::of(
                                rows.clone().map(|row| (p[(row, 0)] * loadings[(row, c)]).wide()).sum(),
                            );
                            rows.clone().for_each(|row| {
                                loadings[(row, c)] =
                                    (loadings[(row, c)] - mean) * L::T::of(scale(p[(row, 0)].wide()))
                            });
                        };
                        centre_and_scale(&mut loadings, |f| f / (f + ALLELE_FLOOR) / 3.0);
                        centre_and_scale(&mut loadings, |f| f);
                    }
                }
            }
            tile.sum_by_individual::<L, GRADIENT, false>(simd, &ones, p, &loadings, &mut totals.sums);
        },
    )?;
    Ok(DMatrix::from_fn(n, width, |i, c| totals.sums[(i, c)].wide()))
}
