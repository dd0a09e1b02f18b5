// Inspects the program's own libraries and threads, excluding those of Transom, MPI, the compiler's
// runtime and their dependencies. These functions are thread-safe.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/owned.h"

namespace transom {

struct Import {
  std::string function;
  std::string importer;  // "the executable", or a library's file name
};

// The first `wanted` function that the executable or one of its own libraries imports.
std::optional<Import> find_import(const std::function<bool(std::string_view)>& wanted);
std::optional<Import> find_import(std::initializer_list<std::string_view> functions);

// Finds an import of fork, or of another function that copies the process.
std::optional<Import> find_fork();

// Whether the object that holds `code` was loaded with the executable, and not by dlopen.
bool loaded_at_start(const void* code);

// Whether the executable has code that runs before any library's constructor.
bool has_preinit_functions();

// Threads whose names start with one of `other_names` are not the program's. It also returns false
// if the threads cannot be listed.
bool program_has_one_thread(std::initializer_list<std::string_view> other_names = {});

// Scope guard around the start of MPI or Transom. Libraries and threads that appear within the
// scope are not counted as the program's.
class RuntimeStartup : Immovable {
 public:
  RuntimeStartup();
  ~RuntimeStartup();

 private:
  StandardStreamsHeld streams_;
  std::set<std::string> libraries_;
  std::set<pid_t> threads_;
  bool alone_;  // the program had one thread, so new threads cannot be its own
};

}  // namespace transom
