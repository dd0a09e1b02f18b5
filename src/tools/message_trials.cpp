// Trials on the connection that carries a pair's messages and lends keys.
#include <algorithm>

#include "memory/mapping.h"
#include "tools/trials.h"

namespace transom {
namespace {

class MessageEnd final : Receiver {
 public:
  // Each message from the partner is the first `expected` bytes of the pattern.
  MessageEnd(Trial& trial, size_t expected) : trial_(trial), expected_(expected) {
    fill_pattern(memory_.range());
    connection_->connect(trial.exchange(connection_->address()), {});
    connection_->start();
    trial.meet();
  }

  Transport& transport() const { return *transport_; }
  Connection& connection() const { return *connection_; }
  std::span<std::byte> memory() const { return memory_.range(); }
  unsigned notices() const { return notices_; }
  const std::string& failure() const { return failure_; }
  void poll() const { worker_->poll(PollMode::quick); }

  template <class Condition>
  void wait(const char* awaited, Condition&& done) {
    trial_.wait(awaited, [&] {
      if (done()) return true;
      poll();
      if (!failure_.empty()) fail(failure_);
      return false;
    });
  }

  void send(size_t size) {
    for (size_t sent = 0; sent < size;) {
      const iovec rest{memory_.data() + sent, size - sent};
      size_t taken = 0;
      wait("room for a message", [&] { return (taken = connection_->send({&rest, 1})) != 0; });
      sent += taken;
    }
  }

  void await_message() {
    awaited_ += expected_;
    wait("a message", [&] { return received_ >= awaited_; });
  }

  void expect_right_messages() const {
    if (is_wrong_ || received_ != awaited_) fail("wrong data: a message is not what was sent");
  }

 private:
  void receive(std::span<const std::byte> bytes) override {
    const size_t offset = received_ % expected_;
    is_wrong_ |= bytes.size() > expected_ - offset ||
                 std::memcmp(bytes.data(), memory_.data() + offset, bytes.size()) != 0;
    received_ += bytes.size();
  }
  void noticed(uint32_t /*notice*/) override { ++notices_; }
  void closed(const std::string& cause, Fault /*fault*/) override { failure_ = cause; }

  Trial& trial_;
  size_t expected_;
  size_t received_ = 0;
  size_t awaited_ = 0;
  bool is_wrong_ = false;
  unsigned notices_ = 0;
  std::string failure_;
  Counters counters_{false};
  Poller poller_;
  Mapping memory_ = map_private(trial_block);
  std::unique_ptr<Transport> transport_ = open_verbs_transport(trial_.settings(), counters_);
  std::unique_ptr<Worker> worker_ = transport_->open_worker({.poller = &poller_});
  std::unique_ptr<Connection> connection_ = worker_->open(*this, {});
};

// The target answers each message with a word.
TrialOutcome exchange_messages(Trial& trial, size_t size) {
  constexpr size_t answer = sizeof(uint64_t);
  MessageEnd end(trial, trial.is_origin() ? answer : size);
  Timings timings = trial.repeat(3, [&] {
    if (trial.is_origin()) end.send(size);
    end.await_message();
    if (!trial.is_origin()) end.send(answer);
  });
  trial.meet();
  end.expect_right_messages();
  return {.microseconds = timings.median()};
}

// Writes with the key while it is lent, and again once it is not.
void borrow_key(Trial& trial, MessageEnd& end, std::span<std::byte> range,
                const MemoryRegion& region) {
  const LentPlace place = trial.exchange(LentPlace{});
  const auto write = [&] {
    Completion completion;
    end.connection().post(place.request(RdmaRequest::Kind::put, range, region, completion));
    FirstError waiting;
    waiting.attempt([&] {
      trial.wait("a completion", [&] {
        end.poll();
        return completion.pending == 0;
      });
    });
    // The connection refers to the completion for as long as that is pending.
    if (completion.pending != 0) end.connection().close(Connection::Closing::at_once);
    waiting.rethrow();
    return !completion.failed;
  };
  if (!write()) fail("a key that was lent did not work: ", end.failure());
  trial.meet();
  if (write()) fail("a key still worked after it was revoked");
  trial.meet();
}

void lend_key(Trial& trial, MessageEnd& end, std::span<std::byte> range,
              const std::shared_ptr<const MemoryRegion>& region) {
  std::ranges::fill(range, std::byte{0});
  const std::unique_ptr<Lease> lease = end.transport().make_lease();
  lease->grant(end.connection(), 0, region, range, Right::write);
  end.wait("a key to lend", [&] { return lease->ready(); });
  trial.exchange(lease->place());
  end.wait("a WRITE with the key", [&] { return end.notices() != 0; });
  end.wait("the key's revocation", [&] { return lease->revoke(); });
  expect_pattern(range);
  std::ranges::fill(range, std::byte{0});
  trial.meet();
  trial.meet();
  expect_zeros(range, "a WRITE with a revoked key was refused, but has changed memory");
}

}  // namespace

TrialOutcome try_short_message(Trial& trial) { return exchange_messages(trial, sizeof(uint64_t)); }
TrialOutcome try_long_message(Trial& trial) { return exchange_messages(trial, trial_block); }

TrialOutcome try_revoked_key(Trial& trial) {
  MessageEnd end(trial, sizeof(uint64_t));
  const std::span<std::byte> range = end.memory().first(4 * KiB);
  const auto region = end.transport().register_memory(range, Access::local, Paging::pinned);
  trial.is_origin() ? borrow_key(trial, end, range, *region) : lend_key(trial, end, range, region);
  return {};
}

}  // namespace transom
