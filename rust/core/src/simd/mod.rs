//! Vector arithmetic that is written once and runs at any width and precision.

mod choice;
mod integers;
mod scalar;
mod vector;

use std::fmt::Debug;

use bytemuck::Pod;
use num_traits::{Float, NumAssign};

pub use choice::{Aligned, Choice, ShortColumn, Table};
#[cfg(target_arch = "x86_64")]
pub use integers::Vnni;
pub(crate) use integers::with_integers;
pub use integers::{Integers, MAX_TALLIED, Words, low_bits_of_nearest};
pub use scalar::Scalar;
#[cfg(test)]
pub use vector::Lookup;
pub use vector::{Double, Single};

use crate::{Error, Result};

/// Individuals or loci in a block. It is a whole number of vectors at every width, so whatever the
/// kernels read is padded to whole blocks.
pub const BLOCK: usize = 64;

/// The environment variable that names an instruction set to use in place of the fastest.
const ISA_VARIABLE: &str = "ADMIXK_INSTRUCTION_SET";

/// The arithmetic of the optimiser. Reported log-likelihoods are always double precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f64`.
    Double,
}

impl Precision {
    /// The size of one number.
    pub fn bytes(self) -> usize {
        match self {
            Self::Single => size_of::<f32>(),
            Self::Double => size_of::<f64>(),
        }
    }
}

/// An instruction set that the kernels are compiled for.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    /// Plain arithmetic: the twin that the others are tested against.
    Scalar,
    /// AVX2 with FMA.
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    /// AVX-512.
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    /// Arm's NEON.
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
}

impl Isa {
    /// Every instruction set that this CPU has, the fastest last.
    pub fn available() -> Vec<Self> {
        let found = [
            Some(Self::Scalar),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
        ];
        found.into_iter().flatten().collect()
    }

    /// The instruction set that `ADMIXK_INSTRUCTION_SET` names, or without it the fastest.
    /// Fails if this CPU has no set of that name.
    pub fn chosen() -> Result<Self> {
        let Some(wanted) = std::env::var_os(ISA_VARIABLE).filter(|name| !name.is_empty()) else {
            return Ok(Self::fastest());
        };
        let available = Self::available();
        available.iter().copied().find(|isa| wanted.eq_ignore_ascii_case(isa.name())).ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
            Error::Invalid(format!(
                "{ISA_VARIABLE} is {wanted:?}, but this CPU has only {}. Name one of those, or unset it",
                names.join(", ")
            ))
        })
    }

    /// [`Self::chosen`], or the fastest where that fails. Call that first to report a bad name.
    pub fn best() -> Self {
        Self::chosen().unwrap_or_else(|_| Self::fastest())
    }

    fn fastest() -> Self {
        Self::available().pop().unwrap_or(Self::Scalar)
    }

    /// The name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
        }
    }
}

/// Evaluates `$body` with `$simd` bound to the [`Lanes`] of an instruction set and precision. A precision that
/// is given as `f32` or `f64` is the only one compiled.
macro_rules! with_lanes {
    ($isa:expr, f32, |$simd:ident| $body:expr) => {
        $crate::simd::with_lanes!(@pick $isa, f32, Single, $simd, $body)
    };
    ($isa:expr, f64, |$simd:ident| $body:expr) => {
        $crate::simd::with_lanes!(@pick $isa, f64, Double, $simd, $body)
    };
    ($isa:expr, $precision:expr, |$simd:ident| $body:expr) => {
        match $precision {
            $crate::simd::Precision::Single => $crate::simd::with_lanes!($isa, f32, |$simd| $body),
            $crate::simd::Precision::Double => $crate::simd::with_lanes!($isa, f64, |$simd| $body),
        }
    };
    (@pick $isa:expr, $real:ty, $lanes:ident, $simd:ident, $body:expr) => {{
        use $crate::simd::{Isa, Scalar, $lanes};
        match $isa {
            Isa::Scalar => { let $simd = Scalar::<$real>::default(); $body }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(token) => { let $simd = $lanes(token); $body }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(token) => { let $simd = $lanes(token); $body }
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(token) => { let $simd = $lanes(token); $body }
        }
    }};
}
pub(crate) use with_lanes;

/// `f32` or `f64`.
pub trait Real: Float + NumAssign + From<u8> + Pod + Default + Debug + Send + Sync {
    /// A power of two so large that adding a probability to it changes nothing.
    const HUGE: Self;
    /// Where the exponent field starts within the number's top 32 bits.
    const EXPONENT_SHIFT: u32;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn narrow(self) -> f32;
    fn exponent_field(self) -> u32;
    /// The same sign and mantissa with the exponent of `power`, a positive power of two.
    fn with_exponent_of(self, power: Self) -> Self;
}

