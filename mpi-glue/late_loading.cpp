#include "late_loading.h"

#include <array>
#include <vector>

#include "memory/program.h"
#include "next_definition.h"

namespace transom {
namespace {

// As in src/libtransom.map.
constexpr std::array interposed{"MPI_Init",      "MPI_Init_thread", "MPI_Finalize",
                                "MPI_Finalized", "PMPI_Init",       "PMPI_Init_thread",
                                "PMPI_Finalize", "quick_exit",      "_exit",
                                "_Exit",         "execl",           "execle",
                                "execlp",        "execv",           "execve",
                                "execvp",        "execvpe",         "fexecve"};

// Returns the redirections for the libraries that the loader has bound already.
std::vector<Redirection> make_transom_global() {
  Dl_info transom{};
  dladdr(&interposed, &transom);
  void* handle = dlopen(transom.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  std::vector<Redirection> all;
  for (const char* name : interposed) {
    void* own = dlsym(handle, name);
    void* original = next_definition<void>(name);
    // A preloaded tool that defines the name must stay first.
    void* first = dlsym(RTLD_DEFAULT, name);
    if (first == own || first == original) all.push_back({name, original, own});
  }
  dlopen(transom.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  return all;
}

}  // namespace

bool transom_was_loaded_late() { return !loaded_at_start(&interposed); }

void put_definitions_first() {
  if (!transom_was_loaded_late()) return;
  // Never destroyed, because exit handlers may still use the library.
  static const auto* const redirections = new std::vector(make_transom_global());
  redirect_imports(*redirections);
}

}  // namespace transom
