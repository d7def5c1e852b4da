//! One sample's genotype likelihoods, from PL, GL or AD, or from their forms for local alleles.

use std::f64::consts::LN_10;
use std::sync::LazyLock;

use super::records::Fault;
use super::support::{Call, Fields, Sample};
use crate::data::likelihoods::Triple;

/// The likelihoods of a sample without reads.
pub const FLAT: Triple = [1.0; 3];
/// The chance that a read shows the other allele, which AD does not give. It is that of a base of quality 20.
const READ_ERROR: f64 = 0.01;
/// The largest of three probabilities is at least a third, which may have been rounded down.
const MIN_TOP_PROBABILITY: f64 = 0.3;

/// The likelihood of each whole Phred value, up to where single precision gives zero.
static OF_PHRED: LazyLock<[f32; 512]> =
    LazyLock::new(|| std::array::from_fn(|phred| ((phred as f64 * (-LN_10 / 10.0)) as f32).exp()));

type Found = Result<Option<Triple>, Fault>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Pl,
    Gl,
    Ad,
}

/// The number of alleles that a sample has values for, and the place among them of the one true ALT.
#[derive(Clone, Copy)]
pub struct Alleles {
    pub count: usize,
    pub alt: usize,
}

#[derive(Default)]
pub struct Decoder {
    numbers: Vec<f64>,
    /// The genotypes whose GL was not a logarithm, but Phred-scaled or a plain likelihood.
    pub n_rescaled: usize,
}

impl Decoder {
    /// From the first field that the sample has values for.
    #[inline(always)]
    pub fn triple<P: Copy>(
        &mut self,
        sample: &impl Sample<P>,
        call: Call,
        fields: &Fields<P>,
        alleles: Alleles,
    ) -> Found {
        let places = [(Field::Pl, fields.pl), (Field::Gl, fields.gl), (Field::Ad, fields.ad)];
        match self.first_of(sample, call, places, alleles)? {
            None => self.local(sample, call, fields, alleles.alt),
            found => Ok(found),
        }
    }

    #[inline(always)]
    fn first_of<P: Copy>(
        &mut self,
        sample: &impl Sample<P>,
        call: Call,
        places: [(Field, Option<P>); 3],
        alleles: Alleles,
    ) -> Found {
        for (field, place) in places {
            let Some(place) = place else { continue };
            self.numbers.clear();
            sample.numbers(place, &mut self.numbers);
            let numbers = &self.numbers[..];
            // One value says nothing: VarScan's AD counts only ALT. Some programs write -1 for a missing value.
            let is_absent = numbers.len() < 2 || field != Field::Gl && numbers.iter().all(|&x| x == -1.0);
            if !is_absent && let Some(triple) = convert(field, numbers, alleles, call, &mut self.n_rescaled)?
            {
                return Ok(Some(triple));
            }
        }
        Ok(None)
    }

    /// From the fields that have values only for the sample's local alleles.
    fn local<P: Copy>(
        &mut self,
        sample: &impl Sample<P>,
        call: Call,
        fields: &Fields<P>,
        alt: usize,
    ) -> Found {
        let Some(listed) = fields.laa.or(fields.la) else { return Ok(None) };
        self.numbers.clear();
        self.numbers.extend(fields.laa.map(|_| 0.0));
        sample.numbers(listed, &mut self.numbers);
        self.numbers.retain(|number| !number.is_nan());
        let place_of = |allele: usize| self.numbers.iter().position(|&number| number == allele as f64);
        let (allele, place) = match (place_of(0), place_of(alt)) {
            (Some(0), Some(alt)) => {
                let places = [(Field::Pl, fields.lpl), (Field::Gl, fields.lgl), (Field::Ad, fields.lad)];
                return self.first_of(sample, call, places, Alleles { count: self.numbers.len(), alt });
            }
            (Some(place), None) => (0, place),
            (None, Some(place)) => (1, place),
            _ => return Ok(None),
        };
        // With one of the two alleles, no likelihood compares genotypes. But its reads do, as the other has none.
        self.numbers.clear();
        if let Some(lad) = fields.lad {
            sample.numbers(lad, &mut self.numbers);
        }
        let listed_reads = self.numbers.get(place).copied().filter(|&reads| reads >= 0.0);
        let is_only_allele = call.genotype(alt) == Some(2 * allele);
        let Some(n_reads) = listed_reads.or_else(|| fields.depth(sample).filter(|_| is_only_allele)) else {
            return Ok(None);
        };
        let mut reads = [0.0; 2];
        reads[allele] = n_reads;
        convert(Field::Ad, &reads, Alleles { count: 2, alt: 1 }, call, &mut self.n_rescaled)
    }
}

