// A peer that has shown the secret is still not believed: every number in its frames is checked.
#include <algorithm>

#include "fuzz/victim.h"
#include "transport/checks.h"

namespace transom::test {
namespace {

using Frame = std::vector<std::byte>;

constexpr size_t end_of_heap = Victim::heap_size;
constexpr SegmentId constants = SegmentId::first_static;

Frame frame(Header header, std::span<const std::byte> payload = {}) {
  if (header.size == 0) header.size = static_cast<uint32_t>(payload.size());
  Frame bytes(sizeof header + payload.size());
  std::memcpy(bytes.data(), &header, sizeof header);
  std::copy(payload.begin(), payload.end(), bytes.begin() + sizeof header);
  return bytes;
}

Header asking(Kind kind, uint64_t offset, SegmentId segment = SegmentId::heap) {
  return {.kind = kind, .segment = segment, .wants_reply = 1, .subject = offset};
}

Frame offer(Kind kind, uint64_t offset, uint32_t size, uint32_t rail = 0,
            SegmentId segment = SegmentId::heap) {
  return frame(asking(kind, offset, segment), bytes_of(Offer{{}, size, {.rail = rail}}));
}

Frame operator+(Frame left, const Frame& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Frame word(WordRequest::Code code, uint64_t offset, SegmentId segment = SegmentId::heap) {
  Frame bytes(code.size(), std::byte{1});
  const WordRequest request(code, {segment, offset});
  std::memcpy(bytes.data(), &request, sizeof request);
  return bytes;
}

Frame swap(uint64_t offset, size_t width, SegmentId segment = SegmentId::heap) {
  return word({AtomicOp::swap, width, true}, offset, segment);
}

Frame blocks(Kind kind, uint64_t offset, const BlocksBody& body, size_t data = 0) {
  return frame(asking(kind, offset),
               Frame(bytes_of(body).begin(), bytes_of(body).end()) + pattern(data, 1));
}

const Frame end_of_batch = frame(asking(Kind::end_of_batch, 0));

// The results among the frames of `answers`, joined, and the header of the last frame.
std::pair<Frame, Header> read_answers(std::span<const std::byte> answers) {
  Frame results;
  Header header{};
  for (; !answers.empty(); answers = answers.subspan(sizeof header + header.size)) {
    header = load_unaligned<Header>(answers.data());
    const std::span payload = answers.subspan(sizeof header, header.size);
    results.insert(results.end(), payload.begin(), payload.end());
  }
  return {results, header};
}

void expect_untouched(const Victim& victim) {
  EXPECT_TRUE(same(victim.heap(), Frame(end_of_heap)));
  EXPECT_TRUE(victim.constants_intact());
}

TEST(Frames, MeanTheSameHoweverTheyAreCut) {
  Frame heap = pattern(end_of_heap, 1);
  const WordRequest decrement =
      WordRequest::small_add({AtomicOp::add, 8, false}, {SegmentId::heap, 16}, UINT64_MAX);
  const Frame stream = frame({.kind = Kind::put, .subject = 8}, std::span(heap).subspan(8)) +
                       frame({.kind = Kind::put}, std::span(heap).first(8)) + swap(16, 8) +
                       Frame(bytes_of(decrement).begin(), bytes_of(decrement).end()) +
                       blocks(Kind::put_blocks, 100, {10, 3, 2}, 6) +
                       blocks(Kind::get_blocks, 100, {10, 3, 2}) +
                       frame(asking(Kind::get, 0), bytes_of(uint64_t{end_of_heap})) + end_of_batch;
  const Frame swapped(&heap[16], &heap[24]);
  const Frame packed = pattern(6, 1);
  std::fill(&heap[16], &heap[24], std::byte{1});
  heap[16] = std::byte{0};
  std::copy_n(packed.begin(), 3, &heap[100]);
  std::copy_n(packed.begin() + 3, 3, &heap[110]);
  for (size_t step = 1; step <= stream.size(); ++step) {
    Victim victim;
    for (size_t at = 0; at < stream.size(); at += step) {
      victim.feed(std::span(stream).subspan(at, std::min(step, stream.size() - at)), step % 2 == 0);
    }
    const auto [results, last] = read_answers(victim.take_output());
    ASSERT_TRUE(same(results, swapped + packed + heap)) << step;
    ASSERT_TRUE(same(bytes_of(last), frame({.kind = Kind::reply, .subject = 1}))) << step;
  }
}

TEST(Frames, ARunOfWordsGoesOnPastOneThatIsOutOfRange) {
  Victim victim;
  victim.feed(swap(0, 8) + swap(end_of_heap, 8) + swap(0, 8) + end_of_batch);
  const auto [results, last] = read_answers(victim.take_output());
  EXPECT_TRUE(same(results, Frame(8) + Frame(8, std::byte{1})));
  EXPECT_EQ(last.status, Status::bad_range);
}

TEST(Frames, ABadRangeIsAnsweredWithAStatus) {
  const Frame data = pattern(8, 1);
  const Frame block = pattern(300, 1);
  const std::vector<Frame> requests{
      frame(asking(Kind::put, end_of_heap - 7), data),
      frame(asking(Kind::put, end_of_heap - 299), block),
      frame(asking(Kind::put, UINT64_MAX - 3), data),
      frame(asking(Kind::put, 0, SegmentId{200}), data),
      frame(asking(Kind::put, 0, constants), block),
      frame(asking(Kind::get, 1), bytes_of(uint64_t{end_of_heap})),
      frame(asking(Kind::get, UINT64_MAX), bytes_of(uint64_t{2})),
      frame(asking(Kind::get, 0, SegmentId::gpu), bytes_of(uint64_t{1})),
      frame(asking(Kind::get, 0, SegmentId{4}), bytes_of(uint64_t{1})),
      swap(end_of_heap, 4),
      swap(0, 8, constants),
      swap(0, 8, SegmentId{200}),
      word({AtomicOp::fetch, 8, true}, uint64_t{1} << 47),
      word(WordRequest::small_add({AtomicOp::add, 8, false}, {}, 0).code(), end_of_heap / 8),
      blocks(Kind::put_blocks, 0, {end_of_heap - 3, 4, 2}, 8),
      blocks(Kind::get_blocks, 1, {end_of_heap - 4, 4, 2}),
      offer(Kind::rts_pull, end_of_heap - 9, 10),
      offer(Kind::rts_pull, 0, 10, 0, constants),
      offer(Kind::rts_push, UINT64_MAX - 4, 10),
      offer(Kind::rtr_req, 0, 10, 0, SegmentId{9})};
  Victim victim;
  for (size_t i = 0; i < requests.size(); ++i) {
    const bool offers = is_offer(static_cast<Kind>(requests[i][0]));
    victim.feed(offers ? requests[i] : requests[i] + end_of_batch);
    const auto [results, last] = read_answers(victim.take_output());
    EXPECT_TRUE(results.empty()) << i;
    EXPECT_EQ(last.status, Status::bad_range) << i;
  }
  expect_untouched(victim);
  victim.feed(frame(asking(Kind::put, end_of_heap - 8), data) + end_of_batch);
  EXPECT_EQ(load_unaligned<Header>(victim.take_output().data()).status, Status::ok);
  EXPECT_TRUE(same(victim.heap().last(8), data));
}

TEST(Frames, ABreachOfTheProtocolCutsThePeerOff) {
  const std::vector<std::pair<Frame, const char*>> breaches{
      {frame({.kind = Kind{99}}), "no known kind"},
      {frame({.kind = Kind::end_of_batch, .status = Status{99}}), "no known kind"},
      {frame({.kind = Kind::put, .size = max_payload + 1}), "the most is"},
      {frame({.kind = Kind::control, .size = small_payload + 1}), "the most is"},
      {frame(asking(Kind::get, 0), bytes_of(uint64_t{max_payload + 1})), "asked for a frame"},
      {frame(asking(Kind::get, 0), bytes_of(uint32_t{1})), "are due"},
      {swap(0, 2), "does not exist"},
      {swap(4, 8), "does not exist"},
      {swap(0, 8, SegmentId::gpu), "GPU memory"},
      {word({AtomicOp{7}, 8, false}, 0), "does not exist"},
      {word({AtomicOp::fetch, 8, false}, 0), "does not exist"},
      {blocks(Kind::put_blocks, 0, {8, 4, 2}, 7), "does not exist"},
      {blocks(Kind::get_blocks, 0, {8, 4, 0}), "does not exist"},
      {blocks(Kind::get_blocks, 0, {1, 1, max_blocks_result + 1}), "does not exist"},
      {blocks(Kind::get_blocks, 0, {uint64_t{1} << 63, 1, 3}), "does not exist"},
      {frame({.kind = Kind::items}, pattern(8, 1)), "no longer has"},
      {frame({.kind = Kind::items, .subject = QueueTag::of(Victim::queue, 0)},
             pattern(Victim::fragment_size + 1, 1)),
       "more items than was agreed"},
      {frame({.kind = Kind::reply, .subject = 2}), "out of turn"},
      {frame({.kind = Kind::reply, .subject = 1}), "fewer results than are due"},
      {frame({.kind = Kind::results}, pattern(9, 1)), "more results than are due"},
      {frame({.kind = Kind::results}, pattern(300, 1)), "more results than are due"},
      {offer(Kind::rts_pull, 0, 0), "more than was agreed"},
      {offer(Kind::rts_pull, 0, Victim::fragment_size + 1), "more than was agreed"},
      {offer(Kind::rtr_req, 0, 8, 2), "more than was agreed"},
      {frame({.kind = Kind::done, .subject = 0x7f}), "not under way"},
      {frame({.kind = Kind::done, .subject = 0}), "not under way"},
      {frame({.kind = Kind::ats, .subject = 0x100}), "out of turn"},
      {frame({.kind = Kind::done, .subject = 0x100}), "out of turn"}};
  for (const auto& [breach, words] : breaches) {
    Victim victim;
    victim.start_get(8);                // batch 1
    victim.start_rendezvous(false, 8);  // fragment 0x100
    victim.feed(breach);
    EXPECT_TRUE(mentions(victim.verdict(), words));
    EXPECT_TRUE(mentions(victim.verdict(), "PE 1"));
    victim.feed(frame({.kind = Kind::put}, pattern(8, 1)));
    expect_untouched(victim);
    EXPECT_TRUE(victim.wind_up());
  }
}

TEST(Frames, APeerThatIgnoresItsCreditsCannotFillMemory) {
  for (const Frame& request :
       {frame(asking(Kind::get, 0), bytes_of(uint64_t{8})),
        frame(asking(Kind::get, 0), bytes_of(uint64_t{end_of_heap})), offer(Kind::rts_push, 0, 8),
        offer(Kind::rtr_req, end_of_heap, 8), swap(0, 8),
        frame({.kind = Kind::items, .subject = QueueTag::of(Victim::queue, 0)})}) {
    Victim victim;
    victim.set_reading(false);
    Frame many = request;
    while (many.size() < 64 * KiB) many = many + many;
    for (int i = 0; i < 100 && victim.verdict().empty(); ++i) victim.feed(many);
    EXPECT_NE(victim.verdict(), "");
    EXPECT_TRUE(victim.wind_up());
  }
}

}  // namespace
}  // namespace transom::test
