//! The tall, narrow matrix that the kernels read and write.

use std::ops::{Index, IndexMut};

use crate::simd::{BLOCK, Real};

/// One column of one block, aligned to a cache line.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Strip<T>(pub [T; BLOCK]);

/// Blocks of rows, each stored column by column, so that a vector load takes adjacent rows.
/// The rows that pad the last block keep the value they were filled with.
#[derive(Clone, Debug, Default)]
pub struct Matrix<T> {
    rows: usize,
    columns: usize,
    strips: Vec<Strip<T>>,
}

impl<T: Real> Matrix<T> {
    pub fn filled(rows: usize, columns: usize, value: f64) -> Self {
        Self { rows, columns, strips: vec![Strip([T::of(value); BLOCK]); rows.div_ceil(BLOCK) * columns] }
    }

    pub fn from_fn(rows: usize, columns: usize, padding: f64, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut matrix = Self::filled(rows, columns, padding);
        for (index, strip) in matrix.strips.iter_mut().enumerate() {
            let (first, column) = (index / columns * BLOCK, index % columns);
            for (cell, row) in strip.0.iter_mut().zip(first..rows) {
                *cell = T::of(value(row, column));
            }
        }
        matrix
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn blocks(&self) -> usize {
        self.rows.div_ceil(BLOCK)
    }

    /// The number of rows in a block that are not padding.
    pub fn rows_in(&self, block: usize) -> usize {
        (self.rows - block * BLOCK).min(BLOCK)
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> &[Strip<T>] {
        &self.strips[block * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub fn block_mut(&mut self, block: usize) -> &mut [Strip<T>] {
        &mut self.strips[block * self.columns..][..self.columns]
    }

    /// Copies the start of a row to every `stride`th place of `target`, until either ends.
    #[inline(always)]
    pub fn copy_row(&self, row: usize, target: &mut [T], stride: usize) {
        for (place, column) in target.chunks_mut(stride).zip(self.block(row / BLOCK)) {
            place[0] = column.0[row % BLOCK];
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (ours, theirs) in self.strips.iter_mut().zip(&other.strips) {
            ours.0.iter_mut().zip(theirs.0).for_each(|(a, b)| *a += b);
        }
    }

    /// Each column but the last, less the last.
    pub fn contrasts(&self) -> Self {
        let mut contrasts = Self::filled(self.rows, self.columns - 1, 0.0);
        for block in 0..self.blocks() {
            let source = self.block(block);
            let last = &source[self.columns - 1];
            for (target, column) in contrasts.block_mut(block).iter_mut().zip(source) {
                target.0 = std::array::from_fn(|row| column.0[row] - last.0[row]);
            }
        }
        contrasts
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.strips[row / BLOCK * self.columns + column].0[row % BLOCK]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.strips[row / BLOCK * self.columns + column].0[row % BLOCK]
    }
}
