#include "transport/verbs/rail.h"

#include <sys/resource.h>

#include <cerrno>

#include "memory/program.h"
#include "transport/verbs/probe.h"

namespace transom::verbs {
namespace {

Owned<ibv_pd, ibv_dealloc_pd> make_domain(const Rail& rail) {
  Owned<ibv_pd, ibv_dealloc_pd> domain(ibv_alloc_pd(rail.context()));
  if (!domain) rail.fail_to("allocate a protection domain", errno);
  return domain;
}

}  // namespace

Rail::Rail(Port port, const Settings& settings, Counters& counters)
    : port_(std::move(port)),
      settings_(settings),
      counters_(counters),
      domain_(make_domain(*this)),
      has_windows_(probe_windows(*this)),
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

std::string Rail::describe(bool with_paging) const {
  const auto yes_no = [](bool value) { return value ? "yes" : "no"; };
  return concat(port_.name(), ": ", port_.describe(), "; atomics: ", yes_no(port_.has_atomics()),
                "; type 2B windows: ", yes_no(has_windows_),
                with_paging ? concat("; on-demand paging: ", yes_no(probe_paging(*this))) : "");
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
