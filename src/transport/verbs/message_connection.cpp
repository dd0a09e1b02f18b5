#include "transport/verbs/message_connection.h"

#include <arpa/inet.h>

#include <algorithm>

namespace transom::verbs {

MessageConnection::MessageConnection(MessageWorker& worker, Receiver& receiver, unsigned rails)
    : worker_(worker), receiver_(receiver), counters_(worker.rails().front().counters()) {
  limits_.rails = rails;
  for (unsigned i = 0; i < rails; ++i) {
    const Rail& rail = worker.rails()[i];
    const unsigned jobs = worker.slots_per_peer() + 2 * rail.settings().staging_depth;
    const unsigned requests_of_a_job = rail.quirks().single_packet_tail ? 2 : 1;  // see post_part()
    QueuePair pair(rail, worker.completions(i),
                   requests_of_a_job * std::min(jobs, rail.settings().queue_depth),
                   worker.receives(i));
    set_address_on_rail(address_, i, pair.address());
    const uint32_t number = pair.number();
    const unsigned depth = std::max(pair.depth() / requests_of_a_job, 1U);
    queues_.push_back({std::move(pair), number, depth, Ring<Job>(jobs)});
  }
}

MessageConnection::~MessageConnection() {
  for (unsigned i = 0; i < limits_.rails && serial_ != 0; ++i)
    worker_.route_completions(i, queues_[i].number, nullptr);
}

void MessageConnection::connect(const ConnectionAddress& peer, const RemotePlace& /*flush_words*/) {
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
    WorkRequest request(IBV_WR_SEND, slot, filled, worker_.slot_key());
    if (filled <= queues_[0].pair->max_inline()) request.send.send_flags = IBV_SEND_INLINE;
    enqueue(queues_[0], {.request = request, .slot = slot});
    sent += filled;
  }
  return sent;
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
  enqueue(queues_[rail], {.request = request, .completion = &completion});
}

void MessageConnection::enqueue(RailQueue& queue, const Job& job) noexcept {
  if (closed_) return finish(job, true);
  queue.jobs.push(job);
  post_waiting(queue);
}

void MessageConnection::post_waiting(RailQueue& queue) noexcept {
  while (queue.posted < queue.jobs.size() && queue.posted < queue.depth && !queue.in_parts) {
    WorkRequest& request = queue.jobs[queue.posted].request;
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
}

void MessageConnection::finish(const Job& job, bool failed) noexcept {
  if (job.completion != nullptr) {
    *job.completion = {.pending = 0, .failed = failed};
  } else {
    worker_.return_slot(job.slot);
    --slots_held_;
  }
}

void MessageConnection::lose(unsigned rail, ibv_wc_status status) {
  if (!closed_)
    fail_connection(queues_[rail].pair->explain(status), queues_[rail].pair->fault_of(status));
}

void MessageConnection::deliver(std::span<const std::byte> bytes) {
  if (!closed_) receiver_.receive(bytes);
}

void MessageConnection::notice(uint32_t notice) {
  if (!closed_) receiver_.noticed(notice);
}

void MessageConnection::writable() {
  if (!closed_) receiver_.writable();
}

void MessageConnection::fail_connection(const std::string& cause, Fault fault) noexcept {
  close(Closing::by_polling);
  receiver_.closed(cause, fault);
}

// The queue pairs are kept, so that posted requests still complete. Only then are their buffers
// safe to reuse, and the shared receive queue loses no slot.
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
