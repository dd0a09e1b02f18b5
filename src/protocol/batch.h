// Requests of one sender to one peer that leave together. They fill a buffer from its front, and
// the places for their results fill it from the back. Nothing that has been written is written
// again, so one thread may append to an open batch, with no lock, while another sends what it
// holds so far. Everything else is for one thread at a time.
#pragma once

#include <atomic>
#include <span>

#include "base/atomic.h"
#include "base/blocks.h"
#include "protocol/batch_memory.h"
#include "protocol/wire.h"

namespace transom {

using ResultPlace = std::span<std::byte>;

class Batch : Immovable {
 public:
  // Up to this size a put's data is copied, so its source is free at once.
  static constexpr size_t copy_limit = 8 * KiB;
  static constexpr size_t max_packed_block = 64;
  // The most that the target holds for the results of one batch.
  static constexpr size_t max_results = 2 * BatchMemory::largest + 2 * max_gpu_get;

  // What there was to send at one moment.
  struct Part {
    const BatchBuffer& buffer;
    std::span<const std::byte> requests;
    std::span<const std::byte> large_data;  // the payload of the last request
    std::span<const ResultPlace> places;    // the last comes first
    size_t bytes_from_gpu;
    bool touches_gpu;
    bool wants_reply;

    size_t count_requests() const;
  };

  explicit Batch(BatchMemory& memory) : memory_(memory) {}

  bool empty() const { return fill_.load(std::memory_order_acquire) == sent_ && !wants_reply_; }
  // Whether it is time to send it, however much room it has.
  bool full() const {
    return !large_data_.empty() || bytes_to_put_ >= enough || bytes_to_get_ >= max_gpu_get ||
           buffer_.over_budget;
  }

  // These return how many bytes or blocks they took: none if the batch must be sent first. Data
  // longer than copy_limit stays in use until the stream has sent it.
  size_t put(Address to, std::span<const std::byte> data);
  size_t get(ResultPlace to, Address from);
  size_t atomic(Address word, const Atomic& atomic, void* old);
  size_t put_blocks(Address to, const std::byte* from, const Blocks& blocks);
  size_t get_blocks(std::byte* to, Address from, const Blocks& blocks);
  bool items(uint64_t queue, std::span<const std::byte> items);

  // Makes sure that a reply will tell of all earlier requests.
  void ask_for_reply() { wants_reply_ = true; }

  Part unsent() const;
  void mark_sent(const Part& part);

  // Makes room for a run of appends. Returns false if the batch must be sent first.
  bool open();
  // Has the next append return false. Any thread may call it.
  void interrupt() { limit_.store(0, std::memory_order_relaxed); }
  // Changes with each request.
  uint64_t fill() const { return fill_.load(std::memory_order_relaxed); }

  // For a batch that is empty and not open.
  void release_if_memory_is_short();

  // Each appends to an open batch, and returns whether that may be done again before the next
  // open(). They are for host memory at both ends.
  [[gnu::always_inline]] bool append_word(WordRequest::Code code, Address word, uint64_t operand,
                                          uint64_t compare = 0, void* old = nullptr) {
    Writer writer(*this);
    writer.word(code, word, operand, compare, old);
    return publish(writer);
  }

  // At most small_payload bytes.
  [[gnu::always_inline]] bool append_put(Address to, const void* from, size_t size) {
    Writer writer(*this);
    writer.put(to, from, size);
    return publish(writer);
  }

  [[gnu::always_inline]] bool append_put_signal(Address to, const void* from, size_t size,
                                                AtomicOp op, Address signal, uint64_t value) {
    Writer writer(*this);
    if (size != 0) writer.put(to, from, size);
    writer.word({op, sizeof value, false}, signal, value, 0, nullptr);
    return publish(writer);
  }

  // The results of appended gets must not be much larger than the room that they take here.
  static constexpr size_t max_appended_get = 64;

  [[gnu::always_inline]] bool append_get(void* to, Address from, size_t size) {
    Writer writer(*this);
    writer.get(to, from, size);
    return publish(writer);
  }

  // What those who append must check first. The endpoint that owns the batch sets them.
  bool takes_transfers = false;  // as well as atomics
  bool takes_globals = false;

 private:
  static constexpr size_t max_appended = sizeof(Header) + small_payload + 2 * sizeof(uint64_t);

