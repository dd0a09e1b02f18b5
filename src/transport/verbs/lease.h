// A lease is a type 2B window or, where there can be none, a second registration.
#pragma once

#include "transport/verbs/conduit.h"

namespace transom::verbs {

class VerbsLease final : public Lease {
 public:
  explicit VerbsLease(const Rails& rails) : rails_(rails) {}
  ~VerbsLease() override;

  LentPlace grant(Conduit& conduit, unsigned rail, std::shared_ptr<const Region> parent,
                  std::span<std::byte> range, Right right) override;
  bool ready() const override { return !step_.pending && !step_.failed; }
  bool revoke() noexcept override;

 private:
  enum class State : uint8_t { idle, bound, invalidating, registered };

  RemoteKey bind(ibv_mr& parent, std::span<std::byte> range, Right right);

  const Rails& rails_;
  State state_ = State::idle;
  VerbsConduit* conduit_ = nullptr;
  unsigned rail_ = 0;
  RemoteKey key_{};
  Step step_;
  std::shared_ptr<const Region> parent_;
  Owned<ibv_mr, ibv_dereg_mr> registration_;
  // Kept from loan to loan. Each bind changes the key's tag, which comes round after 256.
  std::array<Window, max_rails> windows_;
  uint64_t newest_conduit_ = 0;  // every window is younger than that one
};

}  // namespace transom::verbs
