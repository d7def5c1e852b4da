//! SNPs of any ploidy, in the form in which fits read them: a byte for each call's pair of allele counts.
//!
//! A tile packs one chunk at a time. That is quick from the 2-bit codes of haploids, but fetching the count
//! rows of polyploids adds a fifth to a fit. So their chunks are packed once, and kept with the genotypes.

use std::sync::{Arc, OnceLock};

use super::chunks::CHUNK_ROWS;
use super::genotypes::{Stored, copies_of_four};
use super::{Chunk, Genotypes, Kind, View};
use crate::simd::{BLOCK, Integers, with_integers};

/// The binary digits of each of the two counts that share a byte.
pub const PAIR_DIGITS: u32 = 4;
/// The highest ploidy whose counts always fit those digits.
pub const MAX_PAIR_PLOIDY: u8 = (1 << PAIR_DIGITS) - 1;
/// Packed chunks add half to the memory of the count rows, so only this many bytes are kept, and further
/// chunks are packed for each pass.
pub const KEPT_PAIR_BYTES: usize = if cfg!(test) { 100_000 } else { 1 << 30 };
/// Loci that are packed together: as many as share a cache line of a patch, which is then written once.
const LINE_LOCI: usize = 4;

/// The byte of a call with these copies of the first and the second allele: the counts side by side, with
/// every bit inverted to suit [`Lanes::mul_if_zero`](crate::simd::Lanes::mul_if_zero).
const fn pair_code(first: u8, second: u8) -> u8 {
    !(first | second << PAIR_DIGITS)
}

/// The copies of each allele under a [`pair_code`].
pub fn copies_of_pair(code: u8) -> [u8; 2] {
    [!code & MAX_PAIR_PLOIDY, !code >> PAIR_DIGITS]
}

/// A missing call has no copies.
const MISSING: u8 = pair_code(0, 0);

/// The [`pair_code`]s of 16 loci by 16 individuals, locus by locus.
pub type PairPatch = [[u8; 16]; 16];

/// The patches of 16 loci by a block of individuals.
type Band = [PairPatch; BLOCK / 16];

/// The calls of a chunk.
#[derive(Default)]
pub struct PackedPairs {
    /// All loci of the first block of individuals, then of the next. A pass with loci in the lanes, which
    /// is the one that fetches them from memory, thus reads them in order. A spare band follows, so that a
    /// vector may be loaded from any call on.
    bands: Vec<Band>,
    bands_per_block: usize,
    /// For each 16 individuals, the binary digits of their largest count.
    digits: Vec<u8>,
}

impl PackedPairs {
    /// Becomes the calls of a chunk that `view` shows.
    pub(super) fn load(&mut self, genotypes: &Genotypes, chunk: &Chunk, view: View) {
        with_integers!(crate::simd::Isa::best(), |simd| simd.run(
            #[inline(always)]
            || self.pack(genotypes, chunk, view)
        ));
    }

    #[inline(always)]
    fn pack(&mut self, genotypes: &Genotypes, chunk: &Chunk, view: View) {
        let (n, width) = (genotypes.n_individuals(), chunk.rows.next_multiple_of(BLOCK));
        let height = n.next_multiple_of(BLOCK);
        self.bands_per_block = width / 16;
        self.bands.resize(height / BLOCK * self.bands_per_block + 1, [[[MISSING; 16]; 16]; _]);
        let (mut shown, mut rows) = (view.shown(n), vec![MISSING; LINE_LOCI * height]);
        let mut twos = vec![[0; 2]; n.div_ceil(4)];
        // For each individual, the code whose counts have every binary digit that any of its calls has.
        let mut unions = vec![MISSING; height];
        for first in (0..width).step_by(LINE_LOCI) {
            for (row, codes) in (first..).zip(rows.chunks_mut(height)) {
                let Some(&locus) = chunk.loci.get(row) else {
                    codes.fill(MISSING);
                    continue;
                };
                pack_row(&genotypes.stored(locus), n, codes, &mut twos);
                shown.move_to(locus);
                for ((code, union), keep) in codes.iter_mut().zip(&mut unions).zip(shown.bytes()) {
                    *code |= MISSING & !keep;
                    *union &= *code;
                }
            }
            let rows: [&[[u8; BLOCK]]; LINE_LOCI] =
                std::array::from_fn(|row| rows[row * height..].as_chunks().0);
            for (block, bands) in self.bands.chunks_exact_mut(self.bands_per_block).enumerate() {
                for (place, patch) in bands[first / 16].iter_mut().enumerate() {
                    for (codes, row) in patch[first % 16..][..LINE_LOCI].iter_mut().zip(rows) {
                        *codes = row[block].as_chunks().0[place];
                    }
                }
            }
        }
        let digits = |unions: &[u8]| {
            let [first, second] = copies_of_pair(unions.iter().fold(MISSING, |union, code| union & code));
            (u8::BITS - (first | second).leading_zeros()) as u8
        };
        self.digits = unions.chunks(16).map(digits).collect();
    }

