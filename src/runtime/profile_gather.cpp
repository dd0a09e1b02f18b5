#include "runtime/profile_gather.h"

#include "runtime/runtime.h"

namespace transom {
namespace {

// The quickest of these round trips is taken; the first makes the connection.
constexpr int clock_questions = 16;

int64_t clock_reading() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

// A PE speaks only when it is asked, so the asker holds one answer at a time.
class ProfileExchange {
 public:
  explicit ProfileExchange(Group& world) : world_(world), messages_(world.messages()) {}

  // By how much that PE's clock is ahead of this one's, to within half a round trip.
  int64_t measure_clock_lead(int pe) {
    int64_t quickest = INT64_MAX;
    int64_t lead = 0;
    for (int question = 0; question < clock_questions; ++question) {
      const int64_t start = clock_reading();
      const auto theirs = ask<int64_t>(pe);
      const int64_t trip = clock_reading() - start;
      if (trip >= quickest) continue;
      quickest = trip;
      lead = theirs - (start + trip / 2);
    }
    return lead;
  }

  void tell_the_time() {
    for (int question = 0; question < clock_questions; ++question) {
      receive(0, {});
      const int64_t now = clock_reading();
      send(0, Ranges::of(&now, sizeof now));
    }
  }

  // The PEs form a binomial tree, so that few pairs are connected. This calls `take` with the
  // encoded profile of each PE below this one, in the order of their numbers.
  void fetch_from_children(const std::function<void(int pe, const std::string&)>& take) {
    const int own = world_.pe();
    for (int distance = 1; distance < world_.size() && (own & distance) == 0; distance *= 2) {
      const int child = own + distance;
      for (int pe = child; pe < std::min(child + distance, world_.size()); ++pe) {
        std::string bytes(ask<size_t>(child), '\0');
        receive(child, Ranges::of(bytes.data(), bytes.size()));
        take(pe, bytes);
      }
    }
  }

  void pass_to_parent(const std::string& bytes) {
    const int parent = world_.pe() & (world_.pe() - 1);
    const size_t size = bytes.size();
    receive(parent, {});
    send(parent, Ranges::of(&size, sizeof size));
    send(parent, Ranges::of(bytes.data(), size));
  }

 private:
  template <class Answer>
  Answer ask(int pe) {
    Answer answer{};
    send(pe, {});
    receive(pe, Ranges::of(&answer, sizeof answer));
    return answer;
  }

  void send(int pe, Ranges from) {
    messages_.send(*messages_.channel(pe), from);
    world_.wait(messages_.complete());
  }

  void receive(int pe, Ranges to) {
    messages_.receive(*messages_.channel(pe), to);
    world_.wait(messages_.complete());
  }

  Group& world_;
  Messages& messages_;
};

JobProfile add_up(ProfileExchange& exchange, const HostMap& host_map, const PeProfile& own,
                  bool traces) {
  std::vector<int64_t> clock_leads(static_cast<size_t>(host_map.hosts()));
  for (int host = 1; traces && host < host_map.hosts(); ++host) {
    clock_leads[static_cast<size_t>(host)] = exchange.measure_clock_lead(host_map.pes_of(host)[0]);
  }
  JobProfile profile(host_map);
  profile.add(0, own);
  exchange.fetch_from_children([&](int pe, const std::string& bytes) {
    profile.add(pe, decode_profile(bytes), clock_leads[static_cast<size_t>(host_map.host_of(pe))]);
  });
  return profile;
}

}  // namespace

std::optional<JobProfile> gather_profile(Runtime& runtime, const PeProfile& own) {
  const HostMap& host_map = runtime.local().host_map();
  const bool traces = runtime.settings().trace;
  Team& world = runtime.teams().world();
  world.begin({Routine("shmem_finalize with a profile").hash});
  ProfileExchange exchange(world);
  if (host_map.pe() == 0) return add_up(exchange, host_map, own, traces);

  if (traces && host_map.pe() == host_map.first_pe_on_this_host()) exchange.tell_the_time();
  exchange.pass_to_parent(encode(own));
  exchange.fetch_from_children(
      [&](int /*pe*/, const std::string& bytes) { exchange.pass_to_parent(bytes); });
  return std::nullopt;
}

}  // namespace transom
