//! Integer arithmetic on vectors of 32-bit words: counts of bits, and products of bytes and of halves.
//!
//! The results are exact, so every instruction set gives the same ones.

use bytemuck::Pod;
use pulp::Simd;

/// An instruction set's vector of words.
pub type Words<I> = <<I as Integers>::Simd as Simd>::u32s;

/// The most times that [`Integers::add_ones`] may add to one tally: a byte holds 31 times eight.
pub const MAX_TALLIED: usize = 31;

/// The nearest integer to a number under 2^22 in size, in the low 22 bits. Unlike a cast, it is vectorised.
#[inline(always)]
pub fn low_bits_of_nearest(value: f32) -> u32 {
    (value + (3 << 22) as f32).to_bits()
}

/// The methods compile to vector instructions only when inlined into [`Integers::run`].
pub trait Integers: Copy + Send + Sync {
    type Simd: Simd;
    /// Running sums of [`Self::add_half_products`], in the form that is quickest to add to.
    type Sums: Pod;
    const N: usize = size_of::<Words<Self>>() / 4;
    /// The running sums that stay in registers, beside a kernel's operands.
    const SUMS: usize = 8;

    fn simd(self) -> Self::Simd;

    /// Runs an `#[inline(always)]` closure with the instruction set enabled.
    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        self.simd().vectorize(work)
    }

    /// Adds the number of ones in each word to a tally, which starts at zero.
    fn add_ones(self, tally: Words<Self>, words: Words<Self>) -> Words<Self>;
    /// Each lane's count in a tally.
    fn ones(self, tally: Words<Self>) -> Words<Self>;

    /// Adds the two products of the words' halves, which are `i16` above the lowest.
    fn add_half_products(self, sums: Self::Sums, a: Words<Self>, b: Words<Self>) -> Self::Sums;
    /// Each lane's sum, as an `i32`.
    fn total(self, sums: Self::Sums) -> Words<Self>;

    /// Adds the four products of the words' bytes to an `i32`. Those of `a` are from 0 to 128, and those of
    /// `b` from -127 to 127, so that two products fit in 16 bits.
    fn add_byte_products(self, sums: Words<Self>, a: Words<Self>, b: Words<Self>) -> Words<Self>;

    #[inline(always)]
    fn splat(self, word: u32) -> Words<Self> {
        self.simd().splat_u32s(word)
    }
    #[inline(always)]
    fn load(self, words: &[u32]) -> Words<Self> {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[..Self::N]))
    }
    #[inline(always)]
    fn store(self, vector: Words<Self>, words: &mut [u32]) {
        words[..Self::N].copy_from_slice(bytemuck::cast_slice(&[vector]));
    }
    #[inline(always)]
    fn and(self, a: Words<Self>, b: Words<Self>) -> Words<Self> {
        self.simd().and_u32s(a, b)
    }
    #[inline(always)]
    fn xor(self, a: Words<Self>, b: Words<Self>) -> Words<Self> {
        self.simd().xor_u32s(a, b)
    }
    #[inline(always)]
    fn add(self, a: Words<Self>, b: Words<Self>) -> Words<Self> {
        self.simd().add_u32s(a, b)
    }
    #[inline(always)]
    fn sub(self, a: Words<Self>, b: Words<Self>) -> Words<Self> {
        self.simd().sub_u32s(a, b)
    }
    #[inline(always)]
    fn shift_left(self, words: Words<Self>, bits: u32) -> Words<Self> {
        self.simd().wrapping_dyn_shl_u32s(words, self.splat(bits))
    }
    #[inline(always)]
    fn shift_right(self, words: Words<Self>, bits: u32) -> Words<Self> {
        self.simd().wrapping_dyn_shr_u32s(words, self.splat(bits))
    }
}

/// The twin that the others are tested against.
impl Integers for pulp::Scalar {
    type Simd = Self;
    type Sums = u32;

    fn simd(self) -> Self {
        self
    }
    fn add_ones(self, tally: u32, word: u32) -> u32 {
        tally + word.count_ones()
    }
    fn ones(self, tally: u32) -> u32 {
        tally
    }
    fn add_half_products(self, sum: u32, a: u32, b: u32) -> u32 {
        let product = |shift: u32| i32::from((a >> shift) as i16) * i32::from((b >> shift) as i16);
        sum.wrapping_add_signed(product(0) + product(16))
    }
    fn total(self, sum: u32) -> u32 {
        sum
    }
    fn add_byte_products(self, sum: u32, a: u32, b: u32) -> u32 {
        let product = |shift: u32| i32::from((a >> shift) as u8) * i32::from((b >> shift) as i8);
        sum.wrapping_add_signed(product(0) + product(8) + product(16) + product(24))
    }
}

