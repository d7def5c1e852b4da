//! Eigenpairs of a symmetric matrix, and sums over what they leave of it.
//!
//! A matrix is a slice that holds one row after another.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd_scratch, tridiagonal_self_adjoint_evd};
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColRef, Mat, MatMut, MatRef, Par, RowRef};
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::products::view;
use crate::random::Stream;
use crate::simd::{Aligned, BLOCK, Isa, Lanes, with_lanes};
use crate::{Error, Result};

/// Lanczos's method takes about this many steps for each pair. With as few rows, it would save nothing.
const STEPS_PER_PAIR: usize = 6;
/// Nor would it with this many.
const MAX_DENSE_ROWS: usize = 300;
/// A pair is found when its residual is this share of the last eigenvalue that is sought. The Gram matrix is
/// rounded about as much.
const TOLERANCE: f64 = 1e-5;
/// Rows that a kernel takes at once, so that they share their loads.
const ROWS: usize = 4;
/// The columns of a matrix product that one task computes.
const BAND: usize = 96;

/// The unit in which Lanczos's method stores vectors, so that no load straddles two cache lines.
type Block = Aligned<[f32; BLOCK]>;
const ZEROS: Block = Aligned([0.0; BLOCK]);

/// A symmetric matrix's eigenvalues, the largest first, and its first eigenvectors as columns.
pub fn eigenpairs(matrix: &DMatrix<f64>, n_vectors: usize) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let n = matrix.nrows();
    Error::require(matrix.is_square(), "the matrix is not square")?;
    // nalgebra's own solver is not blocked, and is slow at thousands of rows.
    let found = view(matrix).self_adjoint_eigen(faer::Side::Lower).map_err(not_converged)?;
    let vectors = DMatrix::from_fn(n, n_vectors.min(n), |row, column| found.U()[(row, n - 1 - column)]);
    Ok(((0..n).rev().map(|index| found.S()[index]).collect(), vectors))
}

fn not_converged<E>(_: E) -> Error {
    Error::Invalid("the eigenvalues did not converge".into())
}

/// The first `count` of [`eigenpairs`]. Those of a large matrix take a fraction of the time of all.
pub fn leading_eigenpairs(matrix: &[f32], count: usize) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let n = side_of(matrix)?;
    Error::require(matrix.iter().fold(true, |all, cell| all & cell.is_finite()), "the matrix is not finite")?;
    if n <= MAX_DENSE_ROWS.max(STEPS_PER_PAIR * count) || count == 0 {
        let dense = DMatrix::from_iterator(n, n, matrix.iter().map(|&cell| cell.into()));
        let (mut values, vectors) = eigenpairs(&dense, count)?;
        values.truncate(count);
        return Ok((values, vectors));
    }
    let (isa, triangle) = (Isa::chosen()?, Triangle::of(matrix, n));
    with_lanes!(isa, f32, |simd| simd.run(
        #[inline(always)]
        || lanczos(simd, &triangle, count)
    ))
}

fn side_of<T>(matrix: &[T]) -> Result<usize> {
    let n = matrix.len().isqrt();
    Error::require(n * n == matrix.len(), "the matrix is not square")?;
    Ok(n)
}

/// The L of a matrix L + L'. Products are limited by the bytes that they read, and this has the fewest.
struct Triangle {
    n: usize,
    /// Bands of [`ROWS`] rows, each as a block of every row in turn, up to the diagonal.
    blocks: Vec<[Block; ROWS]>,
}

impl Triangle {
    fn of(matrix: &[f32], n: usize) -> Self {
        let mut blocks = Vec::with_capacity((0..n).step_by(ROWS).map(|top| top / BLOCK + 1).sum());
        for top in (0..n).step_by(ROWS) {
            for left in (0..=top).step_by(BLOCK) {
                let mut band = [ZEROS; ROWS];
                for (row, Aligned(cells)) in (top..n).zip(&mut band) {
                    let values = &matrix[row * n..][left..=row];
                    cells.iter_mut().zip(values).for_each(|(cell, &value)| *cell = value);
                    if let Some(on_diagonal) = cells.get_mut(row - left) {
                        *on_diagonal /= 2.0;
                    }
                }
                blocks.push(band);
            }
        }
        Self { n, blocks }
    }

