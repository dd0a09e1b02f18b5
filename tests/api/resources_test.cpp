// The heap, contexts, and questions about the library.
#include <pshmem.h>
#include <shmemx.h>

#include <array>
#include <thread>

#include "api/spmd.h"

namespace transom::test {
namespace {

// A put lands in the same block on the next PE, at once and at both ends.
void check_symmetric(void* block, size_t size) {
  ASSERT_NE(block, nullptr);
  auto* bytes = static_cast<uint8_t*>(block);
  for (uint8_t* end : {bytes, bytes + size - 1}) {
    shmem_uint8_p(end, static_cast<uint8_t>(me() + 1), next_pe());
  }
  shmem_barrier_all();
  EXPECT_EQ(bytes[0], static_cast<uint8_t>(previous_pe() + 1));
  EXPECT_EQ(bytes[size - 1], bytes[0]);
}

bool aligned(const void* block, size_t alignment) {
  return reinterpret_cast<uintptr_t>(block) % alignment == 0;
}

TEST(Heap, EveryAllocatorGivesAlignedSymmetricBlocks) {
  constexpr size_t any_type = alignof(std::max_align_t);
  constexpr size_t size = 33;
  const std::array<std::pair<void*, size_t>, 10> blocks{{
      {shmem_malloc(size), any_type},
      {shmem_calloc(3, 11), any_type},
      {shmem_realloc(nullptr, size), any_type},
      {shmem_malloc_with_hints(size, 0), any_type},
      {shmem_malloc_with_hints(size, SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE), 64},
      {shmem_align(8, size), 8},
      {shmem_align(4 * MiB, size), 4 * MiB},
      {shmalloc(size), any_type},
      {shmemalign(4096, size), 4096},
      {shrealloc(shmalloc(1), size), any_type},
  }};
  for (const auto& [block, alignment] : blocks) {
    EXPECT_TRUE(aligned(block, alignment));
    check_symmetric(block, size);
  }
  for (const auto& [block, alignment] : blocks) (alignment == 4096 ? shfree : shmem_free)(block);
}

TEST(Heap, NothingToDoInvolvesNoOtherPe) {
  if (me() != 0) return;
  EXPECT_EQ(shmem_malloc(0), nullptr);
  EXPECT_EQ(shmem_calloc(0, 8), nullptr);
  EXPECT_EQ(shmem_calloc(8, 0), nullptr);
  EXPECT_EQ(shmem_align(64, 0), nullptr);
  EXPECT_EQ(shmem_malloc_with_hints(0, SHMEM_MALLOC_SIGNAL_REMOTE), nullptr);
  EXPECT_EQ(shmem_realloc(nullptr, 0), nullptr);
  shmem_free(nullptr);
}

TEST(Heap, CallocClearsUsedMemoryEvenWhenTheHeapGrows) {
  for (const size_t size : {size_t{1000}, 40 * MiB}) {
    const size_t used = std::min(size, MiB);
    void* dirty = shmem_malloc(used);
    std::memset(dirty, 0xff, used);
    shmem_free(dirty);
    const Symmetric<uint8_t> clean(size);
    EXPECT_TRUE(holds(&clean[1], Data(used - 2)));
    EXPECT_EQ(clean[size - 2], 0);
    check_symmetric(clean.data(), size);
  }
}

TEST(Heap, ReallocKeepsTheContentsAndPutsThatWereUnderWay) {
  const Data data = pattern(3000, 1);
  void* block = shmem_malloc(data.size());
  const Symmetric<uint8_t> obstacle(data.size());
  shmem_putmem_nbi(block, data.data(), data.size(), next_pe());
  for (const size_t size : {size_t{5000}, 3 * MiB, size_t{4000}, size_t{1000}}) {
    block = shmem_realloc(block, size);
    ASSERT_NE(block, nullptr);
    EXPECT_TRUE(holds(block, std::span(data).first(std::min(size, data.size()))));
    if (size > data.size()) check_symmetric(static_cast<uint8_t*>(block) + size - 2, 2);
  }
  EXPECT_EQ(shmem_realloc(block, 0), nullptr);
}

TEST(Heap, WhatCannotBeHadIsNullAndHarmsNothing) {
  const Data data = pattern(100, 2);
  const Symmetric<uint8_t> old(data.size());
  std::copy(data.begin(), data.end(), old.data());
  for (const size_t size : {size_t{1} << 50, SIZE_MAX, SIZE_MAX - 100}) {
    EXPECT_EQ(shmem_malloc(size), nullptr);
    EXPECT_EQ(shmem_malloc_with_hints(size, SHMEM_MALLOC_ATOMICS_REMOTE), nullptr);
    EXPECT_EQ(shmem_realloc(old.data(), size), nullptr);
  }
  EXPECT_EQ(shmem_calloc(SIZE_MAX / 2 + 2, 2), nullptr);
  EXPECT_EQ(shmem_align(size_t{1} << 62, 8), nullptr);
  EXPECT_TRUE(holds(old.data(), data));
  check_symmetric(Symmetric<uint8_t>(10).data(), 10);
}

TEST(Heap, HintsOfOtherLibrariesAreIgnored) {
  void* block = shmem_malloc_with_hints(8, 1L << 20);
  shmem_ctx_session_start(SHMEM_CTX_DEFAULT, 1L << 20, nullptr, 1L << 20);
  check_symmetric(block, 8);
  shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
  shmem_free(block);
}

TEST(Contexts, KnowTheirTeams) {
  static shmem_ctx_t standard = SHMEM_CTX_DEFAULT;
  const ReversedContext reversed(SHMEM_CTX_SERIALIZED | SHMEM_CTX_NOSTORE);
  shmem_ctx_t on_host = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_team_create_ctx(SHMEM_TEAM_SHARED, 0, &on_host), 0);
  for (const auto& [ctx, expected] : {std::pair{standard, SHMEM_TEAM_WORLD},
                                      {on_host, SHMEM_TEAM_SHARED},
                                      {reversed.get(), reversed.team()}}) {
    shmem_team_t team = SHMEM_TEAM_INVALID;
    EXPECT_EQ(shmem_ctx_get_team(ctx, &team), 0);
    EXPECT_EQ(team, expected);
  }
  shmem_ctx_destroy(on_host);
}

TEST(Contexts, InvalidHandlesGetTheSpecifiedAnswers) {
  shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
  EXPECT_NE(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx), 0);
  EXPECT_EQ(ctx, SHMEM_CTX_INVALID);
  shmem_team_t team = SHMEM_TEAM_WORLD;
  EXPECT_NE(shmem_ctx_get_team(ctx, &team), 0);
  EXPECT_EQ(team, SHMEM_TEAM_INVALID);
  shmem_ctx_fence(ctx);
  shmem_ctx_quiet(ctx);
  shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
  shmem_ctx_session_stop(ctx);
  shmem_ctx_destroy(ctx);
}

