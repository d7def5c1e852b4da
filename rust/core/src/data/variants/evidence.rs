//! A record's genotype likelihoods, checked against its calls and depths.

use super::records::Fault;
use super::support::{Call, Fields, Limits, Sample};
use super::triples::{Alleles, Decoder, FLAT, is_flat, of_call, of_call_and_depth};
use crate::Result;
use crate::data::likelihoods::Triple;
use crate::data::{Genotypes, LikelihoodsBuilder};

/// The ways in which callers write "any other allele".
const UNSEEN_ALLELES: [&[u8]; 3] = [b"<NON_REF>", b"<*>", b"<X>"];
/// Likelihoods deny a call that has under this share of the largest. A caller's prior overrules one read,
/// which is a thousand to one, but hardly ever this much.
const DENIED_SHARE: f32 = 1e-5;
/// A record is left out if its likelihoods deny this share of its calls. Fewer are stray miscalls.
const MIN_DENIED_CALLS: f64 = 0.01;
/// With this many reads, one heterozygote in thousands looks homozygous. Bad mapping is then the greater
/// doubt, and callers judge that better than their likelihoods do.
const CERTAIN_DEPTH: f64 = 20.0;

/// What a reading of likelihoods leaves out or mends. Records are numbered from 0.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// Records with more than two alleles.
    pub multiallelic: Vec<usize>,
    /// Records with only one.
    pub invariant: Vec<usize>,
    /// Records without PL, GL or AD.
    pub without_likelihoods: Vec<usize>,
    /// Records whose likelihoods contradict their calls, in either order of the alleles.
    pub contradictory: Vec<usize>,
    /// Calls in the other records that have none of those values, and so are missing.
    pub bare_calls: usize,
    /// Records whose likelihoods had REF and ALT the other way round than their calls, and were turned.
    pub swapped_records: usize,
    /// Genotypes whose GL was Phred-scaled or a plain likelihood, and was read as that.
    pub rescaled: usize,
    /// Genotypes that have unequal likelihoods but no reads, and so are missing.
    pub without_reads: usize,
    /// Calls whose likelihoods come from their depth, in records without PL, GL or AD.
    pub from_depth: usize,
}

/// One sample in the record being read.
pub struct Reading {
    pub call: Call,
    pub depth: Option<f64>,
    /// GQ, if there are limits.
    pub quality: Option<f64>,
    pub triple: Triple,
    /// Whether the triple is only that of the call.
    pub is_certain: bool,
}

pub struct Evidence {
    builder: LikelihoodsBuilder,
    pub losses: Losses,
    /// As [`Options::completes_calls`](super::Options::completes_calls).
    pub completes_calls: bool,
    decoder: Decoder,
    readings: Vec<Reading>,
    triples: Vec<Triple>,
}

impl Evidence {
    pub fn new(n_samples: usize, completes_calls: bool) -> Result<Self> {
        Ok(Self::with(LikelihoodsBuilder::new(n_samples)?, completes_calls))
    }

    fn with(builder: LikelihoodsBuilder, completes_calls: bool) -> Self {
        let (losses, decoder, readings, triples) = Default::default();
        Self { builder, losses, completes_calls, decoder, readings, triples }
    }

    pub fn sibling(&self) -> Self {
        Self::with(self.builder.sibling(), self.completes_calls)
    }

    pub fn append(&mut self, other: Self) {
        self.builder.append(other.builder);
        self.losses.multiallelic.extend(other.losses.multiallelic);
        self.losses.invariant.extend(other.losses.invariant);
        self.losses.without_likelihoods.extend(other.losses.without_likelihoods);
        self.losses.contradictory.extend(other.losses.contradictory);
        self.losses.bare_calls += other.losses.bare_calls;
        self.losses.swapped_records += other.losses.swapped_records;
        self.losses.rescaled += other.losses.rescaled;
        self.losses.without_reads += other.losses.without_reads;
        self.losses.from_depth += other.losses.from_depth;
    }

    pub fn finish(
        mut self,
        n_samples: usize,
        n_records: usize,
        limits: &Limits,
    ) -> Result<(Genotypes, Losses)> {
        if !self.completes_calls {
            return Ok((self.builder.finish(), self.losses));
        }
        // The records that were left out may be most of a file of all sites, so they share one empty row.
        self.builder.push(&vec![FLAT; n_samples]).expect("flat likelihoods are valid");
        let stored = self.builder.finish();
        let mut rows = 0..;
        let row_of = |number: usize| {
            let lists = [&self.losses.multiallelic, &self.losses.invariant];
            let is_left_out = lists.iter().any(|list| list.binary_search(&number).is_ok());
            if is_left_out { Some(stored.n_loci() - 1) } else { rows.next() }
        };
        let loci: Vec<_> =
            (0..n_records).filter(|&number| limits.counts_record(number)).filter_map(row_of).collect();
        Ok((stored.select_loci(&loci)?, self.losses))
    }

