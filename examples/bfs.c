// A breadth-first search of a random graph whose vertices are dealt out to the PEs. A remote queue
// takes each edge of the frontier to the owner of the vertex that it leads to, and a drain ends the
// level. Every PE then checks its vertices against a search of its own.
//
//   oshcc bfs.c -o bfs && oshrun -n 4 ./bfs
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>

enum { VERTICES = 1 << 18, DEGREE = 4, UNSEEN = 0 };

typedef struct {
  int levels[VERTICES];  // from 1; only this PE's own vertices are used
  uint32_t found[VERTICES];
  int count;  // of those found
  int level;  // that is being found
} Search;

static uint32_t neighbour(uint32_t vertex, int edge) {
  const uint64_t bits = ((uint64_t)vertex * DEGREE + (uint64_t)edge + 1) * 0x9e3779b97f4a7c15;
  return (uint32_t)(((bits ^ bits >> 31) * 0xbf58476d1ce4e5b9 >> 32) % VERTICES);
}

static int owner(uint32_t vertex) { return (int)(vertex % (uint32_t)shmem_n_pes()); }

static void visit(Search* search, uint32_t vertex, int level) {
  if (search->levels[vertex] != UNSEEN) return;
  search->levels[vertex] = level;
  search->found[search->count++] = vertex;
}

// It runs inside this PE's own pushes and drains, so it needs no lock.
static void arrive(const void* items, size_t count, int from_pe, void* arg) {
  (void)from_pe;
  Search* search = arg;
  for (size_t i = 0; i < count; i++) visit(search, ((const uint32_t*)items)[i], search->level);
}

static void search_together(Search* search) {
  static int frontier;
  shmemx_queue_t queue;
  if (shmemx_queue_create(SHMEM_TEAM_WORLD, sizeof(uint32_t), arrive, search, &queue) != 0) {
    shmem_global_exit(1);
  }
  if (shmem_my_pe() == owner(0)) visit(search, 0, 1);
  search->level = 1;
  for (int next = 0;;) {
    const int end = search->count;
    frontier = end - next;
    shmem_int_sum_reduce(SHMEM_TEAM_WORLD, &frontier, &frontier, 1);
    if (frontier == 0) break;
    search->level++;
    for (; next < end; next++) {
      for (int edge = 0; edge < DEGREE; edge++) {
        const uint32_t vertex = neighbour(search->found[next], edge);
        shmemx_queue_push(queue, &vertex, owner(vertex));
      }
    }
    shmemx_queue_drain(queue);
  }
  shmemx_queue_destroy(queue);
}

static void search_alone(Search* search) {
  visit(search, 0, 1);
  for (int next = 0; next < search->count; next++) {
    const uint32_t vertex = search->found[next];
    for (int edge = 0; edge < DEGREE; edge++) {
      visit(search, neighbour(vertex, edge), search->levels[vertex] + 1);
    }
  }
}

int main(void) {
  static Search together, alone;
  shmem_init();
  search_together(&together);
  search_alone(&alone);

  int wrong = 0;
  for (uint32_t vertex = 0; vertex < VERTICES; vertex++) {
    wrong += owner(vertex) == shmem_my_pe() && together.levels[vertex] != alone.levels[vertex];
  }
  printf("PE %d has %d of the %d vertices in %d levels, %d wrong\n", shmem_my_pe(), together.count,
         alone.count, together.level - 1, wrong);
  shmem_finalize();
  return wrong == 0 ? 0 : 1;
}
