#include "fortran/transfers.h"

#include <algorithm>
#include <numeric>

namespace transom::fortran {
namespace {

// Walks through an array in Fortran's order, in blocks whose size divides its first run.
class BlockCursor {
 public:
  BlockCursor(const Array& array, size_t block) : base_(array.base) {
    const auto size = static_cast<ptrdiff_t>(block);
    const auto run = static_cast<ptrdiff_t>(first_run(array));
    if (run == 0) {
      add(PTRDIFF_MAX, size);
      return;
    }
    add(run / size, size);
    auto covered = static_cast<ptrdiff_t>(array.width);
    for (int i = 0; i < array.rank; ++i) {
      const Array::Dimension& dimension = array.dimensions[i];
      covered *= dimension.extent;
      if (covered > run) add(dimension.extent, dimension.stride);
    }
  }

  std::byte* address() const {
    std::byte* address = base_;
    for (size_t i = 0; i < count_; ++i) address += loops_[i].index * loops_[i].stride;
    return address;
  }

  // How many blocks follow at one stride. A strided transfer cannot go backwards.
  size_t in_a_row() const {
    return loops_[0].stride < 0 ? 1 : static_cast<size_t>(loops_[0].extent - loops_[0].index);
  }
  ptrdiff_t stride() const { return std::abs(loops_[0].stride); }

  void advance(size_t blocks) {
    loops_[0].index += static_cast<ptrdiff_t>(blocks);
    for (size_t i = 0; i + 1 < count_ && loops_[i].index == loops_[i].extent; ++i) {
      loops_[i].index = 0;
      ++loops_[i + 1].index;
    }
  }

 private:
  struct Loop {
    ptrdiff_t extent;
    ptrdiff_t stride;
    ptrdiff_t index;
  };

  // A loop that continues the one inside it is joined to that, so a face of a cube is one transfer.
  void add(ptrdiff_t extent, ptrdiff_t stride) {
    if (extent == 1) return;
    if (count_ > 0 && stride == loops_[count_ - 1].extent * loops_[count_ - 1].stride) {
      loops_[count_ - 1].extent *= extent;
    } else {
      loops_[count_++] = {extent, stride, 0};
    }
  }

  std::byte* base_;
  std::array<Loop, 16> loops_{};  // innermost first
  size_t count_ = 0;
};

// The diverted forms take every route, and leave the noted caller as it is.
template <Mode mode>
void transfer_bytes(Direction direction, const char* call, shmem_ctx_t ctx, void* dest,
                    const void* source, size_t size, int pe) {
  if (direction == Direction::put) {
    api::put_diverted<1, mode>(dest, source, size, pe, ctx, call);
  } else {
    api::get_diverted<1, mode>(dest, source, size, pe, ctx, call);
  }
}

}  // namespace

void transfer(Direction direction, Mode mode, const char* call, shmem_ctx_t ctx, const Array& dest,
              const Array& source, size_t count, size_t width, int pe) noexcept {
  check_room(call, "dest", dest, count, width);
  check_room(call, "source", source, count, width);
  const size_t size = count * width;
  const size_t block = size == 0 ? 0 : std::gcd(size, std::gcd(first_run(dest), first_run(source)));
  if (block == size) {
    const auto move =
        mode == Mode::blocking ? transfer_bytes<Mode::blocking> : transfer_bytes<Mode::nonblocking>;
    return move(direction, call, ctx, dest.base, source.base, size, pe);
  }
  const api::ProfiledCall profiled(api::begin_blocks(
      call, direction == Direction::put ? CallKind::put : CallKind::get, size, ctx, pe));
  // Strided transfers block, which a nonblocking call may do too.
  const auto move = direction == Direction::put ? api::put_unrecorded : api::get_unrecorded;
  BlockCursor to(dest, block);
  BlockCursor from(source, block);
  for (size_t left = size / block; left > 0;) {
    const size_t blocks = std::min({left, to.in_a_row(), from.in_a_row()});
    move(call, ctx, to.address(), from.address(), {to.stride(), from.stride(), block, blocks, 1},
         pe);
    to.advance(blocks);
    from.advance(blocks);
    left -= blocks;
  }
}

}  // namespace transom::fortran