macro_rules! real {
    ($type:ty, huge = $huge:expr) => {
        impl Real for $type {
            const HUGE: Self = (1u64 << $huge) as Self;
            const EXPONENT_SHIFT: u32 = (Self::MANTISSA_DIGITS - 1) % 32;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn narrow(self) -> f32 {
                self as f32
            }
            #[inline(always)]
            fn exponent_field(self) -> u32 {
                ((self.to_bits() & Self::INFINITY.to_bits()) >> (Self::MANTISSA_DIGITS - 1)) as u32
            }
            #[inline(always)]
            fn with_exponent_of(self, power: Self) -> Self {
                Self::from_bits(self.to_bits() & !Self::INFINITY.to_bits() | power.to_bits())
            }
        }
    };
}
real!(f32, huge = 26);
real!(f64, huge = 55);

/// Arithmetic on vectors of `N` reals, and on as many 32-bit words.
///
/// The methods compile to vector instructions only when inlined into [`Lanes::run`].
pub trait Lanes: Copy + Send + Sync {
    type T: Real;
    type V: Pod;
    type Words: Pod;
    const N: usize = size_of::<Self::V>() / size_of::<Self::T>();

    /// Runs an `#[inline(always)]` closure with the instruction set enabled.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: Self::T) -> Self::V;
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    fn div(self, a: Self::V, b: Self::V) -> Self::V;
    fn min(self, a: Self::V, b: Self::V) -> Self::V;
    fn max(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`.
    fn mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;

    /// `c - a * b`.
    fn neg_mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// The sum of the lanes.
    fn sum(self, a: Self::V) -> Self::T;

    fn splat_word(self, word: u32) -> Self::Words;
    /// The first `N` words of a slice.
    fn load_words(self, words: &[u32]) -> Self::Words;
    /// The first four of every 16 bytes, as a little-endian word. There must be `16 * N` bytes.
    fn load_spaced_words(self, bytes: &[u8]) -> Self::Words;
    fn shift_right(self, words: Self::Words, bits: Self::Words) -> Self::Words;
    /// `a * b` in the lanes whose word has a zero at bit number `bit`, and `a` in the others. This way
    /// round, it compiles to one masked multiplication on AVX-512.
    fn mul_if_zero(self, words: Self::Words, bit: u32, a: Self::V, b: Self::V) -> Self::V;
    /// 15 less the number in the four bits of each word from `first_bit` up. They must lie in its lower half.
    fn inverted_nibble(self, words: Self::Words, first_bit: u32) -> Self::V;
    /// `table[word & 3]` in each lane. In `f64`, the entries must be zero or powers of two.
    fn lookup(self, table: [Self::T; 4], words: Self::Words) -> Self::V;
    /// Adds each lane's exponent field to `fields`, and gives it the exponent of `power`.
    fn take_exponent(self, value: Self::V, power: Self::T, fields: &mut Self::Words) -> Self::V;

    /// The columns of a table whose rows, one for each lane, `row` gives.
    fn transposed(self, row: impl Fn(usize) -> [f32; 4]) -> [Self::V; 4];

    /// A hint that the cache line at an address will soon be read. Any address is allowed.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    #[inline(always)]
    fn constant(self, value: f64) -> Self::V {
        self.splat(Self::T::of(value))
    }

    #[inline(always)]
    fn load(self, values: &[Self::T]) -> Self::V {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::N]))
    }

    #[inline(always)]
    fn sqrt(self, vector: Self::V) -> Self::V {
        let mut roots = [Self::T::default(); 16];
        for (root, value) in roots.iter_mut().zip(Self::unpack(&vector)) {
            *root = value.sqrt();
        }
        self.load(&roots)
    }

    #[inline(always)]
    fn load_bytes(self, bytes: &[u8]) -> Self::V {
        let mut values = [Self::T::default(); 16];
        for (value, &byte) in values.iter_mut().zip(&bytes[..Self::N]) {
            *value = byte.into();
        }
        self.load(&values)
    }

    /// The first `N` bytes, each as a word.
    #[inline(always)]
    fn load_bytes_as_words(self, bytes: &[u8]) -> Self::Words {
        let mut words = [0; 16];
        for (word, &byte) in words.iter_mut().zip(&bytes[..Self::N]) {
            *word = byte.into();
        }
        self.load_words(&words)
    }

    #[inline(always)]
    fn load_singles(self, singles: &[f32]) -> Self::V {
        let mut values = [Self::T::default(); 16];
        for (value, &single) in values.iter_mut().zip(&singles[..Self::N]) {
            *value = Self::T::of(single.into());
        }
        self.load(&values)
    }

    #[inline(always)]
    fn store(self, vector: Self::V, values: &mut [Self::T]) {
        values[..Self::N].copy_from_slice(Self::unpack(&vector));
    }

    #[inline(always)]
    fn unpack(vector: &Self::V) -> &[Self::T] {
        bytemuck::cast_slice(std::slice::from_ref(vector))
    }
}
