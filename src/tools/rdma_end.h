// One end of a trial of one-sided operations: a NIC, registered memory, and connections to the
// partner's. It uses the transport directly, so that the trial decides what is posted.
#pragma once

#include <vector>

#include "tools/trials.h"

namespace transom {

class RdmaEnd final : Receiver {
 public:
  RdmaEnd(Trial& trial, Paging paging = Paging::pinned, size_t connections = 1);

  bool has_atomics() const { return transport_->capabilities().atomics; }
  uint64_t count(Counter counter) const { return counters_[counter]; }

  // Both are zeroed and start at an odd address, as a program's buffers may.
  std::span<std::byte> block() const { return memory_.range().subspan(block_offset, trial_block); }
  std::span<std::byte> unregistered() const { return spare_.range().subspan(1, trial_block); }
  // Registered memory that starts at a page.
  std::span<uint64_t> words() const;

  // Throws unless the block starts with `size` bytes of the pattern, and nothing else has changed.
  void expect_block(size_t size) const;

  // Where the partner has what is at `here` in our registered memory.
  RemotePlace there(const void* here) const;

  void post(RdmaRequest request, size_t connection = 0);
  void flush(CompletionLevel level, size_t connection = 0);

  template <class Condition>
  void wait(const char* awaited, Condition&& done) {
    trial_.wait(awaited, [&] {
      const bool is_done = done();
      if (!is_done) worker_->poll(PollMode::quick);
      if (!failure_.empty()) fail(failure_);
      return is_done;
    });
  }

 private:
  // The memory holds the words that flushes use, then words(), then block().
  static constexpr size_t words_offset = 4 * KiB;
  static constexpr size_t words_size = 12 * KiB;
  static constexpr size_t block_offset = words_offset + words_size + 3;

  void closed(const std::string& cause, Fault /*fault*/) override { failure_ = cause; }

  Trial& trial_;
  std::string failure_;
  Completion flushing_;
  Counters counters_{true};
  Mapping memory_;
  Mapping spare_;
  std::unique_ptr<Transport> transport_;
  Registry registry_;
  RemotePlace partner_;
  std::unique_ptr<Worker> worker_;
  std::vector<std::unique_ptr<Connection>> connections_;
};

}  // namespace transom
