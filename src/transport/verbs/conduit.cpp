#include "transport/verbs/conduit.h"

#include <arpa/inet.h>

#include <algorithm>

namespace transom::verbs {

VerbsConduit::VerbsConduit(Switchboard& switchboard, unsigned rails)
    : switchboard_(switchboard), counters_(switchboard.rails().front().counters()) {
  for (unsigned i = 0; i < rails; ++i) {
    const Rail& rail = switchboard.rails()[i];
    const unsigned jobs = switchboard.slots_per_peer() + 2 * rail.settings().staging_depth;
    const unsigned requests_of_a_job = rail.port().is_soft_roce() ? 2 : 1;  // see post_part()
    QueuePair pair(rail, switchboard.completions(i),
                   requests_of_a_job * std::min(jobs, rail.settings().queue_depth),
                   switchboard.receives(i));
    const uint32_t number = pair.number();
    const unsigned depth = std::max(pair.depth() / requests_of_a_job, 1U);
    lines_.push_back({std::move(pair), number, depth, Ring<Job>(jobs)});
  }
  for (unsigned i = 0; i < rails; ++i) switchboard.direct(i, lines_[i].number, this);
}

VerbsConduit::~VerbsConduit() {
  for (unsigned i = 0; i < rails(); ++i) switchboard_.direct(i, lines_[i].number, nullptr);
}

Endpoints VerbsConduit::endpoints() const {
  if (cut_) fail("the connection was cut");
  Endpoints ours{.rails = rails()};
  for (unsigned i = 0; i < rails(); ++i) ours.on[i] = lines_[i].pair->endpoint();
  return ours;
}

void VerbsConduit::connect(const Endpoints& peer) {
  if (cut_ || std::exchange(connected_, true)) return;
  try {
    for (unsigned i = 0; i < rails(); ++i) {
      lines_[i].pair->connect(peer.on[i]);
      max_transfer_ = std::min(max_transfer_, lines_[i].pair->max_message());
    }
  } catch (const Error& error) {
    close(error.what());  // a queue pair that is half set up takes requests and never sends them
    throw;
  }
}

size_t VerbsConduit::send(std::span<const iovec> parts) {
  if (cut_) return 0;
  const size_t room = std::min({Switchboard::slot_size, max_transfer_, lines_[0].pair->max_tail()});
  size_t sent = 0;
  size_t used = 0;  // of the first part
  while (!parts.empty() && !cut_) {
    std::byte* slot =
        slots_held_ < switchboard_.slots_per_peer() ? switchboard_.take_slot() : nullptr;
    if (slot == nullptr) {
      switchboard_.await_slot(*this);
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
    WorkRequest request(IBV_WR_SEND, slot, filled, switchboard_.slot_key());
    if (filled <= lines_[0].pair->max_inline()) request.send.send_flags = IBV_SEND_INLINE;
    enqueue(lines_[0], {.request = request, .slot = slot});
    sent += filled;
  }
  return sent;
}

void VerbsConduit::read(std::span<std::byte> to, const Region& region, const LentPlace& from,
                        Step& step) noexcept {
  WorkRequest request(IBV_WR_RDMA_READ, to.data(), to.size(), region.local_key(from.rail));
  submit(from.rail, request.at(from.address, from.key), step);
}

void VerbsConduit::write(const LentPlace& to, std::span<const std::byte> from, const Region& region,
                         uint32_t notice, Step& step) noexcept {
  WorkRequest request(IBV_WR_RDMA_WRITE_WITH_IMM, from.data(), from.size(),
                      region.local_key(to.rail));
  request.send.imm_data = htonl(notice);
  submit(to.rail, request.at(to.address, to.key), step);
}

void VerbsConduit::submit(unsigned rail, const WorkRequest& request, Step& step) noexcept {
  step = {.pending = true};
  enqueue(lines_[rail], {.request = request, .step = &step});
}

void VerbsConduit::enqueue(Line& line, const Job& job) noexcept {
  if (cut_) return finish(job, true);
  line.jobs.push(job);
  post_waiting(line);
}

void VerbsConduit::post_waiting(Line& line) noexcept {
  while (line.posted < line.jobs.size() && line.posted < line.depth && !line.in_parts) {
    WorkRequest& request = line.jobs[line.posted].request;
    // When Soft-RoCE sends a request again it repeats the binds behind it too, and those then fail.
    if (request.send.opcode == IBV_WR_BIND_MW && line.posted > 0 &&
        line.pair->rail().port().is_soft_roce()) {
      return;
    }
    const bool too_long = request.send.opcode == IBV_WR_RDMA_WRITE_WITH_IMM &&
                          request.buffer.length > line.pair->max_tail();
    if (const int error = too_long ? post_part(line, request) : post(line, request, send_id)) {
      return close(line.pair->explain_refusal(error));
    }
    ++line.posted;
  }
}

int VerbsConduit::post(Line& line, WorkRequest request, uint64_t id) noexcept {
  request.send.wr_id = id;
  if (id == send_id) request.send.send_flags |= IBV_SEND_SIGNALED;
  if (const int error = line.pair->post(request.linked())) return error;
  counters_.add(Counter::work_requests);
  counters_.add(Counter::verbs_bytes, request.buffer.length);
  return 0;
}

// Posts a lead and a tail, and leaves the rest in `write`. The notice goes with the last tail.
int VerbsConduit::post_part(Line& line, WorkRequest& write) noexcept {
  const WorkRequest lead = write.split_off(line.pair->next_write(write.buffer.length));
  if (const int error = post(line, lead, lead_id)) return error;
  const bool more = write.buffer.length > line.pair->max_tail();
  const int error = post(line, more ? write.split_off(line.pair->max_tail()) : write, send_id);
  line.in_parts = more && error == 0;
  return error;
}

void VerbsConduit::complete(unsigned rail, ibv_wc_status status) {
  Line& line = lines_[rail];
  if (line.posted == 0) return;  // its queue pair was halted
  counters_.add(Counter::completions);
  const bool unfinished = --line.posted == 0 && std::exchange(line.in_parts, false);
  if (!unfinished || status != IBV_WC_SUCCESS || cut_) {
    finish(line.jobs.front(), unfinished || status != IBV_WC_SUCCESS);
    line.jobs.pop();
  }
  if (status != IBV_WC_SUCCESS) lose(rail, status);
  post_waiting(line);
}

void VerbsConduit::finish(const Job& job, bool failed) noexcept {
  if (job.step != nullptr) {
    *job.step = {.pending = false, .failed = failed};
  } else {
    switchboard_.return_slot(job.slot);
    --slots_held_;
  }
}

void VerbsConduit::lose(unsigned rail, ibv_wc_status status) {
  if (!cut_) close(lines_[rail].pair->explain(status));
}

void VerbsConduit::deliver(std::span<const std::byte> bytes) {
  if (!cut_) receiver().receive(bytes);
}

void VerbsConduit::notice(uint32_t notice) {
  if (!cut_) receiver().noticed(notice);
}

void VerbsConduit::writable() {
  if (!cut_) receiver().writable();
}

void VerbsConduit::close(const std::string& cause) noexcept {
  cut();
  receiver().closed(cause);
}

// The queue pairs stay, so that what the NIC holds comes back as completions: only then are its
// buffers safe, and the shared receive queue loses no slot.
void VerbsConduit::cut() noexcept {
  if (std::exchange(cut_, true)) return;
  for (Line& line : lines_) drop(line, !line.pair->break_off());
}

void VerbsConduit::abort() noexcept {
  cut_ = true;
  for (Line& line : lines_) drop(line, true);
}

// Fails the jobs that the NIC does not hold, which is all of them once the queue pair has halted.
// It is destroyed only as a last resort: windows that are bound to it should go first.
void VerbsConduit::drop(Line& line, bool halt) noexcept {
  if (halt) {
    if (line.pair && !line.pair->halt()) line.pair.reset();
    line.posted = 0;
  }
  for (; line.jobs.size() > line.posted; line.jobs.pop_back()) finish(line.jobs.back(), true);
}

}  // namespace transom::verbs
