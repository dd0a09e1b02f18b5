// The contexts that the program holds handles to. This class also maintains mapped_table.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "progress/wait.h"
#include "runtime/mapped.h"

namespace transom {

class LocalPe;
class WeakOrdering;

class ContextTable : Immovable {
 public:
  // Slot 0 stands for the invalid handle and slot 1 for the default context.
  static constexpr size_t capacity = context_slots - 2;

  // `weak_ordering` is null unless the settings ask for it.
  ContextTable(LocalPe& local, Team& world, Context& standard,
               WeakOrdering* weak_ordering = nullptr);
  ~ContextTable();

  struct Options {
    bool shared;  // used by several threads; otherwise the context takes no lock
    bool of_one_thread;
    bool returns_errors;
  };

  // Throws when all slots are in use.
  ContextId create(Team& team, Options options);

  // For a context that returns errors; zero means none. The PE uses the shortest of all deadlines.
  void set_deadline(ContextId id, Clock::duration deadline);

  // These complete a context's work first.
  void destroy(ContextId id);
  void destroy_all_of(const Team& team);
  void destroy_all();

  // Completes the contexts without destroying them, since other threads may still use them. A
  // context without a lock is completed only if the caller is the program's `only_thread`.
  void complete_all(bool only_thread);

  // Updates the mapped route's limits. Call this when the heap grows or the GPU comes into use.
  static void publish_limits(const LocalPe& local);

  // Invalidates every handle. It writes only mapped_table, so a forked child may call it.
  static void disable() noexcept;

 private:
  struct Entry {
    std::unique_ptr<Context> context;
    std::vector<PeerBases> peers;  // empty if the context uses world_peers_
    Clock::duration deadline{};
  };

  std::vector<PeerBases> bases_of(const Team& team) const;
  void close(ContextId id);
  void apply_deadlines();
  std::vector<ContextId> created(const Team* team);

  LocalPe& local_;
  Team& world_;
  WeakOrdering* weak_ordering_;
  std::vector<PeerBases> world_peers_;
  std::mutex mutex_;
  std::map<ContextId, Entry> entries_;
};

}  // namespace transom
