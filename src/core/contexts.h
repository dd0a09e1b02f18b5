// The contexts that a program holds handles to. It fills and empties the mapped route's table.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/wait.h"
#include "core/mapped.h"

namespace transom {

class Node;

class ContextTable : Immovable {
 public:
  // Slot 0 stands for the invalid handle and slot 1 for the default context.
  static constexpr size_t capacity = context_slots - 2;

  ContextTable(Node& node, Team& world, Context& standard);
  ~ContextTable();

  using Shortcuts = std::vector<std::atomic<Shortcut*>>;

  struct Options {
    bool shared;  // otherwise it takes no lock
    bool of_one_thread;
    bool returns_errors;
  };

  // Throws when there is no room for another.
  ContextId create(Team& team, Options options);

  // For one that returns errors; zero for none. The shortest of all contexts holds for the PE.
  void set_deadline(ContextId id, Clock::duration deadline);

  // These complete a context's work first.
  void destroy(ContextId id);
  void destroy_all_of(const Team& team);
  void destroy_all();

  // Leaves every context in place, for threads that may still use them. A context without a lock
  // is completed only for the `only_thread` of a program.
  void complete_all(bool only_thread);

  // Call it when the heap has grown, or the GPU has come into use.
  static void publish_limits(const Node& node);

  // Call it when the heap has released memory, whose keys a shortcut may hold.
  void close_shortcuts();

  // Leaves no handle valid, and touches nothing but the table: a forked child may call it.
  static void disable() noexcept;

 private:
  struct Entry {
    std::unique_ptr<Context> context;
    std::vector<PeerBases> peers;  // empty where world_peers_ serves
    Shortcuts shortcuts{};
    Clock::duration deadline{};
  };

  std::vector<PeerBases> bases_of(const Team& team) const;
  void close(ContextId id);
  void apply_deadlines();
  std::vector<ContextId> created(const Team* team);

  Node& node_;
  Team& world_;
  std::vector<PeerBases> world_peers_;
  Shortcuts standard_shortcuts_;
  std::mutex mutex_;
  std::map<ContextId, Entry> entries_;
};

}  // namespace transom