/// The triple of one field, unless a value that it needs is missing.
#[inline(always)]
fn convert(field: Field, numbers: &[f64], alleles: Alleles, call: Call, n_rescaled: &mut usize) -> Found {
    let Alleles { count: n_alleles, alt } = alleles;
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
    let [first, middle, last] = values;
    let (least, most) = (first.min(middle).min(last), first.max(middle).max(last));
    let impossible = || format!("has a value in {} that is impossible or is not a number.", name());
    if most.is_infinite() || field != Field::Gl && least < 0.0 {
        return Err(impossible());
    }
    // The logarithm of a probability is never positive, so such a GL is on one of the two other scales.
    let is_rescaled = field == Field::Gl && least >= 0.0 && most >= MIN_TOP_PROBABILITY;
    *n_rescaled += usize::from(is_rescaled);
    let [x0, x1, x2] = match field {
        Field::Gl if !is_rescaled => of_logarithms(values.map(|value| value * LN_10)),
        Field::Gl if most <= 1.0 => values.map(|value| (value / most) as f32),
        Field::Gl | Field::Pl => [of_phred(first - least), of_phred(middle - least), of_phred(last - least)],
        Field::Ad => {
            let rates = [READ_ERROR, 0.5, 1.0 - READ_ERROR];
            let [l0, l1, l2] = rates.map(|rate| last * rate.ln() + first * (1.0 - rate).ln());
            of_logarithms([l0, if call.is_called && call.ploidy == 1 { l2 } else { l1 }, l2])
        }
    };
    let is_haploid = if field == Field::Ad { call.is_called && call.ploidy == 1 } else { has_one_per_allele };
    Ok(Some(if is_haploid { of_haploid(x0, x2) } else { [x0, x1, x2] }))
}

#[inline(always)]
fn of_phred(phred: f64) -> f32 {
    let whole = phred as u32;
    match OF_PHRED.get(whole as usize) {
        Some(&likelihood) if f64::from(whole) == phred => likelihood,
        Some(_) => ((phred * (-LN_10 / 10.0)) as f32).exp(),
        None => 0.0,
    }
}

#[inline]
fn of_logarithms(logarithms: [f64; 3]) -> Triple {
    let [l0, l1, l2] = logarithms;
    let top = l0.max(l1).max(l2);
    logarithms.map(|logarithm| if logarithm == top { 1.0 } else { ((logarithm - top) as f32).exp() })
}

/// With this heterozygote, a diploid's likelihood at any frequency is the haploid's.
fn of_haploid(x0: f32, x2: f32) -> Triple {
    [x0, (x0 + x2) / 2.0, x2]
}

/// Without branches, which random genotypes would defeat.
#[inline(always)]
pub fn is_flat([x0, x1, x2]: Triple) -> bool {
    (x0 == x1) & (x1 == x2)
}

/// The likelihoods of a diploid's call from its depth alone. All of a heterozygote's reads show one given
/// allele with a chance of a half for each.
pub fn of_call_and_depth(call: Call, alt: usize, depth: f64) -> Triple {
    let mut triple = of_call(call, alt);
    triple[1] = triple[1].max((-depth).exp2() as f32);
    triple
}

/// The likelihoods of a call that is taken to be certain.
#[inline]
pub fn of_call(call: Call, alt: usize) -> Triple {
    let Some(genotype) = call.genotype(alt) else { return FLAT };
    let mut triple = [0.0; 3];
    triple[genotype] = 1.0;
    if call.ploidy == 1 { of_haploid(triple[0], triple[2]) } else { triple }
}
