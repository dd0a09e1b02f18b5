#include "runtime/profile_gather.h"

#include "base/log.h"
#include "runtime/runtime.h"

namespace transom {
namespace {

// The start of the block. The encoded profile follows it.
struct ProfileHead {
  int64_t size;
  int64_t question;  // on a host's first PE: how often PE 0 has asked for its time
  int64_t answer;    // on PE 0
};

// The quickest of these round trips is taken; the first makes the connection.
constexpr int64_t clock_questions = 16;

int64_t clock_reading() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

class ProfileExchange {
 public:
  ProfileExchange(Runtime& runtime, ProfileHead& head)
      : local_(runtime.local()), context_(runtime.context()), head_(head) {}

  // By how much that PE's clock is ahead of this one's, to within half a round trip.
  int64_t measure_clock_lead(int pe) {
    int64_t quickest = INT64_MAX;
    int64_t lead = 0;
    for (int64_t question = 1; question <= clock_questions; ++question) {
      __atomic_store_n(&head_.answer, 0, __ATOMIC_SEQ_CST);
      const int64_t start = clock_reading();
      send(head_.question, question, pe);
      const int64_t theirs = await_change(head_.answer, 0);
      const int64_t trip = clock_reading() - start;
      if (trip >= quickest) continue;
      quickest = trip;
      lead = theirs - (start + trip / 2);
    }
    return lead;
  }

  void tell_the_time() {
    for (int64_t question = 0; question < clock_questions;) {
      question = await_change(head_.question, question);
      send(head_.answer, clock_reading(), 0);
    }
  }

  PeProfile fetch(int pe) {
    int64_t size = 0;
    context_.get(&size, address_of(&head_.size), sizeof size, pe, Mode::blocking);
    std::string bytes(static_cast<size_t>(size), '\0');
    context_.get(bytes.data(), address_of(&head_ + 1), bytes.size(), pe, Mode::blocking);
    return decode_profile(bytes);
  }

 private:
  Address address_of(const void* pointer) const { return local_.memory().locate(pointer).value(); }

  void send(const int64_t& word, int64_t value, int pe) {
    context_.put(address_of(&word), &value, sizeof value, pe, Mode::blocking);
    context_.quiet(pe);
  }

  int64_t await_change(const int64_t& word, int64_t old) {
    int64_t value = old;
    // Acquire: pairs with the release of the put's store.
    wait_until(
        local_.progress(),
        [&] {
          if (local_.membership().any_failed()) fail("a PE failed while the clocks were compared");
          return (value = __atomic_load_n(&word, __ATOMIC_ACQUIRE)) != old;
        },
        [] { return std::string("another host's time, for the trace"); });
    return value;
  }

  LocalPe& local_;
  Context& context_;
  ProfileHead& head_;
};

JobProfile add_up(ProfileExchange& exchange, const HostMap& host_map, bool traces) {
  std::vector<int64_t> clock_leads(static_cast<size_t>(host_map.hosts()));
  for (int host = 1; traces && host < host_map.hosts(); ++host) {
    clock_leads[static_cast<size_t>(host)] = exchange.measure_clock_lead(host_map.pes_of(host)[0]);
  }
  JobProfile profile(host_map);
  for (int pe = 0; pe < host_map.pes(); ++pe) {
    profile.add(pe, exchange.fetch(pe), clock_leads[static_cast<size_t>(host_map.host_of(pe))]);
  }
  return profile;
}

}  // namespace

std::optional<JobProfile> gather_profile(Runtime& runtime, const PeProfile& own) {
  const HostMap& host_map = runtime.local().host_map();
  const bool traces = runtime.settings().trace;
  const std::string bytes = encode(own);

  Team& world = runtime.teams().world();
  std::array<uint64_t, 1> largest{bytes.size()};
  world.begin({Routine("shmem_finalize with a profile").hash});
  world.wait(world.agree_on_max(largest));
  Heap& heap = runtime.heap(SegmentId::heap);
  auto* head =
      static_cast<ProfileHead*>(heap.allocate(sizeof(ProfileHead) + largest[0], cache_line, true));
  if (head == nullptr) {
    if (host_map.pe() != 0) return std::nullopt;
    log_line(no_pe, concat("there is no profile: the symmetric heap has no room for its ",
                           Bytes{largest[0]}, "; free some blocks before shmem_finalize"));
    return std::nullopt;
  }
  head->size = static_cast<int64_t>(bytes.size());
  bytes.copy(reinterpret_cast<char*>(head + 1), bytes.size());
  runtime.barrier("shmem_finalize with a profile");

  ProfileExchange exchange(runtime, *head);
  std::optional<JobProfile> profile;
  if (host_map.pe() == 0) {
    profile.emplace(add_up(exchange, host_map, traces));
  } else if (traces && host_map.pe() == host_map.first_pe_on_this_host()) {
    exchange.tell_the_time();
  }
  heap.release(head);
  return profile;
}

}  // namespace transom
