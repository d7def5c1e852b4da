//! Whether reads support a call: the rule for uncalled genotypes, and the limits on depth and quality.

/// A limit beyond which a call is read as missing.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// The fewest reads: DP, or else the sum of AD.
    MinDepth(f64),
    /// The most reads.
    MaxDepth(f64),
    /// The least GQ.
    MinQuality(f64),
}

impl Limit {
    /// Whether a genotype is within the limit, unless it lacks the value.
    #[inline]
    pub(super) fn passes(self, depth: Option<f64>, quality: impl FnOnce() -> Option<f64>) -> Option<bool> {
        match self {
            Self::MinDepth(least) => depth.map(|depth| depth >= least),
            Self::MaxDepth(most) => depth.map(|depth| depth <= most),
            Self::MinQuality(least) => quality().map(|quality| quality >= least),
        }
    }
}

/// Limits on the calls. Each is applied to the calls that passed those before it.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// The limits, in order.
    pub steps: Vec<Limit>,
    /// Which samples count towards each [`Effect`]. By default all do.
    pub counted_samples: Option<Vec<bool>>,
    /// The same for records.
    pub counted_records: Option<Vec<bool>>,
}

impl Limits {
    #[inline]
    pub(super) fn counts_sample(&self, sample: usize) -> bool {
        self.counted_samples.as_ref().is_none_or(|chosen| chosen.get(sample) == Some(&true))
    }

    #[inline]
    pub(super) fn counts_record(&self, number: usize) -> bool {
        self.counted_records.as_ref().is_none_or(|chosen| chosen.get(number) == Some(&true))
    }
}

/// What one limit did, in calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    /// Within the limit.
    pub passed: usize,
    /// Beyond it, and so missing.
    pub removed: usize,
    /// Kept, because they lack the value.
    pub unknown: usize,
}

/// The calls that lack reads, and the effect of each limit.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Written as calls without any read, and so missing.
    pub uncalled: usize,
    /// Without any read but kept, because they are imputed, or have another allele that likelihoods do not deny.
    pub inferred: usize,
    /// In the order of the limits.
    pub effects: Vec<Effect>,
}

impl Tally {
    pub(super) fn new(limits: &Limits) -> Self {
        Self { effects: vec![Effect::default(); limits.steps.len()], ..Self::default() }
    }

    /// Whether a genotype passes every limit. If it `is_counted`, that is added to the effects.
    #[inline(always)]
    pub(super) fn admits(
        &mut self,
        limits: &[Limit],
        depth: Option<f64>,
        quality: impl Fn() -> Option<f64>,
        is_counted: bool,
    ) -> bool {
        let count = usize::from(is_counted);
        for (limit, effect) in limits.iter().zip(&mut self.effects) {
            match limit.passes(depth, &quality) {
                None => effect.unknown += count,
                Some(true) => effect.passed += count,
                Some(false) => {
                    effect.removed += count;
                    return false;
                }
            }
        }
        true
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.uncalled += other.uncalled;
        self.inferred += other.inferred;
        for (effect, other) in self.effects.iter_mut().zip(&other.effects) {
            effect.passed += other.passed;
            effect.removed += other.removed;
            effect.unknown += other.unknown;
        }
    }
}

/// The sum of a field's numbers for one sample, and how many there are. Missing ones are not counted.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    total: f64,
    count: usize,
}

impl Sum {
    #[inline]
    pub fn of(numbers: impl Iterator<Item = f64>) -> Self {
        // Some programs write -1 for a missing value, and BCF's codes for one are negative or NaN.
        numbers
            .filter(|&number| number >= 0.0)
            .fold(Self::default(), |sum, number| Self { total: sum.total + number, count: sum.count + 1 })
    }

    /// From text such as `12,0`.
    #[inline(always)]
    pub fn of_text(text: &[u8]) -> Self {
        // Most depths and qualities have one or two digits.
        let one = |number: u8| Self { total: number.into(), count: 1 };
        match *text {
            [a @ b'0'..=b'9'] => one(a - b'0'),
            [a @ b'0'..=b'9', b @ b'0'..=b'9'] => one(10 * (a - b'0') + (b - b'0')),
            _ => Self::of(numbers_in_text(text).filter(|number| number.is_finite())),
        }
    }

