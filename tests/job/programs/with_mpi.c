/* MPI and OpenSHMEM in one program. The argument lists its steps, a letter each:
 *   M, m  MPI_Init_thread at MPI_THREAD_SINGLE, MPI_Finalize      I  MPI_Init
 *   S, s  shmem_init_thread at SHMEM_THREAD_MULTIPLE, shmem_finalize
 *   b     operations on a PE that sits in MPI_Barrier
 *   r     a put with signal from a PE that then sits in MPI_Recv
 *   x     rank 1 exits with status 3                               X  every rank calls _exit(0)
 *   a     sets an attribute of MPI_COMM_SELF, whose callback MPI_Finalize must run
 *   e     tries to exec programs that do not exist
 *   g     rank 1 calls shmem_global_exit(5), and the others wait
 * After each step it uses whichever of the two are running. */
#include <mpi.h>
#include <pthread.h>
#include <shmem.h>
#include <stdlib.h>

#include "check.h"

static int rank = -1;
static int mpi_running;
static int shmem_running;

static void use_mpi(void) {
  int one = 1;
  int sum = 0;
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS);
  CHECK(sum == size);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (shmem_running) CHECK(rank == shmem_my_pe() && size == shmem_n_pes());
}

enum { additions = 100 };

static void* add(void* counter) {
  for (int i = 0; i < additions; ++i) {
    shmem_long_atomic_inc(counter, (shmem_my_pe() + 1) % shmem_n_pes());
  }
  return NULL;
}

static void use_shmem(void) {
  long* counter = shmem_calloc(1, sizeof *counter);
  pthread_t thread;
  CHECK(counter != NULL);
  CHECK(pthread_create(&thread, NULL, add, counter) == 0);
  add(counter);
  CHECK(pthread_join(thread, NULL) == 0);
  shmem_barrier_all();
  CHECK(*counter == 2L * additions);
  shmem_free(counter);
}

static void target_in_barrier(void) {
  static long word;
  if (shmem_my_pe() == 0) {
    usleep(100000);
    shmem_long_p(&word, 40, 1);
    shmem_quiet();
    CHECK(shmem_long_atomic_fetch_add(&word, 2, 1) == 40);
    CHECK(shmem_long_g(&word, 1) == 42);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

/* The large one is more than a socket takes at once. */
static void origin_in_receive(void) {
  static char data[16 << 20];
  static uint64_t arrived;
  const size_t sizes[] = {8, sizeof data};
  for (size_t i = 0; i < 2; ++i) {
    if (shmem_my_pe() == 0) {
      data[sizes[i] - 1] = 7;
      shmem_putmem_signal_nbi(data, data, sizes[i], &arrived, i + 1, SHMEM_SIGNAL_SET, 1);
      MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      shmem_quiet();
    } else {
      shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, i + 1);
      CHECK(data[sizes[i] - 1] == 7);
      MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
  }
}

static int attributes;

/* Both libraries still work here. */
static int delete_attribute(MPI_Comm communicator, int key, void* value, void* state) {
  CHECK(communicator == MPI_COMM_SELF && key != MPI_KEYVAL_INVALID && value == state);
  use_mpi();
  if (shmem_running) use_shmem();
  --attributes;
  return MPI_SUCCESS;
}

static void set_attribute(void) {
  int key = MPI_KEYVAL_INVALID;
  CHECK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_attribute, &key, NULL) == MPI_SUCCESS);
  CHECK(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL) == MPI_SUCCESS);
  ++attributes;
}

static void take_step(char step) {
  int answer = -1;
  switch (step) {
    case 'I':
      mpi_running = 1;
      CHECK(MPI_Init(NULL, NULL) == MPI_SUCCESS);
      break;
    case 'M':
      mpi_running = 1;
      CHECK(MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &answer) == MPI_SUCCESS);
      CHECK(answer >= MPI_THREAD_SINGLE);
      break;
    case 'm':
      mpi_running = 0;
      CHECK(MPI_Finalized(&answer) == MPI_SUCCESS && answer == 0);
      CHECK(MPI_Finalize() == MPI_SUCCESS && attributes == 0);
      CHECK(MPI_Finalized(&answer) == MPI_SUCCESS && answer != 0);
      break;
    case 'S':
      shmem_running = 1;
      CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &answer) == 0);
      CHECK(answer == SHMEM_THREAD_MULTIPLE);
      break;
    case 's':
      shmem_running = 0;
      shmem_finalize();
      break;
    case 'x':
      if (rank == 1) exit(3);
      break;
    case 'X': _exit(0);
    case 'e':
      CHECK(execl("/nonexistent", "it", NULL) < 0 && execlp("nonexistent", "it", NULL) < 0);
      break;
    case 'a': set_attribute(); break;
    case 'g':
      if (shmem_my_pe() == 1) shmem_global_exit(5);
      shmem_barrier_all();
      break;
    case 'b': target_in_barrier(); break;
    default: CHECK(step == 'r'); origin_in_receive();
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  for (const char* step = argv[1]; *step != '\0'; ++step) {
    take_step(*step);
    if (mpi_running) use_mpi();
    if (shmem_running) use_shmem();
  }
  return 0;
}
