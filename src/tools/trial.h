// One trial of one feature, as one of its two PEs sees it. The two talk through the bootstrap, so
// that they agree on the outcome however broken the NIC is.
#pragma once

#include <sched.h>

#include <functional>
#include <span>
#include <string>

#include "bootstrap/bootstrap.h"
#include "tools/check_plan.h"
#include "tools/timing.h"
#include "transport/transport.h"

namespace transom {

struct TrialOutcome {
  // Of the two PEs' verdicts, the later one in this list counts.
  enum class Verdict : uint8_t { passed, timed_out, absent, failed };

  Verdict verdict = Verdict::passed;
  double microseconds = 0;  // of one operation, if it was timed
  std::string note{};

  bool has_failed() const { return verdict == Verdict::timed_out || verdict == Verdict::failed; }
};

// Ends a trial of something that the NIC does not have, and that jobs do without.
class FeatureAbsent : public Error {
 public:
  using Error::Error;
};

class Trial {
 public:
  struct Role {
    int partner = -1;  // none: this PE only takes part in the exchanges
    bool is_origin = false;
    size_t pair = 0;  // among those that run at once
    bool has_windows = false;
    Clock::duration span = usual_timing_span;
  };

  Trial(Bootstrap& bootstrap, const Settings& settings, const Role& role)
      : bootstrap_(bootstrap), settings_(settings), role_(role) {}

  // Collective. Calls `steps` if this PE has a partner, and returns this PE's half of the outcome.
  TrialOutcome run(const std::function<TrialOutcome()>& steps);

  const Settings& settings() const { return settings_; }
  const Role& role() const { return role_; }
  bool is_origin() const { return role_.is_origin; }

  // Returns what the partner has passed. Ends the trial if the partner has ended it.
  template <class Value>
  Value exchange(const Value& mine) {
    static_assert(sizeof(Value) <= sizeof(Card::bytes));
    return load_unaligned<Value>(exchange_bytes(bytes_of(mine)).bytes.data());
  }
  void meet() { exchange(char{}); }

  // Calls `done` until it returns true, for the peer timeout at most.
  template <class Condition>
  void wait(const char* awaited, Condition&& done) const {
    constexpr unsigned spins = 64;
    Clock::time_point start;
    for (unsigned tries = 0; !done(); ++tries) {
      if (tries < spins) continue;
      if (tries == spins) start = Clock::now();
      give_up_if_late(awaited, start);
      sched_yield();
    }
  }

  // For an operation in which both PEs are active. Both call it equally often: `fewest` times, and
  // then as often as fills the role's span.
  template <class Operation>
  Timings repeat(size_t fewest, Operation&& operation) {
    Timings timings;
    while (timings.count() < fewest) timings.add(operation);
    const double span = std::chrono::duration<double, std::micro>(role_.span).count();
    const auto wanted = static_cast<size_t>(span / std::max(timings.median(), 1.0));
    const size_t rounds = std::min(wanted, exchange(wanted));
    while (timings.count() < rounds) timings.add(operation);
    return timings;
  }

 private:
  struct Card {
    bool is_running = false;
    std::array<std::byte, sizeof(ConnectionAddress) + 64> bytes{};
  };

  // Two for each pair, the origin's second. A PE that runs no trial adds nothing to them.
  using Cards = std::array<Card, 2 * most_feature_pairs>;

  Card exchange_bytes(std::span<const std::byte> mine);
  void give_up_if_late(const char* awaited, Clock::time_point start) const;

  Bootstrap& bootstrap_;
  const Settings& settings_;
  Role role_;
};

// Bytes that are never zero, and that a shift by any power of two would change.
void fill_pattern(std::span<std::byte> bytes);
// Throws with the first wrong byte.
void expect_pattern(std::span<const std::byte> bytes);
void expect_zeros(std::span<const std::byte> bytes, const char* complaint);

}  // namespace transom
