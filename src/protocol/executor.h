// The target's side of a stream: it executes the peer's requests in order, and writes the answers
// to the send buffer. It believes no number in them. One that breaks the protocol throws, and one
// that is out of range is left out and told of in the next reply.
#pragma once

#include <optional>

#include "protocol/mailbox.h"
#include "protocol/send_buffer.h"
#include "protocol/wire.h"

namespace transom {

class GpuStaging;

// What all of a PE's streams use.
struct StreamResources {
  const SymmetricMemory& memory;
  BatchMemory& batch_memory;
  Mailbox& mailbox;
  unsigned credits;  // the batches that may await a reply; the same on every PE
};

class GpuSource {
 public:
  virtual GpuStaging& gpu_staging() = 0;  // once the GPU heap has a size

 protected:
  ~GpuSource() = default;
};

class Executor : Immovable {
 public:
  Executor(const StreamResources& resources, int pe, GpuSource& gpu, SendBuffer& answers)
      : resources_(resources), pe_(pe), gpu_(gpu), answers_(answers) {}

  // As those of FrameSink, for requests.
  size_t take_words(std::span<const std::byte> bytes);
  void take(const Header& header, std::span<const std::byte> payload);
  std::byte* destination(const Header& header);
  void spill(std::span<const std::byte> bytes);
  void finish(const Header& header);

  // Hands the results so far to the send buffer.
  void send_results();

  uint64_t batches() const { return batches_; }

 private:
  void put(const Header& header, std::span<const std::byte> data);
  void get(const Header& header, uint64_t size);
  void move_blocks(const Header& header, std::span<const std::byte> payload);
  void end_batch(bool wants_reply);
  std::byte* resolve(Address address, uint64_t size, bool write);
  void settle_gpu();
  void make_room(size_t size);
  std::byte* take_room(size_t size);
  void withhold(size_t size);

  const StreamResources& resources_;
  int pe_;
  GpuSource& gpu_;
  SendBuffer& answers_;

  uint64_t batches_ = 0;
  Status refusal_ = Status::ok;  // it waits here for the next reply

  BatchBuffer results_;
  std::byte* unsent_results_ = nullptr;  // up to the room
  std::span<std::byte> room_;

  ItemBuffer items_;                      // that are arriving
  std::byte* gpu_destination_ = nullptr;  // of the next bytes of a put
  // While GPU staging may hold our puts: its count of failures before the first of them.
  std::optional<uint64_t> gpu_failures_;
};

}  // namespace transom
