// Runs on any CPU, and tells Python which builds of the core can run too.
#include <pybind11/pybind11.h>

namespace {

pybind11::list supported_levels() {
  pybind11::list levels;
  levels.append("baseline");
#ifdef __x86_64__
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))) {
    return levels;
  }
  levels.append("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    levels.append("avx512");
  }
#endif
  return levels;
}

}  // namespace

PYBIND11_MODULE(_cpu, m) { m.def("supported_levels", &supported_levels); }
