//! Collects sites, and calls or likelihoods, for both VCF and BCF.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Options;
use super::choice::{Choice, Trial};
use super::evidence::{Evidence, Losses, Reading};
use super::support::{Fields, Limits, Sample, Tally};
use crate::data::genotypes::{CODE_OF_DOSAGE, MAX_ALLELES, MISSING};
use crate::data::{Genotypes, GenotypesBuilder, Site, Sites};
use crate::{Error, Result};

pub struct Records<'a> {
    builder: GenotypesBuilder,
    /// There while likelihoods are read.
    evidence: Option<Evidence>,
    /// There while both calls and likelihoods are read, to choose between them.
    trial: Option<Trial>,
    pub choice: Choice,
    pub has_dropout: bool,
    pub sites: Sites,
    pub without_calls: usize,
    pub unnamed_alleles: usize,
    pub tally: Tally,
    pub digest: u64,
    /// The number in the whole file, from 0, of the record being read.
    pub number: usize,
    limits: &'a Limits,
    n_samples: usize,
    /// Whether the record being read has no ALT.
    lacks_alt: bool,
    /// Alleles x samples, for the record being read.
    counts: Vec<u8>,
}

pub type Fault = String;

/// Why a record cannot be read. Its place is known only further up.
pub enum Refusal {
    Malformed(Fault),
    UnusableLikelihoods(Fault),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Malformed(fault)
    }
}

impl Refusal {
    pub fn placed(self, place: impl FnOnce(Fault) -> Error) -> Error {
        match self {
            Self::Malformed(fault) => place(fault),
            Self::UnusableLikelihoods(fault) => Error::UnusableLikelihoods(Box::new(place(fault))),
        }
    }
}

impl<'a> Records<'a> {
    pub fn new(n_samples: usize, options: &'a Options) -> Result<Self> {
        let mut records = Self::empty(GenotypesBuilder::new(n_samples)?, n_samples, &options.limits, 0);
        if options.likelihoods.is_none() {
            records.trial = Some(Trial::new(n_samples));
        }
        if records.trial.is_some() || options.likelihoods == Some(true) {
            records.evidence = Some(Evidence::new(n_samples, options.completes_calls)?);
        }
        Ok(records)
    }

    fn empty(builder: GenotypesBuilder, n_samples: usize, limits: &'a Limits, number: usize) -> Self {
        Self {
            builder,
            evidence: None,
            trial: None,
            choice: Choice::default(),
            has_dropout: false,
            sites: Sites::default(),
            without_calls: 0,
            unnamed_alleles: 0,
            tally: Tally::new(limits),
            digest: 0,
            number,
            limits,
            n_samples,
            lacks_alt: false,
            counts: Vec::new(),
        }
    }

    /// An empty collection, for the records from this `number` on.
    pub fn sibling(&self, number: usize) -> Self {
        Self {
            evidence: self.evidence.as_ref().map(Evidence::sibling),
            trial: self.trial.as_ref().map(|_| Trial::new(self.n_samples)),
            ..Self::empty(self.builder.sibling(), self.n_samples, self.limits, number)
        }
    }

    pub fn append(&mut self, other: Self) {
        self.builder.append(other.builder);
        if let (Some(evidence), Some(other)) = (&mut self.evidence, other.evidence) {
            evidence.append(other);
        }
        if let (Some(trial), Some(other)) = (&mut self.trial, &other.trial) {
            trial.add(other);
        }
        self.sites.append(&other.sites);
        self.without_calls += other.without_calls;
        self.unnamed_alleles += other.unnamed_alleles;
        self.tally.add(&other.tally);
        self.digest ^= other.digest;
        self.number = other.number;
    }

    /// How many more records the trial needs, if it is still on.
    pub fn left_in_trial(&self) -> Option<usize> {
        // A file of all sites may go on for long before it varies.
        let n_variable = self.number - self.evidence.as_ref()?.losses.invariant.len();
        Some(self.trial.as_ref()?.n_records(self.has_limits()).saturating_sub(n_variable))
    }

