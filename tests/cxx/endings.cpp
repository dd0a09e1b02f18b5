// Jobs of two PEs that end in an unusual way, for headers_test.sh. A comment marks each line that a
// message must name.
#include <cstdlib>
#include <optional>
#include <shmemx.hpp>
#include <string_view>
#include <thread>

namespace {

struct Cell {
  long words[3];
};

Cell cells[4];
long never;

struct Everything {
  shmemx::vector<Cell> vector;
  shmemx::team team;
  shmemx::context ctx;
  shmemx::queue<int> queue;
  shmemx::request request;

  void make() {
    vector.resize(10);
    team = shmemx::team::split_strided(SHMEM_TEAM_WORLD, 0, 1, 2);
    ctx = shmemx::context(team);
    queue = {team, [](int) {}};
    shmemx_sync_nb(team, request.out());
    request.wait();
  }
} global;

// PE 1 makes no collective call meanwhile, so a destructor that waited for it would hang.
void leave_alone(bool throws) {
  try {
    Everything local;
    local.make();
    if (shmem_my_pe() == 1) shmem_wait_until(&never, SHMEM_CMP_NE, 0L);
    local.queue.push(1, 1);
    if (throws) throw 3;
    std::exit(4);  // NOLINT(concurrency-mt-unsafe)
  } catch (const int status) {
    shmem_global_exit(status);
  }
}

// That thread has made none of the objects.
void exit_in_a_thread() {
  static const shmemx::vector<long> newest(10);
  if (shmem_my_pe() == 1) shmem_wait_until(&never, SHMEM_CMP_NE, 0L);
  std::thread([] { std::exit(5); }).join();  // NOLINT(concurrency-mt-unsafe)
}

// A thread's end is no exit, so its own vector is freed.
void end_a_thread() {
  const long* freed = nullptr;
  std::thread([&] {
    thread_local shmemx::vector<long> own(1000);
    freed = own.data();
    shmemx::vector<long>(1).clear();
  }).join();
  if (shmemx::vector<long>(1000).data() != freed) std::abort();
}

void push_to_abandoned_queue() {
  try {
    const shmemx::queue<int> queue(SHMEM_TEAM_WORLD, [](int) {});  // abandoned
    if (shmem_my_pe() == 0) queue.push(1, 1);
    throw 1;
  } catch (int) {
    const shmemx::queue<int> next(SHMEM_TEAM_WORLD, [](int) {});
  }
}

void make_mistake(std::string_view name) {
  const std::span all(cells);
  const size_t wraps = SIZE_MAX / sizeof(Cell) + 1;
  const shmem_team_t world = SHMEM_TEAM_WORLD;
  if (name == "lengths") shmemx::put(all.first(3), all, 1);                     // lengths
  if (name == "fcollect") shmemx::fcollect(world, all, all);                    // fcollect
  if (name == "alltoall") shmemx::alltoall(world, all.first(3), all.first(3));  // alltoall
  if (name == "count") shmem_put(cells, cells, wraps, 1);                       // count
  if (name == "broadcast") shmem_broadcast(world, cells, cells, wraps, 0);
  if (name == "stride") shmem_iget(cells, cells, 1, ptrdiff_t(wraps + 1), 2, 1);
  if (name == "pe") shmemx::get(all, all, 2);  // pe
}

// The second run gives the first one's addresses and handles to new objects.
void outlive_a_run() {
  struct Objects {
    shmemx::vector<long> vector = shmemx::vector<long>(1000);
    shmemx::team team = shmemx::team::split_strided(SHMEM_TEAM_WORLD, 0, 1, 2);
    shmemx::context context{team};
    shmemx::queue<long> queue{team, [this](long item) { vector[0] += item; }};
  };
  std::optional<Objects> old(std::in_place);
  shmem_finalize();
  if (shmemx_query_generation() != 0) std::abort();
  shmem_init();
  Objects fresh;
  old.reset();
  const shmemx::vector<long> later(1000, 7);
  fresh.queue.push(5, 1 - shmem_my_pe());
  fresh.queue.drain();
  if (shmem_g(fresh.context, fresh.vector.data(), shmem_my_pe()) != 5 || later[0] != 7)
    std::abort();
  if (shmemx_query_generation() != 2) std::abort();
}

// Only PE 0 keeps a vector of an earlier run. Both must still free each new block.
void keep_on_one_pe() {
  const bool is_second_pe = shmem_my_pe() == 1;
  shmem_finalize();
  shmem_init();
  std::optional<shmemx::vector<long>> kept(std::in_place, 1000);
  shmem_finalize();
  if (is_second_pe) kept.reset();
  shmem_init();
  const long* first = shmemx::vector<long>(1000).data();
  shmem_barrier_all();
  if (shmemx::vector<long>(1000).data() != first) std::abort();
  kept.reset();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view name = argv[1];
  shmem_init();
  global.make();
  Everything local;
  local.make();
  if (shmem_my_pe() == 0) make_mistake(name);
  if (name == "throw" || name == "exit") leave_alone(name == "throw");
  if (name == "exit_in_thread") exit_in_a_thread();
  if (name == "thread") end_a_thread();
  if (name == "restart") outlive_a_run();
  if (name == "kept") keep_on_one_pe();
  if (name == "abandoned") push_to_abandoned_queue();
  if (name == "sizes") local.vector.resize(100 + shmem_my_pe());  // sizes
  if (name == "handler") {
    const auto refuse = [](int) { throw std::runtime_error("no room"); };
    const shmemx::queue<int> queue(SHMEM_TEAM_WORLD, refuse);  // handler
    if (shmem_my_pe() == 0) queue.push(1, 1);
  }
  if (name != "unfinalized") shmem_finalize();
}
