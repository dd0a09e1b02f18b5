#include "transport/verbs/rail.h"

#include <sys/resource.h>

#include <cerrno>

#include "memory/memory_file.h"
#include "transport/verbs/probe.h"

namespace transom::verbs {
namespace {

Owned<ibv_pd, ibv_dealloc_pd> make_domain(const Rail& rail) {
  Owned<ibv_pd, ibv_dealloc_pd> domain(ibv_alloc_pd(rail.context()));
  if (!domain) rail.fail_to("allocate a protection domain", errno);
  return domain;
}

unsigned access_flags(const Rail& rail, Access access) {
  switch (access) {
    case Access::source: return 0;
    case Access::local: return IBV_ACCESS_LOCAL_WRITE;
    case Access::symmetric: break;
  }
  return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
         (rail.port().has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

}  // namespace

Rail::Rail(Port port, const Settings& settings, Counters& counters)
    : port_(std::move(port)),
      settings_(settings),
      counters_(counters),
      domain_(make_domain(*this)),
      has_windows_(probe(*this).windows) {}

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

std::string Rail::describe() const {
  const auto yes_no = [](bool value) { return value ? "yes" : "no"; };
  return concat(port_.name(), ": ", port_.describe(), "; atomics: ", yes_no(port_.has_atomics()),
                "; type 2B windows: ", yes_no(has_windows_),
                "; on-demand paging: ", yes_no(probe_paging(*this)));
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

VerbsRegion::VerbsRegion(const Rails& rails, std::span<std::byte> range, Access access,
                         Paging paging)
    : Region(range, access, paging) {
  for (unsigned i = 0; i < rails.size(); ++i) {
    // The right to bind pins for writing, which read-only memory refuses.
    const bool windows =
        rails[i].has_windows() && access != Access::source && paging == Paging::pinned;
    registrations_[i] = rails[i].register_memory(
        range, access_flags(rails[i], access) | (windows ? IBV_ACCESS_MW_BIND : 0) |
                   (paging == Paging::on_demand ? IBV_ACCESS_ON_DEMAND : 0));
    set_keys(i, LocalKey{registrations_[i]->lkey}, RemoteKey{registrations_[i]->rkey});
    if (windows) bindable_[i] = registrations_[i].get();
  }
}

VerbsRegion::VerbsRegion(const Rails& rails, std::span<std::byte> range, Access access,
                         const Descriptor& dma_buf)
    : Region(range, access, Paging::pinned) {
  const auto address = reinterpret_cast<uintptr_t>(range.data());
  for (unsigned i = 0; i < rails.size(); ++i) {
    const unsigned flags = access_flags(rails[i], access) & ~unsigned{IBV_ACCESS_REMOTE_ATOMIC};
    registrations_[i].reset(
        dma_buf ? ibv_reg_dmabuf_mr(rails[i].domain(), address % page_size(), range.size(), address,
                                    dma_buf.get(), static_cast<int>(flags))
                : ibv_reg_mr_iova2(rails[i].domain(), range.data(), range.size(), address, flags));
    if (!registrations_[i]) fail(rails[i].port().name(), " answers \"", Errno{errno}, "\"");
    rails[i].counters().add(Counter::registrations);
    set_keys(i, LocalKey{registrations_[i]->lkey}, RemoteKey{registrations_[i]->rkey});
  }
}

}  // namespace transom::verbs
