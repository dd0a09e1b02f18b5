#include "route/survey.h"

#include <set>

namespace transom {
namespace {

using namespace std::chrono_literals;

constexpr auto survey_time = 1s;

uint64_t load(const std::byte* word) {
  uint64_t value = 0;
  load_bytes(&value, word, sizeof value);
  return value;
}

}  // namespace

std::vector<std::optional<uint64_t>> Survey::read(Address word, std::span<const int> pes) {
  const std::lock_guard one_at_a_time(mutex_);
  std::unique_lock lock(engine_);
  const Note question{Note::Topic::peek, word.segment, 0, ++serial_, word.offset};
  answers_.clear();
  std::set<int> unasked;
  for (const int pe : pes) {
    if (const std::byte* there = memory_.mapped(word, pe)) {
      answers_[pe] = load(there);
    } else {
      connector_.start_calling(connector_.find(pe));
      unasked.insert(pe);
    }
  }
  // The service thread drives meanwhile. The waiting loop would report on this wait too.
  for (const auto end = Clock::now() + survey_time;
       answers_.size() < pes.size() && Clock::now() < end;) {
    std::erase_if(unasked, [&](int pe) {
      Peer& peer = connector_.find(pe);
      if (peer.control() != nullptr) send_note(peer, question);
      return peer.control() != nullptr;
    });
    lock.unlock();
    std::this_thread::sleep_for(1ms);
    lock.lock();
  }
  std::vector<std::optional<uint64_t>> words;
  for (const int pe : pes) {
    words.push_back(answers_.contains(pe) ? std::optional(answers_[pe]) : std::nullopt);
  }
  return words;
}

void Survey::take(Peer& peer, const Note& note) {
  if (note.topic == Note::Topic::peeked) {
    if (note.serial == serial_) answers_[peer.pe()] = note.subject;
    return;
  }
  const std::byte* word = memory_.resolve({note.segment, note.subject}, sizeof(uint64_t), false);
  if (word == nullptr || note.segment == SegmentId::gpu || connector_.messenger().leaving()) return;
  send_note(peer, {.topic = Note::Topic::peeked, .serial = note.serial, .subject = load(word)});
}

}  // namespace transom
