// The program of ../collectives_test.cpp. Its argument names what all its PEs do.
#include <sched.h>
#include <shmemx.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

namespace {

std::array<long, SHMEM_SYNC_SIZE + 1> sync_array;
std::array<long, 64> dest_array;
std::array<long, 64> source_array;
constexpr std::array<long, 4> const_array{1, 2, 3, 4};
long* const p_sync = sync_array.data();
long* const dest = dest_array.data();
long* const source = source_array.data();
shmem_team_t team = SHMEM_TEAM_INVALID;
shmemx_req_h request = SHMEMX_REQ_INVALID;

void require(bool condition, const char* what) {
  if (condition) return;
  std::printf("PE %d: wrong: %s\n", shmem_my_pe(), what);
  shmem_global_exit(EXIT_FAILURE);
}

void collect_into(void* to) {
  shmem_long_fcollect(SHMEM_TEAM_WORLD, static_cast<long*>(to), source, 1);
}

void private_arrays() {
  for (long turn = 0; turn < 3; ++turn) {
    long own = -1;
    long* const to = shmem_my_pe() == 2 ? &own : &dest[1];
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, &turn, 1);
    shmem_long_broadcast(SHMEM_TEAM_WORLD, to, dest, 1, 0);
    require(*to == turn * shmem_n_pes(), "the sum");
  }
}

// On two PEs. The array is marked at its start, on both sides of 2^31, and at its end.
void count_past_two_to_the_31() {
  constexpr size_t half_way = size_t{1} << 31;
  constexpr size_t count = half_way + 4099;
  constexpr std::array marks{size_t{0}, half_way / 2 + 5000, half_way - 1, half_way, count - 1};
  auto* array = static_cast<uint8_t*>(shmem_malloc(count + 1));
  require(array != nullptr, "the allocation");
  const int me = shmem_my_pe();
  const auto mark = [&](int value) {
    for (const size_t at : marks) array[at] = static_cast<uint8_t>(value);
  };
  const auto is_marked = [&](int value) {
    return std::ranges::all_of(marks, [&](size_t at) { return array[at] == value; });
  };

  mark(me + 1);
  shmem_uint8_sum_reduce(SHMEM_TEAM_WORLD, array, array, count);
  require(is_marked(3), "the reduction");
  shmem_uint8_sum_inscan(SHMEM_TEAM_WORLD, array, array, count);
  require(is_marked(3 * (me + 1)), "the scan");
  shmem_uint8_broadcast(SHMEM_TEAM_WORLD, array, array, count, 1);
  require(is_marked(6), "the broadcast");
  mark(me + 10);
  shmem_uint8_collect(SHMEM_TEAM_WORLD, array, array, me == 0 ? count : 1);
  require(is_marked(10) && array[count] == 11, "the collect");
  shmem_free(array);
}

void repeat(const std::function<void()>& collective) {
  for (int i = 0; i < 1000; ++i) collective();
}

uint64_t counter(const char* name) {
  uint64_t value = 0;
  require(shmemx_query_counter(name, &value) == 0, name);
  return value;
}

// What the whole job's counter grows by in `work`, and in the barrier that follows it.
long growth_of(const char* name, const std::function<void()>& work) {
  work();  // it connects
  shmem_barrier_all();
  const uint64_t before = counter(name);
  work();
  shmem_barrier_all();
  source[0] = static_cast<long>(counter(name) - before);
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, 1);
  return dest[0];
}

// On two hosts of three PEs, in any placement.
void cross_the_network_once() {
  constexpr long count = 30'000;
  constexpr long size = count * sizeof(long);
  auto* from = static_cast<long*>(shmem_calloc(6, size));
  auto* to = static_cast<long*>(shmem_calloc(6, size));
  const auto sends = [](const char* what, long bytes, const std::function<void()>& collective) {
    const long sent = growth_of("tcp_bytes", collective);
    require(sent >= bytes && sent < bytes + 2000, what);
  };
  shmem_team_t world = SHMEM_TEAM_WORLD;
  sends("broadcast", size, [&] { shmem_long_broadcast(world, to, from, count, 3); });
  sends("reduce", 2 * size, [&] { shmem_long_sum_reduce(world, to, from, count); });
  sends("fcollect", 6 * size, [&] { shmem_long_fcollect(world, to, from, count); });
  sends("collect", 6 * size, [&] { shmem_long_collect(world, to, from, count); });
  sends("alltoall", 18 * size, [&] { shmem_long_alltoall(world, to, from, count); });
  require(growth_of("socket_sends", [&] { shmem_long_alltoall(world, to, from, 100); }) == 4,
          "one message each way for an alltoall of short blocks, and for the barrier");
}

// On two PEs. PE 1 hands the lock, with a put that it protects, to PE 0, which waits for it.
void pass_a_lock() {
  static long lock;
  const int me = shmem_my_pe();
  const long sends = growth_of("socket_sends", [me] {
    if (me == 1) shmem_set_lock(&lock);
    shmem_barrier_all();
    if (me == 0) shmem_set_lock(&lock);
    if (me == 1) {
      while (static_cast<unsigned long>(__atomic_load_n(&lock, __ATOMIC_ACQUIRE)) << 1 >> 33 == 0)
        sched_yield();
      shmem_long_p(&dest[1], 7, 0);
    }
    require(me == 1 || dest[1] == 7, "the put");
    shmem_clear_lock(&lock);
  });
  // Two barriers; a round trip to the lock's home, or two; the link; the put; and the hand-over
  // with its reply.
  require(sends <= 4 + 4 + 1 + 1 + 2, "the count of messages");
}

