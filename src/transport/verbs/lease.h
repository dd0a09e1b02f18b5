// A lease is a type 2B memory window or, where windows are unavailable, a second registration.
#pragma once

#include "transport/verbs/message_connection.h"

namespace transom::verbs {

class VerbsLease final : public Lease {
 public:
  explicit VerbsLease(const Rails& rails) : rails_(rails) {}
  ~VerbsLease() override;

  LentPlace grant(Connection& connection, unsigned rail, std::shared_ptr<const MemoryRegion> parent,
                  std::span<std::byte> range, Right right) override;
  bool revoke() noexcept override;

 private:
  enum class State : uint8_t { idle, bound, invalidating, registered };

  RemoteKey bind(ibv_mr& parent, std::span<std::byte> range, Right right);

  const Rails& rails_;
  State state_ = State::idle;
  MessageConnection* connection_ = nullptr;
  unsigned rail_ = 0;
  RemoteKey key_{};
  std::shared_ptr<const MemoryRegion> parent_;
  Owned<ibv_mr, ibv_dereg_mr> registration_;
  // Reused between grants. Each bind changes the key's tag, which repeats after 256 binds.
  std::array<Window, max_rails> windows_;
  uint64_t newest_connection_ = 0;  // serial; all windows were created after that connection
};

}  // namespace transom::verbs
