// Finds the file, line and function of a call, from the ELF and DWARF data of the loaded code.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace transom {

// What is not known is empty, or 0.
struct SourceLine {
  std::string file;
  unsigned line = 0;
  std::string function;
  std::string module;   // the file name of the executable or library
  uint64_t offset = 0;  // without a line: in the function, or if that is unknown in the module
  bool is_in_header = false;  // in a library's template that was not inlined into the program

  // "bfs.c:41", or without debugging information "visit+0x2c", or without symbols "bfs+0x11a8"
  std::string brief() const;
  // "bfs.c:41 in visit", "visit+0x2c in bfs", "bfs+0x11a8"
  std::string text() const;
};

// Where a call lies in a file. That holds even after the file has been unloaded.
struct CodeAddress {
  // It takes the address to which the call returns.
  static CodeAddress of(const void* return_address);

  uintptr_t address = 0;
  std::optional<std::string> path{};  // empty for the executable, and none if nothing holds it
  uintptr_t bias = 0;
};

// It keeps the files that it has read open, so make one for a series of questions.
class SourceLines {
 public:
  SourceLines();
  ~SourceLines();

  SourceLine find(const CodeAddress& code);
  // These take the address to which a call returns.
  SourceLine find(const void* return_address) { return find(CodeAddress::of(return_address)); }
  // The file name of the executable or library. It reads no debugging data.
  static std::string module_of(const void* return_address);
  // The mangled name of the function.
  std::string symbol_of(const void* return_address);

 private:
  class Module;

  Module* open(const CodeAddress& code);

  // By path and load bias.
  std::map<std::pair<std::string, uintptr_t>, std::unique_ptr<Module>> modules_;
};

}  // namespace transom
