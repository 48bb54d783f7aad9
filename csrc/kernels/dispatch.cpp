#include <cstdlib>
#include <cstring>
#include <vector>

#include "kernels/kernels.hpp"

namespace bisector {

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

namespace {

const Kernels& choose() {
  std::vector<const Kernels*> usable{&baseline_kernels};
#ifdef BISECTOR_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) usable.push_back(&avx2_kernels);
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    usable.push_back(&avx512_kernels);
  }
#endif
  const char* wanted = std::getenv("BISECTOR_KERNELS");
  for (const Kernels* set : usable) {
    if (wanted && std::strcmp(wanted, set->name) == 0) return *set;
  }
  return *usable.back();
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose();
  return chosen;
}

}  // namespace bisector
