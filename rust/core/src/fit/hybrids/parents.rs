//! The two parents' samples, and the genotypes that they predict.

use rayon::prelude::*;

use super::prior::{LeftOut, Prior};
use super::{Cross, States, TASK_LOCI};
use crate::data::Genotypes;
use crate::data::genotypes::Calls;
use crate::stats::call_errors::Miscalls;
use crate::stats::{GroupCounts, Membership};
use crate::{Monitor, Result};

/// Copies of a SNP's two alleles in each genotype.
pub const SNP_CALLS: [[u8; 2]; 3] = [[2, 0], [1, 1], [0, 2]];

/// The largest correction of an F1's index. Below a quarter, corrected indices keep their order.
const MAX_OFFSET: f64 = 0.1;

/// A member's parent, and its copies of each allele.
pub type Member<'a> = (usize, &'a [u8]);

/// The samples' counts at one locus.
struct Sampled {
    /// For each allele, the copies in each parent.
    copies: Vec<[u32; 2]>,
    /// Each parent's heterozygotes, if this is a diploid SNP.
    heterozygotes: [u32; 2],
}

pub struct Parents<'a> {
    pub genotypes: &'a Genotypes,
    labels: &'a [i64],
    reliabilities: [f64; 2],
    loci: Vec<Sampled>,
    membership: Membership,
    priors: [Prior; 2],
}

/// What the samples say of one locus. Keep one, and its memory is used again.
#[derive(Default)]
pub struct Prediction {
    /// For each allele, the copies in each parent, and their totals.
    copies: Vec<[f64; 2]>,
    totals: [f64; 2],
    /// For each allele, its expected frequency in each parent, and the geometric mean of the two.
    frequencies: Vec<([f64; 2], f64)>,
    /// The sum of those means.
    overlap: f64,
    /// The correlation between two copies in each state, which comes of not knowing the frequencies.
    correlations: States,
    /// The rate of miscalls to allow for. It stays from one locus to the next.
    pub miscall_rate: f64,
}

impl Prediction {
    /// Whether both parents have calls.
    pub fn can_compare(&self) -> bool {
        self.totals.iter().all(|&total| total > 0.0)
    }

    /// Whether the samples vary, too. If not, only the priors would tell the parents apart.
    pub fn is_informative(&self) -> bool {
        self.can_compare() && (0..self.copies.len()).filter(|&allele| self.has_seen(allele)).nth(1).is_some()
    }

    /// Whether a call has an allele that neither sample has.
    pub fn is_novel(&self, call: &[u8]) -> bool {
        call.iter().enumerate().any(|(allele, &copies)| copies > 0 && !self.has_seen(allele))
    }

    fn has_seen(&self, allele: usize) -> bool {
        self.copies[allele] != [0.0; 2]
    }

    /// The probability of a lone copy, which is either of a pair.
    pub fn of_copy(&self, allele: usize) -> States {
        let miscalls = self.miscalls();
        self.of_true_copy(allele).map(|frequency| miscalls.of_copy(frequency))
    }

    fn miscalls(&self) -> Miscalls {
        Miscalls::new(self.miscall_rate, self.copies.len())
    }

    /// The probability that dropout shows the genotype with these two alleles.
    pub fn of_lone(&self, a: usize, b: usize) -> States {
        if a == b { self.of_copy(a) } else { [0.0; 3] }
    }

    fn of_true_copy(&self, allele: usize) -> States {
        let ([first, second], _) = self.frequencies[allele];
        [first, (first + second) / 2.0, second]
    }

