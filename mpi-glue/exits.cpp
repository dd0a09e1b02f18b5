// The ways out of a program that exit handlers do not see, or see too late. Each is passed on
// unchanged.
//
// A program that can still call MPI keeps it after the last shmem_finalize. If it then leaves
// without exit handlers, the launcher would take that for a crash and kill the other processes.
#include <alloca.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

#include "core/process.h"
#include "mpi_lifetime.h"
#include "next_definition.h"

namespace transom {
namespace {

void before_exit(int status) {
  if ((status & 0xff) != 0 || !mpi_awaits_exit()) return;
  forgo_restart();
  finalize_idle_mpi();
}

// It takes no lock, since a signal handler or the child of vfork may call it.
int replace_process(const char* path, char* const* arguments, char* const* environment) {
  before_exit(0);
  return static_cast<int>(syscall(SYS_execve, path, arguments, environment));
}

int search_and_replace(const char* file, char* const* arguments, char* const* environment) {
  before_exit(0);
  return next_definition<decltype(execvpe)>("execvpe")(file, arguments, environment);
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

// On any thread, a shmem_finalize in an exit handler must know the status.
[[gnu::visibility("default")]] void exit(int status) noexcept {
  note_exit_status(status);
  next_definition<decltype(exit)>("exit")(status);
  __builtin_unreachable();
}

[[gnu::visibility("default")]] void quick_exit(int status) noexcept {
  before_exit(status);
  next_definition<decltype(quick_exit)>("quick_exit")(status);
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
  before_exit(0);
  return next_definition<decltype(fexecve)>("fexecve")(fd, argv, envp);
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
