// Finds the executable's variables in its symbol table. A stripped executable lists few or none.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

namespace transom {

struct Variable {
  std::string name;
  std::span<const std::byte> bytes;
};

// The variable that holds `pointer`; of several, the one that ends last. The first call reads the
// symbol table.
std::optional<Variable> find_variable(const void* pointer);

}  // namespace transom
