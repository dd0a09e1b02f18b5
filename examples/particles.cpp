// Particles drift round a ring, of which each PE owns a stretch. A remote queue takes those that
// leave to their new owner. At the end every PE checks its particles, and their number.
//
//   oshc++ -std=c++20 particles.cpp -o particles && oshrun -n 4 ./particles
#include <cstdio>
#include <shmemx.hpp>
#include <utility>
#include <vector>

constexpr long stretch = 1000, steps = 20;

struct Particle {
  long start, position, speed;
};

int main() {
  shmem_init();
  const int me = shmem_my_pe();
  const long ring = stretch * shmem_n_pes();
  const auto owner = [](const Particle& it) { return static_cast<int>(it.position / stretch); };

  std::vector<Particle> mine, next;
  for (long at = me * stretch; at < (me + 1) * stretch; ++at) mine.push_back({at, at, at % 97});

  // The handler runs inside this PE's own pushes and drains, so `next` needs no lock.
  shmemx::queue<Particle> arrivals(SHMEM_TEAM_WORLD,
                                   [&](const Particle& it) { next.push_back(it); });
  for (long step = 0; step < steps; ++step) {
    for (Particle it : mine) {
      it.position = (it.position + it.speed) % ring;
      if (owner(it) == me) {
        next.push_back(it);
      } else {
        arrivals.push(it, owner(it));
      }
    }
    arrivals.drain();
    mine = std::exchange(next, {});
  }

  shmemx::vector<long> counts{std::ssize(mine), 0};  // particles, and wrong ones
  for (const Particle& it : mine) {
    counts[1] += owner(it) != me || it.position != (it.start + steps * it.speed) % ring;
  }
  shmemx::sum_reduce(SHMEM_TEAM_WORLD, counts, counts);
  const bool is_right = counts[0] == ring && counts[1] == 0;
  if (me == 0) std::printf("%ld of %ld particles, %ld wrong\n", counts[0], ring, counts[1]);

  shmem_finalize();  // the queue and the vector may be destroyed after it
  return is_right ? 0 : 1;
}
