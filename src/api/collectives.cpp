#include "api/collectives.h"

#include "api/arguments.h"
#include "api/boundary.h"
#include "api/groups.h"
#include "base/error.h"
#include "collective/collective.h"
#include "collective/kernels.h"
#include "collective/on_gpu.h"
#include "collective/steps.h"

namespace transom::api {
namespace {

// The checks of a collective, which are the same for a team and for an active set.
class Call {
 public:
  Call(Runtime& runtime, Routine routine, Group& group, void* dest, const void* source)
      : runtime_(runtime), routine_(routine.hash), group_(group), dest_(dest), source_(source) {}

  void broadcast(size_t count, size_t width, int root, RootDest root_dest) const {
    if (root < 0 || root >= group_.size()) {
      fail("PE_root is ", root, ", and ", group_.size(), " PEs take part; pass its number among ",
           "them, from 0 to ", group_.size() - 1);
    }
    if (!begin({routine_, count, root})) return;
    const size_t size = checked_size(count, width);
    const Address to = dest(size);
    const Address from = source(size);
    const auto start = on_gpu(to) || on_gpu(from) ? broadcast_on_gpu : transom::broadcast;
    group_.wait(start(group_, to, from, size, root, root_dest));
  }

  void collect(size_t count, size_t width) const {
    group_.begin({routine_});
    const size_t size = checked_size(count, width);
    const Address from = size == 0 ? Address{} : source(size);
    group_.wait(exchange_sizes(group_, size));
    const Share share = find_share(group_, size);
    if (share.total != 0) gather(dest(share.total), from, share);
  }

  void fcollect(size_t count, size_t width) const {
    if (!begin({routine_, count})) return;
    const size_t size = checked_size(count, width);
    const Share share{.offset = size * static_cast<size_t>(group_.rank()),
                      .size = size,
                      .total = checked_size(size, members())};
    const Address to = dest(share.total);
    gather(to, source(size), share);
  }

  void alltoall(size_t count, size_t width) const {
    if (!begin({routine_, count})) return;
    const size_t block = checked_size(count, width);
    const size_t size = checked_size(block, members());
    const Address to = dest(size);
    const Address from = source(size);
    group_.wait(on_gpu(to) || on_gpu(from)
                    ? alltoall_on_gpu(group_, to, from, {1, block, block, block})
                    : transom::alltoall(group_, to, group_.own(from), block));
  }

  void alltoalls(ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width) const {
    if (!begin({mix_in(mix_in(routine_, dest_stride), source_stride), count})) return;
    const size_t elements = checked_size(count, members());
    const Address to = dest(checked_extent("dst", dest_stride, 1, elements, width));
    const Address from = source(checked_extent("sst", source_stride, 1, elements, width));
    const auto start = on_gpu(to) || on_gpu(from) ? alltoall_on_gpu : alltoall_strided;
    group_.wait(start(group_, to, from,
                      {.count = count,
                       .width = width,
                       .dest_stride = static_cast<size_t>(dest_stride) * width,
                       .source_stride = static_cast<size_t>(source_stride) * width}));
  }

  void reduce(size_t count, Operation operation) const {
    if (!begin({routine_, count})) return;
    const size_t size = checked_size(count, width_of(operation.element));
    const auto [to, from] = same_or_disjoint(size);
    group_.wait(transom::reduce(group_, to, from, size, kernel_for(operation)));
  }

  void scan(size_t count, Element element, ScanKind kind) const {
    if (!begin({routine_, count})) return;
    const size_t size = checked_size(count, width_of(element));
    const auto [to, from] = same_or_disjoint(size);
    group_.wait(transom::scan(group_, to, from, size, kernel_for({ReduceOp::sum, element}), kind));
  }

 private:
  size_t members() const { return static_cast<size_t>(group_.size()); }

  // Returns whether there is anything to do.
  [[gnu::always_inline]] bool begin(const CollectiveCall& call) const {
    group_.begin(call);
    if (call.count != 0) [[likely]] {
      return true;
    }
    if (group_.checks()) {
      group_.wait(group_.sync());
    } else {
      group_.monitor().skip_call();
    }
    return false;
  }

