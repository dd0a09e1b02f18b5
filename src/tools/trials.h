// The trials of `transom-info --check`. Both PEs of a pair call each, which throws if it fails.
#pragma once

#include "tools/trial.h"

namespace transom {

class LocalPe;

// The size of a large transfer.
inline constexpr size_t trial_block = MiB;

// rdma_trials.cpp
TrialOutcome try_inline_write(Trial& trial);
TrialOutcome try_bounced_write(Trial& trial);
TrialOutcome try_write_in_place(Trial& trial);
TrialOutcome try_write_with_pinning(Trial& trial);
TrialOutcome try_short_read(Trial& trial);
TrialOutcome try_read_in_place(Trial& trial);
TrialOutcome try_fence(Trial& trial);
TrialOutcome try_flush(Trial& trial);
TrialOutcome try_fetch_add(Trial& trial);
TrialOutcome try_compare_swap(Trial& trial);
TrialOutcome try_paging(Trial& trial);

// message_trials.cpp
TrialOutcome try_short_message(Trial& trial);
TrialOutcome try_long_message(Trial& trial);
TrialOutcome try_revoked_key(Trial& trial);

// rendezvous_trials.cpp. The PE's heap is staged, and holds two blocks.
TrialOutcome try_rendezvous_put(Trial& trial, LocalPe& local);
TrialOutcome try_rendezvous_get(Trial& trial, LocalPe& local);

}  // namespace transom
