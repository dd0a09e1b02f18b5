// The nonblocking collectives. Those of one team run one after another, in the order of their
// calls, on whichever thread advances the background.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <unordered_map>

#include "collective/group.h"

namespace transom {

class LocalPe;

// An id is never used again, so a stale handle is always caught.
enum class RequestId : uintptr_t { none };

// Any thread may use it, and one at a time a request.
class Requests final : Background::Work, Immovable {
 public:
  using Start = std::function<Async<>(Group&)>;

  explicit Requests(LocalPe& local);
  ~Requests();

  using Arrays = std::array<const void*, 2>;
  RequestId start(Group& group, const CollectiveCall& call, Arrays arrays, Start collective);

  // Unless it is pending, the request is gone afterwards. These throw for an unknown id.
  enum class Outcome : uint8_t { pending, complete, member_failed };
  Outcome test(RequestId id);
  Outcome wait(RequestId id);

  // Waits until no collective uses an array that starts in `block`.
  void finish_with(std::span<const std::byte> block);

  // Throws if the program has yet to complete a request of that group, or with null of any.
  void check_none_open(const Group* group) const;

 private:
  struct Request {
    Group& group;
    CollectiveCall call;
    Arrays arrays;
    Start start;
    uint64_t number;  // of the call
    bool member_failed = false;
    std::optional<Clock::time_point> started{};  // if it may need the progress thread
  };

  // The unfinished requests of one group.
  struct Queue {
    std::deque<Request*> requests;
    std::optional<Async<>> running{};  // the first
    Clock::time_point next_review{};
  };

  bool advance() noexcept override;
  bool advance(Queue& queue);
  static Task::Status advance_first(Queue& queue);
  Request& find(RequestId id);
  Outcome close(RequestId id, const Request& request);

  LocalPe& local_;
  Progress& progress_;

  mutable std::mutex mutex_;  // for these two
  std::unordered_map<RequestId, Request> open_;
  std::vector<Request*> started_;
  std::atomic<bool> has_started_ = false;

  std::atomic<unsigned> prompt_waits_ = 0;  // in a row, that followed their starts at once

  std::list<Queue> queues_;  // for the thread that advances the background
};

}  // namespace transom
