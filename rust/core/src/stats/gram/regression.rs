//! A ridge regression of each column on some patterns, among the individuals that are called.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};
use nalgebra::{DMatrix, DMatrixView};

use super::columns::{Columns, Gaps, precision};
use super::in_single_precision;
use crate::data::Genotypes;
use crate::simd::{Isa, Lanes, with_lanes};
use crate::stats::expected::Expected;
use crate::stats::products::view;
use crate::{Error, Result};

/// The most lanes that a vector has in double precision.
const MAX_LANES: usize = 8;

/// Patterns over the individuals, whose slopes at each locus have a standard normal prior.
pub struct Design {
    /// Individuals x terms.
    patterns: DMatrix<f32>,
    /// Its transpose in double precision, with zeros up to a whole vector.
    by_individual: DMatrix<f64>,
    /// D'D + I, with as many rows.
    normal: DMatrix<f64>,
}

impl Design {
    pub fn new(genotypes: &Genotypes, exact: DMatrixView<f64>) -> Result<Self> {
        let (patterns, terms) = (in_single_precision(genotypes, exact)?, exact.ncols());
        let normal = exact.tr_mul(&exact) + DMatrix::identity(terms, terms);
        Error::require(normal.iter().all(|value| value.is_finite()), "the patterns are not finite")?;
        let padded = |matrix: DMatrix<f64>| matrix.resize_vertically(terms.next_multiple_of(MAX_LANES), 0.0);
        Ok(Self { patterns, by_individual: padded(exact.transpose()), normal: padded(normal) })
    }

    /// The residuals of a run of loci, which are zero where a call is missing, above their slopes.
    pub fn residuals_and_slopes(&self, isa: Isa, genotypes: &Genotypes, loci: Range<usize>) -> Columns {
        let (n, terms) = self.patterns.shape();
        if terms == 0 {
            return Columns::of(isa, genotypes, loci, 0);
        }
        if let Some(likelihoods) = genotypes.likelihoods() {
            let mut columns = Columns::empty(n, terms, loci.len());
            for expected in loci.map(|locus| Expected::at(likelihoods, locus, precision)) {
                let column = columns.push(expected.frequency, expected.scale);
                column[..n + terms].copy_from_slice(&expected.residuals_and_slopes(&self.patterns));
            }
            return columns;
        }
        let mut columns = Columns::of(isa, genotypes, loci.clone(), terms);
        let gaps = Gaps::of(genotypes, loci);
        let gaps = gaps.by_column();
        let mut slopes = view(&self.patterns).transpose() * columns.calls();
        with_lanes!(isa, f64, |simd| simd.run(
            #[inline(always)]
            || self.solve(simd, &gaps, &mut slopes)
        ));
        let whole = MatMut::from_column_major_slice_mut(&mut columns.values, columns.height, gaps.len());
        matmul(whole.subrows_mut(0, n), Accum::Add, view(&self.patterns), &slopes, -1.0, Par::Seq);
        for (index, column) in columns.values.chunks_mut(columns.height).enumerate() {
            gaps[index].iter().for_each(|&i| column[i as usize] = 0.0);
            column[n..n + terms].copy_from_slice(slopes.col_as_slice(index));
        }
        columns
    }

    /// Turns each column's products with the patterns into its slopes. A lane solves one column's equations.
    #[inline(always)]
    fn solve<L: Lanes<T = f64>>(&self, simd: L, gaps: &[&[u32]], slopes: &mut Mat<f32>) {
        let terms = self.patterns.ncols();
        let mut normals = vec![simd.constant(0.0); terms * terms];
        let mut sides = vec![simd.constant(0.0); terms];
        let mut normal = Normal::of(self);
        for (batch, gaps) in gaps.chunks(L::N).enumerate() {
            for lane in 0..L::N {
                // Spare lanes repeat the last column.
                let own = lane.min(gaps.len() - 1);
                normal.leave_out(simd, gaps[own]);
                normal.copy_to_lane::<L>(bytemuck::cast_slice_mut(&mut normals), lane);
                let cells: &mut [f64] = bytemuck::cast_slice_mut(&mut sides);
                for (term, &product) in slopes.col_as_slice(batch * L::N + own).iter().enumerate() {
                    cells[term * L::N + lane] = product.into();
                }
            }
            eliminate(simd, &mut normals, &mut sides);
            for lane in 0..gaps.len() {
                for (slope, solved) in slopes.col_as_slice_mut(batch * L::N + lane).iter_mut().zip(&sides) {
                    *slope = L::unpack(solved)[lane] as f32;
                }
            }
        }
    }
}

