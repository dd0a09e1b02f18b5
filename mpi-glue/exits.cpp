// Intercepts the ways to leave a program that skip exit handlers, and forwards each unchanged.
//
// MPI keeps running after the last shmem_finalize if the program may still call it. Leaving without
// MPI_Finalize would look like a crash, and the launcher would kill the other processes.
#include <alloca.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "mpi_lifetime.h"
#include "next_definition.h"
#include "runtime/process.h"

namespace transom {
namespace {

void before_exit(int status) {
  if ((status & 0xff) != 0 || !mpi_awaits_exit()) return;
  forgo_restart();
  finalize_idle_mpi();
}

// These are looked up at load, since a signal handler or the child of vfork must not call dlsym.
auto* const next_quick_exit = next_definition<decltype(quick_exit)>("quick_exit");
auto* const next_execvpe = next_definition<decltype(execvpe)>("execvpe");
auto* const next_fexecve = next_definition<decltype(fexecve)>("fexecve");

// Looks the function up now if another library's constructor calls it before ours has run.
template <class Function>
Function* loaded(Function* function, const char* name) {
  return function != nullptr ? function : next_definition<Function>(name);
}

bool is_executable(const char* path) {
  struct stat file {};
  return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

bool is_on_path(const char* file) {
  if (std::strchr(file, '/') != nullptr) return is_executable(file);
  const char* next = std::getenv("PATH");
  if (next == nullptr) next = "/bin:/usr/bin";
  for (std::array<char, PATH_MAX> path{};; ++next) {
    const auto length = static_cast<int>(std::strcspn(next, ":"));
    std::snprintf(path.data(), path.size(), "%.*s%s%s", length, next, length > 0 ? "/" : "", file);
    if (is_executable(path.data())) return true;
    next += length;
    if (*next == '\0') return false;
  }
}

// A program continues after a failed exec, so finalize MPI only if the file is executable.
int replace_process(const char* path, char* const* arguments, char* const* environment) {
  if (mpi_awaits_exit() && is_executable(path)) before_exit(0);
  return static_cast<int>(syscall(SYS_execve, path, arguments, environment));
}

int search_and_replace(const char* file, char* const* arguments, char* const* environment) {
  if (mpi_awaits_exit() && is_on_path(file)) before_exit(0);
  return loaded(next_execvpe, "execvpe")(file, arguments, environment);
}

// For the execl family. `rest` is left after the null that ends the arguments.
template <class Run>
int with_arguments(const char* first, va_list& rest, Run run) {
  size_t count = 0;
  va_list counted;
  va_copy(counted, rest);
  for (const char* next = first; next != nullptr; next = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  return run(arguments);
}

}  // namespace
}  // namespace transom

using namespace transom;

extern "C" {

[[gnu::visibility("default")]] void quick_exit(int status) noexcept {
  before_exit(status);
  loaded(next_quick_exit, "quick_exit")(status);
  __builtin_unreachable();
}

[[gnu::visibility("default")]] void _exit(int status) {
  before_exit(status);
  for (;;) syscall(SYS_exit_group, status);
}

[[gnu::visibility("default")]] void _Exit(int status) noexcept { _exit(status); }

[[gnu::visibility("default")]] int execve(const char* path, char* const argv[],
                                          char* const envp[]) noexcept {
  return replace_process(path, argv, envp);
}

[[gnu::visibility("default")]] int execv(const char* path, char* const argv[]) noexcept {
  return replace_process(path, argv, environ);
}

[[gnu::visibility("default")]] int execvpe(const char* file, char* const argv[],
                                           char* const envp[]) noexcept {
  return search_and_replace(file, argv, envp);
}

[[gnu::visibility("default")]] int execvp(const char* file, char* const argv[]) noexcept {
  return search_and_replace(file, argv, environ);
}

[[gnu::visibility("default")]] int fexecve(int fd, char* const argv[],
                                           char* const envp[]) noexcept {
  struct stat file {};
  if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & 0111) != 0) before_exit(0);
  return loaded(next_fexecve, "fexecve")(fd, argv, envp);
}

[[gnu::visibility("default")]] int execl(const char* path, const char* arg, ...) noexcept {
  va_list rest;
  va_start(rest, arg);
  const int result =
      with_arguments(arg, rest, [&](char** argv) { return replace_process(path, argv, environ); });
  va_end(rest);
  return result;
}

[[gnu::visibility("default")]] int execle(const char* path, const char* arg, ...) noexcept {
  va_list rest;
  va_start(rest, arg);
  const int result = with_arguments(
      arg, rest, [&](char** argv) { return replace_process(path, argv, va_arg(rest, char**)); });
  va_end(rest);
  return result;
}

[[gnu::visibility("default")]] int execlp(const char* file, const char* arg, ...) noexcept {
  va_list rest;
  va_start(rest, arg);
  const int result = with_arguments(
      arg, rest, [&](char** argv) { return search_and_replace(file, argv, environ); });
  va_end(rest);
  return result;
}
}
