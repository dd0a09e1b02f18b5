#include "transport/verbs/rail.h"

#include <sys/resource.h>

#include <cerrno>
#include <charconv>

#include "memory/program.h"
#include "transport/verbs/probe.h"

namespace transom::verbs {
namespace {

Owned<ibv_pd, ibv_dealloc_pd> make_domain(const Rail& rail) {
  Owned<ibv_pd, ibv_dealloc_pd> domain(ibv_alloc_pd(rail.context()));
  if (!domain) rail.fail_to("allocate a protection domain", errno);
  return domain;
}

std::string in_hex(uint32_t number) {
  std::array<char, 8> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr);
}

}  // namespace

Rail::Rail(Port port, const Settings& settings, Counters& counters)
    : port_(std::move(port)),
      settings_(settings),
      counters_(counters),
      domain_(make_domain(*this)),
      findings_(probe_port(*this)),
      can_pin_private_pages_(kernel_copies_at_fork() || !find_fork()) {}

Owned<ibv_mr, ibv_dereg_mr> Rail::register_memory(std::span<std::byte> range,
                                                  unsigned access) const {
  Owned<ibv_mr, ibv_dereg_mr> registration(ibv_reg_mr_iova2(
      domain(), range.data(), range.size(), reinterpret_cast<uintptr_t>(range.data()), access));
  if (!registration) {
    const int error = errno;
    fail_to(
        concat((access & IBV_ACCESS_ON_DEMAND) != 0 ? "register " : "pin ", Bytes{range.size()}),
        error);
  }
  counters_.add(Counter::registrations);
  return registration;
}

std::string Rail::describe(bool in_full) const {
  const auto yes_no = [](bool value) { return value ? "yes" : "no"; };
  std::string text =
      concat(port_.name(), ": ", port_.describe(), "; atomics: ", yes_no(port_.has_atomics()),
             "; type 2B windows: ", yes_no(has_windows()));
  if (!in_full) return text;
  const ibv_device_attr& device = limits();
  return concat(text, "; on-demand paging: ", yes_no(probe_paging(*this)), "\n  vendor ",
                in_hex(device.vendor_id), ", part ", in_hex(device.vendor_part_id), ", revision ",
                in_hex(device.hw_ver), ", firmware ",
                device.fw_ver[0] == 0 ? "unknown" : device.fw_ver, "; at most ", device.max_qp,
                " queue pairs of depth ", device.max_qp_wr, ", ", device.max_qp_rd_atom,
                " READs at once, ", findings_.max_inline, " bytes inline");
}

void Rail::fail_to(const std::string& what, int error) const {
  rlimit limit{};
  if ((error == ENOMEM || error == EPERM || error == EAGAIN) &&
      getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    fail("cannot ", what, " on ", port_.name(), ": the memlock limit is ", Bytes{limit.rlim_cur},
         "; raise it with ulimit -l");
  }
  fail("cannot ", what, " on ", port_.name(), ": ", Errno{error});
}

bool kernel_copies_at_fork() { return ibv_is_fork_initialized() == IBV_FORK_UNNEEDED; }

}  // namespace transom::verbs
