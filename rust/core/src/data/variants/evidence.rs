//! Genotype likelihoods from a record's PL, GL or AD.

use std::f64::consts::LN_10;

use super::records::Fault;
use super::support::{Call, Fields, Sample};
use crate::Result;
use crate::data::likelihoods::Triple;
use crate::data::{Genotypes, LikelihoodsBuilder};

/// The likelihoods of a sample without reads.
pub const FLAT: Triple = [1.0; 3];
/// The chance that a read shows the other allele, which AD does not give. It is that of a base of quality 20.
const READ_ERROR: f64 = 0.01;
/// The ways in which callers write "any other allele".
const UNSEEN_ALLELES: [&[u8]; 3] = [b"<NON_REF>", b"<*>", b"<X>"];

/// What a reading of likelihoods leaves out. Records are numbered from 0.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// Records with more than two alleles.
    pub multiallelic: Vec<usize>,
    /// Records with only one.
    pub invariant: Vec<usize>,
    /// Records without PL, GL or AD.
    pub without_likelihoods: Vec<usize>,
    /// Calls in the other records that have none of those values, and so are missing.
    pub bare_calls: usize,
}

pub struct Evidence {
    builder: LikelihoodsBuilder,
    pub losses: Losses,
    triples: Vec<Triple>,
    numbers: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Pl,
    Gl,
    Ad,
}

/// The number of a record's alleles, and the place among them of its one true ALT.
#[derive(Clone, Copy)]
struct Site {
    n_alleles: usize,
    alt: usize,
}

impl Evidence {
    pub fn new(n_samples: usize) -> Result<Self> {
        Ok(Self::with(LikelihoodsBuilder::new(n_samples)?))
    }

    fn with(builder: LikelihoodsBuilder) -> Self {
        Self { builder, losses: Losses::default(), triples: Vec::new(), numbers: Vec::new() }
    }

    pub fn sibling(&self) -> Self {
        Self::with(self.builder.sibling())
    }

    pub fn append(&mut self, other: Self) {
        self.builder.append(other.builder);
        self.losses.multiallelic.extend(other.losses.multiallelic);
        self.losses.invariant.extend(other.losses.invariant);
        self.losses.without_likelihoods.extend(other.losses.without_likelihoods);
        self.losses.bare_calls += other.losses.bare_calls;
    }

    pub fn finish(self) -> (Genotypes, Losses) {
        (self.builder.finish(), self.losses)
    }

    /// Adds the record with this `number`, or notes why not. `keeps` sees each sample that has likelihoods
    /// which say something, and says whether they stand.
    pub fn push<P: Copy, S: Sample<P>>(
        &mut self,
        number: usize,
        alleles: &[&[u8]],
        fields: &Fields<P>,
        samples: impl Iterator<Item = S>,
        mut keeps: impl FnMut(usize, &S, Call, Triple) -> bool,
    ) -> std::result::Result<(), Fault> {
        let places = [(Field::Pl, fields.pl), (Field::Gl, fields.gl), (Field::Ad, fields.ad)];
        let Some(site) = self.site(number, alleles, places.iter().any(|(_, place)| place.is_some())) else {
            return Ok(());
        };
        self.triples.clear();
        for (index, sample) in samples.enumerate() {
            let call = fields.gt.map_or(Call::default(), |place| sample.call(place));
            let found = self
                .triple(&sample, call, &places, site)
                .map_err(|fault| format!("sample {} {fault}", index + 1))?;
            let is_bare = found.is_none() && call.is_called && fields.depth(&sample) != Some(0.0);
            self.losses.bare_calls += usize::from(is_bare);
            let kept = found.filter(|&triple| triple != FLAT && keeps(index, &sample, call, triple));
            self.triples.push(kept.unwrap_or(FLAT));
        }
        self.builder
            .push(&self.triples)
            .map_err(|index| format!("sample {} has no valid likelihoods.", index + 1))
    }