    fn single(self) -> Option<f64> {
        (self.count == 1).then_some(self.total)
    }

    /// One value of AD says nothing: VarScan's counts only ALT.
    fn several(self) -> Option<f64> {
        (self.count > 1).then_some(self.total)
    }

    fn any(self) -> Option<f64> {
        (self.count > 0).then_some(self.total)
    }
}

/// Whether likelihoods are all the same, if there are several. A lone PL says nothing, as it is always 0.
#[inline]
pub(super) fn are_flat(numbers: impl Iterator<Item = f64>) -> Option<bool> {
    let mut present = numbers.filter(|number| !number.is_nan());
    let (first, second) = (present.next()?, present.next()?);
    Some(first == second && present.all(|number| number == first))
}

/// The numbers in text such as `12,0`. A missing one is NaN, and what is no number is infinite.
#[inline]
pub(super) fn numbers_in_text(text: &[u8]) -> impl Iterator<Item = f64> {
    let digit = |byte: u8| u16::from(byte - b'0');
    text.split(|&byte| byte == b',').map(move |number| match *number {
        [a @ b'0'..=b'9'] => f64::from(digit(a)),
        [a @ b'0'..=b'9', b @ b'0'..=b'9'] => f64::from(10 * digit(a) + digit(b)),
        [a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9'] => {
            f64::from(100 * digit(a) + 10 * digit(b) + digit(c))
        }
        [b'.'] => f64::NAN,
        _ => match std::str::from_utf8(number).map(|number| number.trim_matches([' ', '\0'])) {
            Ok("" | ".") => f64::NAN,
            Ok(number) => number.parse().unwrap_or(f64::INFINITY),
            Err(_) => f64::INFINITY,
        },
    })
}

/// What GT shows.
#[derive(Clone, Copy, Default)]
pub(super) struct Call {
    pub ploidy: usize,
    pub is_called: bool,
    /// The first and the last allele, which are all that a diploid or a haploid has.
    ends: [Option<u16>; 2],
}

impl Call {
    /// From each copy's allele, or `None` where that is missing.
    #[inline(always)]
    pub fn of(alleles: impl IntoIterator<Item = Option<u16>>) -> Self {
        alleles.into_iter().fold(Self::default(), |call, allele| Self {
            ploidy: call.ploidy + 1,
            is_called: call.is_called || allele.is_some(),
            ends: [if call.ploidy == 0 { allele } else { call.ends[0] }, allele],
        })
    }

    /// Its place among the three likelihoods of REF and this ALT, if it is whole and has no other allele.
    #[inline(always)]
    pub fn genotype(self, alt: usize) -> Option<usize> {
        // Without branches, which random genotypes would defeat.
        let [first, last] = self.ends.map(|allele| allele.map_or(usize::MAX, usize::from));
        let is_known = ((first == 0) | (first == alt)) & ((last == 0) | (last == alt));
        is_known.then_some(usize::from(first == alt) + usize::from(last == alt))
    }
}

/// One sample's fields in a record. `P` is whatever locates a field.
pub(super) trait Sample<P> {
    fn sum(&self, place: P) -> Sum;
    /// Appends a field's numbers, as [`numbers_in_text`] gives them.
    fn numbers(&self, place: P, numbers: &mut Vec<f64>);
    /// What [`are_flat`] says of a field's numbers.
    fn is_flat(&self, place: P) -> Option<bool>;
    fn call(&self, place: P) -> Call;
}

/// Where a record has the FORMAT fields that bear on its calls. `P` is whatever locates a field.
pub(super) struct Fields<P> {
    pub gt: Option<P>,
    dp: Option<P>,
    pub ad: Option<P>,
    gq: Option<P>,
    pub pl: Option<P>,
    pub gl: Option<P>,
    /// Local alleles (VCF 4.5): each sample lists some ALTs in LAA, and has values for REF and those alone.
    pub laa: Option<P>,
    /// Hail and bio2zarr write LA, which lists REF too where it is one of them.
    pub la: Option<P>,
    pub lad: Option<P>,
    pub lpl: Option<P>,
    pub lgl: Option<P>,
    has_dosages: bool,
    has_posteriors: bool,
}