  // Of data. The target then copies one batch while the next is being filled.
  static constexpr size_t enough = 32 * KiB;
  // About 20 us of appends. The caller serves its peers between two such runs.
  static constexpr size_t appended_at_once = 16 * KiB;

  // A fill has the bytes of requests in its low half, and those of places in its high half, so
  // that one store publishes both.
  static size_t front_of(uint64_t fill) { return static_cast<uint32_t>(fill); }
  static size_t back_of(uint64_t fill) { return fill >> 32; }
  static size_t size_of(uint64_t fill) { return front_of(fill) + back_of(fill); }

  // It has copies of what it needs, since the compiler must assume that a store of bytes changes
  // any member.
  struct Writer {
    [[gnu::always_inline]] explicit Writer(const Batch& batch)
        : fill(batch.fill()), next(batch.begin_ + front_of(fill)), end(batch.end_) {}

    [[gnu::always_inline]] std::byte* skip(size_t size) {
      fill += size;
      return std::exchange(next, next + size);
    }

    template <class Value>
    [[gnu::always_inline]] void write(const Value& value) {
      std::memcpy(skip(sizeof value), &value, sizeof value);
    }

    [[gnu::always_inline]] void header(Kind kind, Address address, size_t size) {
      Header header = request_header(kind, address);
      header.size = size;
      write(header);
    }

    [[gnu::always_inline]] void place(void* to, size_t size) {
      fill += sizeof(ResultPlace) << 32;
      new (end - back_of(fill)) ResultPlace(static_cast<std::byte*>(to), size);
    }

    [[gnu::always_inline]] void word(WordRequest::Code code, Address word, uint64_t operand,
                                     uint64_t compare, void* old) {
      if (WordRequest::fits_small_add(code, word, operand)) {
        return write(WordRequest::small_add(code, word, operand));
      }
      write(WordRequest(code, word));
      if (code.op() != AtomicOp::fetch) write(operand);
      if (code.op() == AtomicOp::compare_swap) write(compare);
      if (code.fetches()) place(old, code.width());
    }

    template <class Word>
    [[gnu::always_inline]] bool put_word(Address to, const void* from, size_t size) {
      if (size != sizeof(Word) || to.offset % sizeof(Word) != 0) return false;
      word({AtomicOp::swap, sizeof(Word), false}, to, load_unaligned<Word>(from), 0, nullptr);
      return true;
    }

    [[gnu::always_inline]] void put(Address to, const void* from, size_t size) {
      if (put_word<uint64_t>(to, from, size) || put_word<uint32_t>(to, from, size)) return;
      header(Kind::put, to, size);
      std::memcpy(skip(size), from, size);
    }

    [[gnu::always_inline]] void get(void* to, Address from, size_t size) {
      if (size == 8 && from.offset % 8 == 0)
        return word({AtomicOp::fetch, 8, true}, from, 0, 0, to);
      if (size == 4 && from.offset % 4 == 0)
        return word({AtomicOp::fetch, 4, true}, from, 0, 0, to);
      get_frame(to, from, size);
    }

    [[gnu::always_inline]] void get_frame(void* to, Address from, size_t size) {
      header(Kind::get, from, sizeof(uint64_t));
      write(uint64_t{size});
      place(to, size);
    }

    uint64_t fill;
    std::byte* next;
    std::byte* end;
  };

  // Release: pairs with unsent(). The limit is read afterwards: either this sees an interrupt(), or
  // a moment later the interrupting thread sees the request.
  [[gnu::always_inline]] bool publish(const Writer& writer) {
    fill_.store(writer.fill, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return size_of(writer.fill) <= limit_.load(std::memory_order_relaxed);
  }

  bool reserve(size_t size, bool more_follows = false);
  void move_to(BatchBuffer buffer);
  bool add_data(Kind kind, Address to, std::span<const std::byte> data);

  std::byte* begin_ = nullptr;
  std::byte* end_ = nullptr;
  std::atomic<uint64_t> fill_ = 0;
  std::atomic<size_t> limit_ = 0;

  BatchMemory& memory_;
  BatchBuffer buffer_;
  uint64_t sent_ = 0;  // a fill
  std::span<const std::byte> large_data_;
  size_t bytes_to_put_ = 0;  // these two leave out appends
  size_t bytes_to_get_ = 0;
  size_t bytes_from_gpu_ = 0;
  bool touches_gpu_ = false;
  bool wants_reply_ = false;
};

}  // namespace transom