    pub(super) fn read<const LOCI_IN_LANES: bool>(&self) -> Pairs<'_, LOCI_IN_LANES> {
        Pairs {
            patches: self.bands.as_flattened(),
            bands_per_block: self.bands_per_block,
            digits: &self.digits,
        }
    }
}

/// Writes the [`pair_code`]s of a locus's `n` individuals, and leaves the padding after them missing.
/// `twos` is scratch space, with an element for every four individuals.
#[inline(always)]
fn pack_row(stored: &Stored, n: usize, pairs: &mut [u8], twos: &mut [[u8; 2]]) {
    match stored {
        Stored::Counts(counts) => {
            for ((pair, &first), &second) in pairs.iter_mut().zip(&counts[..n]).zip(&counts[n..]) {
                *pair = pair_code(first, second);
            }
        }
        Stored::Haploids(codes, flags) => {
            // A byte first holds both counts of two calls, and is then spread over a byte for each.
            for ((twos, &codes), &flags) in twos.iter_mut().zip(codes.iter()).zip(*flags) {
                let [first, second] = copies_of_four(codes, flags);
                *twos = [first & 0x0f | second << PAIR_DIGITS, first >> PAIR_DIGITS | second & 0xf0];
            }
            for (pairs, &two) in pairs.as_chunks_mut().0.iter_mut().zip(twos.as_flattened()) {
                let two = u16::from(two);
                *pairs = (!((two | two << 6) & 0x3333)).to_le_bytes();
            }
            pairs[n..n.next_multiple_of(4)].fill(MISSING);
        }
        Stored::Snp(_) => unreachable!("a chunk holds one kind of locus"),
    }
}

/// A tile of SNPs of any ploidy, to be read with loci in the vector lanes or else individuals.
#[derive(Clone, Copy)]
pub struct Pairs<'a, const LOCI_IN_LANES: bool> {
    patches: &'a [PairPatch],
    bands_per_block: usize,
    digits: &'a [u8],
}

impl<'a, const LOCI_IN_LANES: bool> Pairs<'a, LOCI_IN_LANES> {
    #[inline(always)]
    fn patch_number(self, locus: usize, individual: usize) -> usize {
        (individual / BLOCK * self.bands_per_block + locus / 16) * (BLOCK / 16) + individual % BLOCK / 16
    }

    /// The patch that holds a call.
    pub fn patch_at(self, locus: usize, individual: usize) -> &'a PairPatch {
        &self.patches[self.patch_number(locus, individual)]
    }

    /// The bytes from a call on. Within a patch, the next individual is 1 further and the next locus 16.
    #[inline(always)]
    pub fn starting_at(self, locus: usize, individual: usize) -> &'a [u8] {
        let row = 16 * self.patch_number(locus, individual) + locus % 16;
        &self.patches.as_flattened().as_flattened()[16 * row + individual % 16..]
    }

    /// Where the same loci lie for the next block of individuals. It may be past the end.
    #[inline(always)]
    pub fn next_patch(self, locus: usize, individual: usize) -> *const u8 {
        self.patches
            .as_ptr()
            .wrapping_add(self.patch_number(locus, individual) + self.bands_per_block * (BLOCK / 16))
            .cast()
    }

    /// Binary digits enough for the counts of the 16 individuals that share an individual's patches.
    /// An individual of high ploidy thus makes work only for those.
    #[inline(always)]
    pub fn digits_near(self, individual: usize) -> u8 {
        self.digits[individual / 16]
    }
}

/// The packed chunks of some genotypes' polyploids. Each is made when it is first needed.
#[derive(Default)]
pub(super) struct KeptPairs(OnceLock<Vec<KeptChunk>>);

struct KeptChunk {
    loci: Vec<usize>,
    packed: OnceLock<Arc<PackedPairs>>,
}

