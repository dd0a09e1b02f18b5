#include "runtime/queues.h"

#include <algorithm>

#include "base/log.h"
#include "pe/local_pe.h"
#include "rma/context.h"

namespace transom {

constinit QueueTable queue_table{};

namespace {

// Never reset, so that a handle from before a finalize stays invalid after a restart.
uintptr_t next_queue_serial = 1;

constinit const std::atomic<bool> no_work = false;

}  // namespace

// A wait during which handlers run: until `done`, or for a round of the team that is `drained`.
class Queues::Serving final : public Task {
 public:
  Serving(Queues& queues, const Team* drained, std::function<bool()> done)
      : queues_(queues), drained_(drained), done_(std::move(done)) {}
  Serving(Queues& queues, const Team* drained, Task* round)
      : queues_(queues), drained_(drained), round_(round) {}

  Status advance() override {
    Lock lock = queues_.lock();
    const bool moved = queues_.serve(drained_);
    if (done_ && done_()) return Status::finished;
    lock = {};
    const Status status = round_ != nullptr ? round_->advance() : Status::waiting;
    return moved ? std::max(status, Status::moved) : status;
  }

  std::string describe() const override {
    if (round_ != nullptr) return round_->describe();
    const std::optional<int> pe = slow_pe();
    return concat(pe ? queues_.local_.host_map().name_of(*pe) : "this PE",
                  " to handle items, which a PE does only in shmemx_queue_push and "
                  "shmemx_queue_drain");
  }

  void review() override {
    if (round_ != nullptr) return round_->review();
    const Lock lock = queues_.lock();
    for (const Queue* queue : queues_.queues_of(nullptr)) {
      if (!queue->is_settled()) queue->team().monitor().check_members();
    }
  }

 private:
  std::optional<int> slow_pe() const {
    const Lock lock = queues_.lock();
    for (const Queue* queue : queues_.queues_of(drained_)) {
      if (const auto rank = queue->unsettled_rank()) return queue->team().world_pe(*rank);
    }
    return std::nullopt;
  }

