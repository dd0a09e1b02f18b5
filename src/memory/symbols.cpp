#include "memory/symbols.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/bytes.h"
#include "base/owned.h"
#include "memory/executable.h"
#include "topology/system_files.h"

namespace transom {
namespace {

// The `index`th record of a table at `offset`, if the file is that long.
template <class Record>
std::optional<Record> record_at(std::string_view file, size_t offset, size_t index = 0) {
  if (offset > file.size() || (file.size() - offset) / sizeof(Record) <= index) return std::nullopt;
  return load_unaligned<Record>(&file[offset + index * sizeof(Record)]);
}

std::string readable(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol.substr(0, symbol.find('.'));  // as in "count.0"
  const Owned<char, std::free> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return name ? name.get() : symbol;
}

void add_variables(std::string_view file, const ElfW(Shdr) & table, const ElfW(Shdr) & strings,
                   std::vector<Variable>& variables) {
  const Executable executable;
  for (size_t i = 0; i < table.sh_size / sizeof(ElfW(Sym)); ++i) {
    const auto symbol = record_at<ElfW(Sym)>(file, table.sh_offset, i);
    if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_size == 0 ||
        symbol->st_shndx == SHN_UNDEF || strings.sh_offset + symbol->st_name >= file.size()) {
      continue;
    }
    variables.push_back({readable(&file[strings.sh_offset + symbol->st_name]),
                         {executable.address(symbol->st_value), symbol->st_size}});
  }
}

// Returns the variables sorted by address, without those that lie within another.
std::vector<Variable> read_variables() {
  const std::string file = read_file("/proc/self/exe");
  std::vector<Variable> all;
  const auto header = record_at<ElfW(Ehdr)>(file, 0);
  for (size_t i = 0; header && i < header->e_shnum; ++i) {
    const auto table = record_at<ElfW(Shdr)>(file, header->e_shoff, i);
    if (!table || (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM)) continue;
    if (const auto strings = record_at<ElfW(Shdr)>(file, header->e_shoff, table->sh_link)) {
      add_variables(file, *table, *strings, all);
    }
  }
  std::ranges::sort(
      all, {}, [](const Variable& one) { return std::pair(one.bytes.data(), ~one.bytes.size()); });
  std::vector<Variable> outermost;
  for (Variable& variable : all) {
    if (!outermost.empty() && &variable.bytes.back() <= &outermost.back().bytes.back()) continue;
    outermost.push_back(std::move(variable));
  }
  return outermost;
}

}  // namespace

std::optional<Variable> find_variable(const void* pointer) {
  // Never destroyed, because exit handlers may still use the library.
  static const auto* const variables = new std::vector(read_variables());
  const auto* byte = static_cast<const std::byte*>(pointer);
  const auto after = std::ranges::upper_bound(*variables, byte, {},
                                              [](const Variable& one) { return one.bytes.data(); });
  if (after == variables->begin() || byte > &std::prev(after)->bytes.back()) return std::nullopt;
  return *std::prev(after);
}

}  // namespace transom
