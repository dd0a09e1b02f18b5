#include "api/collectives.h"

#include "api/arguments.h"
#include "api/arrays.h"
#include "api/boundary.h"
#include "api/groups.h"
#include "base/error.h"
#include "collective/collective.h"
#include "collective/kernels.h"
#include "collective/steps.h"

namespace transom::api {
namespace {

// The checks of a collective, which are the same for all its forms.
class Call {
 public:
  Call(Runtime& runtime, Routine routine, const Form& form, Group& group, void* dest,
       const void* source)
      : runtime_(runtime),
        routine_(routine.hash),
        form_(form),
        group_(group),
        dest_(dest),
        source_(source) {}

  void sync() const {
    const ProfiledCall profiled = profile(CallKind::collective, 0);
    run({routine_}, 0, [](Group& group) { return group.sync(); });
  }

  [[gnu::always_inline]] void broadcast(size_t count, size_t width, int root) const {
    const ProfiledCall profiled = profile(CallKind::one_way_collective, count * width);
    if (root < 0 || root >= group_.size()) {
      fail("PE_root is ", root, ", and ", group_.size(), " PEs take part; pass its number among ",
           "them, from 0 to ", group_.size() - 1);
    }
    const CollectiveCall call{routine_, count, root};
    if (count == 0) return skip(call);
    const size_t size = checked_size(count, width);
    const RootDest root_dest = form_.set != nullptr ? RootDest::untouched : RootDest::written;
    const bool is_root = root == group_.rank();
    if (is_root) count_traffic(size);
    // An array that this PE does not use may be NULL.
    const bool has_dest = !is_root || root_dest == RootDest::written || dest_ != nullptr;
    const Address to = has_dest ? dest(size) : private_address(nullptr);
    const Address from = is_root || source_ != nullptr ? source(size) : private_address(nullptr);
    run(covering(call, to, from), size,
        [=](Group& group) { return transom::broadcast(group, to, from, size, root, root_dest); });
  }

  void collect(size_t count, size_t width) const {
    const ProfiledCall profiled = profile(CallKind::collective, count * width);
    const size_t size = checked_size(count, width);
    const Address from = size == 0 ? Address{} : source(size);
    count_traffic(size);
    // The progress thread may be the one to learn the total, and must not wait for the GPU's
    // driver.
    const bool is_known_private = form_.is_nonblocking && is_private_array(runtime_, "dest", dest_);
    run({routine_}, size * members(), [=, dest = dest_](Group& group) {
      const auto find_dest = [&group, dest, from, is_known_private](size_t total) {
        const Address to = is_known_private
                               ? check_private_array(runtime(), "dest", dest, total)
                               : array_at(runtime(), group, "dest", dest, total, Use::write);
        check_beside_gpu(to, from);
        return to;
      };
      return transom::collect(group, find_dest, from, size);
    });
  }

  [[gnu::always_inline]] void fcollect(size_t count, size_t width) const {
    const ProfiledCall profiled = profile(CallKind::collective, count * width);
    const CollectiveCall call{routine_, count};
    if (count == 0) return skip(call);
    const size_t size = checked_size(count, width);
    const size_t total = checked_size(size, members());
    const Address to = dest(total);
    const Address from = source(size);
    count_traffic(size);
    run(covering(call, to, from), total,
        [=](Group& group) { return transom::fcollect(group, to, from, size); });
  }

  [[gnu::always_inline]] void alltoall(size_t count, size_t width) const {
    const ProfiledCall profiled = profile(CallKind::collective, count * width * members());
    const CollectiveCall call{routine_, count};
    if (count == 0) return skip(call);
    const size_t block = checked_size(count, width);
    const size_t size = checked_size(block, members());
    const Address to = dest(size);
    const Address from = source(size);
    count_traffic(block);
    run(covering(call, to, from), size,
        [=](Group& group) { return transom::alltoall(group, to, from, Spacing::dense(block)); });
  }

