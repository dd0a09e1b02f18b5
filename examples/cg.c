// Solves a tridiagonal system by conjugate gradients, with a stretch of the unknowns on each PE.
//
// The pipelined form of the method (Ghysels and Vanroose) needs one reduction in each step, and
// does not need its result until after the next product with the matrix. So the dot products are
// summed while the PEs exchange their halos and multiply.
//
//   oshcc cg.c -o cg && oshrun -n 4 ./cg
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>

enum { CELLS = 1000, MOST_STEPS = 500, LEFT = 0, RIGHT = 1 };
static const double diagonal = 2.05;  // the elements beside it are -1
static const double tolerance = 1e-10;

static int me, pes;

// A neighbour may be one product ahead, so even and odd ones have halos of their own. The outer
// halos of the first and the last PE stay 0.
static double halos[2][2];
static uint64_t arrived[2];  // by side: the last product whose halo is there

// out = A in
static void multiply(double* out, const double* in) {
  static uint64_t products = 0;
  double* halo = halos[++products % 2];
  if (me > 0) {
    shmem_double_put_signal(&halo[RIGHT], in, 1, &arrived[RIGHT], 1, SHMEM_SIGNAL_ADD, me - 1);
  }
  if (me < pes - 1) {
    shmem_double_put_signal(&halo[LEFT], &in[CELLS - 1], 1, &arrived[LEFT], 1, SHMEM_SIGNAL_ADD,
                            me + 1);
  }
  shmem_fence();  // the next product's signals must not overtake these
  for (int i = 1; i < CELLS - 1; i++) out[i] = diagonal * in[i] - in[i - 1] - in[i + 1];
  if (me > 0) shmem_signal_wait_until(&arrived[LEFT], SHMEM_CMP_GE, products);
  if (me < pes - 1) shmem_signal_wait_until(&arrived[RIGHT], SHMEM_CMP_GE, products);
  out[0] = diagonal * in[0] - halo[LEFT] - in[1];
  out[CELLS - 1] = diagonal * in[CELLS - 1] - in[CELLS - 2] - halo[RIGHT];
}

static double dot(const double* one, const double* other) {
  double sum = 0;
  for (int i = 0; i < CELLS; i++) sum += one[i] * other[i];
  return sum;
}

static double squared_norm(const double* vector) {
  static double sum;
  sum = dot(vector, vector);
  shmem_double_sum_reduce(SHMEM_TEAM_WORLD, &sum, &sum, 1);
  return sum;
}

// Starts from x = 0, and returns the number of steps. r is the residual and p the direction; w, s,
// q and z are A r, A p, A w and A s.
static int solve(double* x, const double* b) {
  static double r[CELLS], w[CELLS], q[CELLS], p[CELLS], s[CELLS], z[CELLS];
  static double dots[2];
  const double goal = tolerance * tolerance * squared_norm(b);
  for (int i = 0; i < CELLS; i++) r[i] = b[i];
  multiply(w, r);

  double alpha = 1;
  double previous = 1;
  for (int step = 0; step < MOST_STEPS; step++) {
    dots[0] = dot(r, r);
    dots[1] = dot(w, r);
    shmemx_req_h request;
    shmemx_double_sum_reduce_nb(SHMEM_TEAM_WORLD, dots, dots, 2, &request);
    multiply(q, w);
    shmemx_req_wait(&request);

    // Every PE has the same bits, so all stop in the same step.
    if (dots[0] <= goal) return step;
    const double beta = step == 0 ? 0 : dots[0] / previous;
    alpha = dots[0] / (dots[1] - beta * dots[0] / alpha);
    previous = dots[0];
    for (int i = 0; i < CELLS; i++) {
      z[i] = q[i] + beta * z[i];
      s[i] = w[i] + beta * s[i];
      p[i] = r[i] + beta * p[i];
      x[i] += alpha * p[i];
      r[i] -= alpha * s[i];
      w[i] -= alpha * z[i];
    }
  }
  return MOST_STEPS;
}

int main(void) {
  shmem_init();
  me = shmem_my_pe();
  pes = shmem_n_pes();

  static double x[CELLS], b[CELLS], residual[CELLS];
  for (int i = 0; i < CELLS; i++) b[i] = (me * CELLS + i) % 17 - 5;
  const int steps = solve(x, b);

  // The method's own residual drifts, so this computes the true one.
  multiply(residual, x);
  for (int i = 0; i < CELLS; i++) residual[i] -= b[i];
  const double squared = squared_norm(residual) / squared_norm(b);
  const int right = squared <= 100 * tolerance * tolerance;
  if (me == 0) {
    printf("after %d steps |Ax - b|^2 / |b|^2 is %.1e, which is %s\n", steps, squared,
           right ? "right" : "wrong");
  }
  shmem_finalize();
  return right ? 0 : 1;
}
