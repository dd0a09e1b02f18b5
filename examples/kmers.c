// Counts the k-mers, the runs of K bases, in reads of a genome. Each PE has reads of its own, and a
// remote queue takes each k-mer to the PE whose hash table counts it. Every PE then checks its
// table by going through all the reads itself.
//
//   oshcc kmers.c -o kmers && oshrun -n 4 ./kmers
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>

enum { K = 21, GENOME = 50000, READ = 100, READS_PER_PE = 5000, SLOTS = 1 << 17 };

typedef struct {
  uint64_t kmer;  // two bits for each base, below a bit that no free slot has
  long count;
} Slot;

static Slot table[SLOTS];
static shmemx_queue_t queue;

static uint64_t hash(uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
  return value ^ value >> 32;
}

static int owner(uint64_t kmer) { return (int)((hash(kmer) >> 32) % (uint64_t)shmem_n_pes()); }

static Slot* find(uint64_t kmer) {
  uint64_t place = hash(kmer) % SLOTS;
  while (table[place].kmer != kmer && table[place].kmer != 0) place = (place + 1) % SLOTS;
  table[place].kmer = kmer;
  return &table[place];
}

static void for_each_kmer(int pe, void (*use)(uint64_t kmer)) {
  const uint64_t mark = UINT64_C(1) << 2 * K;
  for (uint64_t read = 0; read < READS_PER_PE; read++) {
    const uint64_t start = hash(GENOME + (uint64_t)pe * READS_PER_PE + read) % (GENOME - READ);
    uint64_t bases = 0;
    for (uint64_t i = 0; i < READ; i++) {
      bases = (bases << 2 | hash(start + i) % 4) % mark;
      if (i + 1 >= K) use(mark | bases);
    }
  }
}

static void push(uint64_t kmer) { shmemx_queue_push(queue, &kmer, owner(kmer)); }

// It runs inside this PE's own pushes and drains, so the table needs no lock.
static void count_kmers(const void* items, size_t count, int from_pe, void* arg) {
  (void)from_pe, (void)arg;
  for (size_t i = 0; i < count; i++) find(((const uint64_t*)items)[i])->count++;
}

static void take_off(uint64_t kmer) {
  if (owner(kmer) == shmem_my_pe()) find(kmer)->count--;
}

int main(void) {
  shmem_init();
  if (shmemx_queue_create(SHMEM_TEAM_WORLD, sizeof(uint64_t), count_kmers, NULL, &queue) != 0) {
    shmem_global_exit(1);
  }
  for_each_kmer(shmem_my_pe(), push);
  shmemx_queue_drain(queue);
  shmemx_queue_destroy(queue);

  int distinct = 0;
  for (int i = 0; i < SLOTS; i++) distinct += table[i].count != 0;
  for (int pe = 0; pe < shmem_n_pes(); pe++) for_each_kmer(pe, take_off);
  int wrong = 0;
  for (int i = 0; i < SLOTS; i++) wrong += table[i].count != 0;
  printf("PE %d counted %d distinct %d-mers, %d wrong\n", shmem_my_pe(), distinct, K, wrong);
  shmem_finalize();
  return wrong == 0 ? 0 : 1;
}
