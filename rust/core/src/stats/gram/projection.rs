//! New individuals on the textbook's axes, by least squares over the calls that each has.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::columns::{Columns, Scaling, n_columns, textbook_scale};
use crate::data::Genotypes;
use crate::simd::Isa;
use crate::stats::posterior::posterior;
use crate::{Error, Monitor, Result};

/// The individuals of one task, whose calls at a locus lie side by side.
const TASK_INDIVIDUALS: usize = 32;

/// A locus of the new data, as the reference has it.
struct Known<'a> {
    /// Its columns among the reference's, their frequencies, and their scale.
    columns: Range<usize>,
    frequencies: Vec<f32>,
    scale: f64,
    /// Each new allele's place among the reference's.
    places: &'a [Option<usize>],
}

/// The expected share of the second allele at its frequency `f`, and the part of a genotype's variance that
/// these likelihoods reveal.
fn expectation(row: [f32; 4], f: f32) -> (f32, f32) {
    let [copies, variance] = posterior(row, f);
    (copies / 2.0, row[3] / 2.0 * (1.0 - variance / (2.0 * f * (1.0 - f))))
}

impl<'a> Known<'a> {
    fn of(
        isa: Isa,
        reference: &Genotypes,
        row: usize,
        first_column: usize,
        places: &'a [Option<usize>],
    ) -> Self {
        let frequencies = Columns::scaled(isa, reference, row..row + 1, 0, Scaling::Textbook).frequencies;
        Self {
            columns: first_column..first_column + frequencies.len(),
            scale: textbook_scale(&frequencies).into(),
            frequencies,
            places,
        }
    }

    /// Sets `shares` to an individual's in the reference's columns, and returns how much its genotype reveals.
    fn read(
        &self,
        new: &Genotypes,
        locus: usize,
        individual: usize,
        call: &mut Vec<u8>,
        shares: &mut Vec<f32>,
    ) -> f32 {
        shares.clear();
        if let Some(likelihoods) = new.likelihoods() {
            let mut row = likelihoods.meanings().row(likelihoods.codes(locus)[individual]);
            if self.places[0] == Some(1) || self.places[1] == Some(0) {
                row.swap(0, 2);
            }
            let (share, revealed) = expectation(row, self.frequencies[0]);
            shares.push(share);
            return revealed;
        }
        new.read_call(locus, individual, call);
        let ploidy: f32 = call.iter().copied().map(f32::from).sum();
        shares.resize(self.columns.len(), 0.0);
        // Of two alleles, only the second has a column.
        let n_skipped = usize::from(self.columns.len() == 1);
        for (&copies, place) in call.iter().zip(self.places) {
            if let Some(column) = place.and_then(|place| place.checked_sub(n_skipped)) {
                shares[column] += f32::from(copies) / ploidy.max(1.0);
            }
        }
        ploidy.min(1.0)
    }

    /// Adds its part of the normal equations.
    fn add_products(&self, by_column: &DMatrix<f64>, weight: f64, normal: &mut DMatrix<f64>) {
        for column in self.columns.clone() {
            normal.syger(weight, &by_column.column(column), &by_column.column(column), 1.0);
        }
    }
}

impl Genotypes {
    /// New individuals x axes: the scores that best predict their calls, which are X L if none is missing.
    /// They are NaN for an individual with fewer calls than there are axes.
    ///
    /// `loadings` are [those of these genotypes](Self::pca_loadings), of unit length. `rows` has the locus here of
    /// each new locus, and `places` the place at that locus of each new allele, if it has one.
    pub fn pca_projection(
        &self,
        loadings: &DMatrix<f64>,
        new: &Genotypes,
        rows: &[usize],
        places: &[Option<usize>],
        monitor: &Monitor,
    ) -> Result<DMatrix<f64>> {
        let (isa, n_axes) = (Isa::chosen()?, loadings.ncols());
        let first_columns = starts((0..self.n_loci()).map(|row| n_columns(self.n_alleles(row))));
        let first_alleles = starts((0..new.n_loci()).map(|locus| new.n_alleles(locus)));
        let places_at = |locus: usize| &places[first_alleles[locus]..first_alleles[locus + 1]];
        let fits = |(locus, &row): (usize, &usize)| {
            row < self.n_loci()
                && places_at(locus).iter().flatten().all(|&place| place < self.n_alleles(row))
                && (!new.has_likelihoods() || self.n_alleles(row) == 2)
        };
        let sizes = [first_columns[self.n_loci()], new.n_loci(), first_alleles[new.n_loci()]];
        Error::require(
            sizes == [loadings.nrows(), rows.len(), places.len()] && rows.iter().enumerate().all(fits),
            "the loadings or the matches are those of other loci",
        )?;

        let describe = |(locus, &row): (usize, &usize)| {
            monitor.check().map(|()| (locus, Known::of(isa, self, row, first_columns[row], places_at(locus))))
        };
        let mut loci: Vec<_> = rows.par_iter().enumerate().map(describe).collect::<Result<_>>()?;
        loci.retain(|(_, known)| known.scale > 0.0);
        let by_column = loadings.transpose();
        // Most calls are there, so the equations start as those of all, and the missing are taken out.
        let mut complete = DMatrix::zeros(n_axes, n_axes);
        loci.iter().for_each(|(_, known)| known.add_products(&by_column, 1.0, &mut complete));

        let place = |individuals: &[usize]| {
            let mut equations = vec![(complete.clone(), DVector::zeros(n_axes), 0); individuals.len()];
            let (mut call, mut shares) = (Vec::new(), Vec::new());
            for (locus, known) in &loci {
                monitor.check()?;
                for (&individual, (normal, sums, n_read)) in individuals.iter().zip(&mut equations) {
                    let revealed = f64::from(known.read(new, *locus, individual, &mut call, &mut shares));
                    if revealed != 1.0 {
                        known.add_products(&by_column, revealed - 1.0, normal);
                    }
                    if revealed != 0.0 {
                        *n_read += shares.len();
                        for ((column, share), frequency) in
                            known.columns.clone().zip(&shares).zip(&known.frequencies)
                        {
                            sums.axpy(
                                f64::from(share - frequency) * known.scale,
                                &by_column.column(column),
                                1.0,
                            );
                        }
                    }
                }
            }
            let solve = |(normal, sums, n_read): (DMatrix<f64>, DVector<f64>, usize)| {
                let factor = normal.cholesky().filter(|_| n_read >= n_axes);
                factor.map_or(DVector::repeat(n_axes, f64::NAN), |factor| factor.solve(&sums))
            };
            Ok(equations.into_iter().map(solve).collect())
        };
        let everybody: Vec<usize> = (0..new.n_individuals()).collect();
        let scores: Vec<Vec<_>> = everybody.par_chunks(TASK_INDIVIDUALS).map(place).collect::<Result<_>>()?;
        Ok(DMatrix::from_columns(&scores.concat()).transpose())
    }
}

/// Where each of some parts starts, and then where the last ends.
fn starts(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    lengths.for_each(|length| starts.push(starts[starts.len() - 1] + length));
    starts
}
