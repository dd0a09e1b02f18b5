#include "collective/gpu_arithmetic.h"

#include <algorithm>
#include <vector>

#include "collective/steps.h"
#include "rma/gpu_resources.h"

namespace transom {
namespace {

constexpr int no_member = -1;

// A Fold, with members' ranks in place of their arrays and with any number of steps.
struct FoldPlan {
  struct Step {
    int operand;
    int result;
  };

  int first;
  std::vector<Step> steps{};
};

// The collective that has the scratch needs no other member to go on, so this wait ends.
class ScratchLoan final : public Task {
 public:
  explicit ScratchLoan(GpuResources& resources) : resources_(resources) {}

  static constexpr size_t slots = 8;
  static constexpr size_t slot_size = GpuResources::scratch_size / slots;
  std::byte* slot(size_t index) const { return (*range_)->base() + index * slot_size; }

 private:
  Status advance() override {
    range_ = resources_.scratch().try_to_borrow();
    return range_ ? Status::finished : Status::waiting;
  }
  std::string describe() const override { return "another team's reduction on the GPU"; }

  GpuResources& resources_;
  Pool<std::unique_ptr<GpuRange>>::Loan range_;
};

// Does what the kernel would, on copies. Earlier kernels may have overwritten operands, so the
// collective cannot start again.
void fold_on_cpu(const GpuMemory& gpus, Combine combine, const Fold& fold) {
  const size_t most = std::min(fold.size, 1 * MiB);
  std::vector<std::byte> value(most);
  std::vector<std::byte> operand(most);
  for (size_t at = 0; at < fold.size; at += most) {
    const size_t size = std::min(most, fold.size - at);
    if (fold.first != nullptr) {
      gpus.copy(value.data(), fold.first + at, size);
    } else {
      std::ranges::fill(value, std::byte{0});
    }
    for (const Fold::Step& step : std::span(fold.steps.data(), fold.step_count)) {
      if (step.operand != nullptr) gpus.copy(operand.data(), step.operand + at, size);
      if (step.result != nullptr) gpus.copy(step.result + at, value.data(), size);
      if (step.operand != nullptr) combine(value.data(), value.data(), operand.data(), size);
    }
  }
}

class SliceFolder {
 public:
  SliceFolder(Group& group, Address dest, Address source, Operation operation)
      : group_(group), dest_(dest), source_(source), operation_(operation) {}

  Async<bool> run(size_t size, std::span<const FoldPlan> plans) {
    const Slice slice = slice_of(size, group_.rank(), group_.size());
    if (slice.size == 0) co_return true;
    if (kernels_ == nullptr || !kernels_->has(operation_) || !is_aligned()) co_return false;

    const bool in_place = plans.front().steps.size() < Fold::max_steps && reaches_all();
    if (!in_place) co_await Async<>(&scratch_);
    const size_t most = in_place ? slice.size : ScratchLoan::slot_size;
    for (size_t done = 0; done < slice.size; done += most) {
      block_ = {slice.offset + done, std::min(most, slice.size - done)};
      for (const FoldPlan& plan : plans) co_await fold_block(plan);
    }
    co_await transfers_.quiet();
    co_return true;
  }

 private:
  // A misaligned access would end the program's CUDA context.
  bool is_aligned() const {
    const bool is_complex = operation_.element >= Element::complex32;
    return (dest_.offset | source_.offset) %
               (width_of(operation_.element) / (is_complex ? 2 : 1)) ==
           0;
  }

  // Null if a kernel cannot reach that member's copy of the block.
  std::byte* in_reach(Address array, int rank) const {
    if (rank == no_member || !on_gpu(array)) return nullptr;
    return transfers_.context().gpus().view(array + block_.offset, group_.world_pe(rank));
  }

  bool reaches_all() const {
    for (int rank = 0; rank < group_.size(); ++rank) {
      if (in_reach(source_, rank) == nullptr || in_reach(dest_, rank) == nullptr) return false;
    }
    return true;
  }

