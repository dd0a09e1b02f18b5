// What the program itself has loaded and started, as opposed to Transom, MPI and the libraries that
// they and the compiler bring. Any thread may ask.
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

// The first function that the executable or one of its own libraries takes from elsewhere, and
// that is `wanted`.
std::optional<Import> find_import(const std::function<bool(std::string_view)>& wanted);
std::optional<Import> find_import(std::initializer_list<std::string_view> functions);

// Of a function that copies the process.
std::optional<Import> find_fork();

// Whether the object that holds `code` was loaded with the executable, and not by dlopen.
bool loaded_at_start(const void* code);

// Whether the executable has code that runs before any library's constructor.
bool has_preinit_functions();

// False also where that cannot be told.
bool program_has_one_thread();

// Surrounds the start of MPI or Transom. The libraries and threads that appear meanwhile are not
// the program's.
class RuntimeStartup : Immovable {
 public:
  RuntimeStartup();
  ~RuntimeStartup();

 private:
  StandardStreamsHeld streams_;
  std::set<std::string> libraries_;
  std::set<pid_t> threads_;
  bool alone_;  // otherwise a new thread may be the program's
};

}  // namespace transom
