// Tasks written as coroutines. A function that returns Async may `co_await` another, and its caller
// either does the same or passes the result to wait_for().
//
// An exception goes straight to whoever advances the outermost task, so none can be caught around
// a co_await. GCC 12 miscompiles a co_await inside a condition or with a temporary that has a
// destructor among its arguments, so each stands in a statement of its own, with plain arguments.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "progress/wait.h"

// GCC takes the frame of a coroutine in an included file for a type that other files share.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace transom {

template <class Value>
struct Returned {
  void return_value(Value given) { value.emplace(std::move(given)); }
  std::optional<Value> value;
};

template <>
struct Returned<void> {
  void return_void() {}
};

template <class Value = void>
class [[nodiscard]] Async {
 public:
  class promise_type;

  // These two need no coroutine, and so allocate nothing: work that is done, and a task that
  // something else owns, or null.
  Async() requires std::is_void_v<Value>
  = default;
  explicit Async(Task* task) requires std::is_void_v<Value> : task_(task) {}

  Async(Async&& other) noexcept
      : task_(other.task_), frame_(std::exchange(other.frame_, nullptr)) {}
  ~Async() {
    if (frame_) frame_.destroy();
  }

  // Null if there is nothing to wait for.
  Task* task() const { return task_; }

  bool await_ready() const { return task_ == nullptr; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> waiter) const {
    waiter.promise().next = task_;
  }
  Value await_resume() const {
    if constexpr (!std::is_void_v<Value>) return std::move(frame_.promise().value).value();
  }

 private:
  using Frame = std::coroutine_handle<promise_type>;

  explicit Async(Frame frame) : task_(&frame.promise()), frame_(frame) {}

  Task* task_ = nullptr;
  Frame frame_;
};

template <class Value>
class Async<Value>::promise_type final : public Sequence, public Returned<Value> {
 public:
  Async get_return_object() { return Async(Frame::from_promise(*this)); }
  std::suspend_always initial_suspend() noexcept { return {}; }
  std::suspend_always final_suspend() noexcept { return {}; }
  void unhandled_exception() { error_ = std::current_exception(); }

  Task* next = nullptr;  // what the coroutine has suspended for

 private:
  Task* resume() override {
    Frame::from_promise(*this).resume();
    if (error_) std::rethrow_exception(error_);
    return std::exchange(next, nullptr);
  }

  std::exception_ptr error_;
};

template <class Value>
Value wait_for(Progress& progress, const Async<Value>& work) {
  if (work.task() != nullptr) wait_for(progress, *work.task());
  return work.await_resume();
}

}  // namespace transom
