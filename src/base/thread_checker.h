// ThreadSanitizer, in a program whose Transom was built without it. It sees the library's copies
// but not the atomics and messages that order them, so it would take each for a race.
#pragma once

#include "base/owned.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
[[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(const char* file,
                                                                         int line);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char* file, int line);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define TRANSOM_BUILT_WITH_TSAN
#endif
#endif

namespace transom {

#if defined(__SANITIZE_THREAD__) || defined(TRANSOM_BUILT_WITH_TSAN)
inline bool needs_tsan_annotations() { return false; }
#else
inline bool needs_tsan_annotations() { return __tsan_acquire != nullptr; }
#endif

// Hides this thread's loads and stores. OpenSHMEM can order two threads by way of another PE, so
// each such scope also counts as coming after all that began before its end.
class HiddenFromTsan : Immovable {
 public:
  HiddenFromTsan() {
    if (needs_tsan_annotations()) [[unlikely]] {
      ++depth;
      __tsan_release(&any_call);
      AnnotateIgnoreWritesBegin("", 0);  // it covers reads too
    }
  }
  ~HiddenFromTsan() {
    if (needs_tsan_annotations() && depth != 0) [[unlikely]] {
      end_one();
    }
  }

  // For a thread that ends the process inside such scopes, which ThreadSanitizer takes for an
  // error.
  static void end_all() {
    while (depth != 0) end_one();
  }

 private:
  static void end_one() {
    --depth;
    AnnotateIgnoreWritesEnd("", 0);
    __tsan_acquire(&any_call);
  }

  [[gnu::tls_model("initial-exec")]] inline static constinit thread_local unsigned depth = 0;
  inline static constinit long any_call = 0;
};

}  // namespace transom