    fn site(&mut self, number: usize, alleles: &[&[u8]], has_fields: bool) -> Option<Site> {
        let mut alts = (1..alleles.len()).filter(|&index| !UNSEEN_ALLELES.contains(&alleles[index]));
        let lost = match (alts.next(), alts.next()) {
            (None, _) => &mut self.losses.invariant,
            _ if !has_fields => &mut self.losses.without_likelihoods,
            (_, Some(_)) => &mut self.losses.multiallelic,
            (Some(alt), None) => return Some(Site { n_alleles: alleles.len(), alt }),
        };
        lost.push(number);
        None
    }

    /// From the first field that the sample has values for.
    #[inline]
    fn triple<P: Copy>(
        &mut self,
        sample: &impl Sample<P>,
        call: Call,
        places: &[(Field, Option<P>)],
        site: Site,
    ) -> std::result::Result<Option<Triple>, Fault> {
        if call.ploidy > 2 {
            return Err("is polyploid, and likelihoods are read only for diploids and haploids.".into());
        }
        for &(field, place) in places {
            let Some(place) = place else { continue };
            self.numbers.clear();
            sample.numbers(place, &mut self.numbers);
            let numbers = &self.numbers[..];
            // One value says nothing: VarScan's AD counts only ALT. Some programs write -1 for a missing value.
            let is_absent = numbers.len() < 2 || field != Field::Gl && numbers.iter().all(|&x| x == -1.0);
            if !is_absent && let Some(triple) = convert(field, numbers, site, call)? {
                return Ok(Some(triple));
            }
        }
        Ok(None)
    }
}

/// The triple of one field, unless a value that it needs is missing.
#[inline]
fn convert(
    field: Field,
    numbers: &[f64],
    site: Site,
    call: Call,
) -> std::result::Result<Option<Triple>, Fault> {
    let Site { n_alleles, alt } = site;
    let name = || format!("{field:?}").to_uppercase();
    let has_one_per_allele = numbers.len() == n_alleles;
    // The genotype j/k is at k (k + 1) / 2 + j.
    let heterozygote = alt * (alt + 1) / 2;
    let values = if has_one_per_allele {
        [numbers[0], numbers[alt], numbers[alt]]
    } else if field != Field::Ad && numbers.len() == n_alleles * (n_alleles + 1) / 2 {
        [numbers[0], numbers[heterozygote], numbers[heterozygote + alt]]
    } else if numbers.iter().all(|&number| number.is_nan() || number == 0.0) {
        return Ok(None);
    } else {
        let count = numbers.len();
        return Err(format!(
            "has {count} values in {}, which fits no diploid or haploid with {n_alleles} alleles.",
            name()
        ));
    };
    if values.iter().any(|value| value.is_nan()) {
        return Ok(None);
    }
    let [first, _, last] = values;
    let logarithms = match field {
        Field::Pl => values.map(|phred| phred * (-LN_10 / 10.0)),
        Field::Gl => values.map(|value| value * LN_10),
        Field::Ad => {
            [READ_ERROR, 0.5, 1.0 - READ_ERROR].map(|rate| last * rate.ln() + first * (1.0 - rate).ln())
        }
    };
    let is_haploid = if field == Field::Ad { call.is_called && call.ploidy == 1 } else { has_one_per_allele };
    let [l0, l1, l2] = logarithms;
    let top = if is_haploid { l0.max(l2) } else { l0.max(l1).max(l2) };
    let is_valid = |&value: &f64| value < f64::INFINITY && (field == Field::Gl || value >= 0.0);
    if !top.is_finite() || !values.iter().all(is_valid) {
        return Err(format!("has a value in {} that is impossible or is not a number.", name()));
    }
    let [x0, x1, x2] = logarithms.map(|logarithm| ((logarithm - top) as f32).exp());
    // With this heterozygote, a diploid's likelihood at any frequency is the haploid's.
    Ok(Some([x0, if is_haploid { (x0 + x2) / 2.0 } else { x1 }, x2]))
}