void split_world(int size) {
  shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, size, nullptr, 0, &team);
}

const std::map<std::string_view, void (*)()>& scenarios() {
  static const std::map<std::string_view, void (*)()> all{
      {"huge", count_past_two_to_the_31},
      {"two_levels", cross_the_network_once},
      {"lock", pass_a_lock},
      {"broadcasts",
       [] { repeat([] { shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, 0); }); }},
      {"barriers", [] { repeat(shmem_barrier_all); }},
      {"reductions",
       [] { repeat([] { shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, 1); }); }},
      {"set_reductions",
       [] { repeat([] { shmem_long_sum_to_all(dest, source, 1, 0, 0, 2, dest + 8, p_sync); }); }},

      {"invalid_team", [] { shmem_team_sync(SHMEM_TEAM_INVALID); }},
      {"null_request", [] { shmemx_team_sync_nb(SHMEM_TEAM_WORLD, nullptr); }},
      {"null_wait", [] { shmemx_req_wait(nullptr); }},
      {"high_root_nb",
       [] { shmemx_long_broadcast_nb(SHMEM_TEAM_WORLD, dest, source, 1, 2, &request); }},
      {"const_dest_nb",
       [] {
         shmemx_long_collect_nb(SHMEM_TEAM_WORLD, const_cast<long*>(const_array.data()), source, 1,
                                &request);
         shmemx_req_wait(&request);
       }},
      {"stale_request",
       [] {
         shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request);
         shmemx_req_h copy = request;
         shmemx_req_wait(&request);
         shmemx_req_test(&copy);
       }},
      {"left_request",
       [] { shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, source, 1, &request); }},
      {"team_under_request",
       [] {
         split_world(2);
         shmemx_team_sync_nb(team, &request);
         shmem_team_destroy(team);
       }},
      {"stale_team",
       [] {
         split_world(2);
         shmem_team_destroy(team);
         shmem_long_fcollect(team, dest, source, 1);
       }},
      {"wild_team", [] { shmem_team_n_pes(reinterpret_cast<shmem_team_t>(dest)); }},
      {"destroy_world", [] { shmem_team_destroy(SHMEM_TEAM_WORLD); }},
      {"different_triplets", [] { split_world(shmem_my_pe() + 1); }},
      {"different_grids",
       [] {
         shmem_team_split_2d(SHMEM_TEAM_WORLD, shmem_my_pe(), nullptr, 0, &team, nullptr, 0, &team);
       }},
      {"null_handle",
       [] { shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, nullptr); }},
      {"null_config",
       [] { shmem_team_get_config(SHMEM_TEAM_WORLD, SHMEM_TEAM_NUM_CONTEXTS, nullptr); }},
      {"high_root", [] { shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, 2); }},
      {"negative_root", [] { shmem_broadcast64(dest, source, 1, -1, 0, 0, 2, p_sync); }},
      {"null_dest", [] { shmem_long_alltoall(SHMEM_TEAM_WORLD, nullptr, source, 1); }},
      {"null_source_at_root", [] { shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, nullptr, 1, 0); }},
      {"dest_near_null",
       [] { collect_into(reinterpret_cast<void*>(8)); }},  // NOLINT(performance-no-int-to-ptr)
      {"dest_past_the_heap",
       [] { collect_into(static_cast<char*>(shmem_malloc(8)) + (100 << 20)); }},
      {"short_private_dest",
       [] {
         const auto page = static_cast<size_t>(getpagesize());
         auto* pages = static_cast<char*>(
             mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
         mprotect(pages, page, PROT_READ | PROT_WRITE);
         collect_into(pages + page - 8);
       }},
      {"private_arrays", private_arrays},
      {"const_dest",
       [] {
         shmem_long_collect(SHMEM_TEAM_WORLD, const_cast<long*>(const_array.data()), source, 1);
       }},
      {"long_count", [] { shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, size_t{1} << 40); }},
      {"overflowing_count", [] { shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, source, SIZE_MAX); }},
      {"negative_count",
       [] { shmem_long_sum_to_all(dest, source, -3, 0, 0, 2, dest + 8, p_sync); }},
      {"zero_stride", [] { shmem_long_alltoalls(SHMEM_TEAM_WORLD, dest, source, 0, 1, 1); }},
      {"negative_stride", [] { shmem_alltoalls32(dest, source, 1, -2, 1, 0, 0, 2, p_sync); }},
      {"partial_overlap", [] { shmem_long_sum_inscan(SHMEM_TEAM_WORLD, dest, dest + 1, 2); }},
      {"set_past_the_job", [] { shmem_barrier(0, 1, 2, p_sync); }},
      {"set_with_huge_stride", [] { shmem_barrier(0, 32, 2, p_sync); }},
      {"set_with_negative_stride", [] { shmem_sync(0, -1, 2, p_sync); }},
      {"empty_set", [] { shmem_sync(0, 0, 0, p_sync); }},
      {"set_without_caller", [] { shmem_barrier(0, 0, 1, p_sync); }},
      {"private_sync",
       [] {
         std::array<long, SHMEM_SYNC_SIZE> mine{};
         shmem_barrier(0, 0, 2, mine.data());
       }},
      {"misaligned_sync",
       [] { shmem_sync(0, 0, 2, reinterpret_cast<long*>(reinterpret_cast<char*>(p_sync) + 4)); }},
  };
  return all;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || !scenarios().contains(argv[1])) {
    std::fputs("usage: collectives SCENARIO\n", stderr);
    return EXIT_FAILURE;
  }
  int provided = SHMEM_THREAD_SINGLE;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
  scenarios().at(argv[1])();
  shmem_finalize();
}