    #[inline(always)]
    fn times<L: Lanes<T = f32>>(&self, simd: L, vector: &[Block], image: &mut [Block]) {
        image.fill(ZEROS);
        let mut blocks = self.blocks.iter();
        for top in (0..self.n).step_by(ROWS) {
            let (last, place) = (top / BLOCK, top % BLOCK);
            let (mut own, mut sums) = ([simd.constant(0.0); ROWS], [simd.constant(0.0); ROWS]);
            for (own, &value) in own.iter_mut().zip(&vector[last].0[place..]) {
                *own = simd.splat(value);
            }
            for ((across, image), band) in vector[..=last].iter().zip(image.iter_mut()).zip(&mut blocks) {
                for part in 0..BLOCK / L::N {
                    let start = part * L::N;
                    let (across, mut mirrored) =
                        (simd.load(&across.0[start..]), simd.load(&image.0[start..]));
                    for row in 0..ROWS {
                        let cells = simd.load(&band[row].0[start..]);
                        sums[row] = simd.mul_add(cells, across, sums[row]);
                        mirrored = simd.mul_add(cells, own[row], mirrored);
                    }
                    simd.store(mirrored, &mut image.0[start..]);
                }
            }
            for (cell, sum) in image[last].0[place..].iter_mut().zip(sums) {
                *cell += simd.sum(sum);
            }
        }
    }
}

/// Lanczos's method, with each new vector made orthogonal to all the earlier ones.
#[inline(always)]
fn lanczos<L: Lanes<T = f32>>(simd: L, matrix: &Triangle, count: usize) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let (n, height) = (matrix.n, matrix.n.div_ceil(BLOCK));
    let mut random = Stream::seed_from_u64(0);
    let mut due = (STEPS_PER_PAIR * count).max(BLOCK);
    let (mut basis, mut diagonal, mut beside) = (Vec::with_capacity(due * height), Vec::new(), Vec::new());
    let (mut next, mut length, mut largest) = (vec![ZEROS; height], 0.0, 0.0_f32);
    loop {
        // At the start, and whenever the matrix maps the basis into itself, any new direction will do.
        if length <= f32::EPSILON * f32::EPSILON * largest {
            let cells = next.iter_mut().flat_map(|block| &mut block.0);
            cells.take(n).for_each(|cell| *cell = random.random_range(-1.0..1.0));
            length = orthogonalise(simd, &mut next, &basis);
        }
        basis.extend(next.iter().map(|block| Aligned(block.0.map(|value| value / length))));
        let newest = &basis[basis.len() - height..];
        matrix.times(simd, newest, &mut next);
        let along = dot(simd, newest, &next);
        Error::require(along.is_finite(), "the matrix is too large for single precision")?;
        // But for rounding, only the last two vectors have a part in the image.
        take_out(simd, &mut next, &basis[basis.len().saturating_sub(2 * height)..]);
        length = orthogonalise(simd, &mut next, &basis);
        largest = largest.max(along.abs()).max(length);
        diagonal.push(f64::from(along));
        beside.push(f64::from(length));

        let steps = diagonal.len();
        if steps == due.min(n) {
            let (values, mixtures) = of_tridiagonal(&diagonal, &beside, count)?;
            let allowed = TOLERANCE * values[count - 1].abs() + f64::from(f32::EPSILON * largest);
            let is_found = |last_entry: &f32| f64::from(length * last_entry.abs()) <= allowed;
            if steps == n || mixtures.row(steps - 1).iter().all(is_found) {
                let cells: Vec<f32> = basis.into_iter().flat_map(|block| block.0).collect();
                let vectors = MatRef::from_column_major_slice(&cells, height * BLOCK, steps) * mixtures;
                return Ok((values, DMatrix::from_fn(n, count, |row, column| vectors[(row, column)].into())));
            }
            due += due / 5;
        }
    }
}

/// The leading eigenpairs of a tridiagonal matrix. The last entry of `beside` lies outside it.
fn of_tridiagonal(diagonal: &[f64], beside: &[f64], count: usize) -> Result<(Vec<f64>, Mat<f32>)> {
    let n = diagonal.len();
    let (mut values, mut vectors) = (Diag::<f64>::zeros(n), Mat::<f64>::zeros(n, n));
    let room = self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    tridiagonal_self_adjoint_evd(
        ColRef::from_slice(diagonal).as_diagonal(),
        ColRef::from_slice(beside).as_diagonal(),
        values.as_mut(),
        Some(vectors.as_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(room)),
        Default::default(),
    )
    .map_err(not_converged)?;
    let leading = Mat::from_fn(n, count, |row, column| vectors[(row, n - 1 - column)] as f32);
    Ok(((0..count).map(|index| values[n - 1 - index]).collect(), leading))
}

