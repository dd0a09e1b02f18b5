// Structures that one thread fills while another reads them.
#include <array>
#include <mutex>
#include <string_view>

#include "base/health.h"
#include "channel/message_ring.h"
#include "collective/call_log.h"
#include "memory-model/scenarios.h"
#include "protocol/batch.h"
#include "protocol/inbox.h"

namespace transom::model {
namespace {

// Fragment k has the group k, and starts with k.
class Ring : public Scenario {
 protected:
  bool add(size_t size) {
    std::memcpy(source_.data(), &added_, sizeof added_);
    if (!writer_.add_fragment(added_, 0, std::span(source_).first(size))) return false;
    ++added_;
    return true;
  }

  void take() {
    await([&] { return reader_.has_slot(); });
    expect(reader_.slot().group == taken_, "the slot is not the next");
    reader_.take([&](std::span<const std::byte> bytes) {
      expect(load_unaligned<uint64_t>(bytes.data()) == taken_, "the data is not the slot's");
    });
    ++taken_;
  }

  static constexpr size_t in_slot = sizeof(uint64_t);
  static constexpr size_t beside_slot = sizeof(MessageRing::Slot::data) + 1;

 private:
  MessageRing ring_{};
  MessageRing::Writer writer_{ring_};
  MessageRing::Reader reader_{ring_};
  std::array<std::byte, MessageRing::longest_fragment> source_{};
  uint64_t added_ = 0;
  uint64_t taken_ = 0;
};

class EmptyRing : public Ring {
  void run(unsigned thread) override {
    for (const size_t size : {in_slot, beside_slot, in_slot}) {
      if (thread == 0) expect(add(size), "an empty ring has no room");
      if (thread == 1) take();
    }
  }
};

// Each new fragment takes the slot, or the room for data, that the reader has just freed.
template <size_t size>
class FullRing : public Ring {
 public:
  FullRing() {
    while (add(size)) continue;
  }

  void run(unsigned thread) override {
    for (int i = 0; i < 2; ++i) {
      if (thread == 0) await([&] { return add(std::min(size, beside_slot)); });
      if (thread == 1) take();
    }
  }
};

// The program appends with no lock, while the progress thread sends what there is so far.
class OpenBatch : public Scenario {
 public:
  OpenBatch() { expect(batch_.open(), "a new batch does not open"); }

  void run(unsigned thread) override {
    if (thread == 0) append();
    if (thread == 1) await([&] { return send(); });
  }

 private:
  void append() {
    const std::array<char, 3> data{1, 2, 3};
    batch_.append_put({SegmentId::heap, 1}, data.data(), data.size());
    batch_.append_get(&result_, {SegmentId::heap, 8}, sizeof result_);
    batch_.append_word({AtomicOp::add, 8, false}, {SegmentId::heap, 16}, 1);
  }

  bool send() {
    batch_.interrupt();
    const Batch::Part part = batch_.unsent();
    std::array<std::byte, 128> wire;
    copy_bytes(part.requests, wire.data());
    for (const ResultPlace& place : part.places) {
      expect(place.data() == writable_bytes_of(result_).data(), "a result has a wrong place");
    }
    sent_ += part.count_requests();
    batch_.mark_sent(part);
    return sent_ == 3;
  }

  BatchMemory memory_{4 * KiB};
  Batch batch_{memory_};
  uint64_t result_ = 0;
  size_t sent_ = 0;
};

// The receiver posts under the connection's lock, and then waits without it. It may post before,
// between or after the fragments.
class PostedReceive : public Scenario {
  void run(unsigned thread) override {
    if (thread == 0) receive();
    if (thread == 1) deliver();
  }

  void receive() {
    {
      const std::lock_guard lock(connection_);
      inbox_.post(signature, Ranges::of(received_.data(), sizeof received_));
    }
    await([&] { return !inbox_.is_posted(); });
    expect(received_[0] == 1 && received_[1] == 2, "a receive has ended without its data");
  }

  void deliver() {
    for (const uint64_t value : {1, 2}) {
      const std::lock_guard lock(connection_);
      inbox_.begin(signature, sizeof value);
      inbox_.store(bytes_of(value));
    }
  }

  static constexpr uint64_t signature = 7;
  std::mutex connection_;
  Inbox inbox_;
  std::array<uint64_t, 2> received_{};
};

class FailedPeer : public Scenario {
  void run(unsigned thread) override {
    if (thread == 0) {
      health_.set_failed(cause);
      health_.set_failed("a later cause");
    } else if (health_.failed()) {
      expect(health_.cause() == cause, "a failure lacks its first cause");
    }
  }

  static constexpr const char* cause = "the link to PE 3 is down";
  Health health_;
};

// A report reads the record of one call while the group's thread begins two more.
template <uint64_t begun, uint64_t wanted>
class LoggedCalls : public Scenario {
 public:
  LoggedCalls() {
    while (log_.begun() < begun) begin();
  }

  void run(unsigned thread) override {
    if (thread == 0) {
      begin();
      begin();
    } else if (thread == 1) {
      found_ = log_.find(wanted);
    }
  }

  void finish() override {
    expect(found_.number == 0 ||
               (found_.signature == signature_ &&
                std::string_view(found_.text.data()) == "wanted with a count of 3 and the root 1"),
           "a record has parts of another call");
  }

 private:
  void begin() {
    if (log_.begun() + 1 == wanted) {
      signature_ = log_.begin({.routine = 1, .count = 3, .root = 1, .name = "wanted"}, 0);
    } else {
      log_.begin({.routine = 2, .count = 4, .root = 2, .name = "other"}, 0);
    }
  }

  CallLog log_{};
  uint64_t signature_ = 0;
  CallRecord found_;
};

}  // namespace

std::vector<Listing> scenarios() {
  const std::vector<Need> freeing{{"store", "Reader::take"}, {"load", "Writer::has_room"}};
  return {
      {"EmptyRing", make<EmptyRing>, {{"store", "Writer::publish"}, {"load", "Reader::has_slot"}}},
      {"RingFullOfSlots", make<FullRing<sizeof(uint64_t)>>, freeing},
      {"RingFullOfData", make<FullRing<MessageRing::longest_fragment>>, freeing},
      {"OpenBatch", make<OpenBatch>, {{"store", "Batch::publish"}, {"load", "Batch::unsent"}}},
      {"PostedReceive",
       make<PostedReceive>,
       {{"store", "Inbox::landed"}, {"load", "Inbox::is_posted"}}},
      {"FailedPeer",
       make<FailedPeer>,
       {{"store", "Health::set_failed"}, {"load", "Health::failed"}}},
      {"NewCall",
       make<LoggedCalls<0, 1>>,
       {{"store", "CallLog::begin"}, {"load", "CallLog::begun"}}},
      {"OverwrittenCall",
       make<LoggedCalls<2 * CallLog::longest_lead, 1>>,
       {{"fence", "CallLog::begin"}, {"fence", "CallLog::find"}}},
  };
}

}  // namespace transom::model
