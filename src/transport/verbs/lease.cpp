#include "transport/verbs/lease.h"

#include <cerrno>

namespace transom::verbs {

VerbsLease::~VerbsLease() {
  call_.wait();
  if (state_ != State::idle) rails_.front().counters().add(Counter::leases_revoked);
  // A request that is still in the NIC refers to the window and the completion.
  if (completion_.pending != 0) connection_->close(Connection::Closing::at_once);
}

void VerbsLease::grant(Connection& connection, unsigned rail,
                       std::shared_ptr<const MemoryRegion> parent, std::span<std::byte> range,
                       Right right) {
  connection_ = &static_cast<MessageConnection&>(connection);
  parent_ = std::move(parent);
  range_ = range;
  right_ = right;
  place_ = {reinterpret_cast<uintptr_t>(range.data()), {}, rail};
  completion_ = {};
  state_ = State::preparing;
  rails_[rail].counters().add(Counter::leases_granted);
  // No device is known to bind more than 2 GiB.
  const bool may_bind =
      range.size() < 2 * GiB && rails_[rail].settings().leases != LeaseKind::registration;
  bindable_ = may_bind ? static_cast<const VerbsRegion&>(*parent_).bindable(rail) : nullptr;
  if (bindable_ == nullptr) return call_.start([this] { register_again(); });
  const uint64_t serial = connection_->serial();
  if (serial > newest_connection_ || !windows_[rail]) {
    call_.start([this, serial] { prepare_window(serial); });
  }
}

// The kernel destroys a killed process's objects newest first, and Soft-RoCE stalls for 50 s on a
// queue pair with a bound window. So each window must be newer than its queue pair.
void VerbsLease::prepare_window(uint64_t serial) {
  if (serial > newest_connection_) {
    newest_connection_ = serial;
    windows_ = {};
  }
  const Rail& rail = rails_[place_.rail];
  windows_[place_.rail].reset(ibv_alloc_mw(rail.domain(), IBV_MW_TYPE_2));
  if (!windows_[place_.rail]) rail.fail_to("allocate a memory window", errno);
}

void VerbsLease::register_again() {
  const unsigned access = right_ == Right::read ? IBV_ACCESS_REMOTE_READ
                                                : IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;
  registration_ = rails_[place_.rail].register_memory(
      range_, access | (parent_->paging() == Paging::on_demand ? IBV_ACCESS_ON_DEMAND : 0));
}

bool VerbsLease::ready() {
  if (state_ == State::preparing) {
    try {
      if (!call_.has_ended()) return false;
    } catch (const Error&) {
      end_loan();
      throw;
    }
    if (bindable_ == nullptr) {
      place_.key = RemoteKey{registration_->rkey};
      state_ = State::registered;
    } else {
      const WorkRequest bind = bind_request(*windows_[place_.rail], *bindable_, range_, right_);
      place_.key = RemoteKey{bind.send.bind_mw.rkey};
      state_ = State::bound;
      connection_->submit(place_.rail, bind, completion_);
    }
  }
  return completion_.pending == 0 && !completion_.failed;
}

bool VerbsLease::revoke() noexcept {
  if (state_ == State::idle) return true;
  if (call_.is_running()) return false;
  Window& window = windows_[place_.rail];
  if (state_ == State::bound && completion_.pending == 0 && !completion_.failed) {
    // Providers do not update rkey. Set it only now: a bind that is still queued needs the old key.
    window->rkey = static_cast<uint32_t>(place_.key);
    connection_->submit(place_.rail, invalidate_request(*window), completion_);
    state_ = State::invalidating;
  }
  if (completion_.pending != 0) return false;
  if (std::exchange(state_, State::releasing) != State::releasing &&
      (completion_.failed || registration_)) {
    // A failed queue pair invalidates nothing, so destroy the window, whose state is unknown.
    call_.start([this, &window] { completion_.failed ? window.reset() : registration_.reset(); });
    if (call_.is_running()) return false;
  }
  FirstError().attempt([&] { call_.has_ended(); });  // nobody needs the error of its preparation
  end_loan();
  return true;
}

void VerbsLease::end_loan() noexcept {
  parent_.reset();
  state_ = State::idle;
  rails_.front().counters().add(Counter::leases_revoked);
}

}  // namespace transom::verbs
