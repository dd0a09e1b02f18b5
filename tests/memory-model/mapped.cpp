// Two PEs that have each other's heaps mapped, on the routes that the C functions take.
#include "runtime/mapped.h"

#include <array>

#include "api/atomics.h"
#include "api/rma.h"
#include "api/signals.h"
#include "memory-model/scenarios.h"
#include "memory/private_globals.h"
#include "rma/context.h"
#include "runtime/wait_set.h"

namespace transom {

constinit MappedTable mapped_table{};
constinit thread_local unsigned fetches_until_look = UINT32_MAX;

namespace model {
namespace {

// Of a context with only mapped work, a fence or a quiet reads one flag, which is false.
alignas(Context) std::array<std::byte, sizeof(Context)> idle_context{};

uint64_t wait_while(const uint64_t& word, uint64_t value, const PendingPuts* puts = nullptr) {
  const WaitSet set{&word, 1, nullptr, &value, false, sizeof word, false, {true, false, true},
                    puts};
  std::optional<uint64_t> seen;
  await([&] { return (seen = set.satisfied(0)).has_value(); });
  return *seen;
}

// Both PEs name symmetric objects by their addresses in PE 0's heap.
class TwoPes : public Scenario {
 public:
  TwoPes() {
    mapped_table.heap_base = reinterpret_cast<uintptr_t>(&symmetric_);
    mapped_table.for_values.heap = mapped_table.for_buffers.heap = sizeof(Heap);
    ContextSlot& slot = slot_for(ContextId::standard);
    slot.id = ContextId::standard;
    slot.pes = slot.direct_pes = peers_.size();
    slot.peers = peers_.data();
    slot.context = reinterpret_cast<Context*>(idle_context.data());
  }

 protected:
  using Data = std::array<uint64_t, 3>;

  struct Heap {
    Data data;
    uint64_t flag;
  };

  static constexpr Data sent{1, 2, 3};

  void put_data(const Data& data, int pe) {
    api::put<sizeof data, Mode::blocking>("", SHMEM_CTX_DEFAULT, &symmetric_.data, &data, 1, pe);
  }

  Data get_data(int pe) {
    Data data{};
    api::get<sizeof data, Mode::blocking>("", SHMEM_CTX_DEFAULT, &data, &symmetric_.data, 1, pe);
    return data;
  }

  void put_flag(int pe) {
    api::put_value<uint64_t>("", SHMEM_CTX_DEFAULT, &symmetric_.flag, 1, pe);
  }
  uint64_t get_flag(int pe) { return api::get_value("", SHMEM_CTX_DEFAULT, &symmetric_.flag, pe); }

  std::array<Heap, 2> heaps_{};
  Heap& symmetric_ = heaps_[0];

 private:
  std::array<PeerBases, 2> peers_{{{reinterpret_cast<std::byte*>(&heaps_[0]), nullptr},
                                   {reinterpret_cast<std::byte*>(&heaps_[1]), nullptr}}};
};

enum class Flag : uint8_t { stored, signal_set, signal_add };

// PE 0 puts data and then raises a flag, for which PE 1 waits.
template <Flag flag>
class FlagAfterData : public TwoPes {
  void run(unsigned pe) override {
    if (pe == 0) send();
    if (pe != 1) return;
    wait_while(heaps_[1].flag, 0);
    expect(heaps_[1].data == sent, "a flag has overtaken its data");
  }