/// D'D + I without the individuals that are missing at one column after another.
struct Normal<'a> {
    design: &'a Design,
    /// Laid out as [`Design::normal`]. Only the lower triangle is kept up to date.
    cells: Vec<f64>,
    missing: &'a [u32],
    /// The individuals whose terms are to be added, with a sign of 1, or taken off.
    changes: Vec<(u32, f64)>,
}

impl<'a> Normal<'a> {
    fn of(design: &'a Design) -> Self {
        Self { design, cells: design.normal.as_slice().to_vec(), missing: &[], changes: Vec::new() }
    }

    /// The SNPs of one read lack nearly the same individuals, so it is often quicker to go on from the last.
    #[inline(always)]
    fn leave_out<L: Lanes<T = f64>>(&mut self, simd: L, missing: &'a [u32]) {
        let before = std::mem::replace(&mut self.missing, missing);
        if before == missing {
            return;
        }
        let same_start = before.iter().zip(missing).take_while(|(a, b)| a == b).count();
        let (mut old, mut new) = (&before[same_start..], &missing[same_start..]);
        self.changes.clear();
        while let ([a, later_old @ ..], [b, later_new @ ..]) = (old, new) {
            if a != b {
                self.changes.push(if a < b { (*a, 1.0) } else { (*b, -1.0) });
            }
            (old, new) = (if a <= b { later_old } else { old }, if b <= a { later_new } else { new });
        }
        self.changes.extend(old.iter().map(|&i| (i, 1.0)));
        if self.changes.len() + new.len() > missing.len() {
            self.cells.copy_from_slice(self.design.normal.as_slice());
            self.changes.clear();
            new = missing;
        }
        self.changes.extend(new.iter().map(|&i| (i, -1.0)));
        self.apply_changes(simd);
    }

    #[inline(always)]
    fn apply_changes<L: Lanes<T = f64>>(&mut self, simd: L) {
        let ((height, terms), patterns) = (self.design.normal.shape(), self.design.by_individual.as_slice());
        // Four rows at a time share their loads, and do not wait for one another's sums.
        for top in (0..terms).step_by(4) {
            for left in (0..top + 4).step_by(L::N) {
                let mut sums = [simd.constant(0.0); 4];
                for &(i, sign) in &self.changes {
                    let own = &patterns[i as usize * height..][..height];
                    let across = simd.mul(simd.load(&own[left..]), simd.splat(sign));
                    for (sum, &down) in sums.iter_mut().zip(&own[top..top + 4]) {
                        *sum = simd.mul_add(simd.splat(down), across, *sum);
                    }
                }
                for (row, change) in (top..terms).zip(sums) {
                    let cells = &mut self.cells[row * height + left..];
                    simd.store(simd.add(simd.load(cells), change), cells);
                }
            }
        }
    }

    /// Sets one lane of the lower triangle of `normals`.
    #[inline(always)]
    fn copy_to_lane<L: Lanes>(&self, normals: &mut [f64], lane: usize) {
        let (height, terms) = self.design.normal.shape();
        let rows = normals.chunks_exact_mut(terms * L::N).zip(self.cells.chunks_exact(height));
        for (row, (targets, cells)) in rows.enumerate() {
            for (target, &cell) in targets.chunks_exact_mut(L::N).zip(&cells[..=row]) {
                target[lane] = cell;
            }
        }
    }
}

/// Solves ridged normal equations in place, by the factors L D L' of their lower triangle.
#[inline(always)]
fn eliminate<L: Lanes>(simd: L, normals: &mut [L::V], sides: &mut [L::V]) {
    let (terms, one) = (sides.len(), simd.constant(1.0));
    for pivot in 0..terms {
        let (above, below) = normals.split_at_mut((pivot + 1) * terms);
        // The pivot's row is free right of the diagonal, and takes that column of L.
        let factors = &mut above[pivot * terms..];
        // The ridge keeps each pivot at one or more, but for rounding when next to nobody is called.
        let inverse = simd.div(one, simd.max(factors[pivot], one));
        for (row, cells) in (pivot + 1..).zip(below.chunks_exact_mut(terms)) {
            let entry = cells[pivot];
            factors[row] = simd.mul(entry, inverse);
            for (cell, &factor) in cells[pivot + 1..row + 1].iter_mut().zip(&factors[pivot + 1..]) {
                *cell = simd.neg_mul_add(entry, factor, *cell);
            }
            sides[row] = simd.neg_mul_add(factors[row], sides[pivot], sides[row]);
        }
        sides[pivot] = simd.mul(sides[pivot], inverse);
    }
    for pivot in (0..terms).rev() {
        for later in pivot + 1..terms {
            sides[pivot] = simd.neg_mul_add(normals[pivot * terms + later], sides[later], sides[pivot]);
        }
    }
}
