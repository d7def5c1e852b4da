//! What is usual around an individual, read from a panel of the sample.

use super::counts::Counts;
use super::markers::{Inflation, Markers};

/// Individuals in the panel. It then holds a few of any population that is 1% of the sample.
const MAX_PANEL: usize = 400;
/// The pairs that measure linkage, which gives it an error of about 5%.
const LINKAGE_PAIRS: usize = 128;
/// Below this kinship two individuals are of different populations: it is that across an Fst of 0.11.
pub const MIN_MATE_KINSHIP: f64 = -0.125;

/// At most `most` of `individuals`, evenly spaced.
pub fn spaced(individuals: &[usize], most: usize) -> Vec<usize> {
    let size = individuals.len().min(most);
    (0..size).map(|place| individuals[place * individuals.len() / size]).collect()
}

pub fn panel(individuals: &[usize]) -> Vec<usize> {
    spaced(individuals, MAX_PANEL)
}

/// Linkage is measured between fairly near neighbours, who tend to be of one population but not of one family.
pub fn inflation(markers: &Markers, panel: &[usize]) -> Inflation {
    let few = spaced(panel, LINKAGE_PAIRS);
    let with_neighbour = |&i: &usize| {
        let others = few.iter().filter(|&&k| k != i).map(|&k| (markers.glance(i, k), k));
        let mut others: Vec<_> = others.map(|(counts, k)| (counts.squared() / counts.shared, k)).collect();
        others.retain(|(distance, _)| distance.is_finite());
        others.sort_by(|a, b| a.0.total_cmp(&b.0));
        others.get(others.len() / 8).map(|&(_, k)| [i, k])
    };
    markers.inflation(&few.iter().filter_map(with_neighbour).collect::<Vec<_>>())
}

/// The heterozygosity of the populations that an individual descends from, as a share of its own.
/// `row` compares it with the others of the panel.
///
/// KING expects unrelated individuals to differ by the sum of their heterozygosities. That is too much
/// for hybrids, who differ only as members of their parental populations do. A member of such a
/// population is known by two things: it is less heterozygous, and yet no further from the hybrid than
/// KING expects. Inbred individuals and other populations are further.
pub fn parental_share(row: &[Counts]) -> f64 {
    // The other's heterozygosity, or if more, what it would need to explain the distance.
    let level = |counts: &Counts| {
        let [own, other] = counts.heterozygous;
        other.max(counts.squared() - own) / own
    };
    let error =
        |counts: &Counts| (counts.heterozygous[0] + 4.0 * counts.doubt).sqrt() / counts.heterozygous[0];
    let usable: Vec<&Counts> = row.iter().filter(|counts| counts.heterozygous[0] > 0.0).collect();
    let mut bounds: Vec<f64> = usable.iter().map(|counts| level(counts) + error(counts)).collect();
    // The second lowest, so that one odd sample does not set it.
    let Some(last) = bounds.len().checked_sub(1) else { return 1.0 };
    let lowest = *bounds.select_nth_unstable_by(last.min(1), f64::total_cmp).1;
    let parental = usable.iter().filter(|counts| level(counts) <= lowest + error(counts));
    let [own, theirs] =
        parental.fold([0.0; 2], |sums, counts| [0, 1].map(|side| sums[side] + counts.heterozygous[side]));
    theirs / own
}
