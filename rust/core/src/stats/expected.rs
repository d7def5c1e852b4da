//! Standardised columns for principal components, from genotype likelihoods.
//!
//! A column holds each expected genotype less its mean. That averages zero at any depth, but only at the
//! individual's own allele frequency. So the frequencies are regressed on the axes that are known, and the
//! genotypes are expected at those (Meisner & Albrechtsen 2018). Certain likelihoods give the calls' columns.

use nalgebra::{DMatrix, DVector};

use super::posterior::posterior;
use crate::data::likelihoods::Likelihoods;

/// The regression's steps. Each leaves a fifth or less of its error.
const MAX_STEPS: usize = 3;
/// A step that moves no standardised value by this much is not taken. It is a thousandth of their noise.
const MIN_STEP: f32 = 1e-3;
/// Within this share of the pooled frequency from 0 or 1, residuals continue in a straight line. A regression
/// can cross those bounds, and would then take every read of a rare allele for an error.
const STRAIGHT_SHARE: f32 = 0.125;

/// One locus.
pub struct Expected {
    rows: Vec<[f32; 4]>,
    /// The pooled frequency of the second allele.
    pub frequency: f32,
    /// From a share of the copies to a standardised value.
    pub scale: f32,
}

/// How far a residual falls as the frequency rises, at most: 1 if certain, a half for one read, 0 if missing.
fn firmness([x0, x1, x2, _]: [f32; 4]) -> f32 {
    let lowest = x0.min(x1).min(x2);
    let middle = x0 + x1 + x2 - 1.0 - lowest;
    (1.0 - middle).max((1.0 - lowest) / 2.0)
}

impl Expected {
    /// `precision` gives an allele's squared scale from its copies and those of both alleles.
    pub fn at(likelihoods: Likelihoods, locus: usize, precision: fn(f32, f32) -> f32) -> Self {
        let rows: Vec<_> =
            likelihoods.codes(locus).iter().map(|&code| likelihoods.meanings().row(code)).collect();
        let frequency = likelihoods.pooled_frequency(locus);
        let copies = rows.iter().map(|row| row[3]).sum::<f32>().max(1.0);
        let scale =
            (precision(copies * frequency, copies) + precision(copies * (1.0 - frequency), copies)).sqrt();
        Self { rows, frequency, scale }
    }

    /// Each individual's residual about its fitted value. Both are standardised.
    pub fn residuals(&self, fitted: impl Iterator<Item = f32>) -> impl Iterator<Item = f32> {
        let margin = STRAIGHT_SHARE * self.frequency.min(1.0 - self.frequency);
        self.rows.iter().zip(fitted).map(move |(&row, fitted)| {
            let own = self.frequency + fitted / self.scale;
            let inside = own.max(margin).min(1.0 - margin.max(f32::EPSILON));
            let [copies, _] = posterior(row, inside);
            let residual = copies / 2.0 - inside - firmness(row) * (own - inside);
            residual * self.scale * row[3] / 2.0
        })
    }

    /// The residuals of a ridge regression on the `design`, which is individuals x terms, and then its slopes.
    pub fn residuals_and_slopes(&self, design: &DMatrix<f32>) -> Vec<f32> {
        let (n, terms) = design.shape();
        let weights = DVector::from_iterator(n, self.rows.iter().map(|&row| firmness(row)));
        let mut normal = DMatrix::<f64>::identity(terms, terms);
        for a in 0..terms {
            let weighted = design.column(a).component_mul(&weights);
            (a..terms).for_each(|b| normal[(b, a)] += f64::from(weighted.dot(&design.column(b))));
        }
        let (mut slopes, mut fitted) = (DVector::zeros(terms), DVector::zeros(n));
        let mut residuals = DVector::from_iterator(n, self.residuals(fitted.iter().copied()));
        // Only rounding can leave the ridged matrix indefinite, when next to nobody has reads.
        if let Some(factor) = normal.cholesky() {
            for _ in 0..MAX_STEPS {
                let step = factor.solve(&(design.tr_mul(&residuals) - &slopes).cast()).cast::<f32>();
                let change = design * &step;
                if change.amax() < MIN_STEP {
                    break;
                }
                slopes += step;
                fitted += change;
                residuals = DVector::from_iterator(n, self.residuals(fitted.iter().copied()));
            }
        }
        [residuals.as_slice(), slopes.as_slice()].concat()
    }
}
