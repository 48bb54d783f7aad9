#pragma once

#include <cstdint>
#include <utility>

#include "kernels/kernels.hpp"

namespace bisector {
namespace {

// A product's tile is kTileVectors by kTileColumns accumulators, which fills the register file.
#if defined(__AVX512F__)
constexpr char kInstructionSet[] = "avx512";
constexpr int kVectorBytes = 64, kTileVectors = 3, kTileColumns = 8;
#elif defined(__AVX2__)
constexpr char kInstructionSet[] = "avx2";
constexpr int kVectorBytes = 32, kTileVectors = 3, kTileColumns = 4;
#else
constexpr char kInstructionSet[] = "baseline";
constexpr int kVectorBytes = 16, kTileVectors = 2, kTileColumns = 4;
#endif

constexpr Index kLanes = kVectorBytes / sizeof(double);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
};
using Doubles = VectorOf<double, kLanes>::type;
using Bits = VectorOf<std::uint64_t, kLanes>::type;

#define BISECTOR_INLINE inline __attribute__((always_inline))

BISECTOR_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }

template <class V = Doubles, class T>
BISECTOR_INLINE V load(const T* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V, class T>
BISECTOR_INLINE void store(T* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// The first `count` lanes; the others are 0.
BISECTOR_INLINE Doubles load_some(const double* from, Index count) {
  if (count >= kLanes) return load(from);
  double lanes[kLanes] = {};
  for (Index i = 0; i < count; ++i) lanes[i] = from[i];
  return load(lanes);
}

BISECTOR_INLINE void store_some(double* to, Doubles value, Index count) {
  if (count >= kLanes) return store(to, value);
  double lanes[kLanes];
  store(lanes, value);
  for (Index i = 0; i < count; ++i) to[i] = lanes[i];
}

BISECTOR_INLINE Doubles broadcast(double value) { return value - Doubles{}; }

// Interleaves the lower or the upper halves of two vectors.
template <int Half, std::size_t... Lane>
BISECTOR_INLINE Doubles interleave(Doubles a, Doubles b, std::index_sequence<Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (Half * kLanes / 2 + Lane / 2 + Lane % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, Bits{(Half * kLanes / 2 + Lane / 2 + Lane % 2 * kLanes)...});
#endif
}

BISECTOR_INLINE void transpose(Doubles (&square)[kLanes]) {
#pragma GCC unroll 3
  for (Index round = 1; round < kLanes; round *= 2) {
    Doubles mixed[kLanes];
#pragma GCC unroll 4
    for (Index i = 0; i < kLanes / 2; ++i) {
      mixed[2 * i] = interleave<0>(square[i], square[i + kLanes / 2], std::make_index_sequence<kLanes>());
      mixed[2 * i + 1] = interleave<1>(square[i], square[i + kLanes / 2], std::make_index_sequence<kLanes>());
    }
#pragma GCC unroll 8
    for (Index i = 0; i < kLanes; ++i) square[i] = mixed[i];
  }
}

BISECTOR_INLINE double sum(Doubles value) {
  double total = 0;
  for (Index i = 0; i < kLanes; ++i) total += value[i];
  return total;
}

}  // namespace
}  // namespace bisector
