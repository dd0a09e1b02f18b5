/* traffic KIND BOARD SEED DEADLINE [VICTIM]...: checked work for tests/failure/campaign to disturb.
 * With a deadline the job survives; each victim is then the first or the last PE that is left. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "failure.h"

enum { most_pes = 8, guard_words = 8 };
static size_t most_words;
static const uint64_t untouched = 0x5a5a5a5a5a5a5a5a;

/* Memory shared with the campaign, so that what a PE saw outlives it. Keep the two in step. */
static struct {
  _Atomic uint64_t resting, finishing;
  struct report {
    _Atomic uint64_t process, rounds, failed, corrupted, leaked, leases, carried;
  } reports[most_pes];
} * board;

/* Rows of most_words, each followed by a guard: a table that never changes, a row for each PE's
 * puts, and two for each team, since a collective that failed may leave work behind. */
static uint64_t* rows;
static int row_count;
static uint64_t* row(int index) { return rows + (size_t)index * (most_words + guard_words); }

static struct {
  uint64_t wide;
  unsigned narrow;
} counts[most_pes];

/* One that was in a failed transfer is never used again, so that a late write shows. */
static struct {
  uint64_t* words;
  uint64_t additions;
  bool retired;
} buffers[most_pes];

static struct report* report;
static shmem_ctx_t context = SHMEM_CTX_DEFAULT;
static int me, pes;

static void fill(uint64_t* words, size_t count, uint64_t first, uint64_t step) {
  for (size_t i = 0; i < count; ++i) words[i] = first + i * step;
}

static void expect(const uint64_t* words, size_t count, uint64_t first, uint64_t step) {
  for (size_t i = 0; i < count; ++i) {
    for (uint64_t wrong = words[i] ^ (first + i * step); wrong != 0; wrong >>= 8) {
      report->corrupted += (wrong & 0xff) != 0;
    }
  }
}

static const uint64_t odd = 0x0101010101010101;

static bool succeeded(int pe) {
  int culprit = -1;
  const int status = context == SHMEM_CTX_DEFAULT ? 0 : shmemx_ctx_take_error(context, &culprit);
  if (status == 0) return true;
  CHECK(status == SHMEMX_ERR_PE_FAILED && culprit == pe);
  /* Only under push does a PE lend keys for transfers other than its own. */
  const char* scheme = getenv("TRANSOM_RENDEZVOUS");
  if (scheme == NULL || strcmp(scheme, "push") != 0) report->leaked += live_keys();
  fill(buffers[pe].words, most_words, untouched, 0);
  buffers[pe].retired = true;
  return false;
}

/* Half are small enough to travel in messages, and half need several fragments. */
static size_t pick_count(uint64_t dice, size_t most) {
  return 1 + (dice >> 8) % (dice & 1 ? most : most / 32);
}

static void put(int pe, uint64_t dice) {
  uint64_t* words = buffers[pe].words;
  const size_t count = pick_count(dice, most_words);
  uint64_t* place = row(1 + me) + most_words - count;
  fill(words, count, dice, odd);
  (dice & 2 ? shmem_ctx_uint64_put : shmem_ctx_uint64_put_nbi)(context, place, words, count, pe);
  shmem_ctx_quiet(context);
  if (!succeeded(pe)) return;
  fill(words, count, 0, 0);
  shmem_ctx_uint64_get(context, words, place, count, pe);
  if (succeeded(pe)) expect(words, count, dice, odd);
}

static void get(int pe, uint64_t dice) {
  uint64_t* words = buffers[pe].words;
  const size_t count = pick_count(dice, most_words);
  const size_t start = (dice >> 32) % (most_words - count + 1);
  shmem_ctx_uint64_get_nbi(context, words, row(0) + start, count, pe);
  shmem_ctx_quiet(context);
  if (succeeded(pe)) expect(words, count, mix((uint64_t)pe) + start * odd, odd);
}

static void add(int pe) {
  const uint64_t wide = shmem_ctx_uint64_atomic_fetch_inc(context, &counts[me].wide, pe);
  const uint64_t narrow =
      shmem_ctx_uint_atomic_swap(context, &counts[me].narrow, (unsigned)wide + 1, pe);
  if (!succeeded(pe)) return;
  expect(&wide, 1, buffers[pe].additions, 0);
  expect(&narrow, 1, buffers[pe].additions++, 0);
}

static void finish_round(void) {
  for (int pe = 0; pe < pes; ++pe) report->failed |= (uint64_t)has_failed(pe) << pe;
  report->leases = counter("leases_granted");
  report->carried = counter("verbs_bytes");
  ++report->rounds;
  if (board->resting) usleep(20000);
}

