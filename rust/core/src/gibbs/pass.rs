//! One pass over the calls: each individual's likelihood, and a drawn origin for every allele copy.
//!
//! The likelihood is marginal over origins, and leaves out the heterozygotes' factor of two.
//! With inbreeding, two copies from one cluster are identical by descent with probability F. Such
//! a pair counts twice towards its owner's ancestry, and once towards the cluster's frequencies.

use std::f64::consts::LN_2;

use super::loci::Loci;
use super::source::{Marker, Snp, Source};
use super::variates::Uniforms;
use crate::simd::{Aligned, Choice, Real};
use crate::{Monitor, Result};

/// Frequencies are held above this, and smaller proportions are zero, so no product underflows.
pub const MIN_PROBABILITY: f32 = 1e-10;
/// The least value of 1 - F.
const MIN_OUTBRED: f32 = 1e-6;
/// The exponent that running products are reset to.
const LIFT: f32 = (1u64 << 60) as f32;

/// The parameters that a pass holds fixed.
#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    pub k: usize,
    /// Alleles x clusters.
    pub p: &'a [f32],
    /// Individuals x clusters.
    pub q: &'a [f64],
    /// The inbreeding coefficients, as individuals x clusters.
    pub inbreeding: Option<&'a [f64]>,
}

/// What the drawn origins add up to.
#[derive(Default, Debug, PartialEq)]
pub struct Counts {
    /// Alleles x clusters.
    pub by_allele: Vec<u32>,
    /// Individuals x clusters.
    pub by_individual: Vec<u32>,
    /// With inbreeding, the pairs from one cluster that are identical by descent, and that are not,
    /// as individuals x clusters.
    pub pairs: [Vec<u32>; 2],
}

/// Each individual's log-likelihood.
pub fn likelihoods<L: Choice>(simd: L, loci: &Loci, at: Parameters, monitor: &Monitor) -> Result<Vec<f64>> {
    Ok(Pass::new(simd, loci, at).over::<false>(loci, at, None, &mut [], monitor)?.likelihoods(loci))
}

/// The same, with the counts of freshly drawn origins.
pub fn draw<L: Choice>(
    simd: L,
    loci: &Loci,
    at: Parameters,
    uniforms: &mut Uniforms,
    monitor: &Monitor,
) -> Result<(Vec<f64>, Counts)> {
    let mut by_allele = vec![0; at.p.len()];
    let pass = Pass::new(simd, loci, at).over::<true>(loci, at, Some(uniforms), &mut by_allele, monitor)?;
    let n = loci.n_individuals();
    let pairs = match at.inbreeding {
        Some(_) => [
            pass.collect(n, |cell| &pass.pairs[cell].identical, true),
            pass.collect(n, |cell| &pass.pairs[cell].distinct, false),
        ],
        None => Default::default(),
    };
    let by_individual = pass.collect(n, |cell| &pass.cells[cell].copies, true);
    Ok((pass.likelihoods(loci), Counts { by_allele, by_individual, pairs }))
}

/// One cluster in a vector of individuals. `copies` adds up steps.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Cell<V> {
    q: V,
    copies: V,
}

/// What inbreeding adds to a cell. It is kept apart so that the rest takes less cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Pairs<V> {
    outbred: V,
    identical: V,
    distinct: V,
}

struct Pass<L: Choice> {
    simd: L,
    k: usize,
    /// Vectors of individuals x clusters. Lanes past the last individual have no ancestry.
    cells: Vec<Cell<L::V>>,
    /// The same, and empty without inbreeding.
    pairs: Vec<Pairs<L::V>>,
    /// Each vector's running product, as mantissas and a sum of exponent fields.
    products: Vec<Aligned<(L::V, L::Words)>>,
    factors: u32,
}

impl<L: Choice> Pass<L> {
    fn new(simd: L, loci: &Loci, at: Parameters) -> Self {
        let (k, zero, vectors) = (at.k, simd.splat(0.0), loci.n_individuals().div_ceil(L::N));
        let vector = |values: &[f64], cell: usize, convert: fn(f64) -> f32| {
            let mut lanes = [0.0; 16];
            let column = values[cell / k * L::N * k + cell % k..].iter().step_by(k);
            lanes[..L::N].iter_mut().zip(column).for_each(|(lane, &value)| *lane = convert(value));
            simd.load(&lanes)
        };
        let q = |cell| vector(at.q, cell, |q| if q < MIN_PROBABILITY.into() { 0.0 } else { q as f32 });
        let cells = (0..vectors * k).map(|cell| Cell { q: q(cell), copies: zero }).collect();
        let pairs = at.inbreeding.map_or(Vec::new(), |f| {
            let outbred = |cell| vector(f, cell, |f| ((1.0 - f) as f32).max(MIN_OUTBRED));
            (0..vectors * k)
                .map(|cell| Pairs { outbred: outbred(cell), identical: zero, distinct: zero })
                .collect()
        });
        let products = vec![Aligned((simd.splat(LIFT), simd.splat_word(0))); vectors];
        Self { simd, k, cells, pairs, products, factors: 0 }
    }

