#include "runtime/contexts.h"

#include "base/error.h"
#include "base/thread_checker.h"
#include "pe/local_pe.h"
#include "rma/context.h"
#include "runtime/team.h"

namespace transom {

constinit MappedTable mapped_table{};

namespace {

// Never reset, so that a handle from before a finalize stays invalid after a restart.
uintptr_t next_serial = 1;

void occupy(ContextId id, Team& team, Context& context, const std::vector<PeerBases>& peers,
            const Settings& settings) {
  const auto pes = static_cast<unsigned>(peers.size());
  const OpenBatches open_batches =
      context.allow_appends(team.size(), [&team](int pe) { return team.rank_of(pe); });
  slot_for(id) = {.id = id,
                  .pes = pes,
                  .direct_pes = !settings.profile && context.held() == nullptr ? pes : 0,
                  .peers = peers.data(),
                  .context = &context,
                  .team = &team,
                  .owner = 0,
                  .batch_pes = static_cast<unsigned>(open_batches.own.size()),
                  .open_batches = open_batches.own.data(),
                  .relayed_batches = open_batches.relayed};
}

// The segment with .data and .bss, if the executable has one.
const Segment* variables_of(const SymmetricMemory& memory) {
  if (memory.count() <= static_cast<size_t>(SegmentId::first_static)) return nullptr;
  const Segment& segment = memory[SegmentId::first_static];
  return segment.writable() ? &segment : nullptr;
}

}  // namespace

ContextTable::ContextTable(LocalPe& local, Team& world, Context& standard,
                           WeakOrdering* weak_ordering)
    : local_(local), world_(world), weak_ordering_(weak_ordering), world_peers_(bases_of(world)) {
  mapped_table.heap_base = reinterpret_cast<uintptr_t>(local.memory()[SegmentId::heap].base());
  if (const Segment* variables = variables_of(local.memory())) {
    mapped_table.statics_base = reinterpret_cast<uintptr_t>(variables->base());
  }
  publish_limits(local);
  mapped_table.nic_words = 0;
  mapped_table.nic_words_size = local.uses_nic_atomics() ? SIZE_MAX : 0;
  if (weak_ordering != nullptr) standard.hold_operations(*weak_ordering);
  occupy(ContextId::standard, world, standard, world_peers_, local.settings());
}

ContextTable::~ContextTable() { disable(); }

ContextId ContextTable::create(Team& team, Options options) {
  const std::lock_guard lock(mutex_);
  size_t index = context_slots - capacity;
  while (index < context_slots && mapped_table.slots[index].context != nullptr) ++index;
  if (index == context_slots) fail("this PE has ", capacity, " contexts; destroy some first");

  const ContextId id{next_serial++ * context_slots + index};
  const bool has_threads = slot_for(ContextId::standard).context->shared();
  const auto user = has_threads && !options.shared ? ContextUser::one_thread : ContextUser::other;
  Entry made{local_.open_context(options.shared || weak_ordering_ != nullptr, user), {}};
  if (weak_ordering_ != nullptr) made.context->hold_operations(*weak_ordering_);
  if (options.returns_errors) {
    local_.membership().opt_in();
    made.context->return_errors();
    // Disable the mapped route: a dead neighbour stays mapped, and only the slow path notices.
    made.peers.resize(static_cast<size_t>(team.size()));
  } else if (&team != &world_) {
    made.peers = bases_of(team);
  }
  Entry& entry = entries_[id] = std::move(made);
  occupy(id, team, *entry.context, entry.peers.empty() ? world_peers_ : entry.peers,
         local_.settings());
  if (options.of_one_thread && local_.settings().check) slot_for(id).owner = gettid();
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
  local_.set_deadline(shortest);
}

void ContextTable::destroy(ContextId id) {
  close(id);
  const std::lock_guard lock(mutex_);
  if (local_.membership().active()) apply_deadlines();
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

// The deadline stays in force, so that the last barrier does not wait for a silent PE.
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

void ContextTable::publish_limits(const LocalPe& local) {
  const Segment* variables = variables_of(local.memory());
  const auto set = [&](MappedLimits& limits, bool served) {
    limits.heap = served ? local.memory()[SegmentId::heap].size() : 0;
    limits.statics = served && variables != nullptr ? variables->size() : 0;
  };
  const bool is_served = !local.settings().check_blocks &&
                         local.settings().ordering == Ordering::natural &&
                         !needs_tsan_annotations();
  set(mapped_table.for_values, is_served);
  set(mapped_table.for_buffers, is_served && !local.gpus().may_be_used());
}

void ContextTable::disable() noexcept {
  mapped_table.recording = false;
  for (MappedLimits* limits : {&mapped_table.for_values, &mapped_table.for_buffers}) {
    limits->heap = limits->statics = 0;
  }
  for (ContextSlot& slot : mapped_table.slots) {
    // Skip unused slots, so that their pages stay unallocated.
    if (slot.context != nullptr) slot = {};
  }
}

std::vector<PeerBases> ContextTable::bases_of(const Team& team) const {
  const Segment* variables = variables_of(local_.memory());
  std::vector<PeerBases> peers;
  for (int rank = 0; rank < team.size(); ++rank) {
    const int pe = team.world_pe(rank);
    const bool has_variables = variables != nullptr && local_.host_map().same_executable(pe);
    peers.push_back({local_.memory()[SegmentId::heap].bases()[static_cast<size_t>(pe)],
                     has_variables ? variables->bases()[static_cast<size_t>(pe)] : nullptr});
  }
  return peers;
}

// The contexts created on `team`, or on any team if that is null.
std::vector<ContextId> ContextTable::created(const Team* team) {
  const std::lock_guard lock(mutex_);
  std::vector<ContextId> ids;
  for (const auto& [id, entry] : entries_) {
    if (team == nullptr || slot_for(id).team == team) ids.push_back(id);
  }
  return ids;
}

}  // namespace transom