  void send() {
    if (flag == Flag::stored) {
      put_data(sent, 1);
      pshmem_fence();
      __atomic_store_n(&heaps_[1].flag, 1, __ATOMIC_RELAXED);  // as through shmem_ptr
    } else {
      const int op = flag == Flag::signal_set ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD;
      api::put_signal("", SHMEM_CTX_DEFAULT, &symmetric_.data, &sent, 1, sizeof sent,
                      {&symmetric_.flag, 1, op}, 1, Mode::blocking);
    }
  }
};

// The flag is a put, and PE 1 answers with one, after which PE 0 may write the data again.
class PutFenceFlag : public TwoPes {
  void run(unsigned pe) override {
    if (pe == 0) {
      put_data(sent, 1);
      pshmem_fence();
      put_flag(1);
      wait_while(heaps_[0].flag, 0);
      put_data({}, 1);
    } else if (pe == 1) {
      wait_while(heaps_[1].flag, 0);
      expect(heaps_[1].data == sent, "a flag has overtaken its data");
      put_flag(0);
    }
  }
};

// PE 1 polls PE 0's flag with gets.
class PolledFlag : public TwoPes {
  void run(unsigned pe) override {
    if (pe == 0) {
      heaps_[0].data = sent;
      api::post_atomic<AtomicOp::swap, uint64_t>("", SHMEM_CTX_DEFAULT, &symmetric_.flag, 0, 1);
    } else if (pe == 1) {
      await([&] { return get_flag(0) != 0; });
      expect(get_data(0) == sent, "a get has overtaken that of the flag");
    }
  }
};

class PutQuietGet : public TwoPes {
  void run(unsigned pe) override {
    if (pe > 1) return;
    put_flag(static_cast<int>(pe));
    pshmem_quiet();
    seen_[pe] = get_flag(static_cast<int>(1 - pe));
  }

  void finish() override { expect(seen_[0] + seen_[1] != 0, "neither PE saw the other's put"); }

  std::array<uint64_t, 2> seen_{};
};

// A lock that the program builds of atomics.
class SpinLock : public TwoPes {
  void run(unsigned pe) override {
    if (pe > 1) return;
    await([&] { return swap_if(0, 1); });
    put_data({get_data(1)[0] + 1}, 1);
    swap_if(1, 0);
  }

  bool swap_if(uint64_t old, uint64_t value) {
    return old == api::fetch_atomic<AtomicOp::compare_swap>("", SHMEM_CTX_DEFAULT, &symmetric_.flag,
                                                            0, value, old);
  }

  void finish() override { expect(heaps_[1].data[0] == 2, "an update was lost"); }
};

// A neighbour makes two puts to a private global. Each is PrivateGlobals::put(), with a kernel that
// copies half of the word at a time and orders nothing.
class TornPuts : public Scenario {
  void run(unsigned thread) override {
    if (thread == 0) {
      put(0x1'00000001);
      put(0x2'00000002);
    } else if (thread == 1) {
      const uint64_t seen = wait_while(word_, 0, &pending_);
      expect(seen >> 32 == (seen & UINT32_MAX), "a wait has returned half of a put");
    }
  }

  void put(uint64_t value) {
    PendingPuts::Entry* entry = pending_.add(reinterpret_cast<uintptr_t>(&word_), 0);
    __atomic_store_n(&word_, value - (uint64_t{1} << 32), __ATOMIC_RELAXED);
    __atomic_store_n(&word_, value, __ATOMIC_RELAXED);
    entry->finish();
  }

  PendingPuts pending_{};
  uint64_t word_ = 0;
};

}  // namespace

std::vector<Listing> scenarios() {
  return {
      {"PutFenceFlag", make<PutFenceFlag>, {{"store", "store_word"}, {"load", "word_at"}}},
      {"PutFenceStore", make<FlagAfterData<Flag::stored>>, {{"fence", "order_context<"}}},
      {"SignalSet", make<FlagAfterData<Flag::signal_set>>, {{"store", "::update("}}},
      {"SignalAdd", make<FlagAfterData<Flag::signal_add>>, {{"update", "execute<"}}},
      {"PolledFlag", make<PolledFlag>, {{"store", "post_member"}, {"load", "load_word"}}},
      {"PutQuietGet", make<PutQuietGet>, {{"fence", "order_context<", "acq_rel"}}},
      {"SpinLock", make<SpinLock>, {{"update", "execute<"}}},
      {"TornPuts",
       make<TornPuts>,
       {{"fence", "PendingPuts::add"},
        {"update", "Entry::finish"},
        {"store", "Entry::finish"},
        {"load", "PendingPuts::await"}},
       2},
  };
}

}  // namespace model
}  // namespace transom
