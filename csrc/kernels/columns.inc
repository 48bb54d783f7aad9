#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "kernels/vector.inc"

namespace bisector {
namespace {

template <class T>
BISECTOR_INLINE Doubles widen(const T* from) {
  return __builtin_convertvector(load<typename VectorOf<T, kLanes>::type>(from), Doubles);
}

// GCC would convert these one lane at a time.
#if defined(__AVX512F__)
BISECTOR_INLINE Doubles widen(const std::int8_t* from) {
  return _mm512_cvtepi64_pd(_mm512_maskz_cvtepi8_epi64(0xFF, _mm_loadu_si64(from)));
}
BISECTOR_INLINE Doubles widen(const float* from) {
  return _mm512_maskz_cvtps_pd(0xFF, _mm256_loadu_ps(from));
}
#elif defined(__AVX2__)
BISECTOR_INLINE Doubles widen(const std::int8_t* from) {
  return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(load<int>(from))));
}
BISECTOR_INLINE Doubles widen(const float* from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
#endif

template <class T>
double column_dot(Index n, const void* column, double centre, const double* values, const void* next) {
  const T* x = static_cast<const T*>(column);
  if (sizeof(T) == 1) centre = 0;  // Bytes are too small to cancel, and the values add up to 0.
  const auto term = [&](Index i) {
    return (sizeof(T) == 1 ? widen(x + i) : widen(x + i) - centre) * load(values + i);
  };
  Doubles sums[4] = {};
  Index i = 0;
  for (; i + 4 * kLanes <= n; i += 4 * kLanes) {
    for (Index line = 0; line < 4 * kLanes; line += 64 / sizeof(T))
      __builtin_prefetch(static_cast<const T*>(next) + i + line, 0, 2);
#pragma GCC unroll 4
    for (Index k = 0; k < 4; ++k) sums[k] += term(i + k * kLanes);
  }
  for (; i + kLanes <= n; i += kLanes) sums[0] += term(i);
  double total = sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < n; ++i) total += (x[i] - centre) * values[i];
  return total;
}

template <class T>
void column_add(Index n, const void* column, double centre, double factor, const double* weights,
                double* out) {
  const T* x = static_cast<const T*>(column);
  Index i = 0;
  for (; i + kLanes <= n; i += kLanes)
    store(out + i, load(out + i) + (widen(x + i) - centre) * factor * load(weights + i));
  for (; i < n; ++i) out[i] += (x[i] - centre) * factor * weights[i];
}

template <class T>
void column_sums(Index n, const void* column, double centre, const double* weights, double* sums) {
  const T* x = static_cast<const T*>(column);
  Doubles first[2] = {}, second[2] = {};
  Index i = 0;
  for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
#pragma GCC unroll 2
    for (Index k = 0; k < 2; ++k) {
      const Doubles value = widen(x + i + k * kLanes) - centre,
                    weighted = value * load(weights + i + k * kLanes);
      first[k] += weighted, second[k] += weighted * value;
    }
  }
  sums[0] = sum(first[0] + first[1]), sums[1] = sum(second[0] + second[1]);
  for (; i < n; ++i) {
    const double value = x[i] - centre;
    sums[0] += weights[i] * value, sums[1] += weights[i] * value * value;
  }
}

template <class T>
constexpr ColumnKernels column_kernels() {
  return {sizeof(T), column_dot<T>, column_add<T>, column_sums<T>};
}

}  // namespace
}  // namespace bisector
