#include "core/contexts.h"

#include "base/error.h"
#include "core/team.h"
#include "route/context.h"
#include "route/node.h"
#include "transport/shortcut.h"

namespace transom {

constinit MappedTable mapped_table{};

namespace {

// It outlives a runtime, so that a handle from before a finalize stays invalid.
uintptr_t next_serial = 1;

constinit Shortcut closed_shortcut;

void close_all(ContextTable::Shortcuts& shortcuts) {
  for (auto& shortcut : shortcuts) shortcut.store(&closed_shortcut, std::memory_order_relaxed);
}

void occupy(ContextId id, Team& team, Context& context, const std::vector<PeerBases>& peers,
            ContextTable::Shortcuts& shortcuts) {
  // A shortcut may make a system call, with nothing to keep a cancellation off.
  if (context.has_shortcuts() && !mapped_table.program_cancels)
    shortcuts = ContextTable::Shortcuts(peers.size());
  close_all(shortcuts);
  slot_for(id) = {.id = id,
                  .pes = static_cast<unsigned>(peers.size()),
                  .peers = peers.data(),
                  .context = &context,
                  .team = &team,
                  .owner = 0,
                  .shortcut_pes = static_cast<unsigned>(shortcuts.size()),
                  .shortcuts = shortcuts.data()};
}

// The segment with .data and .bss, if the executable has one.
const Segment* variables_of(const SymmetricMemory& memory) {
  if (memory.count() <= static_cast<size_t>(SegmentId::first_static)) return nullptr;
  const Segment& segment = memory[SegmentId::first_static];
  return segment.writable() ? &segment : nullptr;
}

}  // namespace

ContextTable::ContextTable(Node& node, Team& world, Context& standard)
    : node_(node), world_(world), world_peers_(bases_of(world)) {
  mapped_table.heap_base = reinterpret_cast<uintptr_t>(node.memory()[SegmentId::heap].base());
  if (const Segment* variables = variables_of(node.memory())) {
    mapped_table.statics_base = reinterpret_cast<uintptr_t>(variables->base());
  }
  publish_limits(node);
  mapped_table.cpu_does_wide_atomics = !node.uses_nic_atomics();
  occupy(ContextId::standard, world, standard, world_peers_, standard_shortcuts_);
}

ContextTable::~ContextTable() { disable(); }

ContextId ContextTable::create(Team& team, Options options) {
  const std::lock_guard lock(mutex_);
  size_t index = context_slots - capacity;
  while (index < context_slots && mapped_table.slots[index].context != nullptr) ++index;
  if (index == context_slots) fail("this PE has ", capacity, " contexts; destroy some first");

  const ContextId id{next_serial++ * context_slots + index};
  Entry made{node_.open_context(options.shared), {}};
  if (options.returns_errors) {
    node_.survival().opt_in();
    made.context->return_errors();
    // A dead neighbour's memory stays mapped, and only the slow path knows that it has died.
    made.peers.resize(static_cast<size_t>(team.size()));
  } else if (&team != &world_) {
    made.peers = bases_of(team);
  }
  Entry& entry = entries_[id] = std::move(made);
  occupy(id, team, *entry.context, entry.peers.empty() ? world_peers_ : entry.peers,
         entry.shortcuts);
  if (options.of_one_thread && node_.settings().check) slot_for(id).owner = gettid();
  return id;
}

void ContextTable::set_deadline(ContextId id, Clock::duration deadline) {
  const std::lock_guard lock(mutex_);
  entries_.at(id).deadline = deadline;
  apply_deadlines();
}

void ContextTable::apply_deadlines() {
  constexpr Clock::duration none{};
  Clock::duration shortest = none;
  for (const auto& [id, entry] : entries_) {
    if (shortest == none || (entry.deadline != none && entry.deadline < shortest))
      shortest = entry.deadline;
  }
  node_.set_deadline(shortest);
}

void ContextTable::destroy(ContextId id) {
  close(id);
  const std::lock_guard lock(mutex_);
  if (node_.survival().active()) apply_deadlines();
}

void ContextTable::close(ContextId id) {
  slot_for(id).context->stop_session();
  slot_for(id).context->quiet();
  const std::lock_guard lock(mutex_);
  slot_for(id) = {};
  entries_.erase(id);
}

void ContextTable::destroy_all_of(const Team& team) {
  for (const ContextId id : created(&team)) destroy(id);
}

// Their deadline stays, so that the last barrier does not wait for a PE that has gone silent.
void ContextTable::destroy_all() {
  for (const ContextId id : created(nullptr)) close(id);
  slot_for(ContextId::standard).context->stop_session();
}

void ContextTable::complete_all(bool only_thread) {
  for (const ContextId id : created(nullptr)) {
    Context& context = *slot_for(id).context;
    if (only_thread || context.shared()) context.quiet();
  }
}

void ContextTable::publish_limits(const Node& node) {
  const Segment* variables = variables_of(node.memory());
  const auto set = [&](MappedLimits& limits, bool served) {
    limits.heap = served ? node.memory()[SegmentId::heap].size() : 0;
    limits.statics = served && variables != nullptr ? variables->size() : 0;
  };
  set(mapped_table.for_values, !node.settings().check);
  set(mapped_table.for_buffers, !node.settings().check && !node.gpus().in_use());
  mapped_table.gpu_in_use = node.gpus().in_use();
}

void ContextTable::close_shortcuts() {
  const std::lock_guard lock(mutex_);
  close_all(standard_shortcuts_);
  for (auto& [id, entry] : entries_) close_all(entry.shortcuts);
}

void ContextTable::disable() noexcept {
  for (MappedLimits* limits : {&mapped_table.for_values, &mapped_table.for_buffers}) {
    limits->heap = limits->statics = 0;
  }
  for (ContextSlot& slot : mapped_table.slots) {
    // Pages of slots that were never used stay unallocated.
    if (slot.context != nullptr) slot = {};
  }
}

std::vector<PeerBases> ContextTable::bases_of(const Team& team) const {
  const Segment* variables = variables_of(node_.memory());
  std::vector<PeerBases> peers;
  for (int rank = 0; rank < team.size(); ++rank) {
    const int pe = team.world_pe(rank);
    const bool has_variables = variables != nullptr && node_.directory().same_executable(pe);
    peers.push_back({node_.memory()[SegmentId::heap].bases()[static_cast<size_t>(pe)],
                     has_variables ? variables->bases()[static_cast<size_t>(pe)] : nullptr});
  }
  return peers;
}

// Those of `team`, or of every team.
std::vector<ContextId> ContextTable::created(const Team* team) {
  const std::lock_guard lock(mutex_);
  std::vector<ContextId> ids;
  for (const auto& [id, entry] : entries_) {
    if (team == nullptr || slot_for(id).team == team) ids.push_back(id);
  }
  return ids;
}

}  // namespace transom