    /// The probability of the genotype with these two alleles.
    pub fn of_pair(&self, a: usize, b: usize) -> States {
        let ((p, shared_a), (q, shared_b)) = (self.frequencies[a], self.frequencies[b]);
        let (is_same, orders) = if a == b { (1.0, 1.0) } else { (0.0, 2.0) };
        let [in_first, between, in_second] = self.correlations;
        let ordered = [
            p[0] * (q[0] + in_first * (is_same - q[0])),
            (p[0] * q[1] + p[1] * q[0]) / 2.0 + between * shared_a * (is_same * self.overlap - shared_b),
            p[1] * (q[1] + in_second * (is_same - q[1])),
        ];
        let (miscalls, of_a, of_b) = (self.miscalls(), self.of_true_copy(a), self.of_true_copy(b));
        [0, 1, 2].map(|state| orders * miscalls.of_pair(ordered[state], [of_a[state], of_b[state]]))
    }
}

impl<'a> Parents<'a> {
    pub fn new(genotypes: &'a Genotypes, cross: &Cross<'a>, monitor: &Monitor) -> Result<Self> {
        let membership = Membership::new(genotypes, cross.labels, 2)?;
        let count = |counts: &mut GroupCounts, locus| {
            membership.count(genotypes, locus, counts);
            let copies = counts.alleles().map(|copies| [copies[0], copies[1]]).collect();
            let heterozygotes = [0, 1].map(|parent| (counts.groups[parent].own_differing / 2) as u32);
            monitor.check().map(|()| Sampled { copies, heterozygotes })
        };
        let loci = (0..genotypes.n_loci()).into_par_iter().map_init(GroupCounts::default, count);
        let (loci, priors) = (loci.collect::<Result<_>>()?, [Prior::START; 2]);
        let unfitted = Self {
            genotypes,
            labels: cross.labels,
            reliabilities: cross.reliabilities,
            loci,
            membership,
            priors,
        };
        let fit = |parent| Prior::fitted(&unfitted.left_out(parent), monitor);
        let (first, second) = rayon::join(|| fit(0), || fit(1));
        Ok(Self { priors: [first?, second?], ..unfitted })
    }

    /// The parent whose sample holds an individual.
    pub fn parent_of(&self, individual: usize) -> Option<usize> {
        usize::try_from(self.labels[individual]).ok()
    }

    /// Sets the prediction's counts alone.
    fn count(&self, locus: usize, without: Option<Member>, prediction: &mut Prediction) {
        prediction.copies.clear();
        prediction.totals = [0.0; 2];
        for (allele, mut copies) in self.loci[locus].copies.iter().copied().enumerate() {
            if let Some((parent, call)) = without {
                // Tables are made for every genotype, even one that no member has.
                copies[parent] = copies[parent].saturating_sub(call[allele].into());
            }
            let copies = [0, 1].map(|parent| f64::from(copies[parent]) * self.reliabilities[parent]);
            prediction.totals = [0, 1].map(|parent| prediction.totals[parent] + copies[parent]);
            prediction.copies.push(copies);
        }
    }

    /// Overwrites `prediction` with that of a locus, from the samples `without` one member.
    pub fn predict(&self, locus: usize, without: Option<Member>, prediction: &mut Prediction) {
        self.count(locus, without, prediction);
        let (totals, n_alleles) = (prediction.totals, prediction.copies.len() as f64);
        let posterior = |copies: [f64; 2], own: usize| {
            self.priors[own].posterior(
                [copies[own], totals[own]],
                [copies[1 - own], totals[1 - own]],
                n_alleles,
            )
        };
        prediction.frequencies.clear();
        prediction.frequencies.extend(prediction.copies.iter().map(|&copies| {
            let both = [0, 1].map(|parent| posterior(copies, parent)).map(|[allele, all]| allele / all);
            (both, (both[0] * both[1]).sqrt())
        }));
        prediction.overlap = prediction.frequencies.iter().map(|(_, shared)| shared).sum();
        let within = [0, 1].map(|parent| 1.0 / (posterior([0.0; 2], parent)[1] + 1.0));
        // The parents' errors are alike as far as each has borrowed from the other.
        let between = [0, 1].map(|parent| within[parent] * self.priors[parent].borrowed(totals[1 - parent]));
        prediction.correlations = [within[0], (between[0] + between[1]) / 2.0, within[1]];
    }

