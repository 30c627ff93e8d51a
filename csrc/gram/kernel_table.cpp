#include "gram/kernel_table.hpp"

#include <cstring>
#include <stdexcept>
#include <string>

namespace kc {

int find_kernel(const char* name) {
  const KernelTable& table = routines<KernelTable>();
  for (int row = 0; row < table.size; ++row) {
    if (std::strcmp(table.rows[row].name, name) == 0) return row;
  }
  throw std::invalid_argument("csrc/gram/kernel_table_target.cpp has no kernel named '" +
                              std::string(name) + "'. If you have added it, run `make build`.");
}

const KernelRow& row_of(const Formula& formula) {
  return routines<KernelTable>().rows[formula.row];
}

Metric metric_of(const Formula& formula) { return row_of(formula).metric; }

bool is_linear(const Formula& formula) { return std::strcmp(row_of(formula).name, "linear") == 0; }

}  // namespace kc
