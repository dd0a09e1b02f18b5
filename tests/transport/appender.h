// A stream of adds, made as the C functions make it.
#pragma once

#include "protocol/batch.h"
#include "transport/job.h"

namespace transom::test {

// It has a context of its own.
class Appender {
 public:
  explicit Appender(Pe& pe) : context_(pe.local().open_context(false)) {
    batches_ = context_->allow_appends(pe.local().pes(), [](int rank) { return rank; }).own;
    context_->start_session();  // so that a slow machine has streams too
  }

  Context& context() { return *context_; }
  bool is_open(int pe) const { return batches_[pe] != nullptr; }

  void add(size_t offset, int pe) {
    if (!is_open(pe)) {
      return context_->atomic(in_heap(offset), {AtomicOp::add, 4, 1}, nullptr, pe, Mode::blocking);
    }
    if (!batches_[pe]->append_word({AtomicOp::add, 4, false}, in_heap(offset), 1)) {
      context_->continue_batch(pe);
    }
  }

 private:
  std::unique_ptr<Context> context_;
  std::span<Batch* const> batches_;
};

}  // namespace transom::test
