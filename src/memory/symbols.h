// The executable's variables, by its symbol table. A stripped one has few or none.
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

// The one that holds `pointer`; of several, the one that reaches furthest. The first call reads the
// table.
std::optional<Variable> find_variable(const void* pointer);

}  // namespace transom
