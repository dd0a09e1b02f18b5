// Something that the service thread does every tick, under the engine's lock, whoever drives.
#pragma once

namespace transom {

class Chore {
 public:
  virtual void tick() noexcept = 0;

 protected:
  ~Chore() = default;
};

}  // namespace transom
