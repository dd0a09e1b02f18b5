#include "memory/huge_pages.h"

#include <cerrno>
#include <climits>

#include "base/error.h"
#include "base/words.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"
#include "topology/system_files.h"
#include "topology/topology.h"

namespace transom {
namespace {

// MADV_POPULATE_WRITE and MADV_COLLAPSE, which older C libraries do not name.
constexpr int populate_for_writing = 23;
constexpr int collapse = 25;

constexpr const char* huge_page_switch = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";

// The file reads "always within_size advise [never] deny force".
std::string huge_page_mode(const char* path = huge_page_switch) {
  const std::string text = read_file(path);
  const size_t open = text.find('[');
  return open == std::string::npos ? "never" : text.substr(open + 1, text.find(']') - open - 1);
}

size_t kernel_huge_page_size() {
  static const size_t size =
      number_between(read_file("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size"), 1, UINT_MAX)
          .value_or(huge_page_size);
  return size;
}

bool huge_pages_are_too_large() { return kernel_huge_page_size() > huge_page_size; }

// Shared memory defaults to "never", so the mode of private memory shows better whether huge pages
// are wanted. A memory policy rules them out: they would defeat numactl --interleave.
bool may_ask_for_huge_pages() {
  return huge_page_mode() == "never" && !has_memory_policy() &&
         huge_page_mode("/sys/kernel/mm/transparent_hugepage/enabled") != "never";
}

// Since Linux 6.1, MADV_COLLAPSE turns a page that is in use into a huge page. Returns false at the
// first refusal, because each attempt may cost a compaction of memory. The page is put in use
// through the mapping: without a page table there, Linux 6.1 reports a refusal.
bool widen_pages(std::byte* base, size_t from, size_t to) {
  for (size_t at = round_up(from, huge_page_size); at + huge_page_size <= to;
       at += huge_page_size) {
    if (!advise({base + at, page_size()}, populate_for_writing) ||
        (!advise({base + at, huge_page_size}, collapse) && errno != EAGAIN)) {
      return false;
    }
  }
  return true;
}

bool can_widen_a_page() try {
  const Descriptor file = create_memory_file("transom-trial");
  lengthen_memory_file(file.get(), huge_page_size);
  return widen_pages(map_shared(file.get(), huge_page_size).data(), 0, huge_page_size);
} catch (const Error&) {
  return false;
}

}  // namespace

int huge_page_advice() { return huge_pages_are_too_large() ? MADV_NOHUGEPAGE : MADV_HUGEPAGE; }

void ask_for_huge_pages(std::byte* base, size_t from, size_t to) {
  if (to - from < huge_page_size || huge_pages_are_too_large()) return;
  // In this mode only a fault through the advised mapping gets a huge page.
  if (huge_page_mode() == "advise") advise({base + from, to - from}, populate_for_writing);
  if (may_ask_for_huge_pages()) widen_pages(base, from, to);
}

std::string describe_huge_pages() {
  const std::string mode = huge_page_mode();
  if (huge_pages_are_too_large()) {
    const Bytes size{kernel_huge_page_size()};
    if (mode == "never" || mode == "deny" || mode == "advise") {
      return concat("the heap declines huge pages, which have ", size, " on this kernel");
    }
    return concat("the heap may use huge pages of ", size, "; to save memory, write never to ",
                  huge_page_switch);
  }
  if ((mode != "never" && mode != "deny") || (may_ask_for_huge_pages() && can_widen_a_page())) {
    return "the heap uses huge pages";
  }
  return concat("the heap has no huge pages; to allow them, write advise to ", huge_page_switch);
}

}  // namespace transom