  Async<> fetch(std::byte* slot, int rank) {
    return transfers_.get(slot, source_ + block_.offset, block_.size, group_.world_pe(rank),
                          Mode::nonblocking);
  }

  // Slot 0 takes the running value from one kernel to the next. Each step that has an array out of
  // reach gets one of the other slots.
  Async<> fold_block(const FoldPlan& plan) {
    const std::byte* first = in_reach(source_, plan.first);
    if (first == nullptr && plan.first != no_member) {
      first = scratch_.slot(0);
      co_await fetch(scratch_.slot(0), plan.first);
    }
    for (auto next = plan.steps.begin(); next != plan.steps.end();) {
      Fold fold{first, block_.size};
      std::array<int, ScratchLoan::slots> receivers{};  // by slot
      size_t slots = 1;
      for (; next != plan.steps.end() && fold.step_count + 1 < Fold::max_steps &&
             slots < receivers.size();
           ++next) {
        Fold::Step step{in_reach(source_, next->operand), in_reach(dest_, next->result)};
        const bool fetches = step.operand == nullptr && next->operand != no_member;
        const bool sends = step.result == nullptr && next->result != no_member;
        if (fetches) {
          step.operand = scratch_.slot(slots);
          co_await fetch(scratch_.slot(slots), next->operand);
        }
        if (sends) step.result = scratch_.slot(slots);
        if (fetches || sends) receivers[slots++] = sends ? next->result : no_member;
        fold.add(step);
      }
      if (next != plan.steps.end()) {
        first = scratch_.slot(0);
        fold.add({nullptr, scratch_.slot(0)});
      }
      co_await transfers_.finish();
      const std::function<void()> compute = [this, &fold] {
        if (kernels_->try_to_run(operation_, fold)) return;
        fold_on_cpu(transfers_.context().gpus(), kernel_for(operation_), fold);
      };
      co_await transfers_.call_driver(compute);
      for (size_t slot = 1; slot < slots; ++slot) {
        if (receivers[slot] == no_member) continue;
        co_await transfers_.put(dest_ + block_.offset, scratch_.slot(slot), block_.size,
                                group_.world_pe(receivers[slot]), Mode::nonblocking);
      }
      co_await transfers_.finish();
    }
  }

  Group& group_;
  Address dest_;
  Address source_;
  Operation operation_;
  Transfers& transfers_ = group_.transfers();
  GpuKernels* kernels_ = transfers_.context().gpu_resources().kernels();
  ScratchLoan scratch_{transfers_.context().gpu_resources()};
  Slice block_{};
};

}  // namespace

Async<bool> reduce_slice_on_gpu(Group& group, Address dest, Address source, size_t size,
                                Operation operation) {
  FoldPlan plan{0};
  for (int rank = 1; rank < group.size(); ++rank) plan.steps.push_back({rank, no_member});
  for (int rank = 0; rank < group.size(); ++rank) plan.steps.push_back({no_member, rank});
  SliceFolder folder(group, dest, source, operation);
  const bool is_done = co_await folder.run(size, {&plan, 1});
  co_return is_done;
}

Async<bool> scan_slice_on_gpu(Group& group, Address dest, Address source, size_t size,
                              Element element, ScanKind kind) {
  const bool inclusive = kind == ScanKind::inclusive;
  std::vector<FoldPlan> plans(1, FoldPlan{0});
  for (int rank = 1; rank < group.size(); ++rank) {
    plans.front().steps.push_back({rank, inclusive ? rank - 1 : rank});
  }
  // The first member's zeros come last, since they may overwrite its source.
  if (!inclusive) plans.push_back({no_member});
  plans.back().steps.push_back({no_member, inclusive ? group.size() - 1 : 0});
  SliceFolder folder(group, dest, source, {ReduceOp::sum, element});
  const bool is_done = co_await folder.run(size, plans);
  co_return is_done;
}

}  // namespace transom
