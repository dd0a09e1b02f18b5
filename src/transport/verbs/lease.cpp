#include "transport/verbs/lease.h"

#include <cerrno>

namespace transom::verbs {

VerbsLease::~VerbsLease() {
  if (state_ != State::idle) rails_.front().counters().add(Counter::leases_revoked);
  // A request that the NIC still holds names the window and the step.
  if (step_.pending) conduit_->abort();
}

LentPlace VerbsLease::grant(Conduit& conduit, unsigned rail, std::shared_ptr<const Region> parent,
                            std::span<std::byte> range, Right right) {
  conduit_ = &static_cast<VerbsConduit&>(conduit);
  rail_ = rail;
  step_ = {};
  // No device is known to bind more than 2 GiB.
  ibv_mr* bindable = static_cast<const VerbsRegion&>(*parent).bindable(rail);
  if (bindable != nullptr && range.size() < 2 * GiB &&
      rails_[rail].settings().leases != LeaseKind::registration) {
    key_ = bind(*bindable, range, right);
    state_ = State::bound;
  } else {
    const unsigned access = right == Right::read ? IBV_ACCESS_REMOTE_READ
                                                 : IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;
    registration_ = rails_[rail].register_memory(
        range, access | (parent->paging() == Paging::on_demand ? IBV_ACCESS_ON_DEMAND : 0));
    key_ = RemoteKey{registration_->rkey};
    state_ = State::registered;
  }
  parent_ = std::move(parent);
  rails_[rail].counters().add(Counter::leases_granted);
  return {reinterpret_cast<uintptr_t>(range.data()), key_, rail};
}

RemoteKey VerbsLease::bind(ibv_mr& parent, std::span<std::byte> range, Right right) {
  // The kernel takes a killed process's objects apart from the youngest on, and Soft-RoCE holds on
  // for 50 s to a queue pair that still has a window bound. So a window is the younger of the two.
  if (conduit_->serial() > newest_conduit_) {
    newest_conduit_ = conduit_->serial();
    windows_ = {};
  }
  auto& window = windows_[rail_];
  if (!window) window.reset(ibv_alloc_mw(rails_[rail_].domain(), IBV_MW_TYPE_2));
  if (!window) rails_[rail_].fail_to("allocate a memory window", errno);
  const WorkRequest request = bind_request(*window, parent, range, right);
  conduit_->submit(rail_, request, step_);
  return RemoteKey{request.send.bind_mw.rkey};
}

bool VerbsLease::revoke() noexcept {
  if (state_ == State::idle) return true;
  if (state_ == State::bound && ready()) {
    // Providers leave this to us. Not before now: a bind that waits for room needs the old key.
    windows_[rail_]->rkey = static_cast<uint32_t>(key_);
    conduit_->submit(rail_, invalidate_request(*windows_[rail_]), step_);
    state_ = State::invalidating;
  }
  if (step_.pending) return false;
  // A failed queue pair invalidates nothing, and the window's state is not known.
  if (step_.failed) windows_[rail_].reset();
  registration_.reset();
  parent_.reset();
  state_ = State::idle;
  rails_[rail_].counters().add(Counter::leases_revoked);
  return true;
}

}  // namespace transom::verbs