    fn over<const DRAW: bool>(
        mut self,
        loci: &Loci,
        at: Parameters,
        mut uniforms: Option<&mut Uniforms>,
        by_allele: &mut [u32],
        monitor: &Monitor,
    ) -> Result<Self> {
        let (simd, k) = (self.simd, self.k);
        let (mut snp, mut marker) = (Snp::new(simd, loci.padded, k), None);
        let mut scratch = vec![Aligned([simd.splat(0.0); 4]); k];
        for (locus, rows) in loci.rows().enumerate() {
            monitor.check()?;
            let cells = rows.start * k..rows.end * k;
            if let Some(row) = loci.genotypes.snp_codes(locus) {
                snp.load(&row, &at.p[cells.clone()]);
                self.unrolled::<DRAW>(&mut snp, uniforms.as_deref_mut(), &mut scratch);
                if DRAW {
                    simd.run(
                        #[inline(always)]
                        || snp.unload(simd, &mut by_allele[cells]),
                    );
                }
                continue;
            }
            let marker = marker.get_or_insert_with(|| Marker::new(simd, loci.n_individuals(), k));
            marker.load(&at.p[cells.clone()]);
            for two_copies in loci.codes[locus].chunks(2 * loci.padded) {
                marker.codes = two_copies.split_at(loci.padded).into();
                self.unrolled::<DRAW>(marker, uniforms.as_deref_mut(), &mut scratch);
                if DRAW {
                    simd.run(
                        #[inline(always)]
                        || marker.unload(&mut by_allele[cells.clone()]),
                    );
                }
            }
        }
        if let Some(marker) = marker {
            marker.retire();
        }
        Ok(self)
    }

    /// Loops over a few clusters are much faster when the compiler knows how many.
    fn unrolled<const DRAW: bool>(
        &mut self,
        source: &mut impl Source<L>,
        uniforms: Option<&mut Uniforms>,
        scratch: &mut [Aligned<[L::V; 4]>],
    ) {
        macro_rules! by_k {
            ($($k:literal)*) => {
                match self.k {
                    $($k if L::N > 1 => self.locus::<DRAW, $k>(source, uniforms, scratch),)*
                    _ => self.locus::<DRAW, 0>(source, uniforms, scratch),
                }
            };
        }
        by_k!(1 2 3 4 5 6 7 8);
    }

    /// `K` is the number of clusters, or zero for any.
    fn locus<const DRAW: bool, const K: usize>(
        &mut self,
        source: &mut impl Source<L>,
        uniforms: Option<&mut Uniforms>,
        scratch: &mut [Aligned<[L::V; 4]>],
    ) {
        let simd = self.simd;
        self.factors += 1;
        simd.run(
            #[inline(always)]
            || {
                let mut registers = [Aligned([simd.splat(0.0); 4]); K];
                let (k, scratch) = if K > 0 { (K, &mut registers[..]) } else { (self.k, scratch) };
                let uniforms = match uniforms {
                    Some(uniforms) => uniforms.take(2 * L::N * self.products.len()),
                    None => &[],
                };
                for (vector, Aligned((mantissas, fields))) in self.products.iter_mut().enumerate() {
                    let cells = &mut self.cells[vector * k..][..k];
                    let mut luck = [simd.splat(0.0); 2];
                    if DRAW {
                        let uniforms = &uniforms[2 * L::N * vector..][..2 * L::N];
                        luck = [simd.load(uniforms), simd.load(&uniforms[L::N..])];
                    }
                    let (first, scratch) = (vector * L::N, &mut scratch[..cells.len()]);
                    let likelihood = if let Some(pairs) = self.pairs.get_mut(vector * k..vector * k + k) {
                        inbred_pair::<L, DRAW>(simd, source, first, cells, &mut pairs[..k], luck, scratch)
                    } else {
                        independent_pair::<L, DRAW>(simd, source, first, cells, luck, scratch)
                    };
                    *mantissas = simd.take_exponent(simd.mul(*mantissas, likelihood), LIFT, fields);
                }
            },
        );
    }

    fn likelihoods(&self, loci: &Loci) -> Vec<f64> {
        let lifted = f64::from(self.factors) * f64::from(LIFT.exponent_field());
        let lanes = self.products.iter().flat_map(|Aligned((mantissas, fields))| {
            L::unpack(mantissas).iter().zip(bytemuck::cast_slice::<_, u32>(std::slice::from_ref(fields)))
        });
        let logarithm = |(&mantissa, &field): (&f32, &u32)| {
            f64::from((mantissa / LIFT).ln()) + (f64::from(field) - lifted) * LN_2
        };
        lanes.take(loci.n_individuals()).map(logarithm).collect()
    }

    /// One field of the cells, as individuals x clusters.
    fn collect<'a>(&'a self, n: usize, field: impl Fn(usize) -> &'a L::V, are_steps: bool) -> Vec<u32> {
        let mut counts = Vec::with_capacity(n * self.k);
        for individual in 0..n {
            let mut before = 0;
            for cell in (individual / L::N * self.k..).take(self.k) {
                let total = L::unpack(field(cell))[individual % L::N] as u32;
                counts.push(total - before);
                before = if are_steps { total } else { 0 };
            }
        }
        counts
    }
}