TEST(Contexts, ABarrierIgnoresTheirWorkAndDestructionCompletesIt) {
  const Data data = pattern(typical_sizes().back(), 3);
  for (const bool by_team : {false, true}) {
    const Symmetric<uint8_t> there(data.size());
    shmem_team_t team = SHMEM_TEAM_INVALID;
    shmem_ctx_t ctx = SHMEM_CTX_INVALID;
    ASSERT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes(), nullptr, 0, &team), 0);
    ASSERT_EQ(shmem_team_create_ctx(team, 0, &ctx), 0);
    shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
    shmem_ctx_putmem_nbi(ctx, there.data(), data.data(), data.size() - 1, next_pe());
    shmem_barrier_all();
    shmem_ctx_uint8_p(ctx, &there[data.size() - 1], data.back(), next_pe());
    if (!by_team) shmem_ctx_destroy(ctx);
    shmem_team_destroy(team);
    shmem_sync_all();
    EXPECT_TRUE(holds(there.data(), data));
  }
}

TEST(Contexts, CreationEndsInARefusalAndRecovers) {
  const Symmetric<int> word;
  std::vector<shmem_ctx_t> contexts;
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  while (shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0) contexts.push_back(ctx);
  EXPECT_EQ(ctx, SHMEM_CTX_INVALID);
  ASSERT_GE(contexts.size(), 64);
  shmem_ctx_int_atomic_inc(contexts.back(), word.data(), next_pe());
  for (shmem_ctx_t each : contexts) shmem_ctx_destroy(each);

  ASSERT_EQ(shmem_ctx_create(0, &ctx), 0);
  shmem_ctx_int_atomic_inc(ctx, word.data(), next_pe());
  shmem_ctx_destroy(ctx);
  shmem_barrier_all();
  EXPECT_EQ(word[0], 2);
}

TEST(Library, NamesItself) {
  std::array<char, SHMEM_MAX_NAME_LEN> name{};
  shmem_info_get_name(name.data());
  EXPECT_STREQ(name.data(), "Transom");
  std::pair<int, int> version;
  shmem_info_get_version(&version.first, &version.second);
  EXPECT_EQ(version, std::pair(1, 6));
  shmem_pcontrol(2, "ignored");
  EXPECT_EQ(_my_pe(), pshmem_my_pe());
  EXPECT_EQ(_num_pes(), pshmem_n_pes());
}

TEST(Library, AnInnerFinalizeIsOnlyABarrier) {
  const Symmetric<int> word;
  int level = -1;
  shmem_init();
  ASSERT_EQ(shmem_init_thread(SHMEM_THREAD_FUNNELED, &level), 0);
  EXPECT_EQ(level, SHMEM_THREAD_MULTIPLE);
  shmem_finalize();
  shmem_int_p(word.data(), 5, next_pe());
  shmem_finalize();
  EXPECT_EQ(word[0], 5);
  int initialized = 0;
  std::thread([&] {
    shmem_query_initialized(&initialized);
    shmem_query_thread(&level);
  }).join();
  EXPECT_EQ(initialized, 1);
  EXPECT_EQ(level, SHMEM_THREAD_MULTIPLE);
}

TEST(Extensions, ABufferHasItsGrantFromRegistrationToRelease) {
  Data buffer(10'000);
  const Symmetric<int> heap;
  const bool has_device = shmemx_query_grant(heap.data()) != SHMEMX_GRANT_NONE;
  for (const long flags : {SHMEMX_REGISTER_PINNED, SHMEMX_REGISTER_ON_DEMAND}) {
    EXPECT_EQ(shmemx_query_grant(buffer.data()), SHMEMX_GRANT_NONE);
    ASSERT_EQ(shmemx_buffer_register(buffer.data(), buffer.size(), flags), 0);
    const int grant = shmemx_query_grant(&buffer.back());
    // A device without on-demand paging pins instead.
    const bool paged = flags == SHMEMX_REGISTER_ON_DEMAND && grant == SHMEMX_GRANT_ON_DEMAND;
    EXPECT_TRUE(paged || grant == (has_device ? SHMEMX_GRANT_PINNED : SHMEMX_GRANT_NONE)) << grant;
    EXPECT_EQ(shmemx_buffer_release(buffer.data()), 0);
  }
}

}  // namespace
}  // namespace transom::test
