#pragma once

#include "kernels/vector.inc"

namespace bisector {
namespace {

constexpr double kLog2High = 0x1.62e42fee00000p-1, kLog2Low = 0x1.a39ef35793c76p-33;
constexpr double kInfinity = __builtin_inf(), kLargestExponent = 709.0;
// Adding this rounds to an integer, and leaves that integer in the low bits.
constexpr double kRounder = 0x1.8p52;

// For |r| up to half of log 2.
BISECTOR_INLINE Doubles small_expm1(Doubles r) {
  const Doubles r2 = r * r, r4 = r2 * r2;
  const Doubles low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const Doubles middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const Doubles high =
      (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  return r + r2 * (low + r4 * (middle + r4 * high));
}

// exp(x) = power * (1 + fraction), where fraction keeps its relative accuracy near x = 0.
struct SplitExp {
  Doubles power, fraction;

  BISECTOR_INLINE explicit SplitExp(Doubles x) {
    x = x < -kLargestExponent ? broadcast(-kLargestExponent) : x;  // gives a power of exactly 0
    const Doubles rounded = x * 0x1.71547652b82fep0 + kRounder, k = rounded - kRounder;
    fraction = x > kLargestExponent ? Doubles{} : small_expm1((x - k * kLog2High) - k * kLog2Low);
    power = x > kLargestExponent ? broadcast(kInfinity) : (Doubles)(((Bits)rounded + 1023) << 52);
  }
};

BISECTOR_INLINE Doubles vector_exp(Doubles x) {
  const SplitExp split(x);
  return split.power * (1.0 + split.fraction);
}

// Not a number where exp overflows.
BISECTOR_INLINE Doubles vector_expm1(Doubles x) {
  const SplitExp split(x);
  return split.power * split.fraction + (split.power - 1.0);
}

// log(x), given excess = x - 1, which may be known more exactly than x is.
BISECTOR_INLINE Doubles log_with_excess(Doubles x, Doubles excess) {
  const Bits exponent = ((Bits)x + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd)) >> 52;  // of x * sqrt(2)
  const Doubles k = (Doubles)(exponent + (Bits)broadcast(kRounder)) - (kRounder + 1023);
  const Doubles f = k == 0.0 ? excess : (Doubles)((Bits)x - ((exponent - 1023) << 52)) - 1.0;
  const Doubles s = f / (2.0 + f), z = s * s, z2 = z * z, z4 = z2 * z2;  // log(1 + f) = 2 atanh(s)
  const Doubles low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
  const Doubles high = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
  const Doubles series = z * (low + z4 * (high + z4 * (2.0 / 19 + z * (2.0 / 21))));
  return k * kLog2High + (f - (s * (f - series) - k * kLog2Low));
}

BISECTOR_INLINE Doubles with_log_limits(Doubles x, Doubles logarithm) {
  const Doubles at_limit = x == 0.0 ? broadcast(-kInfinity) : x > 0.0 ? x : broadcast(__builtin_nan(""));
  return x > 0.0 ? (x < kInfinity ? logarithm : at_limit) : at_limit;
}

BISECTOR_INLINE Doubles vector_log(Doubles x) { return with_log_limits(x, log_with_excess(x, x - 1.0)); }

BISECTOR_INLINE Doubles vector_log1p(Doubles x) {
  return with_log_limits(1.0 + x, log_with_excess(1.0 + x, x));
}

// Calls visit(first, count) for whole vectors, where count is a constant, and then for what is left.
template <class Visit>
BISECTOR_INLINE void in_vectors(Index n, Visit visit) {
  Index i = 0;
  for (; i + kLanes <= n; i += kLanes) visit(i, kLanes);
  if (i < n) visit(i, n - i);
}

template <Doubles (*Function)(Doubles)>
__attribute__((flatten)) void map(Index n, const double* x, double* out) {
  in_vectors(n, [&](Index i, Index count) { store_some(out + i, Function(load_some(x + i, count)), count); });
}

struct RowChange {
  Doubles divergence, slope;
};

template <class Row>
BISECTOR_INLINE double total_change(Index n, const double* weight, const double* tilt, double* move,
                                    Row row) {
  Doubles total = {};
  in_vectors(n, [&](Index i, Index count) {
    const Doubles step = load_some(move + i, count), w = load_some(weight + i, count);
    const Doubles linear = tilt ? load_some(tilt + i, count) : Doubles{};
    const RowChange change = row(i, count, step);
    total += w * change.divergence + linear * step;
    store_some(move + i, w * change.slope + linear, count);
  });
  return sum(total);
}

// With many rows, nearly every move is small enough for short series, with no range reduction.
BISECTOR_INLINE bool all_small(Index n, const double* move) {
  Doubles large = {};
  in_vectors(n, [&](Index i, Index count) {
    const Doubles step = load_some(move + i, count);
    large += step * step <= 1.0 / 16 ? Doubles{} : broadcast(1.0);
  });
  return sum(large) == 0;
}

__attribute__((flatten)) double exponential_change(Index n, const double* weight, const double* tilt,
                                                   double* move) {
  const bool small = all_small(n, move);
  return total_change(n, weight, tilt, move, [small](Index, Index, Doubles step) {
    const Doubles growth = small ? small_expm1(step) : vector_expm1(step);
    return RowChange{growth - step, growth};
  });
}

__attribute__((flatten)) double logistic_change(Index n, const LogisticRows& rows_given, const double* weight,
                                                const double* tilt, double* move) {
  const LogisticRows rows = rows_given;
  if (all_small(n, move)) {  // a row with slack then stays negligible
    return total_change(n, weight, tilt, move, [&](Index i, Index count, Doubles step) {
      const Doubles sign = load_some(rows.sign + i, count), p = load_some(rows.probability + i, count);
      const Doubles excess = p * small_expm1(sign * step),
                    shared = excess / ((1.0 + excess) * (2.0 + excess));
      const Doubles s = shared * (1.0 + excess), z = s * s;  // log(1 + excess) = 2 atanh(s)
      const Doubles series =
          2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * (2.0 / 11 + z * (2.0 / 13)))));
      return RowChange{(excess - p * sign * step) - s * (excess - z * series),
                       sign * (1.0 - p) * shared * (2.0 + excess)};
    });
  }
  return total_change(n, weight, tilt, move, [&](Index i, Index count, Doubles step) {
    const Doubles sign = load_some(rows.sign + i, count), p = load_some(rows.probability + i, count);
    const Doubles mirrored = sign * step - load_some(rows.slack + i, count);
    const Doubles capped = mirrored > 700.0 ? broadcast(700.0) : mirrored;  // beyond, the loss is linear
    const Doubles excess = p * vector_expm1(capped), ratio = 1.0 + excess;
    return RowChange{log_with_excess(ratio, excess) + (mirrored - capped) - p * mirrored,
                     sign * (1.0 - p) * excess / ratio};
  });
}

}  // namespace
}  // namespace bisector