    /// Chooses between the calls and the likelihoods, if that is still open, and drops the other.
    pub fn end_trial(&mut self) {
        let (Some(trial), Some(evidence)) = (self.trial.take(), &self.evidence) else { return };
        self.choice = trial.choose(evidence, self.number);
        self.has_dropout = self.choice != Choice::Unusable && trial.shows_dropout();
        if self.has_limits() {
            self.choice = self.choice.under_limits();
        }
        if self.choice.is_likelihoods() {
            self.builder = self.builder.sibling();
            (self.without_calls, self.unnamed_alleles, self.tally) = (0, 0, Tally::default());
        } else {
            self.evidence = None;
        }
    }

    /// The calls or the likelihoods, once the trial has ended.
    pub fn take_genotypes(&mut self) -> Result<(Genotypes, Losses)> {
        if let Some(evidence) = self.evidence.take() {
            return evidence.finish(self.n_samples, self.number, self.limits);
        }
        let empty = self.builder.sibling();
        Ok((std::mem::replace(&mut self.builder, empty).finish(), Losses::default()))
    }

    pub fn reads_likelihoods(&self) -> bool {
        self.evidence.is_some()
    }

    /// Adds the likelihoods of the record being read. Those beyond a limit become missing.
    pub fn push_likelihoods<P: Copy>(
        &mut self,
        alleles: &[&[u8]],
        fields: &Fields<P>,
        mut samples: impl Iterator<Item = impl Sample<P>>,
    ) -> std::result::Result<(), Refusal> {
        if alleles.len() > 1 && fields.has_only_depth() {
            // The trial keeps no likelihoods of such a record, so it needs the samples no further.
            self.see_depths(fields, &mut samples);
        }
        let (limits, has_limits, is_imputed) = (self.limits, self.has_limits(), fields.is_imputed());
        let is_counted = limits.counts_record(self.number);
        let Some(evidence) = &mut self.evidence else { return Ok(()) };
        let completes_calls = evidence.completes_calls;
        if completes_calls && !is_counted {
            return Ok(());
        }
        let keeps = |index: usize, reading: &Reading| {
            if self.trial.is_none() && !completes_calls {
                let is_counted = is_counted && limits.counts_sample(index);
                return self.tally.admits(&limits.steps, reading.depth, || reading.quality, is_counted);
            }
            // A homozygote needs more reads than a heterozygote for the same GQ. So a limit on it would
            // bring back a bias, and the likelihoods weigh that doubt by themselves.
            let quality = reading.quality.filter(|_| reading.is_certain);
            let passes =
                limits.steps.iter().all(|limit| limit.passes(reading.depth, || quality) != Some(false));
            if passes && let Some(trial) = &mut self.trial {
                trial.see(index, reading, is_imputed);
            }
            passes
        };
        let outcome = evidence.push(self.number, alleles, fields, samples, has_limits, keeps);
        match &mut self.trial {
            // Likelihoods that nobody asked for must not keep the calls from being read.
            Some(trial) => {
                trial.has_fault |= outcome.is_err();
                Ok(())
            }
            None => outcome.map_err(Refusal::UnusableLikelihoods),
        }
    }

    /// Shows the trial, if it is on, the calls that are within the limits on depth.
    fn see_depths<P: Copy>(&mut self, fields: &Fields<P>, samples: impl Iterator<Item = impl Sample<P>>) {
        let (Some(trial), Some(gt)) = (&mut self.trial, fields.gt) else { return };
        for (index, sample) in samples.enumerate() {
            let Some(depth) = fields.depth(&sample) else { continue };
            if self.limits.steps.iter().all(|limit| limit.passes(Some(depth), || None) != Some(false)) {
                trial.see_depth(index, sample.call(gt), depth);
            }
        }
    }

    /// Ends the record being read if its calls are not wanted, and says whether it did.
    pub fn skip_calls(&mut self) -> bool {
        let is_skipped = self.evidence.is_some() && self.trial.is_none();
        self.number += usize::from(is_skipped);
        is_skipped
    }

    pub fn has_limits(&self) -> bool {
        !self.limits.steps.is_empty()
    }

    /// Adds the bytes of the record being read to the digest.
    pub fn remember(&mut self, bytes: &[u8]) {
        self.digest ^= xxh3_64_with_seed(bytes, self.number as u64);
    }

    pub fn n_samples(&self) -> usize {
        self.n_samples
    }