/// Returns the length that is left. If most of the vector goes, the rest is mostly rounding, and needs another go.
#[inline(always)]
fn orthogonalise<L: Lanes<T = f32>>(simd: L, vector: &mut [Block], basis: &[Block]) -> f32 {
    let mut length = dot(simd, vector, vector).sqrt();
    loop {
        take_out(simd, vector, basis);
        let before = std::mem::replace(&mut length, dot(simd, vector, vector).sqrt());
        if length >= before / 2.0 || length.is_nan() {
            return length;
        }
    }
}

#[inline(always)]
fn take_out<L: Lanes<T = f32>>(simd: L, vector: &mut [Block], basis: &[Block]) {
    for unit in basis.chunks_exact(vector.len()).rev() {
        let along = simd.splat(dot(simd, unit, vector));
        for (cells, unit) in vector.iter_mut().zip(unit) {
            for (cells, unit) in cells.0.chunks_exact_mut(L::N).zip(unit.0.chunks_exact(L::N)) {
                simd.store(simd.neg_mul_add(along, simd.load(unit), simd.load(cells)), cells);
            }
        }
    }
}

#[inline(always)]
fn dot<L: Lanes<T = f32>>(simd: L, a: &[Block], b: &[Block]) -> f32 {
    // Four sums do not wait for one another.
    let mut sums = [simd.constant(0.0); 4];
    for (a, b) in a.iter().zip(b) {
        for part in 0..BLOCK / L::N {
            let (a, b) = (simd.load(&a.0[part * L::N..]), simd.load(&b.0[part * L::N..]));
            sums[part % 4] = simd.mul_add(a, b, sums[part % 4]);
        }
    }
    simd.sum(simd.add(simd.add(sums[0], sums[1]), simd.add(sums[2], sums[3])))
}

/// Sets `centred` to a covariance of individuals that are multiplied by `scales`, without the pattern that all of
/// them share. It runs on the current rayon pool.
pub fn centre(matrix: &[f64], scales: &[f64], centred: &mut [f32]) -> Result<()> {
    let n = side_of(matrix)?;
    Error::require(n > 0 && scales.len() == n && centred.len() == n * n, "each row needs a scale")?;
    let weights = Col::from_fn(n, |row| scales[row].powi(2));
    let weights = &weights / weights.sum();
    let mean = |row: &[f64]| RowRef::from_slice(row) * &weights;
    let means: Vec<f64> = matrix.par_chunks(n).with_min_len(BAND).map(mean).collect();
    let overall = mean(&means);
    centred.par_chunks_mut(n).zip(matrix.par_chunks(n)).enumerate().with_min_len(BAND).for_each(
        |(row, (centred, cells))| {
            let (shift, own_scale) = (means[row] - overall, scales[row]);
            for ((centred, cell), (mean, scale)) in
                centred.iter_mut().zip(cells).zip(means.iter().zip(scales))
            {
                *centred = ((cell - mean - shift) * (scale * own_scale)) as f32;
            }
        },
    );
    Ok(())
}

/// Takes these eigenpairs out of a matrix. Returns rows x 3: the diagonals of the first three powers of what
/// is left. It runs on the current rayon pool.
pub fn deflate(matrix: &mut [f32], values: &[f64], vectors: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    let n = side_of(matrix)?;
    Error::require(n > 0 && vectors.shape() == (n, values.len()), "the eigenpairs are another matrix's")?;
    let down = Mat::from_fn(n, values.len(), |row, axis| vectors[(row, axis)] as f32);
    let across = Mat::from_fn(values.len(), n, |axis, row| (vectors[(row, axis)] * values[axis]) as f32);
    matrix.par_chunks_mut(BAND * n).enumerate().for_each(|(band, cells)| {
        let across = across.subcols(band * BAND, cells.len() / n);
        let cells = MatMut::from_column_major_slice_mut(cells, n, across.ncols());
        matmul(cells, Accum::Add, &down, across, -1.0, Par::Seq);
    });
    // The square is symmetric, so each band needs it only from its own rows down.
    let whole = MatRef::from_column_major_slice(matrix, n, n);
    let of_band = |band: usize| {
        let (first, width) = (band * BAND, BAND.min(n - band * BAND));
        let square = whole.subrows(first, n - first) * whole.subcols(first, width);
        let (mut own, mut cubes) = (Vec::new(), vec![0.0; n]);
        for (place, column) in (first..first + width).enumerate() {
            let cells = &matrix[column * n..][..n];
            let products =
                square.col_as_slice(place).iter().zip(&cells[first..]).map(|(&a, &b)| f64::from(a * b));
            cubes[first..].iter_mut().zip(products.clone()).for_each(|(cube, product)| *cube += product);
            let squares = cells.iter().map(|&cell| f64::from(cell).powi(2));
            own.push([f64::from(cells[column]), squares.sum(), products.skip(width).sum()]);
        }
        (own, cubes)
    };
    let parts: Vec<_> = (0..n.div_ceil(BAND)).into_par_iter().map(of_band).collect();
    Ok(DMatrix::from_fn(n, 3, |row, power| {
        let mirrored = parts.iter().filter(|_| power == 2).map(|(_, cubes)| cubes[row]);
        parts[row / BAND].0[row % BAND][power] + mirrored.sum::<f64>()
    }))
}

