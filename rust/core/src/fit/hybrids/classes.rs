//! The hybrid classes of calls that may have dropped out.
//!
//! Dropout takes heterozygotes from every locus alike, while an F2 lacks them only as far as the parents differ.
//! So each class has a likelihood at each rate of dropout, and the rate is averaged over. Its distribution is
//! learnt from the sample. In a pure individual it stands for inbreeding too, which an F1 cannot have.
//!
//! A third source looks just like an F2 or backcross with dropout. So whether those classes fit is judged at the
//! rates that pure individuals and F1s bear out.

use super::States;
use super::evidence::{Axis, Summary};
use super::surface::{Surface, dot, mated_at_random};
use crate::special::{quick_ln, softmax};

/// Rates are the multiples of one over this.
const N_RATES: usize = 128;
/// Hybrids may share their parents' dropout up to this, which is that of calls from three reads. At a half, an
/// F1 is exactly like the offspring of a selfed F1.
const MAX_SHARED: f64 = 0.4;
/// They may have up to this where the parents do not show it. With more, fixed differences would make F1s of
/// the more heterozygous F2s.
const MAX_UNSHARED: f64 = 0.25;
/// The prior odds of an individual's being unusual in one way, such as in its dropout or its pedigree.
const UNUSUAL: f64 = 0.1;
/// The mean of a rate that is unlike the sample's.
const UNUSUAL_RATE: f64 = 0.15;
/// The standard deviations that are tried for a sample's rates, as shares of their mean.
const SPREADS: [f64; 3] = [0.1, 0.3, 1.0];
/// A fitted distribution must gain this log-likelihood. Chance gives that in about one sample of a hundred.
const MIN_GAIN: f64 = 4.0;
/// An F2 with two standard deviations more heterozygosity than usual, among 20 chromosomes.
const HETEROZYGOUS_F2: States = [0.175, 0.65, 0.175];
/// A class is not worked out if its index alone costs this much more log-likelihood than another's.
const HOPELESS: f64 = 50.0;
/// How much likelier a call is from a lone copy than from a pair, less one.
const GAIN_AXIS: Axis = Axis { lowest_power: -5, octaves: 16, bits: 2 };

type ByRate = [f64; N_RATES];

fn rate(step: usize) -> f64 {
    step as f64 / N_RATES as f64
}