  void alltoalls(ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width) const {
    const ProfiledCall profiled = profile(CallKind::collective, count * width * members());
    const CollectiveCall call{mix_in(mix_in(routine_, dest_stride), source_stride), count};
    if (count == 0) return skip(call);
    const size_t elements = checked_size(count, members());
    const Address to = dest(checked_extent("dst", dest_stride, 1, elements, width));
    const Address from = source(checked_extent("sst", source_stride, 1, elements, width));
    const Spacing spacing{.count = count,
                          .width = width,
                          .dest_stride = static_cast<size_t>(dest_stride) * width,
                          .source_stride = static_cast<size_t>(source_stride) * width};
    count_traffic(count * width);
    run(covering(call, to, from), elements * width,
        [=](Group& group) { return transom::alltoall(group, to, from, spacing); });
  }

  [[gnu::always_inline]] void reduce(size_t count, Operation operation) const {
    const size_t width = width_of(operation.element);
    const ProfiledCall profiled = profile(CallKind::collective, count * width);
    const CollectiveCall call{routine_, count};
    if (count == 0) return skip(call);
    const size_t size = checked_size(count, width);
    const Address to = dest(size);
    const Address from = source(size);
    check_same_or_disjoint(size);
    count_traffic(size);
    run(covering(call, to, from), size,
        [=](Group& group) { return transom::reduce(group, to, from, size, operation); });
  }

  [[gnu::always_inline]] void scan(size_t count, Element element, ScanKind kind) const {
    const size_t width = width_of(element);
    const ProfiledCall profiled = profile(CallKind::one_way_collective, count * width);
    const CollectiveCall call{routine_, count};
    if (count == 0) return skip(call);
    const size_t size = checked_size(count, width);
    const Address to = dest(size);
    const Address from = source(size);
    check_same_or_disjoint(size);
    count_traffic(size, group_.rank() + 1);
    run(covering(call, to, from), size,
        [=](Group& group) { return transom::scan(group, to, from, size, element, kind); });
  }

 private:
  size_t members() const { return static_cast<size_t>(group_.size()); }

  // `bytes` is the size of this PE's source.
  [[gnu::always_inline]] ProfiledCall profile(CallKind kind, size_t bytes) const {
    return ProfiledCall(form_.is_nonblocking ? CallKind::other : kind, bytes);
  }

  // So many bytes of this PE's source go to each other member from `first_rank` on.
  [[gnu::always_inline]] void count_traffic(size_t bytes, int first_rank = 0) const {
    if (is_recording()) [[unlikely]] {
      count_collective(group_.members(), first_rank, bytes);
    }
  }

  // GPU memory has algorithms of its own, so the members must agree on that too.
  [[gnu::always_inline]] static CollectiveCall covering(CollectiveCall call, Address to,
                                                        Address from) {
    if (on_gpu(to) || on_gpu(from)) [[unlikely]] {
      check_beside_gpu(to, from);
      call.routine = mix_in(call.routine, 1);
    }
    return call;
  }

  // start(Group&) returns the collective. `size` is about how many bytes that moves.
  template <class Start>
  [[gnu::always_inline]] void run(CollectiveCall call, size_t size, const Start& start) const {
    call.size = size;
    if (form_.is_nonblocking || group_.checks()) [[unlikely]] {
      return run_out_of_line(call, start);
    }
    group_.begin(call);
    group_.wait(start(group_));
  }

  [[gnu::noinline]] void run_out_of_line(const CollectiveCall& call, Requests::Start start) const {
    if (group_.checks() && call.count != 0)
      start = with_portability_check(runtime_, group_, dest_, source_, std::move(start));
    if (form_.is_nonblocking) return queue(call, std::move(start));
    group_.begin(call);
    group_.wait(start(group_));
  }

  void queue(const CollectiveCall& call, Requests::Start start) const {
    check_not_null("request", static_cast<const void*>(form_.request), "a shmemx_req_h");
    const RequestId id =
        runtime_.requests().start(group_, call, {dest_, source_}, std::move(start));
    *form_.request = reinterpret_cast<shmemx_req_h>(id);  // NOLINT(performance-no-int-to-ptr)
  }

