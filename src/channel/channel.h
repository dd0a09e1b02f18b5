// The two-sided messages of one group between this PE and one other. They arrive in order, and are
// stored only where their receiver has asked for them. One thread at a time uses a channel.
#pragma once

#include <algorithm>

#include "progress/task.h"
#include "protocol/inbox.h"

namespace transom {

class Channel : Immovable {
 public:
  // So much of a message leaves at once, and waits in the inbox if it is early. The rest follows
  // the receiver's ready, which crosses the first part on the way.
  static constexpr size_t eager_limit = 128 * KiB;

  virtual ~Channel() = default;

  int pe() const { return pe_; }
  bool has_rdma() const { return has_rdma_; }

  // One of each may be under way. Both ends name the same size, which may be 0. A message that
  // `may_wait` for others is one that its sender will get no answer to.
  void send(Ranges from, bool may_wait) {
    may_wait_ = may_wait;
    unsent_ = from;
    unsent_.drop(0);
    allowance_ = eager_limit;
    sends_ = true;
  }

  void receive(Ranges to) {
    to_ = to;
    must_post_ = true;
    owes_ready_ = to.size() > eager_limit;
  }

  // It has finished once the memory of both is free. Throws if the peer has failed.
  virtual Task::Status advance(uint64_t signature) = 0;

  // Gives both up, and the channel with them. Returns whether their memory is free.
  virtual bool abandon() = 0;

  // Whether the message that a receive has found belongs to another call.
  virtual bool has_refused() = 0;

  bool is_listed = false;  // for its owner

 protected:
  Channel(uint64_t group, int pe, bool has_rdma) : group_(group), pe_(pe), has_rdma_(has_rdma) {}

  bool awaits_ready() const { return sends_ && allowance_ == 0 && inbox_->readies() == readies_; }
  bool has_output() const { return owes_ready_ || (sends_ && !awaits_ready()); }
  bool is_done() const { return !sends_ && !owes_ready_ && !inbox_->is_posted(); }

  void post(uint64_t signature) {
    if (std::exchange(must_post_, false)) inbox_->post(signature, to_);
  }

  // Adds to `wire` what may leave and finds room. Returns whether that was anything.
  template <class Wire>
  bool write(Wire& wire, uint64_t signature, size_t longest_fragment) {
    const bool owed_ready = owes_ready_;
    if (owed_ready && (owes_ready_ = !wire.add_ready(group_))) return false;
    for (bool moved = owed_ready;; moved = true) {
      if (!sends_ || awaits_ready()) return moved;
      if (allowance_ == 0) {
        ++readies_;
        allowance_ = SIZE_MAX;
      }
      const size_t size = std::min({unsent_.first.size(), allowance_, longest_fragment});
      if (!wire.add_fragment(group_, signature, unsent_.first.first(size))) return moved;
      unsent_.drop(size);
      allowance_ -= size;
      sends_ = !unsent_.first.empty();
    }
  }

  void stop() {
    sends_ = owes_ready_ = must_post_ = false;
    inbox_->close();
  }

  uint64_t group_;
  std::shared_ptr<Inbox> inbox_;
  bool must_post_ = false;
  bool may_wait_ = false;

 private:
  int pe_;
  bool has_rdma_;
  bool sends_ = false;
  bool owes_ready_ = false;
  Ranges to_;
  Ranges unsent_;
  size_t allowance_ = 0;
  uint64_t readies_ = 0;  // that have been used
};

}  // namespace transom
