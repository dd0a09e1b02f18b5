// Refuses a program whose shmem.h and library belong to different implementations. Their constants
// differ, so it would hang or compute wrong results.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>

#include "api/boundary.h"
#include "base/error.h"
#include "base/log.h"
#include "memory/program.h"

// The linker scripts that are installed as liboshmem.so and libsma.so define this in the program.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char transom_linked_by_another_name;

namespace transom::api {
namespace {

// Another shmem.h leaves no trace in a program, and so looks like Fortran or a declaration by hand.
// Only a build that searched for a library by those names is likely to have found one.
[[gnu::constructor]] void refuse_another_header() {
  if (&transom_linked_by_another_name == nullptr) return;
  const std::optional<Import> start = find_import({"shmem_init", "shmem_init_thread", "start_pes"});
  if (!start || find_import({"transom_shmem_h_needs_libtransom"})) return;
  log_line(no_pe, concat(start->importer, " has Transom as its liboshmem or libsma, but calls ",
                         start->function,
                         " without Transom's shmem.h, or only through a pointer; compile it with "
                         "Transom's oshcc, or put "
                         "Transom's include directory before MPI's. If it uses no other shmem.h, "
                         "link with -ltransom"));
  _exit(EXIT_FAILURE);
}

// A program may be linked with both libraries, and then its calls go to the first.
void refuse_another_library() {
  Dl_info first{};
  void* entry = nullptr;
  // With the static library there is no such symbol.
  if (dladdr1(dlsym(RTLD_DEFAULT, "pshmem_init"), &first, &entry, RTLD_DL_SYMENT) == 0) return;
  // An executable that takes a function's address may hold a stub for it.
  if (entry == nullptr || static_cast<const ElfW(Sym)*>(entry)->st_shndx == SHN_UNDEF) return;
  Dl_info own{};
  dladdr(reinterpret_cast<const void*>(&refuse_another_library), &own);
  if (first.dli_fbase == own.dli_fbase) return;
  fail("the program has Transom's shmem.h, but its calls go to ", first.dli_fname,
       "; link it without that library");
}

}  // namespace
}  // namespace transom::api

void transom_shmem_h_needs_libtransom() {
  transom::api::guarded_any_time("shmem_init", transom::api::refuse_another_library);
}
