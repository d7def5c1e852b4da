//! The passes. Each multiplies a few loci of Z by the weights, and may multiply back while they are in cache.

use nalgebra::DMatrix;

use super::coding::{self, Coded, Coding, Locus};
use super::products::{self, PADDING, SQUARE, Strip};
use super::{LeastSquares, standard_weight};
use crate::data::chunks::sum_chunks;
use crate::data::genotypes::code_at;
use crate::data::{Chunk, Tile};
use crate::{Error, Monitor, Result};

/// The least frequency in G, as in TESS3.
const FLOOR: f32 = 1e-5;
/// Loci are decoded until they have this many rows, which stay in cache between the two products.
const GROUP_ROWS: usize = 8;

/// What a round of least squares needs of G.
pub struct Products {
    /// X G', individuals x clusters.
    pub with_calls: DMatrix<f64>,
    /// G G'.
    pub with_itself: DMatrix<f64>,
}

/// A locus during a pass.
struct Visit<'a> {
    coded: &'a Coded,
    locus: &'a Locus,
    /// Its number in the data.
    number: usize,
    /// Columns x clusters. They come as `Z' weights`, and what is left in them is multiplied back.
    values: &'a mut [f32],
    /// The clusters, with their padding.
    width: usize,
}

impl Visit<'_> {
    /// Makes the values G: adds the means, floors, and normalises each of `k` clusters.
    fn make_frequencies(&mut self, k: usize) {
        for (column, mean) in
            self.values.chunks_exact_mut(self.width).zip(self.coded.column_means(self.locus))
        {
            column[..k].iter_mut().for_each(|value| *value = (*value + mean).max(FLOOR));
        }
        for cluster in 0..k {
            let sum: f32 = self.values[cluster..].iter().step_by(self.width).sum();
            self.values[cluster..].iter_mut().step_by(self.width).for_each(|value| *value /= sum);
        }
    }
}

/// Called for each locus, with the task's own list of numbers.
type Visitor<'a> = dyn Fn(Visit, &mut Vec<f64>) + Sync + 'a;

/// A task's outcome: Z times the values, and the visitor's numbers.
type Sums = (DMatrix<f64>, Vec<f64>);

impl LeastSquares {
    /// `Z D Z' vectors`, where the diagonal D standardises the columns.
    pub fn covariance_times(&self, vectors: &DMatrix<f64>, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let weigh = |visit: Visit, _: &mut Vec<f64>| {
            let columns = visit.values.as_chunks_mut::<SQUARE>().0.chunks_exact_mut(visit.width / SQUARE);
            for (column, mean) in columns.zip(visit.coded.column_means(visit.locus)) {
                let weight = standard_weight(mean);
                column.iter_mut().for_each(|part| *part = part.map(|value| value * weight));
            }
        };
        Ok(self.pass(vectors, true, &weigh, &|_, _| (), monitor)?.0)
    }

    /// One round's products. `weights`, individuals x clusters, are Q (Q'Q)^-1.
    pub fn products(&self, weights: &DMatrix<f64>, monitor: &Monitor) -> Result<Products> {
        let k = weights.ncols();
        // The sums are G G', and then G times the means.
        let add = |mut visit: Visit, sums: &mut Vec<f64>| {
            visit.make_frequencies(k);
            sums.resize(k * (k + 1), 0.0);
            for (column, mean) in visit.values.chunks(visit.width).zip(visit.coded.column_means(visit.locus))
            {
                for (sums, &factor) in sums.chunks_exact_mut(k).zip(column[..k].iter().chain([&mean])) {
                    sums.iter_mut()
                        .zip(column)
                        .for_each(|(sum, &g)| *sum += f64::from(g) * f64::from(factor));
                }
            }
        };
        let (mut with_calls, mut sums) = self.pass(weights, true, &add, &add_up, monitor)?;
        sums.resize(k * (k + 1), 0.0);
        for (mut column, with_means) in with_calls.column_iter_mut().zip(&sums[k * k..]) {
            column.add_scalar_mut(*with_means);
        }
        Ok(Products { with_calls, with_itself: DMatrix::from_column_slice(k, k, &sums[..k * k]) })
    }