#[cfg(target_arch = "x86_64")]
pub use x86::Vnni;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm512_dpbusd_epi32, _mm512_dpwssd_epi32, _mm512_popcnt_epi32};

    use pulp::x86::{V3, V4};
    use pulp::{cast, u32x8, u32x16};

    use super::Integers;

    impl Integers for V3 {
        type Simd = Self;
        type Sums = u32x8;

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }
        /// Looks up each nibble's count, and tallies by the byte.
        #[inline(always)]
        fn add_ones(self, tally: u32x8, words: u32x8) -> u32x8 {
            let table = cast([[0u8, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]; 2]);
            let mask = self.splat(0x0f0f_0f0f);
            let low = self.avx2._mm256_shuffle_epi8(table, cast(self.and(words, mask)));
            let high = self.avx2._mm256_shuffle_epi8(table, cast(self.and(self.shift_right(words, 4), mask)));
            self.add(tally, self.add(cast(low), cast(high)))
        }
        #[inline(always)]
        fn ones(self, tally: u32x8) -> u32x8 {
            self.add_byte_products(self.splat(0), tally, self.splat(0x0101_0101))
        }
        #[inline(always)]
        fn add_half_products(self, sums: u32x8, a: u32x8, b: u32x8) -> u32x8 {
            self.add(sums, cast(self.avx2._mm256_madd_epi16(cast(a), cast(b))))
        }
        #[inline(always)]
        fn total(self, sums: u32x8) -> u32x8 {
            sums
        }
        #[inline(always)]
        fn add_byte_products(self, sums: u32x8, a: u32x8, b: u32x8) -> u32x8 {
            let halves = self.avx2._mm256_maddubs_epi16(cast(a), cast(b));
            self.add_half_products(sums, cast(halves), self.splat(0x0001_0001))
        }
    }

    /// AVX-512 with its instructions for dot products and bit counts, which `pulp` lacks.
    #[derive(Clone, Copy)]
    pub struct Vnni(V4);

    impl Vnni {
        pub fn try_new(base: V4) -> Option<Self> {
            let found = is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512vpopcntdq");
            found.then_some(Self(base))
        }
    }

    // SAFETY: each unsafe call needs only that the CPU has its instructions. `try_new` alone makes a `Vnni`,
    // after finding two of the features, and its `V4` vouches for the others.
    #[allow(unsafe_code)]
    impl Integers for Vnni {
        type Simd = V4;
        type Sums = u32x16;
        const SUMS: usize = 16;

        #[inline(always)]
        fn simd(self) -> V4 {
            self.0
        }
        #[inline(always)]
        fn run<R>(self, work: impl FnOnce() -> R) -> R {
            #[target_feature(enable = "avx512vnni,avx512vpopcntdq")]
            #[target_feature(enable = "avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
            fn enabled<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            unsafe { enabled(work) }
        }
        #[inline(always)]
        fn add_ones(self, tally: u32x16, words: u32x16) -> u32x16 {
            self.add(tally, cast(unsafe { _mm512_popcnt_epi32(cast(words)) }))
        }
        #[inline(always)]
        fn ones(self, tally: u32x16) -> u32x16 {
            tally
        }
        #[inline(always)]
        fn add_half_products(self, sums: u32x16, a: u32x16, b: u32x16) -> u32x16 {
            cast(unsafe { _mm512_dpwssd_epi32(cast(sums), cast(a), cast(b)) })
        }
        #[inline(always)]
        fn total(self, sums: u32x16) -> u32x16 {
            sums
        }
        #[inline(always)]
        fn add_byte_products(self, sums: u32x16, a: u32x16, b: u32x16) -> u32x16 {
            cast(unsafe { _mm512_dpbusd_epi32(cast(sums), cast(a), cast(b)) })
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use pulp::aarch64::Neon;
    use pulp::{cast, u32x4};

    use super::Integers;

    impl Integers for Neon {
        type Simd = Self;
        /// Each half of each word has a sum of its own.
        type Sums = [u32x4; 2];

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }
        /// Tallies by the byte.
        #[inline(always)]
        fn add_ones(self, tally: u32x4, words: u32x4) -> u32x4 {
            self.add(tally, cast(self.neon.vcntq_u8(cast(words))))
        }
        #[inline(always)]
        fn ones(self, tally: u32x4) -> u32x4 {
            cast(self.neon.vpaddlq_u16(self.neon.vpaddlq_u8(cast(tally))))
        }
        #[inline(always)]
        fn add_half_products(self, [low, high]: [u32x4; 2], a: u32x4, b: u32x4) -> [u32x4; 2] {
            let (neon, a, b) = (self.neon, cast(a), cast(b));
            let low = neon.vmlal_s16(cast(low), neon.vget_low_s16(a), neon.vget_low_s16(b));
            [cast(low), cast(neon.vmlal_high_s16(cast(high), a, b))]
        }
        #[inline(always)]
        fn total(self, [low, high]: [u32x4; 2]) -> u32x4 {
            cast(self.neon.vpaddq_s32(cast(low), cast(high)))
        }
        #[inline(always)]
        fn add_byte_products(self, sums: u32x4, a: u32x4, b: u32x4) -> u32x4 {
            // The multiplication is of signed bytes, which hold -128 but not 128.
            let (neon, negated, b) = (self.neon, self.neon.vnegq_s8(cast(a)), cast(b));
            let low = neon.vmull_s8(neon.vget_low_s8(negated), neon.vget_low_s8(b));
            let halves = neon.vpaddq_s16(low, neon.vmull_high_s8(negated, b));
            self.sub(sums, cast(neon.vpaddlq_s16(halves)))
        }
    }
}

/// Evaluates `$body` with `$simd` bound to an instruction set's [`Integers`].
macro_rules! with_integers {
    ($isa:expr, |$simd:ident| $body:expr) => {{
        use $crate::simd::Isa;
        match $isa {
            Isa::Scalar => {
                let $simd = pulp::Scalar::new();
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2($simd) => $body,
            // The first CPUs with AVX-512 lack the integer instructions, and use AVX2's.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(base) => match ($crate::simd::Vnni::try_new(base), *base) {
                (Some($simd), _) => $body,
                (None, $simd) => $body,
            },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon($simd) => $body,
        }
    }};
}
pub(crate) use with_integers;
