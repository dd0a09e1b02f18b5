// A libFuzzer target for the frame parser, the executor of batches and both sides of the
// rendezvous. The input is a script: mostly bytes from the peer, cut at any point, with the PE's
// own requests between.
#include <algorithm>

#include "fuzz/victim.h"

namespace transom::test {
namespace {

class Script {
 public:
  explicit Script(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool ended() const { return rest_.empty(); }

  std::span<const std::byte> take(size_t most) {
    const auto taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <class Value>
  Value next() {
    Value value{};
    const auto bytes = take(sizeof value);
    std::copy(bytes.begin(), bytes.end(), writable_bytes_of(value).begin());
    return value;
  }

 private:
  std::span<const std::byte> rest_;
};

// Random bytes seldom get past the header, so this makes frames that are nearly right.
std::vector<std::byte> plausible_frame(Script& script) {
  const auto small = [&](unsigned limit) { return script.next<uint16_t>() % limit; };
  Header header{.kind = static_cast<Kind>(small(static_cast<unsigned>(Kind::control) + 1)),
                .status = static_cast<Status>(small(3)),
                .segment = static_cast<SegmentId>(small(4)),
                .wants_reply = static_cast<uint8_t>(small(2)),
                .subject = small(2 * Victim::heap_size)};
  std::vector<std::byte> frame(sizeof header);
  const auto append = [&](const auto& body) {
    frame.insert(frame.end(), bytes_of(body).begin(), bytes_of(body).end());
  };
  if (header.kind == Kind::get) {
    append(uint64_t{small(2 * Victim::heap_size)});
  } else if (header.kind == Kind::put_blocks || header.kind == Kind::get_blocks) {
    const BlocksBody body{small(2) == 0 ? small(64) : script.next<uint64_t>(), small(20),
                          small(20)};
    append(body);
    if (header.kind == Kind::put_blocks)
      frame.resize(frame.size() + size_t{body.size} * body.count);
  } else if (header.kind == Kind::end_of_batch || header.kind == Kind::reply) {
    header.subject %= 8;
  } else if (header.kind >= Kind::rts_pull && header.kind <= Kind::rtr) {
    append(Offer{FragmentId{small(1024)}, small(2 * Victim::fragment_size), {.rail = small(3)}});
  } else {
    if (header.kind == Kind::items) header.subject = QueueTag::of(small(2), 0);
    frame.resize(frame.size() + small(3 * small_payload), std::byte{1});
  }
  header.size = static_cast<uint32_t>(frame.size() - sizeof header);
  std::memcpy(frame.data(), &header, sizeof header);
  return frame;
}

// A run of like requests, as the executor's loop takes them, at offsets near the end of a segment.
std::vector<std::byte> plausible_words(Script& script) {
  const WordRequest::Code code(script.next<uint8_t>() | 0x80);
  const auto segment = static_cast<SegmentId>(script.next<uint8_t>() % 5);
  std::vector<std::byte> run((script.next<uint8_t>() + 1) * code.size(), std::byte{1});
  uint64_t index = script.next<uint16_t>();
  for (size_t at = 0; at < run.size(); at += code.size()) {
    const uint64_t word = ++index % (Victim::heap_size / code.width() + 2);
    const WordRequest request(code, {segment, code.is_small_add() ? word : word * code.width()});
    std::memcpy(&run[at], &request, sizeof request);
  }
  return run;
}

void play(Script& script, Victim& victim) {
  const auto action = script.next<uint8_t>();
  const bool flag = (action & 8) != 0;
  switch (action % 8) {
    case 0: return victim.start_get(script.next<uint16_t>() % 512 + 1, flag ? 9 : 1);
    case 1: return victim.start_rendezvous(flag, script.next<uint16_t>() % 2048);
    case 2: return victim.notice(script.next<uint16_t>());
    case 3: return victim.set_reading(flag);
    case 4: return victim.feed(script.take(script.next<uint8_t>()), flag);
    default: break;
  }
  const std::vector<std::byte> frame =
      action % 8 == 5 ? plausible_words(script) : plausible_frame(script);
  const size_t cut = script.next<uint16_t>() % frame.size();
  victim.feed(std::span(frame).first(cut), flag);
  victim.feed(std::span(frame).subspan(cut), flag);
}

}  // namespace
}  // namespace transom::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace transom;
  test::Script script(std::as_bytes(std::span(data, size)));
  test::Victim victim(script.next<uint8_t>() % 2 == 0 ? RendezvousScheme::pull
                                                      : RendezvousScheme::push);
  while (!script.ended()) test::play(script, victim);
  if (!victim.wind_up() || !victim.constants_intact()) std::abort();
  return 0;
}