  void gather(Address to, Address from, Share share) const {
    const auto start = on_gpu(to) || on_gpu(from) ? collect_on_gpu : transom::collect;
    group_.wait(start(group_, to, group_.own(from), share));
  }

  [[gnu::always_inline]] Address dest(size_t size) const {
    return symmetric_in(runtime_, group_, "dest", dest_, size, Use::write);
  }

  [[gnu::always_inline]] Address source(size_t size) const {
    return symmetric_in(runtime_, group_, "source", source_, size, Use::read);
  }

  [[gnu::always_inline]] std::pair<Address, Address> same_or_disjoint(size_t size) const {
    const Address to = dest(size);
    const Address from = source(size);
    if (dest_ != source_ && overlap(group_.own(to), size, group_.own(from), size)) {
      fail("dest ", static_cast<const void*>(dest_), " and source ", source_,
           " overlap in part of their ", Bytes{size}, "; pass one array as both, or two apart");
    }
    return {to, from};
  }

  Runtime& runtime_;
  uint64_t routine_;
  Group& group_;
  void* dest_;
  const void* source_;
};

template <class Body>
int run(Routine call, shmem_team_t team, void* dest, const void* source, Body&& body) noexcept {
  return receiving(call.name, [&](Runtime& runtime) {
    Group& group = group_of(runtime, team);
    return unless_member_fails(group, [&] {
      body(Call(runtime, call, group, dest, source));
      return 0;
    });
  });
}

template <class Body>
void run(Routine call, const ActiveSet& set, void* dest, const void* source, Body&& body) noexcept {
  receiving(call.name, [&](Runtime& runtime) {
    body(Call(runtime, call, group_of(runtime, set), dest, source));
  });
}

}  // namespace

int broadcast(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
              size_t width, int root) noexcept {
  return run(call, team, dest, source,
             [&](const Call& it) { it.broadcast(count, width, root, RootDest::written); });
}

int collect(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
            size_t width) noexcept {
  return run(call, team, dest, source, [&](const Call& it) { it.collect(count, width); });
}

int fcollect(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
             size_t width) noexcept {
  return run(call, team, dest, source, [&](const Call& it) { it.fcollect(count, width); });
}

int alltoall(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
             size_t width) noexcept {
  return run(call, team, dest, source, [&](const Call& it) { it.alltoall(count, width); });
}

int alltoalls(Routine call, shmem_team_t team, void* dest, const void* source,
              ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width) noexcept {
  return run(call, team, dest, source,
             [&](const Call& it) { it.alltoalls(dest_stride, source_stride, count, width); });
}

int reduce(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
           Operation operation) noexcept {
  return run(call, team, dest, source, [&](const Call& it) { it.reduce(count, operation); });
}

int inscan(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
           Element element) noexcept {
  return run(call, team, dest, source,
             [&](const Call& it) { it.scan(count, element, ScanKind::inclusive); });
}

int exscan(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
           Element element) noexcept {
  return run(call, team, dest, source,
             [&](const Call& it) { it.scan(count, element, ScanKind::exclusive); });
}

void broadcast(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
               size_t width, int root) noexcept {
  run(call, set, dest, source,
      [&](const Call& it) { it.broadcast(count, width, root, RootDest::untouched); });
}

void collect(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
             size_t width) noexcept {
  run(call, set, dest, source, [&](const Call& it) { it.collect(count, width); });
}

void fcollect(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
              size_t width) noexcept {
  run(call, set, dest, source, [&](const Call& it) { it.fcollect(count, width); });
}

void alltoall(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
              size_t width) noexcept {
  run(call, set, dest, source, [&](const Call& it) { it.alltoall(count, width); });
}

void alltoalls(Routine call, const ActiveSet& set, void* dest, const void* source,
               ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count,
               size_t width) noexcept {
  run(call, set, dest, source,
      [&](const Call& it) { it.alltoalls(dest_stride, source_stride, count, width); });
}

void reduce(Routine call, const ActiveSet& set, void* dest, const void* source, int count,
            Operation operation) noexcept {
  run(call, set, dest, source, [&](const Call& it) {
    if (count < 0) fail("nreduce is ", count, "; pass the number of elements, 0 or more");
    it.reduce(static_cast<size_t>(count), operation);
  });
}

}  // namespace transom::api
