#pragma once

#include <cmath>
#include <cstdint>

namespace bisector::averaging {

// The standard library's distributions differ from one platform to the next.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  // Between 0 and 1, and never either. The generator is SplitMix64.
  double uniform() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (std::int64_t((bits ^ (bits >> 31)) >> 12) + 0.5) * 0x1p-52;
  }

  // Marsaglia's polar method, which makes two at a time.
  double normal() {
    if ((has_spare_ = !has_spare_) == false) return spare_;
    double x, y, radius;
    do {
      x = 2 * uniform() - 1, y = 2 * uniform() - 1, radius = x * x + y * y;
    } while (radius >= 1);
    const double factor = std::sqrt(-2 * std::log(radius) / radius);
    spare_ = y * factor;
    return x * factor;
  }

  // Wilson and Hilferty's approximation. Unlike an exact draw by rejection, it is smooth in the freedom.
  double chi_squared(double freedom) {
    const double variance = 2 / (9 * freedom);
    return freedom * std::pow(std::fmax(1 - variance + std::sqrt(variance) * normal(), 0.1), 3);
  }

  bool accepts(double log_ratio) { return std::log(uniform()) < log_ratio; }

 private:
  std::uint64_t state_;
  double spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace bisector::averaging
