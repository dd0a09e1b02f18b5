#include "transport/board.h"

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace transom::test {

constexpr size_t notes_offset = round_up(sizeof(pthread_barrier_t), cache_line);
constexpr size_t board_size = MiB;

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

void Board::allgather(int pe, std::span<const std::byte> mine, std::span<std::byte> all) {
  if (all.size() > board_size - notes_offset) fail("the board has no room for ", Bytes{all.size()});
  std::byte* notes = shared_.data() + notes_offset;
  std::copy(mine.begin(), mine.end(), notes + static_cast<size_t>(pe) * mine.size());
  barrier();
  std::copy_n(notes, all.size(), all.begin());
  barrier();
}

}  // namespace transom::test
