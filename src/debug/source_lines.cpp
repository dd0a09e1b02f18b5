#include "debug/source_lines.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <link.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "base/owned.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/words.h"
#include "topology/system_files.h"

namespace transom {
namespace {

// The standard search for separate debugging files may ask a debuginfod server. This one is local.
const Dwfl_Callbacks local_files{.find_elf = nullptr,
                                 .find_debuginfo = dwfl_build_id_find_debuginfo,
                                 .section_address = dwfl_offline_section_address,
                                 .debuginfo_path = nullptr};

// The loader keeps a path as it was given, and the program may have changed its directory since.
std::string absolute_path(const char* path, uintptr_t address) {
  if (*path == '/' || *path == '\0') return path;
  const CancellationBlocked uncancelled;
  const std::string maps = read_file("/proc/self/maps");
  for (const std::string_view line : split(maps, "\n")) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    const char* last = line.data() + line.size();
    std::from_chars(std::from_chars(line.data(), last, begin, 16).ptr + 1, last, end, 16);
    if (const size_t slash = line.find('/');
        address >= begin && address < end && slash != line.npos)
      return std::string(line.substr(slash));
  }
  return path;
}

std::string last_part(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string module_name(const CodeAddress& code) {
  if (!code.path) return "unloaded code";
  return last_part(code.path->empty() ? program_invocation_name : *code.path);
}

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

// The name of a template's instance can fill a screen.
std::string shortened(const std::string& name) {
  constexpr size_t longest = 120;
  size_t end = longest;
  if (name.size() <= end) return name;
  while (end > 0 && (name[end] & 0xc0) == 0x80) --end;  // not within a character of UTF-8
  return name.substr(0, end) + "...";
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const Owned<char, std::free> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return name ? name.get() : symbol;
}

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* linkage =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return linkage != nullptr ? demangled(linkage) : or_empty(dwarf_diename(&function));
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

// Appends the function that holds `address`, and then those that were inlined there. A lambda lies
// inside a function that does not hold its code, so only the slower search `everywhere` finds it.
bool find_functions(Dwarf_Die& parent, Dwarf_Addr address, bool everywhere,
                    std::vector<Dwarf_Die>& functions) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    const bool holds = dwarf_haspc(&child, address) == 1;
    if (holds && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)) {
      functions.push_back(child);
      find_functions(child, address, false, functions);
      return true;
    }
    if ((holds || everywhere || tag == DW_TAG_namespace) &&
        find_functions(child, address, everywhere, functions)) {
      return true;
    }
  }
  return false;
}

// Transom's headers with inline code, and the C++ library's, whose containers call the allocator.
bool is_header(std::string_view file) {
  const std::string_view folder = file.substr(0, file.rfind('/'));
  return file.find("/include/c++/") != file.npos || file.ends_with("/shmem.h") ||
         (folder.ends_with("/transom") && (file.ends_with(".h") || file.ends_with(".hpp")));
}

void find_line(Dwarf_Die& unit, Dwarf_Addr address, SourceLine& place) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return;
  std::string file = or_empty(dwarf_linesrc(row, nullptr, nullptr));
  std::vector<Dwarf_Die> functions;
  if (!find_functions(unit, address, false, functions)) {
    find_functions(unit, address, true, functions);
  }
  // The line that matters is the one that calls a header's inline function, not that function's
  // own.
  Dwarf_Files* files = nullptr;
  while (is_header(file) && functions.size() > 1 &&
         dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    Dwarf_Die& overload = functions.back();
    file = or_empty(dwarf_filesrc(files, number_of(overload, DW_AT_call_file), nullptr, nullptr));
    line = static_cast<int>(number_of(overload, DW_AT_call_line));
    functions.pop_back();
  }
  if (line <= 0 || file.empty()) return;
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  const bool is_relative = file[0] != '/' && directory != nullptr && directory[0] == '/';
  place.file = is_relative ? concat(directory, "/", file) : file;
  place.line = static_cast<unsigned>(line);
  place.offset = 0;
  place.is_in_header = is_header(file);
  if (functions.empty()) return;
  if (std::string name = name_of(functions.back()); !name.empty()) place.function = std::move(name);
}

}  // namespace

CodeAddress CodeAddress::of(const void* return_address) {
  struct Search {
    uintptr_t address;
    const char* path = nullptr;
    uintptr_t bias = 0;
  };
  // The return address may belong to the next line, or even to the next function.
  Search search{reinterpret_cast<uintptr_t>(return_address) - 1};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& code = *static_cast<Search*>(data);
        for (const ElfW(Phdr) & header : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          const uintptr_t offset = code.address - info->dlpi_addr - header.p_vaddr;
          if (header.p_type != PT_LOAD || offset >= header.p_memsz) continue;
          code.path = info->dlpi_name;
          code.bias = info->dlpi_addr;
          return 1;
        }
        return 0;
      },
      &search);
  if (search.path == nullptr) return {search.address};
  return {search.address, absolute_path(search.path, search.address), search.bias};
}

std::string SourceLine::brief() const {
  if (line != 0) return concat(last_part(file), ":", line);
  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), offset, 16).ptr;
  return concat(function.empty() ? module : shortened(function), "+0x",
                std::string_view(digits.data(), end));
}

std::string SourceLine::text() const {
  if (function.empty()) return brief();
  return concat(brief(), " in ", line != 0 ? shortened(function) : module);
}

class SourceLines::Module {
 public:
  Module(const std::string& file, uintptr_t bias) : session_(dwfl_begin(&local_files)) {
    if (!session_) return;
    const char* path = file.empty() ? "/proc/self/exe" : file.c_str();
    module_ = dwfl_report_elf(session_.get(), path, path, -1, bias, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  // With the offset in it, or nothing if no symbol covers the address.
  std::pair<std::string, uint64_t> symbol_at(uintptr_t address) {
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name =
        dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
    if (name == nullptr || offset >= symbol.st_size) return {};
    return {name, offset};
  }

  // Clang writes no index of addresses, so this looks through the units.
  void add_line(uintptr_t address, SourceLine& place) {
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
      if (dwarf_haspc(unit, address - bias) == 1) return find_line(*unit, address - bias, place);
    }
  }

 private:
  Owned<Dwfl, dwfl_end> session_;
  Dwfl_Module* module_ = nullptr;  // libdw answers null for a null module
};

SourceLines::SourceLines() = default;
SourceLines::~SourceLines() = default;

SourceLines::Module* SourceLines::open(const CodeAddress& code) {
  if (!code.path) return nullptr;
  std::unique_ptr<Module>& module = modules_[{*code.path, code.bias}];
  if (!module) module = std::make_unique<Module>(*code.path, code.bias);
  return module.get();
}

SourceLine SourceLines::find(const CodeAddress& code) {
  SourceLine place;
  place.module = module_name(code);
  place.offset = code.address - code.bias;
  Module* module = open(code);
  if (module == nullptr) return place;
  if (const auto [symbol, offset] = module->symbol_at(code.address); !symbol.empty()) {
    place.function = demangled(symbol);
    place.offset = offset;
  }
  module->add_line(code.address, place);
  return place;
}

std::string SourceLines::module_of(const void* return_address) {
  return module_name(CodeAddress::of(return_address));
}

std::string SourceLines::symbol_of(const void* return_address) {
  const CodeAddress code = CodeAddress::of(return_address);
  Module* module = open(code);
  return module != nullptr ? module->symbol_at(code.address).first : "";
}

}  // namespace transom
