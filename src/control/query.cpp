#include "control/query.h"

#include <list>
#include <thread>

#include "base/error.h"

namespace transom {

Query::Query(const ControlPlane& control, int pe, ControlKind kind, uint64_t subject,
             std::string_view payload)
    : dialer_(control.dial_patiently(pe, kind, subject, payload)) {}

bool Query::step() {
  try {
    if (!socket_) {
      std::optional<Answer> answer = dialer_.step();
      if (!answer) return false;
      verdict_ = answer->verdict;
      socket_ = std::move(answer->socket);
    }
    return receive_record(socket_, reply_, filled_) != Arrival::partial;
  } catch (const Error& error) {
    failure_ = error.what();
    return true;
  }
}

// A query packs the segment and the offset into one number.
constexpr unsigned segment_shift = 56;

Query read_word(const ControlPlane& control, int pe, Address word) {
  return {control, pe, ControlKind::read_word,
          static_cast<uint64_t>(word.segment) << segment_shift | word.offset};
}

void serve_words(ControlPlane& control, const SymmetricMemory& memory) {
  control.handle(ControlKind::read_word, [&memory](ControlRequest& request) {
    const Address place{static_cast<SegmentId>(request.subject() >> segment_shift),
                        request.subject() & ((uint64_t{1} << segment_shift) - 1)};
    const std::byte* bytes = memory.resolve(place, sizeof(uint64_t), false);
    if (bytes == nullptr || place.segment == SegmentId::gpu) return;
    uint64_t word = 0;
    load_bytes(&word, bytes, sizeof word);
    request.reply(Verdict::yes, payload_of(word));
  });
}

void ask_each(std::span<const int> pes, const std::function<Query(int pe)>& ask,
              const std::function<void(int pe, const ControlPayload&)>& take,
              const std::function<bool()>& is_obsolete, Clock::duration timeout) {
  using namespace std::chrono_literals;
  constexpr size_t most_at_once = 128;
  struct Open {
    int pe;
    Query query;
    Clock::time_point deadline;
  };
  std::list<Open> open;
  // Not wait_until(), which would print a hang report for this wait too. The progress thread drives
  // the connections meanwhile.
  while ((!pes.empty() || !open.empty()) && !is_obsolete()) {
    for (; !pes.empty() && open.size() < most_at_once; pes = pes.subspan(1)) {
      open.push_back({pes.front(), ask(pes.front()), Clock::now() + timeout});
    }
    const auto now = Clock::now();
    open.remove_if([&](Open& one) {
      if (!one.query.step()) return now > one.deadline;
      if (const ControlPayload* reply = one.query.reply()) take(one.pe, *reply);
      return true;
    });
    std::this_thread::sleep_for(200us);
  }
}

}  // namespace transom
