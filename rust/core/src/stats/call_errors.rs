//! How a call differs from the true genotype. Hybrids, assignment and projection share this one model.
//!
//! First each copy is miscalled with some chance, and then shows as any other allele of its locus. Then the
//! call drops out with some chance, and shows just one of its copies, as a homozygote.
//!
//! Frequencies that were counted in a reference hold its miscalls already, so only those beyond the
//! reference's need allowing for. Dropout leaves frequencies as they are, and looks like inbreeding.

/// Miscalls at one locus.
#[derive(Clone, Copy, Debug)]
pub struct Miscalls {
    /// The chance that a copy shows as one particular other allele.
    stray: f64,
    /// How much likelier it is to show as itself.
    kept: f64,
}

impl Miscalls {
    pub fn new(rate: f64, n_alleles: usize) -> Self {
        let stray = rate / (n_alleles.max(2) - 1) as f64;
        Self { stray, kept: 1.0 - rate - stray }
    }

    /// The chance that a copy shows an allele of this true frequency.
    pub fn of_copy(self, frequency: f64) -> f64 {
        self.kept * frequency + self.stray
    }

    /// The chance that two copies show two alleles in order, from its true value and their true frequencies.
    pub fn of_pair(self, pair: f64, [first, second]: [f64; 2]) -> f64 {
        self.kept * (self.kept * pair + self.stray * (first + second)) + self.stray * self.stray
    }
}

/// The chance of a call, from that of a pair of copies showing it and that of a lone copy showing it.
#[inline(always)]
pub fn with_dropout(rate: f64, paired: f64, lone: f64) -> f64 {
    paired + rate * (lone - paired)
}

/// The mean and mean square of what a miscall takes from a copy's score.
///
/// `weighted` has the mean score and squared score of a random copy, and `summed` their sums over the alleles.
#[inline(always)]
pub fn miscall_loss(weighted: [f32; 2], summed: [f32; 2], n_alleles: usize) -> [f32; 2] {
    let (all, others) = (n_alleles as f32, (n_alleles.max(2) - 1) as f32);
    let mean = all * weighted[0] - summed[0];
    let square = all * weighted[1] - 2.0 * weighted[0] * summed[0] + summed[1];
    [mean / others, square / others]
}