/// For each axis a, the sum over all cells of w_i w_j R_ij², where w is column a of `weights`.
/// R is the matrix less u v' + v u' for each earlier axis, whose u and v are columns of `changes`.
pub fn squares_left(matrix: &[f32], changes: [&DMatrix<f64>; 2], weights: &DMatrix<f64>) -> Result<Vec<f64>> {
    let (isa, n, n_axes) = (Isa::chosen()?, side_of(matrix)?, weights.ncols());
    let tables = [changes[0], changes[1], weights];
    Error::require(
        n_axes > 0 && tables.iter().all(|table| table.shape() == (n, n_axes)),
        "each axis needs a value for each row",
    )?;
    let terms = |row| (0..n_axes).map(move |axis| tables.map(|table| table[(row, axis)] as f32));
    let mut by_row: Vec<[f32; 3]> = (0..n).flat_map(terms).collect();
    // The rows that pad the last block have no weight.
    by_row.resize(n.next_multiple_of(BLOCK) * n_axes, [0.0; 3]);
    Ok(with_lanes!(isa, f32, |simd| simd.run(
        #[inline(always)]
        || sum_squares_left(simd, matrix, &by_row, n_axes)
    )))
}

/// A few cells stay in registers while one axis after another is taken out of them.
#[inline(always)]
fn sum_squares_left<L: Lanes<T = f32>>(
    simd: L,
    matrix: &[f32],
    by_row: &[[f32; 3]],
    n_axes: usize,
) -> Vec<f64> {
    let (n, zero) = (matrix.len().isqrt(), simd.constant(0.0));
    let (mut totals, mut across, mut sums) = (vec![0.0; n_axes], vec![[zero; 3]; n_axes], vec![zero; n_axes]);
    for left in (0..n).step_by(L::N) {
        for (axis, across) in across.iter_mut().enumerate() {
            let lanes: &mut [f32] = bytemuck::cast_slice_mut(across);
            for (place, lane) in lanes.iter_mut().enumerate() {
                *lane = by_row[(left + place % L::N) * n_axes + axis][place / L::N];
            }
        }
        sums.fill(zero);
        for (top, down) in (0..n).step_by(ROWS).zip(by_row.chunks_exact(ROWS * n_axes)) {
            let mut cells = [zero; ROWS];
            for (row, cells) in (top..n).zip(&mut cells) {
                let (lanes, width) =
                    (bytemuck::cast_slice_mut(std::slice::from_mut(cells)), L::N.min(n - left));
                lanes[..width].copy_from_slice(&matrix[row * n + left..][..width]);
            }
            for (axis, (sum, across)) in sums.iter_mut().zip(&across).enumerate() {
                for (row, cell) in cells.iter_mut().enumerate() {
                    let [u, v, weight] = down[row * n_axes + axis];
                    *sum = simd.mul_add(simd.mul(*cell, *cell), simd.splat(weight), *sum);
                    *cell = simd.neg_mul_add(simd.splat(u), across[1], *cell);
                    *cell = simd.neg_mul_add(simd.splat(v), across[0], *cell);
                }
            }
        }
        for ((total, &sum), across) in totals.iter_mut().zip(&sums).zip(&across) {
            *total += f64::from(simd.sum(simd.mul(sum, across[2])));
        }
    }
    totals
}