    /// The allele frequencies that G implies, as clusters x every allele of every locus.
    pub fn frequencies(&self, weights: &DMatrix<f64>, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let k = weights.ncols();
        let list = |mut visit: Visit, listed: &mut Vec<f64>| {
            visit.make_frequencies(k);
            let columns = visit.values.chunks(visit.width);
            if visit.locus.coding == Coding::Shares {
                return listed.extend(columns.flat_map(|column| &column[..k]).map(|&g| f64::from(g)));
            }
            let (start, ploidy) = (listed.len(), visit.locus.rows.len() as f64);
            listed.resize(start + 2 * k, 0.0);
            for (copies, column) in columns.enumerate() {
                for (cluster, &g) in column[..k].iter().enumerate() {
                    listed[start + cluster] += f64::from(g) * (1.0 - copies as f64 / ploidy);
                    listed[start + k + cluster] += f64::from(g) * copies as f64 / ploidy;
                }
            }
        };
        let (_, listed) = self.pass(weights, false, &list, &|all, more| all.extend(more), monitor)?;
        // The chunks have the loci kind by kind.
        let mut starts = vec![0];
        (0..self.genotypes.n_loci()).for_each(|l| starts.push(starts[l] + k * self.genotypes.n_alleles(l)));
        let (mut ordered, mut listed) = (vec![0.0; listed.len()], listed.into_iter());
        for &locus in self.chunks.iter().flat_map(|chunk| &chunk.loci) {
            ordered[starts[locus]..starts[locus + 1]].iter_mut().zip(&mut listed).for_each(|(to, p)| *to = p);
        }
        Ok(DMatrix::from_vec(k, ordered.len() / k, ordered))
    }

    /// For each individual: the cross-entropy of its hidden calls under QG, and their number.
    pub fn score(&self, weights: &DMatrix<f64>, q: &DMatrix<f64>, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let (n, k) = weights.shape();
        Error::require(q.shape() == (n, k), "the ancestry and the weights differ in shape")?;
        let Some((folds, fold)) = &self.hidden else { return Ok(DMatrix::zeros(n, 2)) };
        let add = |mut visit: Visit, sums: &mut Vec<f64>| {
            visit.make_frequencies(k);
            sums.resize(2 * n, 0.0);
            let (calls, mask) = (self.genotypes.calls(visit.number), folds.hidden(*fold, visit.number));
            for i in (0..n).filter(|&i| code_at(mask, i) != 0) {
                let copies = |allele| coding::copies_of(&calls, n, i, allele);
                let ploidy: f32 =
                    (0..self.genotypes.n_alleles(visit.number)).map(|a| f32::from(copies(a))).sum();
                if ploidy == 0.0 {
                    continue;
                }
                for (column, g) in visit.values.chunks(visit.width).enumerate() {
                    let share = visit.locus.value(column, copies, ploidy);
                    if share > 0.0 {
                        let expected: f64 =
                            (0..k).map(|cluster| q[(i, cluster)] * f64::from(g[cluster])).sum();
                        sums[i] -= f64::from(share) * expected.ln();
                    }
                }
                sums[n + i] += 1.0;
            }
        };
        let (_, mut sums) = self.pass(weights, false, &add, &add_up, monitor)?;
        sums.resize(2 * n, 0.0);
        Ok(DMatrix::from_vec(n, 2, sums))
    }

    fn pass(
        &self,
        weights: &DMatrix<f64>,
        multiplies_back: bool,
        visitor: &Visitor,
        merge: &(dyn Fn(&mut Vec<f64>, Vec<f64>) + Sync),
        monitor: &Monitor,
    ) -> Result<Sums> {
        let (n, k) = weights.shape();
        Error::require(
            n == self.genotypes.n_individuals() && k > 0,
            "each individual needs a row of weights",
        )?;
        let n_strips = self.height() / PADDING;
        let blank: Vec<Strip> = vec![[[0.0; PADDING]; SQUARE]; n_strips * k.div_ceil(SQUARE)];
        let strip_of = |i: usize, column: usize| column / SQUARE * n_strips + i / PADDING;
        let mut strips = blank.clone();
        for (c, column) in weights.column_iter().enumerate() {
            for (i, &weight) in column.iter().enumerate() {
                strips[strip_of(i, c)][c % SQUARE][i % PADDING] = weight as f32;
            }
        }
        let task = |chunks: &[Chunk], _: &mut [()]| {
            let (mut tile, mut sums, mut numbers) = (Tile::default(), blank.clone(), Vec::new());
            for chunk in chunks {
                monitor.check()?;
                coding::load(&mut tile, &self.genotypes, chunk, self.view());
                let sums = multiplies_back.then_some(&mut sums[..]);
                self.pass_chunk(chunk, &tile, &strips, sums, &mut |visit| visitor(visit, &mut numbers));
            }
            Ok((DMatrix::from_fn(n, k, |i, c| sums[strip_of(i, c)][c % SQUARE][i % PADDING].into()), numbers))
        };
        if self.is_small() {
            return task(&self.chunks, &mut []);
        }
        sum_chunks(&self.chunks, &mut vec![(); self.chunks.len()], &task, &|total: &mut Sums, more| {
            total.0 += more.0;
            merge(&mut total.1, more.1);
        })
    }