  // A call with nothing to do sends nothing, but later signatures cover it.
  void skip(const CollectiveCall& call) const {
    run(call, 0, [](Group& group) { return group.checks() ? group.sync() : Async<>(); });
  }

  [[gnu::always_inline]] Address dest(size_t size) const {
    return array_at(runtime_, group_, "dest", dest_, size, Use::write);
  }

  [[gnu::always_inline]] Address source(size_t size) const {
    return array_at(runtime_, group_, "source", source_, size, Use::read);
  }

  [[gnu::always_inline]] void check_same_or_disjoint(size_t size) const {
    if (dest_ != source_ && overlap(dest_, size, source_, size)) {
      fail("dest ", static_cast<const void*>(dest_), " and source ", source_,
           " overlap in part of their ", Bytes{size}, "; pass one array as both, or two apart");
    }
  }

  Runtime& runtime_;
  uint64_t routine_;
  const Form& form_;
  Group& group_;
  void* dest_;
  const void* source_;
};

// The deprecated forms return nothing, so a failed member ends the job.
template <class Body>
int run(Routine call, const Form& form, void* dest, const void* source, Body&& body) noexcept {
  return receiving(call.name, [&](Runtime& runtime) {
    Group& group = form.set != nullptr             ? group_of(runtime, *form.set)
                   : form.team == SHMEM_TEAM_WORLD ? runtime.teams().world()
                                                   : group_of(runtime, form.team);
    try {
      body(Call(runtime, call, form, group, dest, source));
      return 0;
    } catch (const Error&) {
      if (form.set != nullptr || form.is_nonblocking || !group.monitor().failed_member()) throw;
      return SHMEMX_ERR_PE_FAILED;
    }
  });
}

}  // namespace

int sync(Routine call, const Form& form) noexcept {
  return run(call, form, nullptr, nullptr, [&](const Call& it) { it.sync(); });
}

int broadcast(Routine call, const Form& form, void* dest, const void* source, size_t count,
              size_t width, int root) noexcept {
  return run(call, form, dest, source, [&](const Call& it) { it.broadcast(count, width, root); });
}

int collect(Routine call, const Form& form, void* dest, const void* source, size_t count,
            size_t width) noexcept {
  return run(call, form, dest, source, [&](const Call& it) { it.collect(count, width); });
}

int fcollect(Routine call, const Form& form, void* dest, const void* source, size_t count,
             size_t width) noexcept {
  return run(call, form, dest, source, [&](const Call& it) { it.fcollect(count, width); });
}

int alltoall(Routine call, const Form& form, void* dest, const void* source, size_t count,
             size_t width) noexcept {
  return run(call, form, dest, source, [&](const Call& it) { it.alltoall(count, width); });
}

int alltoalls(Routine call, const Form& form, void* dest, const void* source, ptrdiff_t dest_stride,
              ptrdiff_t source_stride, size_t count, size_t width) noexcept {
  return run(call, form, dest, source,
             [&](const Call& it) { it.alltoalls(dest_stride, source_stride, count, width); });
}

int reduce(Routine call, const Form& form, void* dest, const void* source, size_t count,
           Operation operation) noexcept {
  return run(call, form, dest, source, [&](const Call& it) { it.reduce(count, operation); });
}

int reduce(Routine call, const Form& form, void* dest, const void* source, int count,
           Operation operation) noexcept {
  return run(call, form, dest, source, [&](const Call& it) {
    if (count < 0) fail("nreduce is ", count, "; pass the number of elements, 0 or more");
    it.reduce(static_cast<size_t>(count), operation);
  });
}

int inscan(Routine call, const Form& form, void* dest, const void* source, size_t count,
           Element element) noexcept {
  return run(call, form, dest, source,
             [&](const Call& it) { it.scan(count, element, ScanKind::inclusive); });
}

int exscan(Routine call, const Form& form, void* dest, const void* source, size_t count,
           Element element) noexcept {
  return run(call, form, dest, source,
             [&](const Call& it) { it.scan(count, element, ScanKind::exclusive); });
}

}  // namespace transom::api
