// Finds the program's call into Transom on a thread's stack, so that a call need not record it.
#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "base/owned.h"

namespace transom {

// While it lives, this thread does what the program's call from `site` has left undone.
class DeferredCall : Immovable {
 public:
  explicit DeferredCall(const void* site);
  ~DeferredCall();
};

class CallStack {
 public:
  // Of the calling thread. It reads no file yet.
  CallStack() noexcept;

  // " (called at bfs.c:41 in visit)", to end a message. It is empty on the library's own threads
  // and in its exit handlers. Any thread may ask.
  std::string called_at() const noexcept;

 private:
  std::array<const void*, 64> frames_{};  // return addresses, innermost first
  size_t depth_ = 0;
  const void* deferred_site_;
};

}  // namespace transom
