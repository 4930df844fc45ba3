//! [`Lanes`] for AVX2, AVX-512 and their dot-product extensions.
// Each body is one intrinsic, whose requirements are those that the traits put on the caller.
#![allow(unsafe_op_in_unsafe_fn)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::lanes::{Lanes, Streaming, lanes, unsigned_bytes, unsigned_bytes_correction};

macro_rules! int8_lanes {
    ($type:ident: $name:literal, $features:literal, $vector:ty, splat $splat:expr, add $add:expr, dot $dot:expr) => {
        impl $type {
            #[inline(always)]
            unsafe fn dot(left: $vector, right: $vector, sum: $vector) -> $vector {
                $dot(sum, left, right)
            }
        }

        lanes!($type: $name, $features, u32, $vector, splat $splat, add $add, mul_add Self::dot, {
            const DEPTH: usize = 4;

            #[inline(always)]
            fn recode_left(word: u32) -> u32 {
                unsigned_bytes(word)
            }

            #[inline(always)]
            fn correct(start: u32, right: u32) -> u32 {
                unsigned_bytes_correction(start, right)
            }
        });
    };
}

lanes!(Avx2F32: "AVX2+FMA", "avx2,fma", f32, __m256,
    splat _mm256_set1_ps, add _mm256_add_ps, mul_add _mm256_fmadd_ps);
lanes!(Avx2F64: "AVX2+FMA", "avx2,fma", f64, __m256d,
    splat _mm256_set1_pd, add _mm256_add_pd, mul_add _mm256_fmadd_pd);
lanes!(Avx512F32: "AVX-512", "avx512f", f32, __m512,
    splat _mm512_set1_ps, add _mm512_add_ps, mul_add _mm512_fmadd_ps);
lanes!(Avx512F64: "AVX-512", "avx512f", f64, __m512d,
    splat _mm512_set1_pd, add _mm512_add_pd, mul_add _mm512_fmadd_pd);
lanes!(Avx512Bf16: "AVX-512 BF16", "avx512f,avx512bf16", f32, __m512,
    splat _mm512_set1_ps, add _mm512_add_ps, mul_add dot_bf16, { const DEPTH: usize = 2; });
int8_lanes!(Avx2Int8: "AVX-VNNI", "avx2,avxvnni", __m256i,
    splat _mm256_set1_epi32, add _mm256_add_epi32, dot _mm256_dpbusd_avx_epi32);
int8_lanes!(Avx512Int8: "AVX-512 VNNI", "avx512f,avx512vnni", __m512i,
    splat _mm512_set1_epi32, add _mm512_add_epi32, dot _mm512_dpbusd_epi32);

#[inline(always)]
unsafe fn dot_bf16(left: __m512, right: __m512, sum: __m512) -> __m512 {
    _mm512_dpbf16_ps(sum, transmute::<__m512, __m512bh>(left), transmute::<__m512, __m512bh>(right))
}

impl Streaming for Avx2F32 {
    #[inline(always)]
    unsafe fn add_bits(left: __m256, right: __m256) -> __m256 {
        _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(left), _mm256_castps_si256(right)))
    }

    #[inline(always)]
    unsafe fn store_past_cache(to: *mut f32, vector: __m256) {
        _mm256_stream_ps(to, vector);
    }
}

impl Streaming for Avx512F32 {
    #[inline(always)]
    unsafe fn add_bits(left: __m512, right: __m512) -> __m512 {
        _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(left), _mm512_castps_si512(right)))
    }

    #[inline(always)]
    unsafe fn store_past_cache(to: *mut f32, vector: __m512) {
        _mm512_stream_ps(to, vector);
    }
}
