// Support for the program's own polling loops around test and fetch calls. Each thread tracks one
// word, so that such a loop gets a hang report as a wait would.
#pragma once

#include <cstdint>

#include "progress/wait.h"

namespace transom {

// Call this once per iteration. It serves other PEs, and occasionally yields the core.
void let_others_work(Progress& progress);

// Returns true once, when this thread has kept finding `value` in `pe`'s `word` for the time of a
// hang report.
bool poll_is_overdue(const Progress& progress, const void* word, int pe, uint64_t value);

// A test of `words` has succeeded.
void end_polling(const void* words);

// A test of `words` has failed.
template <class Describe>
void poll_failed(Progress& progress, const void* words, Describe&& describe) {
  let_others_work(progress);
  const bool is_overdue = poll_is_overdue(progress, words, 0, 0);
  progress.report(describe, is_overdue);
}

// Reading the clock takes longer than a mapped atomic fetch. So a fetch decrements this counter,
// and only at 0 calls poll_is_overdue(), which resets it.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local unsigned fetches_until_look;

}  // namespace transom
