// Except for check_room(), fork handlers call no malloc: the allocator may be locked for the fork.
#include "memory/fork_copy.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "base/interval.h"
#include "base/log.h"
#include "base/signals.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"
#include "topology/system_files.h"

namespace transom {
namespace {

constexpr int read_write = PROT_READ | PROT_WRITE;

// Why the child of this thread's fork gets no heap; empty if it gets one.
thread_local std::array<char, 384> why_no_heap;

void deny_heap(const char* why) {
  std::snprintf(why_no_heap.data(), why_no_heap.size(),
                "a forked child has no symmetric heap, and crashes if it touches it: %s", why);
}

std::span<std::byte> map_zeros(size_t size) {
  void* base = mmap(nullptr, size, read_write, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return base == MAP_FAILED ? std::span<std::byte>()
                            : std::span(static_cast<std::byte*>(base), size);
}

void unmap(std::span<std::byte>& pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
  pages = {};
}

std::string_view read_maps(std::span<std::byte> room) {
  const Descriptor file(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
  size_t size = 0;
  for (ssize_t got = 0; (got = read(file.get(), room.data() + size, room.size() - size)) > 0;) {
    size += static_cast<size_t>(got);
  }
  return {reinterpret_cast<const char*>(room.data()), size < room.size() ? size : 0};
}

// Calls visit(part, protection) for each part of `range` that is a shared mapping. A line of
// `maps` reads "7f00-7f40 rw-s ...".
template <class Visit>
void for_each_shared_part(std::string_view maps, std::span<std::byte> range, Visit&& visit) {
  const auto base = reinterpret_cast<uintptr_t>(range.data());
  const char* const last = maps.data() + maps.size();
  for (size_t line = 0; line < maps.size(); line = maps.find('\n', line) + 1) {
    Interval mapped{};
    const char* dash = std::from_chars(&maps[line], last, mapped.begin, 16).ptr;
    const char* rights = std::from_chars(dash + 1, last, mapped.end, 16).ptr + 1;
    const Interval ours = mapped.overlap({base, base + range.size()});
    if (ours.empty() || rights[3] != 's') continue;
    visit(range.subspan(ours.begin - base, ours.size()), (rights[0] == 'r' ? PROT_READ : 0) |
                                                             (rights[1] == 'w' ? PROT_WRITE : 0) |
                                                             (rights[2] == 'x' ? PROT_EXEC : 0));
  }
}

}  // namespace

// The addresses of the heap pages that were written between the copy and the end of the fork. The
// parent sends them to the child in one atomic pipe write.
struct ForkCopy::Changes {
  size_t count = 0;
  std::array<Interval, 250> runs{};

  void add(Interval pages) {
    static_assert(sizeof(Changes) <= PIPE_BUF);
    if (count == 0 || (count < runs.size() && runs[count - 1].end != pages.begin)) {
      runs[count++] = pages;
    }
    Interval& last = runs[count - 1];
    last = {std::min(last.begin, pages.begin), std::max(last.end, pages.end)};
  }
};

// The list is allocated with new. If Transom is linked statically its globals lie in the shared
// pages, which both parent and child write until the child has installed its copy.
struct ForkCopy::List {
  std::mutex mutex;  // held across a fork
  ForkCopy* first = nullptr;
  Snapshot snapshot;
  std::span<std::byte> room_for_maps;
  std::string_view maps;
  Descriptor changes_reader;
  Descriptor changes_writer;
  // Signals are blocked during a fork, so that no handler runs in the child on shared pages.
  sigset_t signal_mask{};
  bool warned = false;

  void warn(const char* text) {
    if (!std::exchange(warned, true)) log_line(no_pe, text);
  }

  void end_fork() {
    unmap(room_for_maps);
    changes_reader = {};
    changes_writer = {};
    const sigset_t before = signal_mask;
    mutex.unlock();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
};

// Never destroyed, because exit handlers may still finalize or fork.
ForkCopy::List& ForkCopy::list() {
  static List* const list = [] {
    auto* fresh = new List;
    if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0) {
      throw std::bad_alloc();
    }
    return fresh;
  }();
  return *list;
}

void ForkCopy::register_handlers() { list(); }

ForkCopy::ForkCopy(int descriptor, std::span<std::byte> range, std::optional<Sharers> sharers)
    : descriptor_(descriptor), range_(range) {
  struct stat file {};
  if (fstat(descriptor, &file) != 0) fail("cannot examine a memory file: ", Errno{errno});
  device_ = file.st_dev;
  inode_ = file.st_ino;
  List& all = list();
  if (sharers) {
    sharers_ = std::make_shared<Sharers>(std::move(*sharers));
    // Handlers that are registered last run first, so check_room() runs before an allocator's
    // handler has taken its locks.
    static std::once_flag registered;
    std::call_once(registered, pthread_atfork, check_room, nullptr, nullptr);
  }
  const std::lock_guard lock(all.mutex);
  next_ = std::exchange(all.first, this);
}

ForkCopy::~ForkCopy() {
  const std::lock_guard lock(list().mutex);
  ForkCopy** link = &list().first;
  while (*link != nullptr && *link != this) link = &(*link)->next_;
  if (*link == this) *link = next_;
}

int ForkCopy::descriptor() const {
  struct stat file {};
  const bool ours =
      fstat(descriptor_, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_;
  return ours ? descriptor_ : -1;
}

bool ForkCopy::is_mapped() const {
  const std::string maps = read_file("/proc/self/maps");
  size_t size = 0;
  for_each_shared_part(maps, range_, [&](auto part, int) { size += part.size(); });
  return maps.empty() || size == range_.size();
}

void ForkCopy::check_room() {
  const int saved = errno;
  const CancellationBlocked uncancelled;
  std::shared_ptr<const Sharers> sharers;
  size_t size = 0;
  {
    const std::lock_guard lock(list().mutex);
    for (const ForkCopy* each = list().first; each != nullptr; each = each->next_) {
      struct stat file {};
      if (!each->sharers_ || fstat(each->descriptor_, &file) != 0) continue;
      size += static_cast<size_t>(file.st_blocks) * 512;
      if (!sharers) sharers = each->sharers_;
    }
  }
  try {
    why_no_heap[0] = '\0';
    if (size != 0) check_memory_available(size, *sharers);
  } catch (const std::exception& error) {
    deny_heap(error.what());
  }
  errno = saved;
}

void ForkCopy::before_fork() {
  List& all = list();
  all.mutex.lock();
  sigset_t every_signal;
  sigfillset(&every_signal);
  pthread_sigmask(SIG_SETMASK, &every_signal, &all.signal_mask);
  if (all.first == nullptr) return;
  const int saved = errno;
  const CancellationBlocked uncancelled;
  all.room_for_maps = map_zeros(16 * MiB);
  all.maps = read_maps(all.room_for_maps);
  std::array ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) deny_heap("no descriptor is free; raise ulimit -n");
  all.changes_reader = Descriptor(ends[0]);
  all.changes_writer = Descriptor(ends[1]);

  // Copy the heaps first: a heap page that is unchanged after the fork then matches the globals.
  Snapshot::Source* globals = nullptr;
  bool has_globals = true;
  for (ForkCopy* each = all.first; each != nullptr; each = each->next_) {
    each->make_room();
    if (each->sharers_) {
      all.snapshot.copy(each->source_);
    } else {
      each->source_.next = std::exchange(globals, &each->source_);
      has_globals &= !each->source_.copy.empty();
    }
  }
  if (!all.snapshot.take(globals) || !has_globals) {
    all.warn(
        "a forked child's global variables may mix several moments, as they could not be copied "
        "at once; set TRANSOM_GLOBALS=private");
  }
  if (why_no_heap[0] != '\0') all.warn(why_no_heap.data());
  errno = saved;
}

void ForkCopy::make_room() {
  source_ = {descriptor(), range_.data(), {}, nullptr};
  size_t size = range_.size();
  if (sharers_) {
    if (why_no_heap[0] != '\0' || source_.descriptor < 0) return;
    size = static_cast<size_t>(lseek(source_.descriptor, 0, SEEK_END));
  }
  source_.copy = map_zeros(size);
  if (sharers_ && source_.copy.size() < size) deny_heap("a copy has no addresses; raise ulimit -v");
}

void ForkCopy::find_changes(Changes& changes) const {
  const auto base = reinterpret_cast<uintptr_t>(range_.data());
  for (Interval pages{};;) {
    pages = list().snapshot.next_change(source_, pages.end).widened(page_size());
    if (pages.empty()) return;
    changes.add({base + pages.begin, base + pages.end});
  }
}

void ForkCopy::after_fork_in_parent() {
  List& all = list();
  const int saved = errno;  // keep the error of a failed fork
  const CancellationBlocked uncancelled;
  Changes changes;
  for (ForkCopy* each = all.first; each != nullptr; each = each->next_) {
    if (each->sharers_) each->find_changes(changes);
    unmap(each->source_.copy);
  }
  if (write(all.changes_writer.get(), &changes, sizeof changes) > 0 && changes.count > 0) {
    all.warn(
        "a forked child lacks the pages of the symmetric heap that were written during the fork, "
        "and crashes if it touches them; fork while other threads and PEs leave the heap alone");
  }
  all.end_fork();
  errno = saved;
}

// The copies are ordinary private memory, so a fork by the child needs no handling.
void ForkCopy::after_fork_in_child() {
  List& all = list();
  const CancellationBlocked uncancelled;
  all.changes_writer = {};  // so that the read ends if the parent dies
  Changes changes;
  if (read(all.changes_reader.get(), &changes, sizeof changes) <= 0) changes.add({0, SIZE_MAX});
  for (ForkCopy* each = std::exchange(all.first, nullptr); each != nullptr; each = each->next_) {
    each->install(all.maps);
    if (each->sharers_) each->withhold(changes);
    // An open memfd would keep the parent's memory allocated for as long as the child lives.
    const Descriptor file(std::exchange(each->source_.descriptor, -1));
    each->descriptor_ = -1;
  }
  why_no_heap[0] = '\0';
  all.end_fork();
}

void ForkCopy::withhold(const Changes& changes) const {
  const auto base = reinterpret_cast<uintptr_t>(range_.data());
  for (const Interval run : std::span(changes.runs).first(changes.count)) {
    const Interval ours = run.overlap({base, base + range_.size()});
    if (!ours.empty()) protect(range_.subspan(ours.begin - base, ours.size()), PROT_NONE);
  }
}

// What the program has mapped over the file is left alone.
void ForkCopy::install(std::string_view maps) {
  if (maps.empty()) return install(range_, read_write);
  for_each_shared_part(maps, range_, [&](auto part, int protection) { install(part, protection); });
}

void ForkCopy::install(std::span<std::byte> part, int protection) {
  const auto offset = static_cast<size_t>(part.data() - range_.data());
  const size_t copied =
      Interval{offset, offset + part.size()}.overlap({0, source_.copy.size()}).size();
  // UCX, which MPI may have loaded, replaces mremap with one that ignores the new address.
  bool done = copied == 0 || (syscall(SYS_mremap, &source_.copy[offset], copied, copied,
                                      MREMAP_MAYMOVE | MREMAP_FIXED, part.data()) != -1 &&
                              protect(part.first(copied), protection));
  if (const std::span rest = part.subspan(copied); done && !rest.empty()) {
    // Globals cannot be left out, so without a copy they become copy-on-write.
    const int flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE | (sharers_ ? MAP_ANONYMOUS : 0);
    done = syscall(SYS_mmap, rest.data(), rest.size(), sharers_ ? PROT_NONE : protection, flags,
                   sharers_ ? -1 : source_.descriptor, offset + copied) != -1 ||
           sharers_;
  }
  if (done) return;
  log_line(no_pe, "a forked child has no room for its own symmetric memory; raise ulimit -v");
  _exit(EXIT_FAILURE);
}

}  // namespace transom
