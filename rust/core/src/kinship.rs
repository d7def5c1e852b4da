//! A search of all pairs of individuals for duplicates and close relatives.
//!
//! Each allele but a locus's first is a marker, scored 0, 1 or 2 for none, some or all of a call's
//! copies. For diploids that is the dosage, and the kinship is the between-family KING-robust
//! estimator (Manichaikul et al. 2010), which population structure does not inflate.

use rayon::prelude::*;

use crate::genotypes::ploidies;
use crate::simd::{Lanes, with_lanes};
use crate::{Genotypes, Monitor, Precision, Result};

/// About this many markers, from evenly spaced loci, are compared.
const MARKERS: usize = 8192;
/// The lower bound of second-degree kinship.
const SECOND_DEGREE: f64 = 0.0884;
/// Duplicates lie at most this share of the average distance apart.
const DUPLICATE_DISTANCE: f64 = 0.05;
/// The same, where no heterozygous calls can confirm it.
const INBRED_DISTANCE: f64 = 0.005;
/// Pairs kept per individual, the closest first, so that a large clone cannot fill memory.
const PARTNERS: usize = 20;

/// Two individuals that are much closer than chance allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    /// Their indices, the lower first.
    pub individuals: [usize; 2],
    /// `None` unless both are diploid and have enough heterozygous calls.
    pub kinship: Option<f64>,
    /// Their squared distance as a share of that between two random individuals.
    pub distance: f64,
    /// Whether that distance is next to nothing.
    pub is_duplicate: bool,
}

/// Sixty-four markers of one individual.
#[derive(Clone, Copy, Default)]
struct Bits {
    called: u64,
    some: u64,
    all: u64,
}

struct Markers {
    individuals: Vec<Vec<Bits>>,
    is_diploid: Vec<bool>,
    /// The mean squared difference, per marker, between two random individuals.
    typical: f64,
}

impl Markers {
    fn sample(genotypes: &Genotypes, monitor: &Monitor) -> Result<Self> {
        let n = genotypes.n_individuals();
        let available: usize = (0..genotypes.n_loci()).map(|locus| genotypes.n_alleles(locus) - 1).sum();
        let mut individuals = vec![Vec::<Bits>::new(); n];
        let (mut balance, mut count, mut spread) = (vec![0i64; n], 0, 0.0);
        for locus in (0..genotypes.n_loci()).step_by(available.div_ceil(MARKERS).max(1)) {
            monitor.check()?;
            let counts = genotypes.allele_counts(locus);
            let ploidies = ploidies(&counts, n);
            balance
                .iter_mut()
                .zip(&ploidies)
                .for_each(|(balance, &p)| *balance += i64::from(p == 2) - i64::from(p != 2 && p != 0));
            for row in counts.chunks(n).skip(1) {
                if count % 64 == 0 {
                    individuals.iter_mut().for_each(|bits| bits.push(Bits::default()));
                }
                let (mut called, mut sum, mut squares) = (0, 0, 0);
                for ((bits, &copies), &ploidy) in individuals.iter_mut().zip(row).zip(&ploidies) {
                    let [is_called, some, all] =
                        [ploidy > 0, copies > 0, copies > 0 && u32::from(copies) == ploidy].map(u64::from);
                    let bits = &mut bits[count / 64];
                    bits.called |= is_called << (count % 64);
                    bits.some |= some << (count % 64);
                    bits.all |= all << (count % 64);
                    (called, sum, squares) = (called + is_called, sum + some + all, squares + some + 3 * all);
                }
                spread += 2.0 * (called * squares - sum * sum) as f64 / (called * called).max(1) as f64;
                count += 1;
            }
        }
        Ok(Self {
            individuals,
            is_diploid: balance.iter().map(|&b| b > 0).collect(),
            typical: spread / count.max(1) as f64,
        })
    }

    /// `sigmas` is how many standard errors a kinship must lie above zero.
    #[inline(always)]
    fn compare(&self, i: usize, j: usize, sigmas: f64) -> Option<Pair> {
        let (mut shared, mut squared, mut heterozygous) = (0, 0, [0, 0]);
        for (a, b) in self.individuals[i].iter().zip(&self.individuals[j]) {
            let both = a.called & b.called;
            let (low, high) = ((a.some ^ b.some) & both, (a.all ^ b.all) & both);
            shared += both.count_ones();
            squared += (low ^ high).count_ones() + 4 * (low & high).count_ones();
            heterozygous[0] += (a.some & !a.all & both).count_ones();
            heterozygous[1] += (b.some & !b.all & both).count_ones();
        }
        let (expected, squared) = (self.typical * f64::from(shared), f64::from(squared));
        let fewest = f64::from(heterozygous[0].min(heterozygous[1]));
        // The estimator's standard error is below 0.5 / sqrt(heterozygous calls).
        let noise = sigmas * 0.5 / fewest.sqrt();
        let kinship = (self.is_diploid[i] && self.is_diploid[j] && noise < 0.25)
            .then(|| 0.5 - squared / (4.0 * fewest));
        // Members of an isolated population are close too, but do not share their heterozygous calls.
        let is_confirmed = fewest >= 3.0 && squared <= 0.25 * fewest;
        // Finding no differences says nothing unless enough were expected.
        let (enough, share) = if is_confirmed { (4.0, DUPLICATE_DISTANCE) } else { (40.0, INBRED_DISTANCE) };
        let is_duplicate = expected >= enough && squared <= share * expected;
        let is_related = kinship.is_some_and(|kinship| kinship > SECOND_DEGREE.max(noise));
        (is_duplicate || is_related).then(|| Pair {
            individuals: [i, j],
            kinship,
            distance: squared / expected,
            is_duplicate,
        })
    }
}

/// Duplicates, and relatives of the second degree or closer, on the current rayon pool.
/// The time grows with the square of the number of individuals.
pub fn close_pairs(genotypes: &Genotypes, monitor: &Monitor) -> Result<Vec<Pair>> {
    let (n, markers) = (genotypes.n_individuals(), Markers::sample(genotypes, monitor)?);
    // The largest of this many chance deviations is about sqrt(2 ln pairs).
    let sigmas = 1.0 + (2.0 * ((n * n) as f64).ln()).sqrt();
    let partners = |i: usize| {
        monitor.check()?;
        let mut pairs = Vec::new();
        // `run` lets the compiler use the CPU's bit-count instruction.
        with_lanes!(crate::Isa::best(), Precision::Single, |simd| simd.run(
            #[inline(always)]
            || {
                for j in i + 1..n {
                    pairs.extend(markers.compare(i, j, sigmas));
                }
            }
        ));
        pairs.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        Ok(pairs[..pairs.len().min(PARTNERS)].to_vec())
    };
    Ok((0..n).into_par_iter().map(partners).collect::<Result<Vec<_>>>()?.concat())
}
