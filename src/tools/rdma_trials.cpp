// Trials of WRITE, READ, their order, and the NIC's atomics. The CPU at the receiving end checks
// the data, so no feature vouches for another.
#include <algorithm>
#include <atomic>

#include "tools/rdma_end.h"

namespace transom {
namespace {

using Verb = RdmaRequest::Kind;

// Moves the pattern between `local` at the origin and the target's block, and checks it.
TrialOutcome transfer(Trial& trial, RdmaEnd& end, Verb kind, std::span<std::byte> local,
                      bool copied = false) {
  const bool writes = kind == Verb::put;
  if (trial.is_origin() == writes) fill_pattern(writes ? local : end.block().first(local.size()));
  trial.meet();
  TrialOutcome outcome;
  if (trial.is_origin()) {
    outcome.microseconds = time_of(trial.role().span, [&] {
      end.post({.kind = kind,
                .local = local,
                .remote = end.there(end.block().data()),
                .awaited = !writes,
                .copied = copied});
      end.flush(writes ? CompletionLevel::remote : CompletionLevel::local);
    });
    if (!writes) expect_pattern(local);
  }
  trial.meet();
  if (!trial.is_origin() && writes) end.expect_block(local.size());
  return outcome;
}

// In each round the origin writes data and then a flag, and the target looks at the data as soon
// as it sees the flag. With `flushes` the flag takes another queue pair, which keeps no order.
TrialOutcome data_then_flag(Trial& trial, bool flushes) {
  constexpr size_t fewest_rounds = 50;
  RdmaEnd end(trial, Paging::pinned, flushes ? 2 : 1);
  uint64_t& flag = end.words().front();
  const std::span<uint64_t> data = end.words().last(KiB);
  uint64_t round = 0;
  uint64_t early = 0;
  const auto raise_flag = [&](bool fenced) {
    end.post({.kind = Verb::put,
              .local = writable_bytes_of(round),
              .remote = end.there(&flag),
              .fenced = fenced,
              .copied = true},
             flushes ? 1 : 0);
  };
  const auto await_flag = [&] {
    // Pairs with the NIC's store of the flag, which the fence or flush has put behind the data.
    end.wait("the other's flag",
             [&] { return std::atomic_ref(flag).load(std::memory_order_acquire) == round; });
  };
  Timings timings = trial.repeat(fewest_rounds, [&] {
    ++round;
    if (trial.is_origin()) {
      std::ranges::fill(data, round);
      end.post({Verb::put, std::as_writable_bytes(data), end.there(data.data())});
      if (flushes) end.flush(CompletionLevel::remote);
      raise_flag(!flushes);
      await_flag();
    } else {
      await_flag();
      // The end of the data is the likeliest to be late.
      early += std::count(data.rbegin(), data.rend(), round) != std::ssize(data) ? 1 : 0;
      raise_flag(false);
    }
  });
  trial.meet();
  if (early != 0) {
    fail("in ", early, " of ", round, " rounds the flag came before its data",
         trial.settings().verbs_ordered_writes
             ? "; unset TRANSOM_VERBS_ORDERED_WRITES"
             : "; if the NIC's firmware forces relaxed ordering on, turn that off");
  }
  return {.microseconds = timings.median(), .note = concat(round, " rounds")};
}

// Both halves of the word change, and no two bytes alike, so a wrong width or byte order shows.
constexpr uint64_t atomic_step = 0x0102030405060708;

// `advance` adds atomic_step to the target's word, given its value and a way to run an atomic.
template <class Advance>
TrialOutcome count_by_atomics(Trial& trial, Advance&& advance) {
  RdmaEnd end(trial);
  if (!end.has_atomics()) throw FeatureAbsent("the NIC has no atomics, so the CPU executes them");
  trial.meet();
  uint64_t& word = end.words().front();
  uint64_t value = 0;
  size_t executed = 0;
  const auto run = [&](const Atomic& atomic) {
    uint64_t old = ~value;
    end.post({.kind = Verb::atomic,
              .local = writable_bytes_of(old),
              .remote = end.there(&word),
              .atomic = atomic,
              .awaited = true});
    end.flush(CompletionLevel::local);
    if (old != value) fail("wrong data: an atomic fetched ", old, " and not ", value);
    ++executed;
  };
  TrialOutcome outcome;
  if (trial.is_origin()) {
    size_t steps = 0;
    outcome.microseconds = time_of(trial.role().span, [&] {
      advance(value, run);
      value += atomic_step;
      ++steps;
    });
    outcome.microseconds *= static_cast<double>(steps) / static_cast<double>(executed);
    end.flush(CompletionLevel::remote);
  }
  const uint64_t sum = trial.exchange(value);
  if (!trial.is_origin() && word != sum) {
    fail("wrong data: the atomics have left ", word, " in memory and not ", sum);
  }
  return outcome;
}

}  // namespace

// Each length up to beyond any NIC's limit is sent once, and then one word is timed.
TrialOutcome try_inline_write(Trial& trial) {
  constexpr size_t longest = 256;
  constexpr size_t total = longest * (longest + 1) / 2;
  RdmaEnd end(trial);
  TrialOutcome outcome;
  if (trial.is_origin()) {
    fill_pattern(end.unregistered().first(total));
    const auto write = [&](size_t offset, size_t size) {
      end.post({Verb::put, end.unregistered().subspan(offset, size),
                end.there(end.block().data() + offset)});
    };
    size_t inlined = 0;
    for (size_t size = 1, offset = 0; size <= longest; offset += size++) {
      write(offset, size);
      if (end.count(Counter::bounce_bytes) == 0) inlined = size;
    }
    if (inlined == 0) throw FeatureAbsent("the NIC takes no inline data, so short puts are copied");
    outcome.note = concat("up to ", inlined, " bytes");
    outcome.microseconds = time_of(trial.role().span, [&] {
      write(0, sizeof(uint64_t));
      end.flush(CompletionLevel::remote);
    });
  }
  trial.meet();
  if (!trial.is_origin()) end.expect_block(total);
  return outcome;
}

TrialOutcome try_bounced_write(Trial& trial) {
  RdmaEnd end(trial);
  return transfer(trial, end, Verb::put, end.unregistered(), true);
}

TrialOutcome try_write_in_place(Trial& trial) {
  RdmaEnd end(trial);
  return transfer(trial, end, Verb::put, end.block());
}

TrialOutcome try_write_with_pinning(Trial& trial) {
  RdmaEnd end(trial);
  TrialOutcome outcome = transfer(trial, end, Verb::put, end.unregistered());
  if (end.count(Counter::bounce_bytes) != 0) {
    throw FeatureAbsent("the buffer was not pinned, so it was copied");
  }
  return outcome;
}

TrialOutcome try_short_read(Trial& trial) {
  RdmaEnd end(trial);
  return transfer(trial, end, Verb::get, end.unregistered().first(sizeof(uint64_t)));
}

TrialOutcome try_read_in_place(Trial& trial) {
  RdmaEnd end(trial);
  return transfer(trial, end, Verb::get, end.block());
}

TrialOutcome try_fence(Trial& trial) { return data_then_flag(trial, false); }
TrialOutcome try_flush(Trial& trial) { return data_then_flag(trial, true); }

TrialOutcome try_fetch_add(Trial& trial) {
  return count_by_atomics(trial, [](uint64_t /*value*/, const auto& run) {
    run({AtomicOp::add, sizeof(uint64_t), atomic_step});
  });
}

// The first of the two must change nothing.
TrialOutcome try_compare_swap(Trial& trial) {
  return count_by_atomics(trial, [](uint64_t value, const auto& run) {
    run({AtomicOp::compare_swap, sizeof value, ~value, value + 1});
    run({AtomicOp::compare_swap, sizeof value, value + atomic_step, value});
  });
}

// The WRITE goes to pages that nothing has touched, and the READ to such a page too.
TrialOutcome try_paging(Trial& trial) {
  RdmaEnd end(trial, Paging::on_demand);
  TrialOutcome outcome = transfer(trial, end, Verb::put, end.block());
  trial.meet();
  transfer(trial, end, Verb::get, std::as_writable_bytes(end.words()).subspan(5));
  return outcome;
}

}  // namespace transom
