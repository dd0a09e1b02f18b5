// Which function a generic name picks, in C++11. A wrong choice does not compile.
extern "C" {
#include <shmemx.h>
}

// shmem.h has brought in no large header.
#if defined(_GLIBCXX_COMPLEX) || defined(_GLIBCXX_TYPE_TRAITS) || defined(EOF)
#error
#endif

struct Cell {
  long words[3];
  void operator&() const = delete;
};
struct Own {};

// What programs wrote for themselves when the generic names took only standard types.
template <class T>
Own shmem_put(T* dest, const T* source, size_t count, int pe);
template <class T>
Own shmem_p(T* dest, T value, int pe);
template <class T>
Own shmem_g(const T* source, int pe);
template <class T>
Own shmem_sum_reduce(shmem_team_t team, T* dest, const T* source, size_t count);
Own shmem_get(Cell* dest, const Cell* source, size_t count, int pe);

void own(Cell* cells, const Cell& cell) {
  const Own chosen[] = {shmem_put(cells, cells, 1, 0), shmem_p(cells, cell, 0), shmem_g(cells, 0),
                        shmem_sum_reduce(SHMEM_TEAM_WORLD, cells, cells, 1),
                        shmem_get(cells, cells, 1, 0)};
  (void)chosen;
}

// headers_test.sh checks the functions that this one calls.
void standard(shmem_ctx_t ctx, long* longs, transom_complexd_t* numbers) {
  shmem_p(ctx, longs, 1, 0);
  shmem_g(ctx, longs, 0);
  shmem_put(ctx, longs, nullptr, 0, 0);
  shmem_broadcast(SHMEM_TEAM_WORLD, longs, nullptr, 1, 0);
  shmem_iget(longs, longs, 1, 1, 1, 0);
  shmem_prod_reduce(SHMEM_TEAM_WORLD, numbers, numbers, 1);
}

enum class Colour { red };

void others(shmem_ctx_t ctx, Cell* cells, Colour* colours, int (*rows)[3], shmemx_req_h* request) {
  shmem_p(ctx, cells, shmem_g(ctx, cells, 0), 0);
  shmem_p(ctx, colours, Colour::red, 0);
  shmem_get_nbi(rows, rows, 2, 0);
  shmem_broadcast(SHMEM_TEAM_WORLD, cells, nullptr, 1, 0);
  // NOLINTNEXTLINE(modernize-use-nullptr): programs pass NULL too
  shmemx_broadcast_nb(SHMEM_TEAM_WORLD, cells, NULL, 1, 0, request);
  shmemx_collect_nb(SHMEM_TEAM_WORLD, cells, cells, 1, request);
}
