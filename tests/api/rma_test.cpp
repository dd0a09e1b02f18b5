// Puts and gets of every size, from and into every kind of memory.
#include <shmemx.h>
#include <sys/mman.h>

#include <array>

#include "api/spmd.h"
#include "base/settings.h"

namespace transom::test {
namespace {

constexpr size_t largest = Settings{}.staging_size * Settings{}.staging_depth + 1;
constexpr size_t margin = 16;

std::array<uint8_t, largest + 2 * margin> zeroed_global;
std::array<long, 3> initialised_global{11, 22, 33};
const std::array<long, 3> constant_global{44, 55, 66};

size_t seed_of(int pe, size_t round) { return round * 1000 + static_cast<size_t>(pe); }

Mapping map_pages(size_t size, void* at = nullptr) {
  const int fixed = at == nullptr ? 0 : MAP_FIXED;
  void* base = mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | fixed, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  return at == nullptr ? Mapping(base, size) : Mapping();
}

// Puts `size` bytes at an odd place and gets them back. The target checks them too, and both check
// that the bytes on either side are unharmed.
void round_trip(uint8_t* symmetric, size_t size, bool blocking) {
  SCOPED_TRACE(std::to_string(size) + " bytes");
  const size_t skip = 1 + size % 8;
  const auto framed = [&](int pe) {
    const Data data = pattern(size, seed_of(pe, size));
    Data frame(size + 2 * margin, 0xee);
    std::copy(data.begin(), data.end(), &frame[skip]);
    return frame;
  };
  std::memset(symmetric, 0xee, size + 2 * margin);
  shmem_barrier_all();

  Data source = pattern(size, seed_of(me(), size));
  (blocking ? shmem_putmem : shmem_putmem_nbi)(symmetric + skip, source.data(), size, next_pe());
  if (!blocking) shmem_quiet();
  std::fill(source.begin(), source.end(), 0);
  shmem_barrier_all();
  EXPECT_TRUE(holds(symmetric, framed(previous_pe())));

  Data dest(size + 2 * margin, 0xee);
  (blocking ? shmem_getmem : shmem_getmem_nbi)(&dest[skip], symmetric + skip, size, next_pe());
  if (!blocking) shmem_quiet();
  EXPECT_TRUE(holds(dest.data(), framed(me())));
  shmem_barrier_all();
}

TEST(Rma, EverySizeReachesTheHeap) {
  const Symmetric<uint8_t> heap(zeroed_global.size());
  for (const size_t size : telling_sizes()) round_trip(heap.data(), size, true);
}

TEST(Rma, EverySizeReachesAGlobalWithoutBlocking) {
  for (const size_t size : telling_sizes()) round_trip(zeroed_global.data(), size, false);
}

TEST(Rma, TransfersCrossThePiecesOfTheHeap) {
  constexpr size_t step = 2 * MiB;
  const Symmetric<uint8_t> heap(9 * MiB);
  const auto start = reinterpret_cast<uintptr_t>(heap.data());
  for (size_t edge = round_up(start + MiB, step) - start; edge < 8 * MiB + 1; edge += step) {
    for (const size_t size : typical_sizes()) round_trip(&heap[edge - size / 2 - 1], size, true);
  }
  round_trip(&heap[2 * MiB - 100], 2 * MiB + 200, false);
}

void put_from_and_get_into(const uint8_t* source, uint8_t* dest, uint8_t* symmetric, size_t size) {
  shmem_putmem(symmetric, source, size, next_pe());
  shmem_quiet();
  shmem_getmem(dest, symmetric, size, next_pe());
  EXPECT_TRUE(holds(dest, {source, size}));
}

TEST(Rma, AnyLocalBufferWorks) {
  constexpr size_t room = Settings{}.zero_copy_threshold + 1;
  const Symmetric<uint8_t> there(room);
  const Symmetric<uint8_t> heap(room);
  const Mapping read_only = map_pages(room);
  std::array<uint8_t, room> stack{};
  Data allocated(room);
  const std::array buffers{stack.data(), allocated.data(), heap.data(), zeroed_global.data()};
  size_t round = 0;
  for (const size_t size : typical_sizes()) {
    SCOPED_TRACE(std::to_string(size) + " bytes");
    for (size_t i = 0; i < buffers.size(); ++i) {
      std::memcpy(buffers[i], pattern(size, ++round).data(), size);
      put_from_and_get_into(buffers[i], buffers[(i + 1) % buffers.size()], there.data(), size);
    }
    ASSERT_EQ(mprotect(read_only.data(), room, PROT_WRITE), 0);
    std::memcpy(read_only.data(), pattern(size, ++round).data(), size);
    ASSERT_EQ(mprotect(read_only.data(), room, PROT_READ), 0);
    put_from_and_get_into(reinterpret_cast<uint8_t*>(read_only.data()), stack.data(), there.data(),
                          size);
  }
}

TEST(Rma, ABufferThatIsMappedAgainSendsItsNewPages) {
  for (const size_t size : typical_sizes()) {
    const Symmetric<uint8_t> there(size);
    const Mapping mapping = map_pages(2 * size);
    auto* buffer = reinterpret_cast<uint8_t*>(mapping.data());
    for (size_t round = 0; round < 4; ++round) {
      const bool registered = round % 2 == 0;
      map_pages(mapping.size(), buffer);
      std::memcpy(buffer, pattern(size, round).data(), size);
      if (registered) {
        ASSERT_EQ(shmemx_buffer_register(buffer, mapping.size(), 0), 0);
      }
      put_from_and_get_into(buffer, buffer + size, there.data(), size);
      if (registered) {
        ASSERT_EQ(shmemx_buffer_release(buffer), 0);
      }
    }
  }
}

TEST(Rma, EveryKindOfStaticVariableIsSymmetric) {
  static long function_static;
  shmem_long_p(&initialised_global[1], me(), next_pe());
  shmem_long_p(&function_static, me() + 100, next_pe());
  shmem_barrier_all();
  EXPECT_EQ(initialised_global, (std::array<long, 3>{11, previous_pe(), 33}));
  EXPECT_EQ(function_static, previous_pe() + 100);
  EXPECT_EQ(shmem_long_g(&constant_global[1], next_pe()), 55);
  EXPECT_EQ(shmem_long_atomic_fetch(&constant_global[2], next_pe()), 66);
}

TEST(Rma, ACountOfZeroNeedsNoPointers) {
  const Symmetric<uint64_t> signal_word;
  const int pe = next_pe();
  shmem_putmem(nullptr, nullptr, 0, pe);
  shmem_getmem(nullptr, nullptr, 0, pe);
  shmem_long_put_nbi(nullptr, nullptr, 0, pe);
  shmem_long_get_nbi(nullptr, nullptr, 0, pe);
  shmem_int_iput(nullptr, nullptr, 1, 1, 0, pe);
  shmem_int_iget(nullptr, nullptr, 1, 1, 0, pe);
  shmem_int_ibput(nullptr, nullptr, 1, 1, 0, 3, pe);
  shmem_int_ibget(nullptr, nullptr, 2, 2, 2, 0, pe);
  shmem_pe_quiet(nullptr, 0);
  shmem_long_wait_until_all_vector(nullptr, 0, nullptr, SHMEM_CMP_EQ, nullptr);
  EXPECT_EQ(shmem_long_wait_until_any(nullptr, 0, nullptr, SHMEM_CMP_EQ, 1), SIZE_MAX);
  EXPECT_EQ(shmem_long_wait_until_some(nullptr, 0, nullptr, nullptr, SHMEM_CMP_EQ, 1), 0);
  EXPECT_EQ(shmem_long_test_all(nullptr, 0, nullptr, SHMEM_CMP_EQ, 1), 1);
  EXPECT_EQ(shmem_long_test_any(nullptr, 0, nullptr, SHMEM_CMP_EQ, 1), SIZE_MAX);
  EXPECT_EQ(shmem_long_test_some(nullptr, 0, nullptr, nullptr, SHMEM_CMP_EQ, 1), 0);
  shmem_putmem_signal(nullptr, nullptr, 0, signal_word.data(), 7, SHMEM_SIGNAL_SET, pe);
  EXPECT_EQ(shmem_signal_wait_until(signal_word.data(), SHMEM_CMP_NE, 0), 7);
}

TEST(Rma, StridedTransfersOfManyOrLargeBlocksFreeTheirSource) {
  struct Shape {
    size_t block, count, remote_stride, local_stride;
  };
  for (const Shape shape : {Shape{8, 700, 24, 8}, Shape{3, 300, 3, 5}, Shape{100, 5, 100, 100},
                            Shape{40'000, 3, 50'000, 40'001}}) {
    const auto remote_stride = static_cast<ptrdiff_t>(shape.remote_stride);
    const auto local_stride = static_cast<ptrdiff_t>(shape.local_stride);
    const Symmetric<uint8_t> there(shape.count * shape.remote_stride);
    Data local = pattern(shape.count * shape.local_stride, shape.block);
    Data expected_there(shape.count * shape.remote_stride);
    Data expected_back(local.size());
    for (size_t i = 0; i < shape.count; ++i) {
      const uint8_t* block = &local[i * shape.local_stride];
      std::copy_n(block, shape.block, &expected_there[i * shape.remote_stride]);
      std::copy_n(block, shape.block, &expected_back[i * shape.local_stride]);
    }

    shmem_ibput8(there.data(), local.data(), remote_stride, local_stride, shape.block, shape.count,
                 next_pe());
    std::fill(local.begin(), local.end(), 0);
    shmem_barrier_all();
    EXPECT_TRUE(holds(there.data(), expected_there));
    shmem_ibget8(local.data(), there.data(), local_stride, remote_stride, shape.block, shape.count,
                 next_pe());
    EXPECT_TRUE(holds(local.data(), expected_back));
  }
}

TEST(Rma, PointersReachExactlyThePesThatShareMemory) {
  const Symmetric<long> word;
  word[0] = me() + 1;
  shmem_barrier_all();
  long on_stack = 0;
  for (int pe = 0; pe < pes(); ++pe) {
    const auto* there = static_cast<const long*>(shmem_ptr(word.data(), pe));
    const bool shares = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) >= 0;
    EXPECT_EQ(there == nullptr ? 0 : *there, shares ? pe + 1 : 0);
    EXPECT_EQ(shmem_ptr(&on_stack, pe), nullptr);
    EXPECT_EQ(shmem_pe_accessible(pe), 1);
    EXPECT_EQ(shmem_addr_accessible(word.data(), pe), 1);
    EXPECT_EQ(shmem_addr_accessible(&constant_global, pe), 1);
    EXPECT_EQ(shmem_addr_accessible(&on_stack, pe), 0);
  }
  EXPECT_EQ(shmem_ptr(&initialised_global, me()), &initialised_global);
  for (const int pe : {-1, pes()}) {
    EXPECT_EQ(shmem_ptr(word.data(), pe), nullptr);
    EXPECT_EQ(shmem_pe_accessible(pe), 0);
    EXPECT_EQ(shmem_addr_accessible(word.data(), pe), 0);
  }
}

TEST(Rma, EveryPeFloodsEveryOtherInBothDirections) {
  constexpr size_t share = 96 * KiB;
  const auto all = static_cast<size_t>(pes());
  const Symmetric<uint8_t> inbox(all * share);
  const Symmetric<uint8_t> outbox(share);
  Data fetched(all * share);
  for (size_t round = 0; round < static_cast<size_t>(scaled(8)); ++round) {
    const Data mine = pattern(share, seed_of(me(), round));
    std::memcpy(outbox.data(), mine.data(), share);
    shmem_barrier_all();
    for (size_t at = 0, step = 0; at < share; ++step) {
      const size_t size = std::min(step == 200 ? 40 * KiB : 1 + step * 37 % 300, share - at);
      for (size_t pe = 0; pe < all; ++pe) {
        shmem_putmem_nbi(&inbox[static_cast<size_t>(me()) * share + at], &mine[at], size,
                         static_cast<int>(pe));
        shmem_getmem_nbi(&fetched[pe * share + at], &outbox[at], size, static_cast<int>(pe));
      }
      at += size;
    }
    shmem_barrier_all();
    for (size_t pe = 0; pe < all; ++pe) {
      const Data theirs = pattern(share, seed_of(static_cast<int>(pe), round));
      EXPECT_TRUE(holds(&inbox[pe * share], theirs));
      EXPECT_TRUE(holds(&fetched[pe * share], theirs));
    }
  }
}

}  // namespace
}  // namespace transom::test
