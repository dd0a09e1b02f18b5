// Several PEs in one process. A test may drive any of them from its own thread; the others then
// make no call at all, as if they were busy computing.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "pe/local_pe.h"
#include "rma/context.h"
#include "transport/board.h"

namespace transom::test {

// Changes small_settings() for one PE.
using Configure = std::function<void(Settings&, int pe)>;

// Thresholds and pools so small that modest transfers reach every path.
Settings small_settings();

inline Address in_heap(uint64_t offset) { return {SegmentId::heap, offset}; }

class Pe : Immovable {
 public:
  // Collective over the board.
  Pe(Board& board, int number, const Configure& configure,
     LocalPe::Watching watching = LocalPe::Watching::peers_in_use);

  int number() const { return local_->pe(); }
  const Settings& settings() const { return settings_; }
  LocalPe& local() { return *local_; }
  Context& context() { return *context_; }
  size_t bytes_merged() const { return bootstrap_.bytes_merged(); }
  uint64_t count(Counter counter) const { return local_->counters()[counter]; }

  std::span<std::byte> heap(size_t offset, size_t size) const;
  uint64_t word(size_t offset) const;

  // What the failure handler was told; empty if it was not called.
  std::string failure() const;

 private:
  Settings settings_;
  BoardBootstrap bootstrap_;
  mutable std::mutex mutex_;
  std::string failure_;
  JobState job_;
  std::unique_ptr<LocalPe> local_;
  std::unique_ptr<Context> context_;
};

// Destroying a job without finish() is what a crash of all its PEs at once would be.
class Job : Immovable {
 public:
  // Throws the error that a user would be shown. The heap starts with PE 0's symmetric_size.
  Job(int pes, const Configure& configure)
      : Job(pes, configure, {}, LocalPe::Watching::peers_in_use) {}
  // With each PE on the host of that number.
  Job(const std::vector<int>& hosts, const Configure& configure,
      LocalPe::Watching watching = LocalPe::Watching::peers_in_use)
      : Job(static_cast<int>(hosts.size()), configure, hosts, watching) {}

  int pes() const { return board_.pes(); }
  Pe& operator[](int pe) { return *pes_[static_cast<size_t>(pe)]; }
  uint64_t total(Counter counter) const;

  // Runs `step` on a thread for each PE, and rethrows what one of them threw.
  void on_all(const std::function<void(Pe&)>& step);
  void barrier() { board_.barrier(); }

  // Adds a piece to the heap, so that it ends at `size`.
  void grow(size_t size);
  void commit(Interval piece);
  void release(Interval piece);

  // Expects that every key that was lent dies with no further call.
  void expect_no_leases();

  // Ends in good order, and expects that no PE has seen a failure.
  void finish();

  // Ends one PE without a word to the others.
  void destroy(int pe) { pes_[static_cast<size_t>(pe)].reset(); }

 private:
  Job(int pes, const Configure& configure, const std::vector<int>& hosts,
      LocalPe::Watching watching);

  Board board_;
  std::deque<std::unique_ptr<Pe>> pes_;
};

// Runs step(0) to step(count - 1) at once, and rethrows what one of them threw.
void in_parallel(int count, const std::function<void(int)>& step);

// Waits outside the library, for so long that false means never.
bool eventually(const std::function<bool()>& condition);

// The text of the Error that `step` throws; empty if it throws none.
std::string error_of(const std::function<void()>& step);

}  // namespace transom::test