    fn pass_chunk(
        &self,
        chunk: &Chunk,
        tile: &Tile,
        weights: &[Strip],
        mut sums: Option<&mut [Strip]>,
        visitor: &mut dyn FnMut(Visit),
    ) {
        let (coded, height) = (&self.coded[chunk.index], self.height());
        let n_strips = height / PADDING;
        // Clusters are taken `SQUARE` at a time, in this many parts.
        let n_parts = weights.len() / n_strips;
        let (mut cells, mut by_row, mut by_column) = (Vec::new(), Vec::new(), Vec::new());
        let mut end = 0;
        while end < coded.loci.len() {
            let (start, first_row) = (end, coded.loci[end].rows.start);
            while end < coded.loci.len() && coded.loci[end].rows.start < first_row + GROUP_ROWS {
                end += 1;
            }
            let n_rows = coded.loci[end - 1].rows.end - first_row;
            cells.resize(n_rows.next_multiple_of(SQUARE) * height, 0.0);
            cells[n_rows * height..].fill(0.0);
            for at in start..end {
                for row in coded.loci[at].rows.clone() {
                    let cells = &mut cells[(row - first_row) * height..][..height];
                    coded.decode(self.isa, tile, at, row, coded.means[row], cells);
                }
            }
            by_row.resize(n_rows.next_multiple_of(SQUARE) * n_parts, [0.0; SQUARE]);
            for (rows, by_row) in cells.chunks(SQUARE * height).zip(by_row.chunks_mut(SQUARE * n_parts)) {
                for (part, weights) in weights.chunks(n_strips).enumerate() {
                    let dots = products::dots(self.isa, rows, weights);
                    (0..SQUARE).for_each(|row| by_row[row * n_parts + part] = dots[row]);
                }
            }
            for (locus, &number) in coded.loci[start..end].iter().zip(&chunk.loci[start..]) {
                let own =
                    &mut by_row[(locus.rows.start - first_row) * n_parts..][..locus.rows.len() * n_parts];
                // The implied column of Z is minus the sum of the others.
                by_column.resize(own.len() + n_parts, [0.0; SQUARE]);
                for part in 0..n_parts {
                    by_column[part] = [0.0; SQUARE];
                    for at in (0..locus.rows.len()).map(|row| row * n_parts + part) {
                        by_column[n_parts + at] = own[at];
                        by_column[part] = minus(by_column[part], own[at]);
                    }
                }
                visitor(Visit {
                    coded,
                    locus,
                    number,
                    values: by_column.as_flattened_mut(),
                    width: n_parts * SQUARE,
                });
                for part in 0..n_parts {
                    for at in (0..locus.rows.len()).map(|row| row * n_parts + part) {
                        own[at] = minus(by_column[n_parts + at], by_column[part]);
                    }
                }
            }
            let Some(sums) = sums.as_deref_mut() else { continue };
            for (rows, by_row) in cells.chunks(SQUARE * height).zip(by_row.chunks(SQUARE * n_parts)) {
                for (part, sums) in sums.chunks_mut(n_strips).enumerate() {
                    products::spread(
                        self.isa,
                        rows,
                        std::array::from_fn(|row| by_row[row * n_parts + part]),
                        sums,
                    );
                }
            }
        }
    }
}

fn minus(a: [f32; SQUARE], b: [f32; SQUARE]) -> [f32; SQUARE] {
    std::array::from_fn(|at| a[at] - b[at])
}

#[expect(clippy::ptr_arg, reason = "other passes merge by appending")]
fn add_up(total: &mut Vec<f64>, more: Vec<f64>) {
    total.iter_mut().zip(more).for_each(|(sum, value)| *sum += value);
}
