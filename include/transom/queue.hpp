// Part of shmemx.hpp: a remote queue of typed items, whose handler is any function object.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>

#include "handles.hpp"

namespace shmemx {
namespace detail {

// What the library's `arg` points to. It stays in place when its queue is moved.
struct receiver {
  receiver(team::reference on, site at) : members(std::move(on)), where(at) {}
  virtual ~receiver() = default;
  virtual void drop_handler() noexcept = 0;

  team::reference members;
  site where;
  generation made_in;
  int exceptions = std::uncaught_exceptions();
  receiver* next_abandoned = nullptr;
};

// The library keeps their queues until shmem_finalize, and so may still call them.
inline std::atomic<receiver*> abandoned_receivers;

template <class Item, class Handler>
struct receiver_of final : receiver {
  receiver_of(team::reference on, site at, Handler&& function)
      : receiver(std::move(on), at), handler(std::move(function)) {}

  void drop_handler() noexcept override { handler.reset(); }

  static void receive(const void* bytes, size_t count, int from, void* arg) noexcept {
    auto& self = *static_cast<receiver_of*>(arg);
    if (!self.handler) [[unlikely]] {
      fail(self.where,
           "shmemx::queue: items have come for a queue that an exception has destroyed; catch it "
           "inside the queue's scope, or end the job");
    }
    run_handler([&] { self.handle_aligned(bytes, count, from); }, self.where);
  }

  void handle_aligned(const void* bytes, size_t count, int from) {
    if constexpr (alignof(Item) <= alignof(std::max_align_t)) {
      handle({static_cast<const Item*>(bytes), count}, from);
    } else {
      for (size_t i = 0; i < count; ++i) {
        transom_detail::Uninitialized<Item> item;
        std::memcpy(static_cast<void*>(&item), static_cast<const char*>(bytes) + i * sizeof(Item),
                    sizeof(Item));
        handle({std::addressof(item.value), 1}, from);
      }
    }
  }

  void handle(std::span<const Item> items, int from) {
    if constexpr (std::invocable<Handler&, const Item&, int>) {
      for (const Item& item : items) (*handler)(item, from);
    } else if constexpr (std::invocable<Handler&, const Item&>) {
      for (const Item& item : items) (*handler)(item);
    } else {
      static_assert(std::invocable<Handler&, std::span<const Item>, int>,
                    "a queue's handler takes (const T& item), (const T& item, int from_pe) or "
                    "(std::span<const T> items, int from_pe)");
      (*handler)(items, from);
    }
  }

  std::optional<Handler> handler;
};

}  // namespace detail

// It can be moved but not copied, and is empty when it is default-constructed or moved from.
template <class T>
class queue {
 public:
  queue() = default;

  // Collective over the team. It is empty if the team is.
  template <class Handler>
  TRANSOM_INLINE queue(team::reference members, Handler handler, detail::site where = {}) {
    using receiver = detail::receiver_of<T, Handler>;
    const shmem_team_t on = members.get();
    if (on == SHMEM_TEAM_INVALID) return;
    auto made = std::make_unique<receiver>(std::move(members), where, std::move(handler));
    if (shmemx_queue_create(on, transom_detail::Element<T, T>::size, receiver::receive, made.get(),
                            &handle_) != 0) {
      detail::raise(std::runtime_error("shmemx::queue: shmemx_queue_create has refused it, and "
                                       "has printed the cause and the cure"),
                    where);
    }
    receiver_ = std::move(made);
  }

  queue(queue&& other) noexcept
      : receiver_(std::move(other.receiver_)), handle_(std::exchange(other.handle_, nullptr)) {}

  // Not a swap: during the last drain the old handler may push through this object.
  TRANSOM_INLINE queue& operator=(queue other) noexcept {
    destroy();
    receiver_ = std::move(other.receiver_);
    handle_ = std::exchange(other.handle_, nullptr);
    return *this;
  }

  // Collective, and a drain.
  TRANSOM_INLINE ~queue() { destroy(); }

  TRANSOM_INLINE void push(const T& item, int pe) const {
    shmemx_queue_push(handle_, std::addressof(item), pe);
  }

  // Collective.
  TRANSOM_INLINE void drain() const { shmemx_queue_drain(handle_); }

  explicit operator bool() const noexcept { return handle_ != SHMEMX_QUEUE_INVALID; }

 private:
  TRANSOM_INLINE void destroy() noexcept {
    if (handle_ == SHMEMX_QUEUE_INVALID || !receiver_->made_in.is_current()) return;
    if (!transom_is_exiting() && std::uncaught_exceptions() <= receiver_->exceptions) {
      return shmemx_queue_destroy(handle_);
    }
    // Perhaps only this PE has thrown or exits, and then the others would not join in a drain.
    detail::receiver* abandoned = receiver_.release();
    abandoned->drop_handler();
    abandoned->next_abandoned = detail::abandoned_receivers.exchange(abandoned);
  }

  std::unique_ptr<detail::receiver> receiver_;
  shmemx_queue_t handle_ = SHMEMX_QUEUE_INVALID;
};

}  // namespace shmemx
