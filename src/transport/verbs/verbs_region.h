// A registration on each rail.
#pragma once

#include "transport/verbs/rail.h"

namespace transom::verbs {

class VerbsRegion final : public MemoryRegion {
 public:
  VerbsRegion(const Rails& rails, std::span<std::byte> range, Access access, Paging paging);
  // Registers GPU memory, which is never leased.
  VerbsRegion(const Rails& rails, std::span<std::byte> range, Access access,
              const Descriptor& dma_buf);

  // The registration to bind a window to on `rail`, or null if windows cannot be used.
  ibv_mr* bindable(unsigned rail) const { return bindable_[rail]; }

 private:
  std::array<Owned<ibv_mr, ibv_dereg_mr>, max_rails> registrations_;
  std::array<ibv_mr*, max_rails> bindable_{};
};

// Takes the arguments of a VerbsRegion. Its last owner may be a request that completes under a
// lock.
template <class Last>
std::shared_ptr<const MemoryRegion> make_region(DriverThread& driver, const Rails& rails,
                                                std::span<std::byte> range, Access access,
                                                const Last& last) {
  return {new VerbsRegion(rails, range, access, last), [&driver](const VerbsRegion* region) {
            if (locks_held == 0) return delete region;
            driver.post([region] { delete region; });
          }};
}

}  // namespace transom::verbs
