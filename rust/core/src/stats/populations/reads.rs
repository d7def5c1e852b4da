//! What genotype likelihoods say that their likeliest genotypes get wrong.

use super::Locus;
use crate::data::Genotypes;
use crate::data::likelihoods::MISSING;
use crate::stats::Membership;
use crate::stats::dropout::Dropout;
use crate::{Monitor, Result};

pub struct Reads {
    genotypes: Genotypes,
    dropouts: Vec<Dropout>,
    /// Each population's mean. A member weighs as its number of loci with reads.
    fidelities: Vec<f64>,
}

impl Reads {
    /// `None` for calls.
    pub fn new(genotypes: &Genotypes, membership: &Membership, monitor: &Monitor) -> Result<Option<Self>> {
        let Some(dropouts) = genotypes.dropouts(monitor)? else { return Ok(None) };
        let fidelity = |group: usize| {
            let members = membership.members(group).iter().map(|&member| &dropouts[member]);
            let n_loci: f64 = members.clone().map(|member| member.n_loci).sum();
            let total: f64 = members.map(|member| member.n_loci * member.fidelity).sum();
            if n_loci > 0.0 { total / n_loci } else { 1.0 }
        };
        let fidelities = (0..membership.n_groups()).map(fidelity).collect();
        Ok(Some(Self { genotypes: genotypes.clone(), dropouts, fidelities }))
    }

    /// Overwrites `locus` with what the reads show at its number. False if nobody has any there.
    pub fn count(&self, membership: &Membership, locus: &mut Locus) -> bool {
        let likelihoods = self.genotypes.likelihoods().expect("they have dropouts");
        let codes = likelihoods.codes(locus.number);
        if codes.iter().all(|&code| code == MISSING) {
            return false;
        }
        membership.count(&self.genotypes, locus.number, &mut locus.counts);
        locus.fidelities.copy_from_slice(&self.fidelities);
        let heterozygotes = |&member: &usize| match codes[member] {
            MISSING => 0.0,
            code => self.dropouts[member].heterozygotes(likelihoods.meanings().row(code)),
        };
        for (group, differing) in locus.own_differing.iter_mut().enumerate() {
            *differing = 2.0 * membership.members(group).iter().map(heterozygotes).sum::<f64>();
        }
        true
    }
}
