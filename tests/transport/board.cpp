#include "transport/board.h"

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace transom::test {

constexpr size_t notes_offset = round_up(sizeof(pthread_barrier_t), cache_line);
constexpr size_t board_size = 16 * MiB;

Board::Board(int pes) : pes_(pes) {
  void* base = mmap(nullptr, board_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) fail("cannot map the board: ", Errno{errno});
  shared_ = Mapping(base, board_size);
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(gate(), &attributes, static_cast<unsigned>(pes));
}

void Board::barrier() { pthread_barrier_wait(gate()); }

void Board::merge(int pe, std::span<std::byte> bytes) {
  const size_t size = bytes.size();
  if (size * pes_ > board_size - notes_offset) fail("the board has no room for ", Bytes{size});
  std::byte* notes = shared_.data() + notes_offset;
  copy_bytes(bytes, notes + pe * size);
  barrier();
  for (int other = 0; other < pes_; ++other) merge_into(bytes, {notes + other * size, size});
  barrier();
}

}  // namespace transom::test
