// A lease is a type 2B memory window or, where windows are unavailable, a second registration.
#pragma once

#include "transport/verbs/message_connection.h"

namespace transom::verbs {

class VerbsLease final : public Lease {
 public:
  VerbsLease(const Rails& rails, DriverThread& driver) : rails_(rails), call_(driver) {}
  ~VerbsLease() override;

  void grant(Connection& connection, unsigned rail, std::shared_ptr<const MemoryRegion> parent,
             std::span<std::byte> range, Right right) override;
  bool ready() override;
  bool revoke() noexcept override;

 private:
  enum class State : uint8_t { idle, preparing, bound, invalidating, registered, releasing };

  void prepare_window(uint64_t serial);
  void register_again();
  void end_loan() noexcept;

  const Rails& rails_;
  DriverCall call_;
  Completion completion_;  // of the latest bind or invalidation
  State state_ = State::idle;
  MessageConnection* connection_ = nullptr;
  std::span<std::byte> range_;
  Right right_{};
  ibv_mr* bindable_ = nullptr;  // null for a second registration
  std::shared_ptr<const MemoryRegion> parent_;
  Owned<ibv_mr, ibv_dereg_mr> registration_;
  // Reused between grants. Each bind changes the key's tag, which repeats after 256 binds.
  std::array<Window, max_rails> windows_;
  uint64_t newest_connection_ = 0;  // serial; all windows were created after that connection
};

}  // namespace transom::verbs