impl<P: Copy> Fields<P> {
    pub fn new() -> Self {
        let [gt, dp, ad, gq, pl, gl, laa, la, lad, lpl, lgl] = [None; 11];
        Self { gt, dp, ad, gq, pl, gl, laa, la, lad, lpl, lgl, has_dosages: false, has_posteriors: false }
    }

    pub fn add(&mut self, key: &[u8], place: P) {
        match key {
            b"GT" => self.gt = self.gt.or(Some(place)),
            b"DP" => self.dp = Some(place),
            b"AD" => self.ad = Some(place),
            b"GQ" => self.gq = Some(place),
            b"PL" => self.pl = Some(place),
            b"GL" => self.gl = Some(place),
            b"LAA" => self.laa = Some(place),
            b"LA" => self.la = Some(place),
            b"LAD" => self.lad = Some(place),
            b"LPL" => self.lpl = Some(place),
            b"LGL" => self.lgl = Some(place),
            b"DS" | b"HDS" => self.has_dosages = true,
            b"GP" => self.has_posteriors = true,
            _ => {}
        }
    }

    /// Whether nothing bears on the calls. Likelihoods do not where those are imputed.
    pub fn is_empty(&self) -> bool {
        let has_support = [self.dp, self.ad, self.lad, self.gq].iter().any(Option::is_some);
        !has_support && (self.is_imputed() || self.likelihoods().next().is_none())
    }

    fn likelihoods(&self) -> impl Iterator<Item = P> {
        [self.pl, self.gl, self.lpl, self.lgl].into_iter().flatten()
    }

    /// Whether the record has likelihoods, or counts of alleles that give them.
    pub fn has_evidence(&self) -> bool {
        self.likelihoods().chain(self.ad).chain(self.lad).next().is_some()
    }

    /// Whether DP is all that shows how sure the calls are.
    pub fn has_only_depth(&self) -> bool {
        self.dp.is_some() && !self.has_evidence() && !self.is_imputed()
    }

    /// Imputation writes dosages. Callers write GP too, but beside the likelihoods that it came from.
    pub fn is_imputed(&self) -> bool {
        self.has_dosages || self.has_posteriors && self.likelihoods().next().is_none()
    }

    /// DP, or else the sum of AD or LAD.
    #[inline(always)]
    pub fn depth(&self, sample: &impl Sample<P>) -> Option<f64> {
        let stated = self.dp.and_then(|dp| sample.sum(dp).single());
        stated.or_else(|| sample.sum(self.ad?).several()).or_else(|| sample.sum(self.lad?).any())
    }

    #[inline]
    pub fn quality(&self, sample: &impl Sample<P>) -> Option<f64> {
        sample.sum(self.gq?).single()
    }

    /// Whether a caller wrote this call for want of any evidence, as GATK does 0/0 and ANGSD 1/1.
    #[inline(always)]
    fn is_uncalled(&self, is_all_reference: bool, sample: &impl Sample<P>, depth: Option<f64>) -> bool {
        let is_flat = || self.likelihoods().find_map(|place| sample.is_flat(place));
        if depth == Some(0.0) {
            return is_all_reference || self.has_evidence() && is_flat() != Some(false);
        }
        // GATK also writes 0/0 where there are reads that favour no genotype, with GQ=0 and PL=0,0,0.
        let is_in_doubt = match depth {
            None => self.quality(sample).is_none_or(|quality| quality == 0.0),
            Some(_) => self.gq.is_some() & is_all_reference && self.quality(sample) == Some(0.0),
        };
        is_in_doubt && is_flat() == Some(true)
    }

    /// Whether a sample's call stands.
    #[inline]
    pub fn keeps(
        &self,
        is_all_reference: bool,
        sample: &impl Sample<P>,
        limits: &[Limit],
        is_counted: bool,
        tally: &mut Tally,
    ) -> bool {
        let depth = self.depth(sample);
        if self.is_uncalled(is_all_reference, sample, depth) && !self.is_imputed() {
            tally.uncalled += 1;
            return false;
        }
        let is_kept = tally.admits(limits, depth, || self.quality(sample), is_counted);
        tally.inferred += usize::from(is_kept && depth == Some(0.0));
        is_kept
    }
}
