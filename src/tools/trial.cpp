#include "tools/trial.h"

#include <algorithm>

namespace transom {
namespace {

// The partner has the cause.
class PartnerEnded : public std::exception {};

class TimedOut : public Error {
 public:
  using Error::Error;
};

constexpr size_t period = 251;

}  // namespace

TrialOutcome Trial::run(const std::function<TrialOutcome()>& steps) {
  using Verdict = TrialOutcome::Verdict;
  TrialOutcome outcome;
  try {
    if (role_.partner >= 0) outcome = steps();
  } catch (const PartnerEnded&) {
    outcome = {};
  } catch (const TimedOut& error) {
    outcome = {.verdict = Verdict::timed_out, .note = error.what()};
  } catch (const FeatureAbsent& error) {
    outcome = {.verdict = Verdict::absent, .note = error.what()};
  } catch (const Error& error) {
    outcome = {.verdict = Verdict::failed, .note = error.what()};
  }
  // Each exchange of any pair needs every PE.
  while (true) {
    Cards cards{};
    bootstrap_.merge(writable_bytes_of(cards));
    if (std::ranges::none_of(cards, &Card::is_running)) return outcome;
  }
}

Trial::Card Trial::exchange_bytes(std::span<const std::byte> mine) {
  Cards cards{};
  const size_t own = 2 * role_.pair + (role_.is_origin ? 1 : 0);
  cards[own].is_running = true;
  copy_bytes(mine, cards[own].bytes.data());
  bootstrap_.merge(writable_bytes_of(cards));
  if (!cards[own ^ 1].is_running) throw PartnerEnded();
  return cards[own ^ 1];
}

void Trial::give_up_if_late(const char* awaited, Clock::time_point start) const {
  const std::chrono::seconds patience(settings_.peer_timeout);
  if (Clock::now() - start > patience) {
    throw TimedOut(concat("waited ", Seconds{patience}, " in vain for ", awaited));
  }
}

void fill_pattern(std::span<std::byte> bytes) {
  size_t filled = std::min(period, bytes.size());
  for (size_t i = 0; i < filled; ++i) bytes[i] = static_cast<std::byte>(i + 1);
  for (; filled < bytes.size(); filled *= 2) {
    copy_bytes(bytes.first(std::min(filled, bytes.size() - filled)), &bytes[filled]);
  }
}

void expect_pattern(std::span<const std::byte> bytes) {
  std::vector<std::byte> right(bytes.size());
  fill_pattern(right);
  if (std::memcmp(bytes.data(), right.data(), bytes.size()) == 0) return;
  const auto [is, should] = std::ranges::mismatch(bytes, right);
  fail("wrong data: byte ", is - bytes.begin(), " of ", bytes.size(), " is ",
       std::to_integer<unsigned>(*is), " and should be ", std::to_integer<unsigned>(*should));
}

void expect_zeros(std::span<const std::byte> bytes, const char* complaint) {
  if (std::ranges::count(bytes, std::byte{0}) != std::ssize(bytes)) fail("wrong data: ", complaint);
}

}  // namespace transom
