// The target's side of a stream: it executes the peer's requests in order, and writes the answers
// to the send buffer. It believes no number in them. One that breaks the protocol throws, and one
// that is out of range is left out and told of in the next reply.
#pragma once

#include <optional>

#include "protocol/frame_reader.h"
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

class Executor final : public FrameSink, Immovable {
 public:
  // Only the copier's has a `gpu`. To any other the GPU heap is out of range.
  Executor(const StreamResources& resources, int pe, SendBuffer& answers,
           GpuStaging* gpu = nullptr);

  // For requests only.
  size_t take_words(std::span<const std::byte> bytes) override;
  bool take(const Header& header, std::span<const std::byte> payload) override;
  std::byte* destination(const Header& header) override;
  void spill(const Header& header, std::span<const std::byte> bytes) override;
  bool finish(const Header& header) override;

  // Completes its copies and sends its results. Returns what the next reply is to say.
  Status settle();
  void refuse(Status status) { refusal_ = status; }

  // Hands the results so far to the send buffer.
  void send_results();

 private:
  void execute(const Header& header, std::span<const std::byte> payload);
  void put(const Header& header, std::span<const std::byte> data);
  void get(const Header& header, uint64_t size);
  void move_blocks(const Header& header, std::span<const std::byte> payload);
  void end_batch(bool wants_reply);
  std::byte* resolve(Address address, uint64_t size, bool write);
  void settle_gpu();
  void make_room(size_t size);
  std::byte* take_room(size_t size);
  void skip_results(size_t size);

  const StreamResources& resources_;
  int pe_;
  SendBuffer& answers_;
  GpuStaging* gpu_;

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
