// Trials of rendezvous, by puts and gets between staged heaps as a job would make them.
#include "rma/context.h"
#include "tools/bare_pe.h"
#include "tools/trials.h"

namespace transom {
namespace {

TrialOutcome move_staged(Trial& trial, LocalPe& local, bool puts) {
  const int partner = trial.role().partner;
  const Address there{SegmentId::heap, 3};
  const std::span block(local.memory()[SegmentId::heap].base() + there.offset, trial_block);
  if (trial.is_origin() == puts) fill_pattern(block);
  trial.meet();
  TrialOutcome outcome;
  if (trial.is_origin()) {
    run_with_patience(local, partner, [&] {
      const std::unique_ptr<Context> context = local.open_context(false);
      outcome.microseconds = time_of(trial.role().span, [&] {
        puts ? context->put(there, block.data(), block.size(), partner, Mode::nonblocking)
             : context->get(block.data(), there, block.size(), partner, Mode::nonblocking);
        context->quiet();
      });
    });
    if (local.counters()[Counter::rendezvous] == 0) fail("the data did not go by rendezvous");
  }
  trial.meet();
  if (trial.is_origin() != puts) expect_pattern(block);
  return outcome;
}

}  // namespace

TrialOutcome try_rendezvous_put(Trial& trial, LocalPe& local) {
  return move_staged(trial, local, true);
}

TrialOutcome try_rendezvous_get(Trial& trial, LocalPe& local) {
  return move_staged(trial, local, false);
}

}  // namespace transom
