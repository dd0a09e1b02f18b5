// The PEs form a grid that is two wide, and sum their numbers along its rows and its columns.
//
//   oshcc teams.c -o teams && oshrun -n 6 ./teams
#include <shmem.h>
#include <stdio.h>

enum { WIDTH = 2 };

static int number;
static int row_sum;
static int column_sum;

int main(void) {
  shmem_init();
  const int me = number = shmem_my_pe();

  shmem_team_t row = SHMEM_TEAM_INVALID;
  shmem_team_t column = SHMEM_TEAM_INVALID;
  if (shmem_team_split_2d(SHMEM_TEAM_WORLD, WIDTH, NULL, 0, &row, NULL, 0, &column) != 0) {
    shmem_global_exit(1);
  }
  shmem_int_sum_reduce(row, &row_sum, &number, 1);
  shmem_int_sum_reduce(column, &column_sum, &number, 1);
  printf("PE %d is at (%d, %d); its row sums to %d and its column to %d\n", me,
         shmem_team_my_pe(row), shmem_team_my_pe(column), row_sum, column_sum);

  for (int pe = 0; pe < shmem_n_pes(); pe++) {
    if (pe / WIDTH == me / WIDTH) row_sum -= pe;
    if (pe % WIDTH == me % WIDTH) column_sum -= pe;
  }
  shmem_team_destroy(row);
  shmem_team_destroy(column);
  shmem_finalize();
  return row_sum == 0 && column_sum == 0 ? 0 : 1;
}
