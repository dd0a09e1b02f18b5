#include "transport/verbs/lease.h"

#include <cerrno>

namespace transom::verbs {

VerbsLease::~VerbsLease() {
  if (state_ != State::idle) rails_.front().counters().add(Counter::leases_revoked);
  // A request that is still in the NIC refers to the window and the completion.
  if (completion_.pending != 0) connection_->close(Connection::Closing::at_once);
}

LentPlace VerbsLease::grant(Connection& connection, unsigned rail,
                            std::shared_ptr<const MemoryRegion> parent, std::span<std::byte> range,
                            Right right) {
  connection_ = &static_cast<MessageConnection&>(connection);
  rail_ = rail;
  completion_ = {};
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
  // The kernel destroys a killed process's objects newest first, and Soft-RoCE stalls for 50 s on a
  // queue pair with a bound window. So each window must be newer than its queue pair.
  if (connection_->serial() > newest_connection_) {
    newest_connection_ = connection_->serial();
    windows_ = {};
  }
  auto& window = windows_[rail_];
  if (!window) window.reset(ibv_alloc_mw(rails_[rail_].domain(), IBV_MW_TYPE_2));
  if (!window) rails_[rail_].fail_to("allocate a memory window", errno);
  const WorkRequest request = bind_request(*window, parent, range, right);
  connection_->submit(rail_, request, completion_);
  return RemoteKey{request.send.bind_mw.rkey};
}

bool VerbsLease::revoke() noexcept {
  if (state_ == State::idle) return true;
  if (state_ == State::bound && ready()) {
    // Providers do not update rkey. Set it only now: a bind that is still queued needs the old key.
    windows_[rail_]->rkey = static_cast<uint32_t>(key_);
    connection_->submit(rail_, invalidate_request(*windows_[rail_]), completion_);
    state_ = State::invalidating;
  }
  if (completion_.pending != 0) return false;
  // A failed queue pair invalidates nothing, so destroy the window, whose state is unknown.
  if (completion_.failed) windows_[rail_].reset();
  registration_.reset();
  parent_.reset();
  state_ = State::idle;
  rails_[rail_].counters().add(Counter::leases_revoked);
  return true;
}

}  // namespace transom::verbs
