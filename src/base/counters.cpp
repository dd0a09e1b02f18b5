#include "base/counters.h"

#include "base/text.h"

namespace transom {

namespace {

constexpr std::array names{"verbs_bytes",    "work_requests",  "completions", "registrations",
                           "bounce_bytes",   "queue_pairs",    "tcp_bytes",   "socket_sends",
                           "connections",    "messages",       "rendezvous",  "staged_bytes",
                           "leases_granted", "leases_revoked", "gpu_bytes"};
static_assert(names.size() == counter_count);

}  // namespace

std::optional<Counter> counter_named(std::string_view name) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Counter>(i);
  }
  return std::nullopt;
}

std::string Counters::line() const {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    add_item(text, " ", names[i], "=", (*this)[static_cast<Counter>(i)]);
  }
  return text;
}

}  // namespace transom