/// A distribution of rates with this density, up to the `highest`.
fn distribution(highest: f64, density: impl Fn(f64) -> f64) -> ByRate {
    let weights: ByRate = std::array::from_fn(|at| if rate(at) <= highest { density(rate(at)) } else { 0.0 });
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

/// One way to belong to a class.
#[derive(Clone, Copy)]
pub struct Pedigree {
    pub class: usize,
    states: States,
    /// The chance that two copies from the same parent are identical by descent.
    inbreeding: f64,
    log_odds: f64,
}

impl Pedigree {
    /// The usual one of each class, and those that would otherwise pass for dropout in another class.
    pub fn all(classes: &[States]) -> Vec<Self> {
        let mut pedigrees = Vec::new();
        for (class, &states) in classes.iter().enumerate() {
            let usual = Self { class, states, inbreeding: 0.0, log_odds: 0.0 };
            let unusual = Self { log_odds: UNUSUAL.ln(), ..usual };
            pedigrees.push(usual);
            if usual.segregates() {
                // Crosses between sibs or back to an own parent, and then selfing or inbred lines.
                pedigrees.extend([0.5, 1.0].map(|inbreeding| Self { inbreeding, ..unusual }));
            }
            if states[0] > 0.0 && states[2] > 0.0 {
                pedigrees.push(Self { states: HETEROZYGOUS_F2, ..unusual });
            }
        }
        pedigrees
    }

    fn segregates(&self) -> bool {
        0.0 < self.states[1] && self.states[1] < 1.0
    }

    fn parent(&self) -> Option<usize> {
        [0, 2].iter().position(|&state| self.states[state] == 1.0)
    }

    /// The log-likelihood at each rate. Calls that dropout changes alike are taken together.
    fn curve(&self, summary: &Summary, widening: f64) -> ByRate {
        let (mut without_dropout, mut bins) = (0.0, [[0.0; 2]; GAIN_AXIS.len()]);
        for calls in &summary.calls {
            let paired = dot(self.states, calls.chances(0.0, self.inbreeding));
            let gain = dot(self.states, calls.lone) / paired - 1.0;
            without_dropout += calls.weight * f64::from(quick_ln(paired as f32));
            let bin = &mut bins[GAIN_AXIS.bin(gain as f32)];
            *bin = [bin[0] + calls.weight, bin[1] + calls.weight * gain];
        }
        let mut curve = [without_dropout; N_RATES];
        let rates: [f32; N_RATES] = std::array::from_fn(|step| rate(step) as f32);
        for &[weight, sum] in bins.iter().filter(|bin| bin[0] > 0.0) {
            let gain = (sum / weight) as f32;
            for (value, rate) in curve.iter_mut().zip(&rates) {
                *value += weight * f64::from(quick_ln(1.0 + rate * gain));
            }
        }
        curve.map(|value| value / widening)
    }
}

/// One individual's log-likelihoods, for each pedigree that its index allows.
pub struct Curves(Vec<(Pedigree, ByRate)>);

impl Curves {
    /// `plain` is the surface without dropout, and `widening` the calls that are worth one.
    pub fn new(pedigrees: &[Pedigree], summary: &Summary, plain: &Surface, widening: f64) -> Self {
        let at_index = |quarters: usize| plain.log_likelihood(mated_at_random(quarters as f64 / 4.0));
        let fits: [f64; 5] = std::array::from_fn(at_index);
        let floor = fits.iter().copied().fold(f64::MIN, f64::max) - HOPELESS * widening;
        let is_possible =
            |each: &&Pedigree| fits[(4.0 * each.states[0] + 2.0 * each.states[1]).round() as usize] >= floor;
        Self(
            pedigrees.iter().filter(is_possible).map(|each| (*each, each.curve(summary, widening))).collect(),
        )
    }
}

/// The log-likelihood averaged over a distribution of rates, and the mean rate given the calls.
fn averaged(curve: &ByRate, rates: &ByRate) -> (f64, f64) {
    let possible = || (0..N_RATES).filter(|&step| rates[step] > 0.0);
    let top = possible().map(|step| curve[step]).fold(f64::MIN, f64::max);
    let (mut total, mut sum) = (0.0, 0.0);
    for step in possible() {
        let weight = rates[step] * (curve[step] - top).exp();
        (total, sum) = (total + weight, sum + weight * rate(step));
    }
    (top + total.ln(), sum / total)
}

/// The `usual` distribution, or a bell-shaped one that fits far better. Each individual of the `sample` has
/// its likelihood at each rate, relative to the best that it has without this distribution.
fn fitted(usual: ByRate, highest: f64, sample: &[ByRate]) -> ByRate {
    let fit = |rates: &ByRate| -> f64 {
        let of_one = |each: &ByRate| each.iter().zip(rates).map(|(a, b)| a * b).sum::<f64>().max(1.0).ln();
        sample.iter().map(of_one).sum()
    };
    let means = (1..N_RATES).step_by(2).map(rate).filter(|&mean| mean <= highest);
    let bell = |mean: f64, spread: f64| {
        distribution(highest, |rate| (-0.5 * ((rate - mean) / (spread * mean)).powi(2)).exp())
    };
    let bells = means.flat_map(|mean| SPREADS.map(|spread| bell(mean, spread)));
    let mut best = (fit(&usual) + MIN_GAIN, usual);
    for rates in bells.chain([distribution(0.0, |_| 1.0)]) {
        let value = fit(&rates);
        if value > best.0 {
            best = (value, rates);
        }
    }
    best.1
}

/// An individual's class, as far as its calls tell.
pub struct Classified {
    pub probabilities: Vec<f64>,
    /// The share of its heterozygotes that it lacks in its likeliest class.
    pub deficit: f64,
    /// The dropout, and the inbreeding within a parent's ancestry, at which the fit of that class is judged.
    pub dropout: f64,
    pub inbreeding: f64,
}

/// The distributions of the rate of dropout.
pub struct Dropouts {
    /// In each parent's members, with their inbreeding.
    parents: [ByRate; 2],
    /// In everybody else.
    others: ByRate,
    /// In those of them that are pure or F1s.
    borne_out: ByRate,
    /// In a hybrid, and in a pure individual, that is unlike the rest.
    unusual: [ByRate; 2],
}

impl Dropouts {
    /// From some individuals, each with the parent that it is a member of.
    pub fn fit(sample: &[(Option<usize>, &Curves)]) -> Self {
        let none = distribution(0.0, |_| 1.0);
        let unusual = [MAX_UNSHARED, 1.0].map(|top| distribution(top, |rate| (-rate / UNUSUAL_RATE).exp()));
        let mut found = Self { parents: [none; 2], others: none, borne_out: none, unusual };
        found.parents = [0, 1].map(|parent| {
            let members = sample.iter().filter(|(label, _)| *label == Some(parent));
            let curves = members.flat_map(|(_, curves)| &curves.0);
            let own = curves.filter(|(pedigree, _)| pedigree.parent() == Some(parent));
            let relative = own.map(|(pedigree, curve)| {
                let floor = found.if_unusual(pedigree, curve).0;
                curve.map(|value| (value - floor).exp())
            });
            fitted(none, 1.0, &relative.collect::<Vec<_>>())
        });
        // What the parents lack is as likely inbreeding, which the others need not share, as dropout.
        let [first, second] = &found.parents;
        let mut usual: ByRate =
            std::array::from_fn(
                |at| if rate(at) <= MAX_SHARED { (first[at] + second[at]) / 4.0 } else { 0.0 },
            );
        usual[0] += 1.0 - usual.iter().sum::<f64>();
        let others = sample.iter().filter(|(label, _)| label.is_none());
        let relative: Vec<ByRate> =
            others.clone().map(|(_, curves)| found.relative_likelihoods(curves)).collect();
        found.others = fitted(usual, MAX_UNSHARED, &relative);
        let is_witness = others.map(|(_, curves)| !found.likeliest(curves).0.segregates());
        let witnesses =
            relative.iter().zip(is_witness).filter_map(|(each, is_witness)| is_witness.then_some(*each));
        found.borne_out = fitted(usual, MAX_UNSHARED, &witnesses.collect::<Vec<_>>());
        found
    }

    /// The mean rate outside the parents' samples.
    pub fn mean(&self) -> f64 {
        self.others.iter().enumerate().map(|(step, weight)| weight * rate(step)).sum()
    }

    fn if_unusual(&self, pedigree: &Pedigree, curve: &ByRate) -> (f64, f64) {
        let (value, rate) = averaged(curve, &self.unusual[usize::from(pedigree.parent().is_some())]);
        (value + UNUSUAL.ln(), rate)
    }

    /// The best of the explanations that do not need `others`.
    fn by_itself(&self, pedigree: &Pedigree, curve: &ByRate) -> (f64, f64) {
        let unusual = self.if_unusual(pedigree, curve);
        pedigree.parent().map_or(unusual, |parent| likelier(averaged(curve, &self.parents[parent]), unusual))
    }

    fn relative_likelihoods(&self, curves: &Curves) -> ByRate {
        let alone = curves.0.iter().map(|(each, curve)| each.log_odds + self.by_itself(each, curve).0);
        let floor = softmax(&mut alone.collect::<Vec<_>>());
        // The limit only keeps the sum finite.
        let at = |step: usize| -> f64 {
            curves.0.iter().map(|(each, curve)| (each.log_odds + curve[step] - floor).min(500.0).exp()).sum()
        };
        std::array::from_fn(at)
    }

    /// A pedigree's log-likelihood with its prior odds, and its rate. It counts by its best explanation, so
    /// clean calls get the plain likelihoods of the classes.
    fn explain(&self, pedigree: &Pedigree, curve: &ByRate) -> (f64, f64) {
        let (value, rate) = likelier(averaged(curve, &self.others), self.by_itself(pedigree, curve));
        (value + pedigree.log_odds, rate)
    }

    fn likeliest<'a>(&self, curves: &'a Curves) -> &'a (Pedigree, ByRate) {
        let valued = curves.0.iter().map(|each| (self.explain(&each.0, &each.1).0, each));
        valued.max_by(|a, b| a.0.total_cmp(&b.0)).expect("the best index has a class").1
    }

    pub fn classify(&self, curves: &Curves, n_classes: usize) -> Classified {
        let mut probabilities = vec![f64::NEG_INFINITY; n_classes];
        for (pedigree, curve) in &curves.0 {
            probabilities[pedigree.class] =
                probabilities[pedigree.class].max(self.explain(pedigree, curve).0);
        }
        softmax(&mut probabilities);
        let (best, curve) = self.likeliest(curves);
        let rate = self.explain(best, curve).1;
        let deficit = rate + (1.0 - rate) * best.inbreeding * (1.0 - best.states[1]);
        let (dropout, inbreeding) = match best.parent() {
            Some(_) => (0.0, rate),
            None if best.segregates() => (averaged(curve, &self.borne_out).1, 0.0),
            None => (rate, 0.0),
        };
        Classified { probabilities, deficit, dropout, inbreeding }
    }
}

fn likelier(first: (f64, f64), second: (f64, f64)) -> (f64, f64) {
    if second.0 > first.0 { second } else { first }
}