static void one_sided(uint64_t dice) {
  while (!board->finishing) {
    for (int pe = 0; pe < pes; ++pe) {
      if (pe == me || buffers[pe].retired) continue;
      dice = mix(dice);
      if (given(0, "put")) put(pe, dice);
      if (given(0, "get")) get(pe, dice);
      if (given(0, "atomic")) add(pe);
    }
    finish_round();
  }
}

/* Returns false if a member fails. The first word of each sum tells whether to finish. */
static bool collectives(shmem_team_t team, uint64_t* source, uint64_t* dest, uint64_t dice) {
  const uint64_t size = (uint64_t)shmem_team_n_pes(team);
  const uint64_t rank = (uint64_t)shmem_team_my_pe(team);
  for (bool finishing = false; !finishing; finish_round()) {
    dice = mix(dice);
    const size_t count = pick_count(dice, most_words / most_pes);
    fill(source, count * size, dice + rank, odd);
    if (shmem_team_sync(team) != 0) return false;
    if (dice & 2) {
      if (shmem_uint64_broadcast(team, dest, source, count * size, (int)(dice % size)) != 0)
        return false;
      expect(dest, count * size, dice + dice % size, odd);
    } else {
      if (shmem_uint64_alltoall(team, dest, source, count) != 0) return false;
      for (uint64_t k = 0; k < size; ++k)
        expect(dest + k * count, count, dice + k + rank * count * odd, odd);
    }
    if (shmem_team_sync(team) != 0) return false;
    source[0] = board->finishing;
    if (shmem_uint64_sum_reduce(team, dest, source, count * size) != 0) return false;
    expect(dest + 1, count * size - 1, (dice + odd) * size + size * (size - 1) / 2, odd * size);
    finishing = dest[0] != 0;
  }
  return true;
}

static void prepare(void) {
  const size_t size = bulk_size() / 4;
  most_words = size / sizeof *rows;
  row_count = 3 * pes;
  rows = shmem_malloc((size_t)row_count * (size + guard_words * sizeof *rows));
  CHECK(rows != NULL && pes <= most_pes);
  fill(row(0), most_words, mix((uint64_t)me), odd);
  for (int i = 0; i < row_count; ++i) fill(row(i) + most_words, guard_words, untouched, 0);
  for (int pe = 0; pe < pes; ++pe) {
    buffers[pe].words = malloc(size);
    CHECK(buffers[pe].words != NULL);
    /* A registered buffer is lent in place, and any other is staged. */
    if ((me + pe) % 2 == 1) CHECK(shmemx_buffer_register(buffers[pe].words, size, 0) == 0);
  }
}

static void inspect(void) {
  expect(row(0), most_words, mix((uint64_t)me), odd);
  for (int i = 0; i < row_count; ++i) expect(row(i) + most_words, guard_words, untouched, 0);
  for (int pe = 0; pe < pes; ++pe) {
    if (buffers[pe].retired) expect(buffers[pe].words, most_words, untouched, 0);
  }
  report->leaked += live_keys();
}

static void traffic(const char* unused) {
  (void)unused;
  board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, (int)number(word(1)), 0);
  CHECK(board != MAP_FAILED);
  shmem_init();
  me = shmem_my_pe();
  pes = shmem_n_pes();
  prepare();
  report = &board->reports[me];
  shmem_team_t teams[most_pes] = {SHMEM_TEAM_WORLD};
  int last = 0;
  for (int first = 0; *word(4 + last) != '\0';) {
    first += number(word(4 + last++)) == first;
    CHECK(shmem_team_split_strided(teams[0], first, 1, pes - last, NULL, 0, &teams[last]) == 0);
  }
  if (number(word(3)) != 0) CHECK(shmem_ctx_create(SHMEMX_CTX_RETURN_ERRORS, &context) == 0);
  shmem_barrier_all();
  if (number(word(3)) != 0) shmemx_ctx_set_deadline(context, (double)number(word(3)));
  report->process = (uint64_t)getpid();

  const uint64_t seed = (uint64_t)number(word(2));
  if (given(0, "collective")) {
    for (int i = 0; i <= last && teams[i] != SHMEM_TEAM_INVALID; ++i) {
      if (collectives(teams[i], row(1 + pes + 2 * i), row(2 + pes + 2 * i), seed)) break;
    }
  } else {
    one_sided(seed + (uint64_t)me);
  }
  if (teams[last] == SHMEM_TEAM_INVALID) hold();
  CHECK(shmem_team_sync(teams[last]) == 0);
  inspect();
  shmem_finalize();
}

const struct scenario traffic_scenarios[] = {{"traffic", traffic}, {NULL, NULL}};