  Queues& queues_;
  const Team* drained_;
  std::function<bool()> done_;
  Task* round_ = nullptr;
};

Queues::~Queues() { disable(); }

void Queues::disable() noexcept {
  for (QueueTable::Slot& slot : queue_table.slots) {
    // Skip unused slots, so that their pages stay unallocated.
    if (slot.id != QueueId::invalid) slot = {};
  }
}

void Queues::check_outside_handler() const {
  if (in_handler_) fail("a queue's handler made this collective call; make it after the drain");
}

// Takes a slot, or returns the invalid id.
QueueId Queues::free_id() {
  for (size_t index = 0; index < QueueTable::slot_count; ++index) {
    if (queue_table.slots[index].id != QueueId::invalid) continue;
    const QueueId id{next_queue_serial++ * QueueTable::slot_count + index};
    queues_[id] = nullptr;
    return queue_table.slots[index].id = id;
  }
  return QueueId::invalid;
}

QueueId Queues::create(Team& team, size_t item_size, Queue::Handler handler, std::string mistake) {
  Lock guard = lock();
  check_outside_handler();
  if (!context_) context_ = local_.open_context(false);
  queue_table.has_work = &local_.mailbox().has_mail();
  const QueueId id = free_id();
  // The first member names it.
  const uint64_t own_number = static_cast<uint64_t>(local_.pe()) << 32 | ++created_;
  guard = {};

  if (item_size == 0 || item_size > max_item_size) {
    mistake = concat("item_size is ", item_size, "; use 1 to ", max_item_size, " bytes");
  } else if (id == QueueId::invalid) {
    mistake = concat("this PE has ", QueueTable::slot_count, " queues; destroy some first");
  }
  const uint64_t mistaken = mistake.empty() ? 0 : ~static_cast<uint64_t>(team.rank());
  std::array<uint64_t, 4> votes{team.rank() == 0 ? own_number : 0, item_size, ~item_size, mistaken};
  team.begin({Routine("shmemx_queue_create").hash});
  team.wait(team.agree_on_max(votes));
  const auto [number, largest, smallest_complement, first_mistaken] = votes;

  guard = lock();
  if (first_mistaken != 0 || largest != ~smallest_complement) {
    if (id != QueueId::invalid) erase(id);
    if (first_mistaken != 0) throw Refusal(mistake, first_mistaken == mistaken);
    throw Refusal(concat("item_size differs between PEs, from ", ~smallest_complement, " to ",
                         largest, "; every PE must pass the same size"),
                  team.rank() == 0);
  }
  Queue& queue = *(queues_[id] = std::make_unique<Queue>(team, *context_, local_.mailbox(), number,
                                                         item_size, std::move(handler)));
  by_number_[number] = &queue;
  const unsigned pes = concurrent_ ? 0 : static_cast<unsigned>(team.size());
  queue_table.slot_for(id) = {.id = id,
                              .pes = pes,
                              .direct_pes = local_.settings().profile ? 0 : pes,
                              .item_size = static_cast<unsigned>(item_size),
                              .rooms = queue.rooms(),
                              .team = &team};
  guard = {};
  team.wait(team.sync());  // nobody pushes to a member that has no inbox yet
  return id;
}

Queue& Queues::find(QueueId id) {
  if (id == QueueId::invalid) {
    fail("the queue is SHMEMX_QUEUE_INVALID; check the result of shmemx_queue_create");
  }
  const auto found = queues_.find(id);
  if (found == queues_.end() || !found->second) {
    fail("the queue is not valid; it or its team was destroyed, or it was never created");
  }
  return *found->second;
}

Queue& Queues::find_for_collective(QueueId id) {
  const Lock guard = lock();
  check_outside_handler();
  return find(id);
}

Team& Queues::team_of(QueueId id) {
  const Lock guard = lock();
  return find(id).team();
}

std::vector<Queue*> Queues::queues_of(const Team* team) const {
  std::vector<Queue*> found;
  for (const auto& [number, queue] : by_number_) {
    if (team == nullptr || &queue->team() == team) found.push_back(queue);
  }
  return found;
}

void Queues::push(QueueId id, const void* item, int rank) {
  Lock guard = lock();
  Queue& queue = find(id);
  const bool filled = queue.push(item, rank);
  if (in_handler_ || (!filled && !local_.mailbox().has_mail())) return;
  if (filled) local_.progress().serve_between_batches();
  serve(nullptr);
  if (!queue.has_backlog(rank)) return;
  guard = {};
  Serving serving(*this, nullptr, [&] { return !queue.has_backlog(rank); });
  wait_for(local_.progress(), serving);
}

// Returns whether anything moved. The caller has the lock.
bool Queues::serve(const Team* drained) {
  std::vector<Delivery> mail = local_.mailbox().take();
  for (Delivery& delivery : mail) {
    const auto queue = by_number_.find(QueueTag::queue(delivery.tag));
    if (queue != by_number_.end()) queue->second->take(std::move(delivery));
  }
  const char* call = current_call;
  const std::atomic<bool>* has_work = std::exchange(queue_table.has_work, &no_work);
  in_handler_ = true;
  bool handled = false;
  for (const auto& [number, queue] : by_number_) handled |= queue->handle();
  in_handler_ = false;
  queue_table.has_work = has_work;
  current_call = call;
  // As long as items arrive, their handlers may fill the buffers further.
  for (const auto& [number, queue] : by_number_) {
    if (&queue->team() == drained && !handled) queue->flush();
  }
  return handled || !mail.empty();
}

void Queues::drain(QueueId id) {
  Queue& queue = find_for_collective(id);
  drain(queue.team(), {mix_in(Routine("shmemx_queue_drain").hash, queue.number())});
}

// Each member votes once its own items are handled, on whether it has pushed since its last vote.
// If none has, then there was a moment between the two votes when no item was left anywhere.
void Queues::drain(Team& team, const CollectiveCall& call) {
  // A member may have to push more before it starts a nonblocking collective that is open here.
  Serving earlier(*this, &team, [&] { return team.is_idle(); });
  if (!team.is_idle()) wait_for(local_.progress(), earlier);
  team.begin(call);
  Lock guard = lock();
  const std::vector<Queue*> queues = queues_of(&team);
  guard = {};
  for (bool first = true;; first = false) {
    std::array<uint64_t, 1> pushed{first ? 1U : 0U};
    Serving settling(*this, &team, [&] {
      if (!std::ranges::all_of(queues, &Queue::is_settled)) return false;
      if (std::ranges::count_if(queues, &Queue::take_pushed) != 0) pushed[0] = 1;
      return true;
    });
    wait_for(local_.progress(), settling);
    const Async<> round = team.agree_on_max(pushed);
    Serving voting(*this, &team, round.task());
    wait_for(local_.progress(), voting);
    if (pushed[0] == 0) break;
  }
  guard = lock();
  std::ranges::for_each(queues, &Queue::end_drain);
}

void Queues::destroy(QueueId id) {
  Queue& queue = find_for_collective(id);
  drain(queue.team(), {mix_in(Routine("shmemx_queue_destroy").hash, queue.number())});
  const Lock guard = lock();
  if (!queue.is_settled()) {
    fail(
        "another thread, or a handler of another team's queue, has pushed to the queue meanwhile; "
        "drain that queue first");
  }
  erase(id);
}

void Queues::erase(QueueId id) {
  if (const Queue* queue = queues_[id].get()) {
    by_number_.erase(queue->number());
    // After a failure it may not have been drained, and what still comes for it is dropped.
    if (!local_.membership().any_failed()) local_.mailbox().close(queue->number());
  }
  queue_table.slot_for(id) = {};
  queues_.erase(id);
}

void Queues::check_drained(const Team* team) {
  const Lock guard = lock();
  check_outside_handler();
  if (std::ranges::all_of(queues_of(team), &Queue::is_settled)) return;
  if (!local_.membership().any_failed()) {
    fail(
        "this PE has pushed items to a queue that are not handled yet, and would be lost; call "
        "shmemx_queue_drain or shmemx_queue_destroy first");
  }
  FirstError().attempt([&] { context_->finish(); });  // the buffers are about to be freed
  log_line(local_.pe(), concat(current_call,
                               ": a PE has failed, and items that this PE has pushed "
                               "to a queue are lost"));
}

void Queues::leave() {
  check_drained(nullptr);
  // Afterwards no peer answers.
  if (context_) FirstError().attempt([&] { context_->quiet(); });
}

void Queues::destroy_all_of(const Team& team) {
  check_drained(&team);
  const Lock guard = lock();
  for (auto next = queues_.begin(); next != queues_.end();) {
    const auto& [id, queue] = *next++;
    if (queue && &queue->team() == &team) erase(id);
  }
}

}  // namespace transom
