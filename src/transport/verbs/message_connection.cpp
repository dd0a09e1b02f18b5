#include "transport/verbs/message_connection.h"

#include <arpa/inet.h>

#include <algorithm>

#include "memory/mapping.h"

namespace transom::verbs {

// In a message's immediate data, above the count of credits.
constexpr uint32_t only_credits = 1U << 31;

MessageConnection::MessageConnection(MessageWorker& worker, Receiver& receiver, unsigned rails,
                                     unsigned slots)
    : worker_(worker), receiver_(receiver), counters_(worker.rails().front().counters()) {
  limits_.rails = rails;
  for (unsigned i = 0; i < rails; ++i) {
    const Rail& rail = worker.rails()[i];
    const unsigned jobs = worker.slots_per_peer() + worker.most_notices() + MessageWorker::own_jobs;
    const unsigned requests_of_a_job = rail.quirks().single_packet_tail ? 2 : 1;  // see post_part()
    const unsigned receives = i == 0 ? slots : worker.most_notices();
    QueuePair pair(rail, worker.completions(i),
                   requests_of_a_job * std::min(jobs, rail.settings().queue_depth), receives);
    const uint32_t number = pair.number();
    const unsigned depth = std::max(pair.depth() / requests_of_a_job, 1U);
    queues_.push_back({std::move(pair), number, depth, Ring<Job>(jobs)});
  }
  // Last, since these have a substitute.
  receive_slots_ = pin_slots(slots);
  slots_ = receive_slots_.size() / MessageWorker::slot_size;
  for (unsigned i = 0; i < rails; ++i) {
    QueuePairAddress address = queues_[i].pair->address();
    if (i == 0) address.receives = slots_;
    set_address_on_rail(address_, i, address);
    for (unsigned index = 0; index < address.receives; ++index) {
      if (const int error = post_receive(i, index))
        worker.rails()[i].fail_to("post a receive", error);
    }
  }
}

std::span<std::byte> MessageConnection::pin_slots(unsigned wanted) {
  try {
    memory_ = map_private(wanted * MessageWorker::slot_size);
    registration_ =
        worker_.rails().front().register_memory(memory_.range(), IBV_ACCESS_LOCAL_WRITE);
    return memory_.range();
  } catch (const Error&) {
    const std::span spare = worker_.take_spare_receive_slots();
    if (spare.empty()) throw;
    return spare;
  }
}

// The other rails receive only notices, which need no memory.
std::span<std::byte> MessageConnection::slot(unsigned rail, uint64_t index) const {
  if (rail != 0) return {};
  return receive_slots_.subspan(index * MessageWorker::slot_size, MessageWorker::slot_size);
}

int MessageConnection::post_receive(unsigned rail, uint64_t index) noexcept {
  const LocalKey key = registration_ ? LocalKey{registration_->lkey} : worker_.slot_key();
  return queues_[rail].pair->post_receive(index, slot(rail, index), key);
}

MessageConnection::~MessageConnection() {
  worker_.dismiss();
  for (unsigned i = 0; i < limits_.rails && serial_ != 0; ++i)
    worker_.route_completions(i, queues_[i].number, nullptr);
}

void MessageConnection::connect(const ConnectionAddress& peer, const RemotePlace& flush_words) {
  flush_words_ = flush_words;
  credits_ = address_on_rail(peer, 0).receives - 1;
  for (unsigned i = 0; i < limits_.rails; ++i) {
    queues_[i].pair->connect(address_on_rail(peer, i));
    limits_.max_transfer = std::min(limits_.max_transfer, queues_[i].pair->max_message());
  }
}

void MessageConnection::start() {
  serial_ = worker_.next_serial();
  for (unsigned i = 0; i < limits_.rails; ++i)
    worker_.route_completions(i, queues_[i].number, this);
}

size_t MessageConnection::send(std::span<const iovec> parts) {
  if (closed_) return 0;
  const size_t room =
      std::min({MessageWorker::slot_size, limits_.max_transfer, queues_[0].pair->max_tail()});
  size_t sent = 0;
  size_t used = 0;  // bytes already copied from parts[0]
  while (!parts.empty() && !closed_) {
    if ((lacks_credits_ = credits_ <= jobs_without_credit_)) break;
    std::byte* slot = worker_.take_slot(slots_held_);
    if (slot == nullptr) {
      worker_.await_slot(*this);
      break;
    }
    ++slots_held_;
    size_t filled = 0;
    while (filled < room && !parts.empty()) {
      const size_t count = std::min(room - filled, parts[0].iov_len - used);
      std::copy_n(static_cast<const std::byte*>(parts[0].iov_base) + used, count, slot + filled);
      filled += count;
      used += count;
      if (used == parts[0].iov_len) {
        parts = parts.subspan(1);
        used = 0;
      }
    }
    WorkRequest request(IBV_WR_SEND_WITH_IMM, slot, filled, worker_.slot_key());
    if (filled <= queues_[0].pair->max_inline()) request.send.send_flags = IBV_SEND_INLINE;
    enqueue(queues_[0], {.request = request, .slot = slot, .needs_credit = true});
    sent += filled;
  }
  return sent;
}

bool MessageConnection::probe(unsigned rail, Completion& completion) {
  if (flush_words_.address == 0) return false;
  completion = {.pending = 1};
  Job job{{IBV_WR_RDMA_READ, worker_.any_byte() + 1, 1, worker_.slot_key(rail)}, &completion};
  job.request.at(flush_words_.address, flush_words_.keys[rail]);
  closed_ ? finish(job, true) : enqueue_first(queues_[rail], job);
  return true;
}

Posted MessageConnection::post(const RdmaRequest& request) {
  const bool put = request.kind == RdmaRequest::Kind::put;
  WorkRequest work(put ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_READ, request.local.data(),
                   request.local.size(), request.region->local_key(request.rail));
  if (put) work.send.imm_data = htonl(request.notice);
  work.at(request.remote.address, request.remote.keys[request.rail]);
  submit(request.rail, work, *request.completion);
  return {request.local.size(), true};
}

void MessageConnection::submit(unsigned rail, const WorkRequest& request,
                               Completion& completion) noexcept {
  completion = {.pending = 1};
  enqueue(queues_[rail],
          {.request = request,
           .completion = &completion,
           .needs_credit = rail == 0 && request.send.opcode == IBV_WR_RDMA_WRITE_WITH_IMM});
}

void MessageConnection::enqueue(RailQueue& queue, const Job& job) noexcept {
  if (closed_) return finish(job, true);
  queue.jobs.push(job);
  if (job.needs_credit) ++jobs_without_credit_;
  post_waiting(queue);
}

// It goes before the jobs that wait for credits, as the peer's may be doing too.
void MessageConnection::enqueue_first(RailQueue& queue, const Job& job) noexcept {
  queue.jobs.push(job);
  for (size_t i = queue.jobs.size() - 1; i > queue.posted; --i) {
    std::swap(queue.jobs[i], queue.jobs[i - 1]);
  }
  post_waiting(queue);
}

void MessageConnection::post_waiting(RailQueue& queue) noexcept {
  while (queue.posted < queue.jobs.size() && queue.posted < queue.depth && !queue.in_parts) {
    Job& job = queue.jobs[queue.posted];
    WorkRequest& request = job.request;
    if (job.needs_credit) {
      if (credits_ == 0) return;
      --credits_;
      --jobs_without_credit_;
      job.needs_credit = false;
    }
    if (request.send.opcode == IBV_WR_SEND_WITH_IMM) {
      request.send.imm_data =
          htonl(std::exchange(credits_owed_, 0) | (job.slot == nullptr ? only_credits : 0));
    }
    if (request.send.opcode == IBV_WR_BIND_MW && queue.posted > 0 &&
        queue.pair->quirks().bind_needs_empty_queue) {
      return;
    }
    const bool too_long = request.send.opcode == IBV_WR_RDMA_WRITE_WITH_IMM &&
                          request.buffer.length > queue.pair->max_tail();
    if (const int error = too_long ? post_part(queue, request) : post(queue, request, send_id)) {
      return fail_connection(queue.pair->explain_refusal(error), Fault::local);
    }
    ++queue.posted;
  }
}

int MessageConnection::post(RailQueue& queue, WorkRequest request, uint64_t id) noexcept {
  request.send.wr_id = id;
  if (id == send_id) request.send.send_flags |= IBV_SEND_SIGNALED;
  if (const int error = queue.pair->post(request.linked())) return error;
  counters_.add(Counter::work_requests);
  counters_.add(Counter::verbs_bytes, request.buffer.length);
  return 0;
}

// Posts a multi-packet write and a one-packet tail, and leaves the rest in `write`. The last tail
// carries the notice.
int MessageConnection::post_part(RailQueue& queue, WorkRequest& write) noexcept {
  const WorkRequest lead = write.split_off(queue.pair->next_write(write.buffer.length));
  if (const int error = post(queue, lead, unsignalled_id)) return error;
  const bool more = write.buffer.length > queue.pair->max_tail();
  const int error = post(queue, more ? write.split_off(queue.pair->max_tail()) : write, send_id);
  queue.in_parts = more && error == 0;
  return error;
}

void MessageConnection::complete(unsigned rail, ibv_wc_status status) {
  RailQueue& queue = queues_[rail];
  if (queue.posted == 0) return;  // the queue pair was halted
  counters_.add(Counter::completions);
  const bool unfinished = --queue.posted == 0 && std::exchange(queue.in_parts, false);
  if (!unfinished || status != IBV_WC_SUCCESS || closed_) {
    finish(queue.jobs.front(), unfinished || status != IBV_WC_SUCCESS);
    queue.jobs.pop();
  }
  if (status != IBV_WC_SUCCESS) lose(rail, status);
  post_waiting(queue);
  return_credits();
}

void MessageConnection::finish(const Job& job, bool failed) noexcept {
  if (job.completion != nullptr) {
    *job.completion = {.pending = 0, .failed = failed};
  } else if (job.slot != nullptr) {
    worker_.return_slot(job.slot);
    --slots_held_;
  } else {
    returns_credits_ = false;
  }
}

void MessageConnection::lose(unsigned rail, ibv_wc_status status) {
  if (!closed_)
    fail_connection(queues_[rail].pair->explain(status), queues_[rail].pair->fault_of(status));
}

void MessageConnection::receive(unsigned rail, const ibv_wc& completion) {
  if (closed_) return;
  const uint32_t immediate = ntohl(completion.imm_data);
  const bool is_notice = completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM;
  const bool has_data = !is_notice && (immediate & only_credits) == 0;
  if (is_notice) receiver_.noticed(immediate);
  if (has_data) {
    take_credits(immediate);
    if (!closed_) receiver_.receive(slot(rail, completion.wr_id).first(completion.byte_len));
  }
  if (closed_) return;
  if (const int error = post_receive(rail, completion.wr_id)) {
    return fail_connection(queues_[rail].pair->explain_refusal(error), Fault::local);
  }
  // Only now, since their use can bring the next such message.
  if (!is_notice && !has_data) return take_credits(immediate & ~only_credits);
  if (rail == 0) ++credits_owed_;
  return_credits();
}

void MessageConnection::take_credits(unsigned count) {
  if (count == 0) return;
  credits_ += count;
  post_waiting(queues_[0]);
  if (std::exchange(lacks_credits_, false)) writable();
}

void MessageConnection::return_credits() noexcept {
  if (2 * credits_owed_ < slots_ || returns_credits_ || closed_) return;
  returns_credits_ = true;
  // It has a byte, since Soft-RoCE mishandles an empty request behind a READ.
  enqueue_first(queues_[0], {{IBV_WR_SEND_WITH_IMM, worker_.any_byte(), 1, worker_.slot_key()}});
}

void MessageConnection::writable() {
  if (!closed_) receiver_.writable();
}

void MessageConnection::fail_connection(const std::string& cause, Fault fault) noexcept {
  close(Closing::by_polling);
  receiver_.closed(cause, fault);
}

// The queue pairs are kept, so that posted requests still complete. Only then are their buffers
// safe to reuse.
void MessageConnection::close(Closing closing) noexcept {
  const bool at_once = closing == Closing::at_once;
  if (std::exchange(closed_, true) && !at_once) return;
  for (RailQueue& queue : queues_) drop(queue, at_once || !queue.pair->enter_error_state());
}

// Fails the jobs that are not posted, or all jobs with `halt`. The queue pair is destroyed only if
// it cannot be halted, because its bound windows should be destroyed first.
void MessageConnection::drop(RailQueue& queue, bool halt) noexcept {
  if (halt) {
    if (queue.pair && !queue.pair->halt()) queue.pair.reset();
    queue.posted = 0;
  }
  for (; queue.jobs.size() > queue.posted; queue.jobs.pop_back()) finish(queue.jobs.back(), true);
}

}  // namespace transom::verbs