/// A missing copy's probability, which is zero, as one.
#[inline(always)]
fn or_one<L: Choice>(simd: L, probability: L::V) -> L::V {
    simd.add(probability, simd.below(probability, simd.splat(f32::MIN_POSITIVE)))
}

/// Two copies whose origins are drawn one by one. Returns their likelihood.
#[inline(always)]
fn independent_pair<L: Choice, const DRAW: bool>(
    simd: L,
    source: &mut impl Source<L>,
    first: usize,
    cells: &mut [Cell<L::V>],
    luck: [L::V; 2],
    running: &mut [Aligned<[L::V; 4]>],
) -> L::V {
    let (mut cursor, mut a, mut b) = (source.open(simd, first), simd.splat(0.0), simd.splat(0.0));
    source.frequencies(
        simd,
        &cursor,
        cells.len(),
        #[inline(always)]
        |cluster, p_a, p_b| {
            (a, b) = (simd.mul_add(cells[cluster].q, p_a, a), simd.mul_add(cells[cluster].q, p_b, b));
            if DRAW {
                (running[cluster].0[0], running[cluster].0[1]) = (a, b);
            }
        },
    );
    if DRAW {
        let marks = [simd.mul(luck[0], a), simd.mul(luck[1], b)];
        for cluster in 0..cells.len() {
            let (cell, running) = (&mut cells[cluster], running[cluster].0);
            let steps = [simd.below(marks[0], running[0]), simd.below(marks[1], running[1])];
            cell.copies = simd.add(cell.copies, simd.add(steps[0], steps[1]));
            source.count(simd, &mut cursor, cluster, steps);
        }
        source.close(simd, cursor);
    }
    simd.mul(or_one(simd, a), or_one(simd, b))
}

/// Two copies that may be identical by descent. The first one's origin is drawn from its marginal,
/// and then the second's, or its identity with the first. Returns their likelihood.
#[inline(always)]
fn inbred_pair<L: Choice, const DRAW: bool>(
    simd: L,
    source: &mut impl Source<L>,
    first: usize,
    cells: &mut [Cell<L::V>],
    pairs: &mut [Pairs<L::V>],
    luck: [L::V; 2],
    scratch: &mut [Aligned<[L::V; 4]>],
) -> L::V {
    let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
    let (mut cursor, mut b_total) = (source.open(simd, first), zero);
    source.frequencies(
        simd,
        &cursor,
        cells.len(),
        #[inline(always)]
        |cluster, p_a, p_b| {
            let (a, b) = (simd.mul(cells[cluster].q, p_a), simd.mul(cells[cluster].q, p_b));
            (scratch[cluster].0[0], scratch[cluster].0[1], b_total) = (a, b, simd.add(b_total, b));
        },
    );
    let (homozygous, b_total, mut total) = (source.homozygous(simd, &cursor), or_one(simd, b_total), zero);
    for cluster in 0..cells.len() {
        let (cell, [a, b, identity, _]) = (&cells[cluster], &mut scratch[cluster].0);
        *identity = simd.mul(simd.mul(homozygous, cell.q), simd.sub(one, pairs[cluster].outbred));
        let partners = simd.add(simd.mul_add(pairs[cluster].outbred, *b, simd.sub(b_total, *b)), *identity);
        total = simd.mul_add(*a, partners, total);
        *a = total;
    }
    if DRAW {
        let (mark, mut before, mut running, mut identity) = (simd.mul(luck[0], total), zero, zero, zero);
        for cluster in 0..cells.len() {
            let [a, b, own_identity, is_origin] = &mut scratch[cluster].0;
            *a = simd.below(mark, *a);
            (*is_origin, before) = (simd.sub(*a, before), *a);
            let share = simd.mul_add(*is_origin, pairs[cluster].outbred, simd.sub(one, *is_origin));
            running = simd.mul_add(*b, share, running);
            (*b, identity) = (running, simd.mul_add(*is_origin, *own_identity, identity));
        }
        let (mark, mut before) = (simd.mul(luck[1], simd.add(running, identity)), zero);
        let is_identical = simd.neg_mul_add(homozygous, simd.below(mark, running), homozygous);
        for cluster in 0..cells.len() {
            let (cell, [a, b, _, is_origin]) = (&mut cells[cluster], scratch[cluster].0);
            let (b, identical) = (simd.below(mark, b), simd.mul(a, is_identical));
            cell.copies = simd.add(cell.copies, simd.add(simd.add(a, b), identical));
            pairs[cluster].identical = simd.add(pairs[cluster].identical, identical);
            (pairs[cluster].distinct, before) =
                (simd.mul_add(is_origin, simd.sub(b, before), pairs[cluster].distinct), b);
            source.count(simd, &mut cursor, cluster, [a, b]);
        }
        source.close(simd, cursor);
    }
    or_one(simd, total)
}