    /// Notes a record's POS, its CHROM, ID and FILTER, and its alleles.
    pub fn push_site(
        &mut self,
        position: i64,
        names: [&[u8]; 3],
        alleles: &[&[u8]],
    ) -> std::result::Result<(), Fault> {
        if alleles.len() > MAX_ALLELES {
            return Err(format!(
                "the record has more alleles than the limit of {MAX_ALLELES}. Leave it out."
            ));
        }
        if alleles.iter().any(|allele| allele.contains(&b',')) {
            return Err("REF, or one allele of ALT, has a comma in it. Correct or remove the record.".into());
        }
        self.lacks_alt = alleles.len() < 2;
        let mut labels = vec!["."; alleles.len().max(2)];
        for (label, allele) in labels.iter_mut().zip(alleles) {
            *label = word(allele)?;
        }
        let [contig, id, filter] = names.map(word);
        self.sites.push(&Site { contig: contig?, position, id: id?, filter: filter?, alleles: labels });
        Ok(())
    }

    /// Begins a record whose calls are added one allele copy at a time.
    pub fn begin_calls(&mut self, n_alleles: usize) {
        self.counts.clear();
        self.counts.resize(n_alleles.max(2) * self.n_samples, 0);
    }

    #[inline]
    pub fn add_copy(
        &mut self,
        sample: usize,
        allele: usize,
        n_alleles: usize,
    ) -> std::result::Result<(), Fault> {
        // PLINK writes no ALT for an allele whose name it does not know, though the calls use it.
        if allele >= n_alleles.max(2) {
            return Err(format!(
                "sample {} has allele {allele}, which REF and ALT do not list. Correct or remove the record.",
                sample + 1
            ));
        }
        let count = &mut self.counts[allele * self.n_samples + sample];
        *count = count
            .checked_add(1)
            .ok_or_else(|| format!("sample {} has a ploidy above the limit of 255.", sample + 1))?;
        Ok(())
    }

    /// Makes missing the calls added since `begin_calls` that do not stand.
    pub fn judge_calls<P: Copy>(
        &mut self,
        fields: &Fields<P>,
        samples: impl Iterator<Item = impl Sample<P>>,
    ) {
        let n = self.n_samples;
        for (sample, values) in samples.enumerate() {
            let has_other = self.counts[n + sample..].iter().step_by(n).any(|&count| count > 0);
            if (has_other || self.counts[sample] > 0) && !self.keeps(fields, sample, !has_other, &values) {
                self.counts[sample..].iter_mut().step_by(n).for_each(|count| *count = 0);
            }
        }
    }

    /// The same for the codes of a diploid SNP.
    pub fn judge_codes<P: Copy>(
        &mut self,
        codes: &mut [u8],
        fields: &Fields<P>,
        samples: impl Iterator<Item = impl Sample<P>>,
    ) {
        for (sample, (code, values)) in codes.iter_mut().zip(samples).enumerate() {
            if *code != MISSING && !self.keeps(fields, sample, *code == CODE_OF_DOSAGE[0], &values) {
                *code = MISSING;
            }
        }
    }

    #[inline]
    fn keeps<P: Copy>(
        &mut self,
        fields: &Fields<P>,
        sample: usize,
        is_all_reference: bool,
        values: &impl Sample<P>,
    ) -> bool {
        let is_counted = self.limits.counts_sample(sample) && self.limits.counts_record(self.number);
        fields.keeps(is_all_reference, values, &self.limits.steps, is_counted, &mut self.tally)
    }

    pub fn end_calls(&mut self) {
        let uses_alt = || self.counts[self.n_samples..].iter().any(|&count| count > 0);
        self.unnamed_alleles += usize::from(self.lacks_alt && uses_alt());
        self.builder.push_counts(&self.counts);
        self.number += 1;
    }

    /// Ends a record that is a diploid SNP, with all its calls at once.
    pub fn push_codes(&mut self, codes: &[u8]) {
        let uses_alt = || codes.iter().any(|&code| code >= CODE_OF_DOSAGE[1]);
        self.unnamed_alleles += usize::from(self.lacks_alt && uses_alt());
        self.builder.push_codes(codes);
        self.number += 1;
    }
}

/// A field of a site as text. No field of a VCF can hold a tab or a line break.
fn word(field: &[u8]) -> std::result::Result<&str, &'static str> {
    let text = std::str::from_utf8(field)
        .ok()
        .filter(|text| !text.bytes().any(|byte| matches!(byte, b'\t' | b'\n' | b'\r')));
    text.ok_or("the site is not UTF-8 text. The file is damaged, or needs saving as UTF-8.")
}