impl KeptPairs {
    /// The calls of a chunk of `genotypes`, which must be the owner of `self`.
    pub(super) fn get(&self, genotypes: &Genotypes, chunk: &Chunk) -> Option<Arc<PackedPairs>> {
        let kept = self.0.get_or_init(|| {
            let room = KEPT_PAIR_BYTES / (CHUNK_ROWS * genotypes.n_individuals().next_multiple_of(BLOCK));
            let is_polyploid = |chunk: &Chunk| {
                chunk.kind == Kind::Pairs && chunk.loci.iter().all(|&locus| genotypes.is_polyploid_snp(locus))
            };
            let chunks = genotypes.chunks().into_iter().filter(is_polyploid);
            chunks.take(room).map(|chunk| KeptChunk { loci: chunk.loci, packed: OnceLock::new() }).collect()
        });
        let place = kept.binary_search_by(|kept| kept.loci.cmp(&chunk.loci)).ok()?;
        let pack = || {
            let mut packed = PackedPairs::default();
            packed.load(genotypes, chunk, View::All);
            Arc::new(packed)
        };
        Some(kept[place].packed.get_or_init(pack).clone())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::data::{Folds, GenotypesBuilder, Tile};
    use crate::random::Stream;

    fn random_genotypes(n: usize, n_loci: usize, random: &mut Stream) -> Genotypes {
        let mut builder = GenotypesBuilder::new(n).unwrap();
        for locus in 0..n_loci {
            // Some loci have only haploids and diploids, and so are stored in two bits.
            let (most, in_first) =
                if locus % 3 == 1 && locus < 256 { (1, 1) } else { (MAX_PAIR_PLOIDY / 2, 3) };
            let mut counts: Vec<u8> = (0..2 * n).map(|_| random.random_range(0..=most)).collect();
            (counts[0], counts[n]) = (in_first, 0);
            builder.push_counts(&counts);
        }
        builder.finish()
    }

    #[test]
    fn a_reused_tile_holds_exactly_the_calls_that_its_view_shows() {
        let (mut random, mut tile) = (Stream::seed_from_u64(1), Tile::default());
        for (n, n_loci) in [(1, 1), (15, 17), (64, 256), (67, 1100), (401, 70)] {
            let genotypes = random_genotypes(n, n_loci, &mut random);
            let folds =
                Folds::deal(n, &(0..n_loci).map(|locus| locus / 7).collect::<Vec<_>>(), 3, 1).unwrap();
            for (view, shows_fold, shows_rest) in [
                (View::Training(&folds, 1), false, true),
                (View::All, true, true),
                (View::Hidden(&folds, 1), true, false),
            ] {
                for chunk in genotypes.chunks() {
                    tile.load(&genotypes, &chunk, view);
                    let pairs = tile.pairs::<true>();
                    for row in 0..chunk.rows.next_multiple_of(BLOCK) {
                        let mut expected = vec![[0, 0]; n.next_multiple_of(BLOCK)];
                        if let Some(&locus) = chunk.loci.get(row) {
                            let counts = genotypes.allele_counts(locus);
                            let is_shown =
                                |&i: &usize| if folds.hides(1, i, locus) { shows_fold } else { shows_rest };
                            (0..n).filter(is_shown).for_each(|i| expected[i] = [counts[i], counts[n + i]]);
                        }
                        for (i, call) in expected.into_iter().enumerate() {
                            assert_eq!(copies_of_pair(pairs.starting_at(row, i)[0]), call);
                            assert!(call.iter().all(|count| count >> pairs.digits_near(i) == 0));
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn the_chunks_of_polyploids_are_kept_up_to_the_limit_and_only_for_their_own_loci() {
        let genotypes = random_genotypes(67, 1100, &mut Stream::seed_from_u64(2));
        let chunks = genotypes.chunks();
        let kept: Vec<_> = chunks.iter().map(|chunk| genotypes.kept_pairs(chunk)).collect();
        assert_eq!(kept.iter().map(Option::is_some).collect::<Vec<_>>(), [false, true, true, true, false]);
        let second = kept[1].as_ref().unwrap();
        assert!(Arc::ptr_eq(second, &genotypes.clone().kept_pairs(&chunks[1]).unwrap()));
        let second_alone = genotypes.select_loci(&chunks[1].loci).unwrap();
        assert!(second_alone.kept_pairs(&chunks[0]).unwrap().bands == second.bands);
    }

    #[test]
    fn the_highest_ploidy_decides_the_kind_even_after_unpacking() {
        let mut builder = GenotypesBuilder::new(2).unwrap();
        for counts in [[8, 0, 8, 2], [15, 0, 0, 2], [1, 0, 1, 2], [200, 0, 56, 2]] {
            builder.push_counts(&counts);
        }
        let (genotypes, mut bytes) = (builder.finish(), Vec::new());
        genotypes.pack(&mut bytes).unwrap();
        for genotypes in [genotypes, Genotypes::unpack(bytes).unwrap()] {
            let found: Vec<_> =
                genotypes.chunks().into_iter().map(|chunk| (chunk.kind, chunk.loci)).collect();
            assert_eq!(found, [(Kind::Snps, vec![2]), (Kind::Pairs, vec![1]), (Kind::Counts, vec![0, 3])]);
        }
    }
}
