#pragma once

#include "koksma/kernel.h"

namespace koksma {

/// The kernel between the panel at `a` and the one point at `b`, in another panel.
KOKSMA_HOT inline Column kernel_column(const Kernel& kernel, const double* a, const double* b) {
  return std::visit(
      [&](const auto& form) { return form.template values<1>(a, b, kernel.scales()); },
      kernel.form());
}

}  // namespace koksma
