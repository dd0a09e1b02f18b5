#include "memory/program.h"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <span>
#include <vector>

#include "base/text.h"
#include "topology/system_files.h"

namespace transom {
namespace {

using Names = std::set<std::string>;

constexpr const char* executable_name = "the executable";

// These libraries and their dependencies may import fork or madvise. But they fork for the program
// only to exec, and never call madvise on the program's variables.
constexpr std::array runtime_libraries{"libtransom", "libmpi", "libmpich",  "libhwloc",
                                       "libibverbs", "libc",   "libstdc++", "libgfortran",
                                       "libgomp",    "libomp", "libdw"};

// One loaded object, by its dynamic section.
class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info) : info_(info) {
    for (const ElfW(Phdr) & header : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (header.p_type != PT_DYNAMIC) continue;
      const auto* first = reinterpret_cast<const ElfW(Dyn)*>(info.dlpi_addr + header.p_vaddr);
      size_t count = 0;
      while (first[count].d_tag != DT_NULL) ++count;
      entries_ = {first, count};
    }
  }

  std::string name() const {
    return *info_.dlpi_name == '\0' ? executable_name : file_name(info_.dlpi_name);
  }

  bool holds(const void* code) const {
    const uintptr_t linked = reinterpret_cast<uintptr_t>(code) - info_.dlpi_addr;
    return std::ranges::any_of(
        std::span(info_.dlpi_phdr, info_.dlpi_phnum), [&](const auto& header) {
          return header.p_type == PT_LOAD && linked - header.p_vaddr < header.p_memsz;
        });
  }

  uintptr_t value(ElfW(Sxword) tag) const {
    const auto entry = std::ranges::find(entries_, tag, &ElfW(Dyn)::d_tag);
    return entry == entries_.end() ? 0 : entry->d_un.d_val;
  }

  std::vector<std::string> needed() const {
    std::vector<std::string> names;
    for (const ElfW(Dyn) & entry : entries_) {
      if (entry.d_tag == DT_NEEDED)
        names.push_back(file_name(table<char>(DT_STRTAB) + entry.d_un.d_val));
    }
    return names;
  }

  // Each import has a relocation.
  const char* find_import(const std::function<bool(std::string_view)>& wanted) const {
    const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
      for (const ElfW(Rela) & relocation :
           std::span(table<ElfW(Rela)>(start), value(size) / sizeof(ElfW(Rela)))) {
        const size_t index = ELF64_R_SYM(relocation.r_info);
        if (index == 0 || symbols[index].st_shndx != SHN_UNDEF) continue;
        if (wanted(names + symbols[index].st_name)) return names + symbols[index].st_name;
      }
    }
    return nullptr;
  }

 private:
  static std::string file_name(std::string_view path) {
    return std::string(path.substr(path.rfind('/') + 1));
  }

  // Not every port of the loader relocates these entries.
  template <class Entry>
  const Entry* table(ElfW(Sxword) tag) const {
    const uintptr_t address = value(tag);
    return reinterpret_cast<const Entry*>(address < info_.dlpi_addr ? address + info_.dlpi_addr
                                                                    : address);
  }

  const dl_phdr_info& info_;
  std::span<const ElfW(Dyn)> entries_;
};

// Visits the executable first. No object can be unloaded during the visit.
void for_each_object(std::function<void(const LoadedObject&)> visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* function) {
        (*static_cast<decltype(visit)*>(function))(LoadedObject(*info));
        return 0;
      },
      &visit);
}

// Adds the direct and indirect dependencies of `names`.
Names with_dependencies(Names names) {
  for (size_t known = 0; std::exchange(known, names.size()) != names.size();) {
    for_each_object([&](const LoadedObject& object) {
      if (!names.contains(object.name())) return;
      for (std::string& name : object.needed()) names.insert(std::move(name));
    });
  }
  return names;
}

Names loaded_libraries() {
  Names names;
  for_each_object([&](const LoadedObject& object) { names.insert(object.name()); });
  return names;
}

std::set<pid_t> running_threads() {
  std::set<pid_t> threads;
  const Owned<DIR, closedir> directory(opendir("/proc/self/task"));
  while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
    if (const auto id = leading_number(entry->d_name)) threads.insert(static_cast<pid_t>(*id));
  }
  return threads;
}

// What appeared during a RuntimeStartup.
struct Additions {
  std::mutex mutex;
  Names libraries;
  std::set<pid_t> threads;
};

// Never destroyed, because exit handlers may still use the library.
Additions& additions() {
  static auto* const all = new Additions;
  return *all;
}

Names foreign_libraries() {
  Names names;
  for (const std::string& name : loaded_libraries()) {
    const std::string stem = name.substr(0, name.find(".so"));
    if (std::ranges::count(runtime_libraries, stem) != 0) names.insert(name);
  }
  names = with_dependencies(std::move(names));
  const std::lock_guard lock(additions().mutex);
  names.insert(additions().libraries.begin(), additions().libraries.end());
  return names;
}

}  // namespace

std::optional<Import> find_import(const std::function<bool(std::string_view)>& wanted) {
  const Names foreign = foreign_libraries();
  std::optional<Import> found;
  for_each_object([&](const LoadedObject& object) {
    if (found || foreign.contains(object.name())) return;
    if (const char* function = object.find_import(wanted)) found = {function, object.name()};
  });
  return found;
}

std::optional<Import> find_import(std::initializer_list<std::string_view> functions) {
  return find_import(
      [&](std::string_view name) { return std::ranges::count(functions, name) != 0; });
}

std::optional<Import> find_fork() {
  return find_import({"fork", "_Fork", "clone", "daemon", "forkpty"});
}

bool loaded_at_start(const void* code) {
  const Names at_start = with_dependencies({executable_name});
  bool found = false;
  for_each_object([&](const LoadedObject& object) {
    found |= object.holds(code) && at_start.contains(object.name());
  });
  return found;
}

bool has_preinit_functions() {
  bool found = false;
  for_each_object(
      [&](const LoadedObject& object) { found |= object.value(DT_PREINIT_ARRAYSZ) != 0; });
  return found;
}

bool program_has_one_thread(std::initializer_list<std::string_view> other_names) {
  const std::set<pid_t> threads = running_threads();
  const std::lock_guard lock(additions().mutex);
  return std::ranges::count_if(threads, [&](pid_t id) {
           return !additions().threads.contains(id) &&
                  (id == gettid() || std::ranges::none_of(other_names, [&](std::string_view name) {
                     return read_file(concat("/proc/self/task/", id, "/comm")).starts_with(name);
                   }));
         }) == 1;
}

RuntimeStartup::RuntimeStartup()
    : libraries_(loaded_libraries()),
      threads_(running_threads()),
      alone_(program_has_one_thread()) {}

RuntimeStartup::~RuntimeStartup() {
  const Names libraries = loaded_libraries();
  const std::set<pid_t> threads = running_threads();
  Additions& all = additions();
  const std::lock_guard lock(all.mutex);
  std::ranges::set_difference(libraries, libraries_,
                              std::inserter(all.libraries, all.libraries.end()));
  std::erase_if(all.threads, [&](pid_t id) { return !threads.contains(id); });
  if (alone_)
    std::ranges::set_difference(threads, threads_, std::inserter(all.threads, all.threads.end()));
}

}  // namespace transom
