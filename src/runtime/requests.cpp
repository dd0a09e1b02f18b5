#include "runtime/requests.h"

#include <algorithm>

#include "pe/local_pe.h"
#include "runtime/polling.h"

namespace transom {
namespace {

// Never reset, so that a handle from before a finalize stays invalid after a restart.
uintptr_t last_request_id = 0;

}  // namespace

Requests::Requests(LocalPe& local) : local_(local), progress_(local.progress()) {
  progress_.background().set_work(this);
}

Requests::~Requests() { progress_.background().set_work(nullptr); }

RequestId Requests::start(Group& group, const CollectiveCall& call, Arrays arrays,
                          Start collective) {
  local_.channels().lock_rings();
  const uint64_t number = group.queue_call();
  std::unique_lock lock(mutex_);
  const RequestId id{++last_request_id};
  Request& request =
      open_.emplace(id, Request{group, call, arrays, std::move(collective), number}).first->second;
  progress_.background().add();
  started_.push_back(&request);
  has_started_ = true;
  lock.unlock();

  // To wake the progress thread takes longer than a short collective. Its messages leave now, and
  // if it has only one step, the peers' messages need nobody to wait for them.
  constexpr size_t longest_short = 8 * KiB;
  // Nor would it help a program that has taken to waiting right away, unless the work is long.
  constexpr size_t longest_awaited = 512 * KiB;
  const bool is_short = call.size <= longest_short;
  if (is_short) progress_.background().advance();
  if (group.has_completed(number)) return id;
  const bool needs_thread = !is_short || !group.layout().is_flat();
  const bool is_awaited = prompt_waits_ >= 2 && call.size <= longest_awaited;
  progress_.announce_background(needs_thread && !is_awaited);
  if (needs_thread) request.started = Clock::now();
  return id;
}

Requests::Outcome Requests::test(RequestId id) {
  const Request& request = find(id);
  prompt_waits_ = 0;
  const auto is_complete = [&] { return request.group.has_completed(request.number); };
  if (!is_complete()) {
    poll_failed(progress_, &request,
                [&] { return request.group.monitor().describe_wait(is_complete); });
  }
  if (!is_complete()) return Outcome::pending;
  end_polling(&request);
  return close(id, request);
}

Requests::Outcome Requests::wait(RequestId id) {
  const Request& request = find(id);
  if (request.started) {
    const bool is_prompt = Clock::now() - *request.started < std::chrono::microseconds(10);
    prompt_waits_ = is_prompt ? std::min(prompt_waits_ + 1, 2U) : 0;
  }
  request.group.await(request.number);
  return close(id, request);
}

void Requests::finish_with(std::span<const std::byte> block) {
  const auto is_inside = [&](const void* array) {
    return overlap(array, 1, block.data(), block.size());
  };
  const char* user = nullptr;
  const auto is_unused = [&] {
    const std::lock_guard lock(mutex_);
    return std::ranges::none_of(open_, [&](const auto& entry) {
      const Request& request = entry.second;
      user = request.call.name;
      return std::ranges::any_of(request.arrays, is_inside) &&
             !request.group.has_completed(request.number);
    });
  };
  wait_until(progress_, is_unused, [&] { return concat(user, ", which uses the block"); });
}

void Requests::check_none_open(const Group* group) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, request] : open_) {
    if (group != nullptr && &request.group != group) continue;
    fail("the request of ", request.call.name, " on ", request.group.monitor().name(),
         " is still open; complete each request first, with shmemx_req_wait");
  }
}

Requests::Request& Requests::find(RequestId id) {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(id);
  if (found == open_.end()) {
    fail(
        "the request is not open: it was completed through a copy of its handle, or never started; "
        "pass the handle that a nonblocking collective has set");
  }
  return found->second;
}

Requests::Outcome Requests::close(RequestId id, const Request& request) {
  const Outcome outcome = request.member_failed ? Outcome::member_failed : Outcome::complete;
  const std::lock_guard lock(mutex_);
  open_.erase(id);
  return outcome;
}

bool Requests::advance() noexcept {
  if (has_started_) {
    const std::lock_guard lock(mutex_);
    has_started_ = false;
    for (Request* request : started_) {
      const auto queue = std::ranges::find(queues_, &request->group, [](const Queue& each) {
        return &each.requests.front()->group;
      });
      (queue != queues_.end() ? *queue : queues_.emplace_back()).requests.push_back(request);
    }
    started_.clear();
  }
  bool moved = false;
  queues_.remove_if([&](Queue& queue) {
    moved |= advance(queue);
    return queue.requests.empty();
  });
  return moved;
}

// Returns whether anything moved. Once a request is complete, the program may destroy its team.
bool Requests::advance(Queue& queue) {
  Request& request = *queue.requests.front();
  if (request.start == nullptr) return false;
  try {
    const Task::Status status = advance_first(queue);
    if (status != Task::Status::finished) return status != Task::Status::waiting;
  } catch (const std::exception& error) {
    request.member_failed = request.group.monitor().failed_member().has_value();
    if (!request.member_failed) {
      // It stays first and never completes, and so every wait for it reports the job's end.
      request.start = nullptr;
      local_.report_failure(concat(request.call.name, ": ", error.what()));
      return false;
    }
  }
  queue.running.reset();
  queue.requests.pop_front();
  progress_.background().remove();
  request.group.finish_queued();
  return true;
}

Task::Status Requests::advance_first(Queue& queue) {
  const Request& request = *queue.requests.front();
  if (!queue.running) {
    request.group.begin_queued(request.call);
    queue.running.emplace(request.start(request.group));
    queue.next_review = {};
  }
  Task* task = queue.running->task();
  const Task::Status status = task == nullptr ? Task::Status::finished : task->advance();
  if (status != Task::Status::waiting) {
    queue.next_review = {};
    return status;
  }
  // Nobody may be waiting for it, so it looks for a mismatch or a failed member by itself.
  const auto now = Clock::now();
  if (now < queue.next_review) return status;
  if (queue.next_review != Clock::time_point{}) task->review();
  queue.next_review = now + std::chrono::milliseconds(1);
  return status;
}

}  // namespace transom