    /// Adds the record with this `number`, or notes why not. `keeps` sees each sample that has likelihoods
    /// which say something, and says whether they stand.
    pub fn push<P: Copy>(
        &mut self,
        number: usize,
        alleles: &[&[u8]],
        fields: &Fields<P>,
        samples: impl Iterator<Item = impl Sample<P>>,
        has_limits: bool,
        mut keeps: impl FnMut(usize, &Reading) -> bool,
    ) -> std::result::Result<(), Fault> {
        let Some(alleles) = self.alleles(number, alleles, fields.has_evidence() || self.completes_calls)
        else {
            return Ok(());
        };
        self.readings.clear();
        for (index, sample) in samples.enumerate() {
            self.read(&sample, fields, alleles, has_limits)
                .map_err(|fault| format!("sample {} {fault}", index + 1))?;
        }
        self.losses.rescaled += std::mem::take(&mut self.decoder.n_rescaled);
        if !fields.is_imputed() {
            self.drop_those_without_reads();
        }
        let is_denied = self.mend_order(alleles.alt);
        // Imputation knows more than the reads, and may overrule them.
        if !fields.is_imputed() && is_denied {
            self.losses.contradictory.push(number);
            if !self.completes_calls {
                return Ok(());
            }
            for reading in self.readings.iter_mut().filter(|reading| !is_flat(reading.triple)) {
                (reading.triple, reading.is_certain) = (of_call(reading.call, alleles.alt), true);
            }
        }
        self.triples.clear();
        self.triples.extend(self.readings.iter().enumerate().map(|(index, reading)| {
            if !is_flat(reading.triple) && keeps(index, reading) { reading.triple } else { FLAT }
        }));
        self.builder
            .push(&self.triples)
            .map_err(|index| format!("sample {} has no valid likelihoods.", index + 1))
    }

    fn alleles(&mut self, number: usize, alleles: &[&[u8]], has_fields: bool) -> Option<Alleles> {
        let mut alts = (1..alleles.len()).filter(|&index| !UNSEEN_ALLELES.contains(&alleles[index]));
        let lost = match (alts.next(), alts.next()) {
            (None, _) => &mut self.losses.invariant,
            _ if !has_fields => &mut self.losses.without_likelihoods,
            (_, Some(_)) => &mut self.losses.multiallelic,
            (Some(alt), None) => return Some(Alleles { count: alleles.len(), alt }),
        };
        lost.push(number);
        None
    }

    #[inline(always)]
    fn read<P: Copy>(
        &mut self,
        sample: &impl Sample<P>,
        fields: &Fields<P>,
        alleles: Alleles,
        has_limits: bool,
    ) -> std::result::Result<(), Fault> {
        let call = fields.gt.map_or(Call::default(), |place| sample.call(place));
        if call.ploidy > 2 {
            return Err("is polyploid, and likelihoods are read only for diploids and haploids.".into());
        }
        let depth = fields.depth(sample);
        let is_settled = self.completes_calls && (fields.is_imputed() || depth >= Some(CERTAIN_DEPTH));
        let found = if is_settled {
            None
        } else if fields.has_evidence() {
            self.decoder.triple(sample, call, fields, alleles)?
        } else {
            let reads = depth.filter(|&depth| depth > 0.0 && call.is_called && call.ploidy == 2);
            self.losses.from_depth += usize::from(reads.is_some());
            reads.map(|reads| of_call_and_depth(call, alleles.alt, reads))
        };
        let is_bare = found.is_none() && call.is_called && depth != Some(0.0);
        let is_certain = self.completes_calls && (is_settled || is_bare);
        self.losses.bare_calls += usize::from(is_bare && !is_certain);
        let triple = if is_certain { of_call(call, alleles.alt) } else { found.unwrap_or(FLAT) };
        let quality = if has_limits { fields.quality(sample) } else { None };
        self.readings.push(Reading { call, depth, quality, triple, is_certain });
        Ok(())
    }

    /// Without reads, unequal likelihoods are a prior or a filler. If nobody has reads, the depths are the filler.
    fn drop_those_without_reads(&mut self) {
        if !self.readings.iter().any(|reading| reading.depth > Some(0.0)) {
            return;
        }
        for reading in &mut self.readings {
            if (reading.depth.unwrap_or(f64::NAN) == 0.0) & !is_flat(reading.triple) {
                self.losses.without_reads += 1;
                reading.triple = FLAT;
            }
        }
    }

    /// `bcftools +fixref` swaps REF and ALT in GT alone. Most homozygotes then have the other's likelihoods,
    /// and all are turned. Returns whether the likelihoods deny the calls even so.
    fn mend_order(&mut self, alt: usize) -> bool {
        // Each pair is for the order as it is written, and for the other.
        let (mut n_calls, mut n_favouring, mut n_denied) = (0, [0; 2], [0; 2]);
        for reading in &self.readings {
            let Some(genotype) = reading.call.genotype(alt).filter(|_| !reading.is_certain) else { continue };
            let likelihoods = [reading.triple[genotype], reading.triple[2 - genotype]];
            n_calls += u32::from(!is_flat(reading.triple));
            for order in 0..2 {
                n_favouring[order] += u32::from(likelihoods[order] > likelihoods[1 - order]);
                // The largest of a triple is one.
                n_denied[order] += u32::from(likelihoods[order] < DENIED_SHARE);
            }
        }
        let is_swapped = n_favouring[1] > n_favouring[0];
        if is_swapped {
            self.losses.swapped_records += 1;
            for reading in self.readings.iter_mut().filter(|reading| !reading.is_certain) {
                reading.triple.reverse();
            }
        }
        let n_denied = n_denied[usize::from(is_swapped)];
        n_denied > 0 && f64::from(n_denied) >= MIN_DENIED_CALLS * f64::from(n_calls)
    }
}