    /// Every informative call of a parent's members, with equal calls at a locus taken together.
    fn left_out(&self, parent: usize) -> Vec<LeftOut> {
        let at_locus = |rest: &mut Prediction, locus| {
            let mut found = Vec::new();
            self.for_distinct_calls(locus, parent, |call, times| {
                self.count(locus, Some((parent, call)), rest);
                if !rest.is_informative() {
                    return;
                }
                for (&copies, counts) in call.iter().zip(&rest.copies).filter(|(copies, _)| **copies > 0) {
                    let [own, other] =
                        [parent, 1 - parent].map(|j| [counts[j] as f32, rest.totals[j] as f32]);
                    let copies = f32::from(copies) * times as f32;
                    found.push(LeftOut { copies, own, other, n_alleles: call.len() as f32 });
                }
            });
            found
        };
        let loci = (0..self.loci.len()).into_par_iter().with_min_len(TASK_LOCI);
        loci.map_init(Prediction::default, at_locus).flatten_iter().collect()
    }

    /// How far above a half an F1's index is expected to lie, as judged from one that has a copy of each
    /// parent's members, each left out in turn. The priors put the parents at 0 and 1, but where one has
    /// drifted much more than the other they can miss the middle by 0.02.
    pub fn offset_of_f1(&self) -> f64 {
        let at_locus = |rest: &mut Prediction, locus: usize| {
            let mut sums = [0.0; 3];
            for parent in 0..2 {
                let total =
                    f64::from(self.loci[locus].copies.iter().map(|copies| copies[parent]).sum::<u32>());
                self.for_distinct_calls(locus, parent, |call, times| {
                    self.predict(locus, Some((parent, call)), rest);
                    let alleles = if rest.is_informative() { call } else { &[] };
                    for (allele, &copies) in alleles.iter().enumerate() {
                        let [first, middle, second] = rest.of_copy(allele);
                        let (slope, share) =
                            ((first - second) / middle, f64::from(copies) * f64::from(times) / total);
                        sums[0] += share * slope;
                        sums[1] += share * slope * slope;
                        sums[2] += share * slope * slope / total;
                    }
                });
            }
            sums
        };
        let loci: Vec<_> =
            (0..self.loci.len()).into_par_iter().map_init(Prediction::default, at_locus).collect();
        let [slope, information, noise] = [0, 1, 2].map(|sum| loci.iter().map(|sums| sums[sum]).sum::<f64>());
        // An offset that could be chance fades away.
        let trust = 1.0 - noise / (slope * slope);
        if trust > 0.0 { (trust * slope / information).clamp(-MAX_OFFSET, MAX_OFFSET) } else { 0.0 }
    }

    fn for_distinct_calls(&self, locus: usize, parent: usize, mut visit: impl FnMut(&[u8], u32)) {
        let Sampled { copies, heterozygotes } = &self.loci[locus];
        if self.genotypes.is_diploid_snp(locus) {
            let homozygotes = |allele: usize| (copies[allele][parent] - heterozygotes[parent]) / 2;
            let genotypes = SNP_CALLS.iter().zip([homozygotes(0), heterozygotes[parent], homozygotes(1)]);
            genotypes.filter(|&(_, times)| times > 0).for_each(|(call, times)| visit(call, times));
        } else if let Calls::Counts(rows) = self.genotypes.calls(locus) {
            let (n, members) = (self.genotypes.n_individuals(), self.membership.members(parent));
            let cells: Vec<u8> =
                members.iter().flat_map(|&member| rows[member..].iter().step_by(n)).copied().collect();
            let mut calls: Vec<&[u8]> = cells.chunks(copies.len()).collect();
            calls.sort_unstable();
            calls.chunk_by(|a, b| a == b).for_each(|equal| visit(equal[0], equal.len() as u32));
        }
    }
}
