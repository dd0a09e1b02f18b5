#include "memory/executable.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>

#include "base/bytes.h"
#include "memory/memory_file.h"

namespace transom {
namespace {

// FNV-1a.
class Hash {
 public:
  void add(std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes) {
      value_ = (value_ ^ std::to_integer<uint64_t>(byte)) * 0x100000001b3;
    }
  }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0xcbf29ce484222325;
};

void append_merged(std::vector<Executable::Extent>& extents, const Executable::Extent& next) {
  if (!extents.empty() && extents.back().writable == next.writable) {
    Executable::Extent& last = extents.back();
    const auto gap = static_cast<size_t>(next.pages.data() - last.pages.data());
    if (gap <= last.pages.size()) {
      last.pages = {last.pages.data(), gap + next.pages.size()};
      if (next.initialized != 0) last.initialized = gap + next.initialized;
      return;
    }
  }
  extents.push_back(next);
}

}  // namespace

Executable::Executable() {
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) {
        auto* self = static_cast<Executable*>(data);
        self->bias_ = object->dlpi_addr;
        self->headers_ = {object->dlpi_phdr, object->dlpi_phnum};
        return 1;  // the executable comes first
      },
      this);
}

std::vector<Executable::Extent> Executable::extents() const {
  const size_t page = page_size();
  const auto page_of = [page](uintptr_t linked) { return linked / page * page; };
  // The loader protects only the pages that RELRO fills to their end.
  const Header* relro = find(PT_GNU_RELRO);
  const uintptr_t relro_start = relro != nullptr ? page_of(relro->p_vaddr) : 0;
  const uintptr_t relro_end = relro != nullptr ? page_of(relro->p_vaddr + relro->p_memsz) : 0;

  std::vector<Extent> extents;
  for (const Header& header : headers_) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_R) == 0 || header.p_memsz == 0) continue;
    const uintptr_t start = page_of(header.p_vaddr);
    const uintptr_t end = round_up(header.p_vaddr + header.p_memsz, page);
    const uintptr_t file_end = round_up(header.p_vaddr + header.p_filesz, page);
    const auto add = [&](uintptr_t from, uintptr_t to, bool writable) {
      if (from == to) return;
      append_merged(extents,
                    {{address(from), to - from}, writable, std::clamp(file_end, from, to) - from});
    };
    const bool writable = (header.p_flags & PF_W) != 0;
    add(start, std::clamp(relro_start, start, end), writable);
    add(std::clamp(relro_start, start, end), std::clamp(relro_end, start, end), false);
    add(std::clamp(relro_end, start, end), end, writable);
  }
  std::stable_partition(extents.begin(), extents.end(),
                        [](const Extent& extent) { return extent.writable; });
  return extents;
}

uint64_t Executable::identity() const {
  Hash hash;
  hash.add(std::as_bytes(headers_));
  if (const auto id = build_id(); !id.empty()) {
    hash.add(id);
    return hash.value();
  }
  // Hash the file, because relocations and a debugger's breakpoints change the memory.
  const Descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  std::vector<std::byte> block(64 * KiB);
  for (const Header& header : headers_) {
    for (size_t done = 0; header.p_type == PT_LOAD && done < header.p_filesz;) {
      const ssize_t got =
          pread(file.get(), block.data(), std::min<size_t>(block.size(), header.p_filesz - done),
                static_cast<off_t>(header.p_offset + done));
      if (got <= 0) break;
      hash.add(std::span(block).first(static_cast<size_t>(got)));
      done += static_cast<size_t>(got);
    }
  }
  return hash.value();
}

bool Executable::statically_linked() const { return find(PT_INTERP) == nullptr; }

bool Executable::has_writable_code() const {
  return std::any_of(headers_.begin(), headers_.end(), [](const Header& header) {
    return header.p_type == PT_LOAD && (header.p_flags & (PF_W | PF_X)) == (PF_W | PF_X);
  });
}

// An executable that takes a library function's address has a symbol for it too, but undefined.
bool Executable::defines(const char* function) const {
  Dl_info place{};
  void* symbol = nullptr;
  if (dladdr1(dlsym(RTLD_DEFAULT, function), &place, &symbol, RTLD_DL_SYMENT) == 0) return false;
  const auto linked = reinterpret_cast<uintptr_t>(place.dli_saddr) - bias_;
  return symbol != nullptr && static_cast<const ElfW(Sym)*>(symbol)->st_shndx != SHN_UNDEF &&
         std::ranges::any_of(headers_, [&](const Header& header) {
           return header.p_type == PT_LOAD && linked - header.p_vaddr < header.p_memsz;
         });
}

const Executable::Header* Executable::find(uint32_t type) const {
  const auto header = std::find_if(headers_.begin(), headers_.end(),
                                   [type](const Header& each) { return each.p_type == type; });
  return header == headers_.end() ? nullptr : &*header;
}

std::byte* Executable::address(uintptr_t linked) const {
  return reinterpret_cast<std::byte*>(bias_ + linked);
}

std::span<const std::byte> Executable::build_id() const {
  for (const Header& header : headers_) {
    if (header.p_type != PT_NOTE) continue;
    const std::byte* notes = address(header.p_vaddr);
    const size_t alignment = std::max<size_t>(header.p_align, 4);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header.p_filesz;) {
      const auto note = load_unaligned<ElfW(Nhdr)>(notes + at);
      const size_t content = round_up(at + sizeof note + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
          std::memcmp(notes + at + sizeof note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
        return {notes + content, note.n_descsz};
      }
      at = round_up(content + note.n_descsz, alignment);
    }
  }
  return {};
}

}  // namespace transom
