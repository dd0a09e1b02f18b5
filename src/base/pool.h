// A fixed set of things that threads borrow, one each at a time.
#pragma once

#include <atomic>
#include <deque>
#include <memory>

#include "base/owned.h"

namespace transom {

// Thread-safe, once all items have been added.
template <class Item>
class Pool : Immovable {
 public:
  struct Return {
    std::atomic<bool>* is_lent = nullptr;
    // Release: pairs with try_to_borrow().
    void operator()(Item* /*unused*/) const { is_lent->store(false, std::memory_order_release); }
  };
  using Loan = std::unique_ptr<Item, Return>;

  template <class... Arguments>
  Item& add(Arguments&&... arguments) {
    return entries_.emplace_back(std::forward<Arguments>(arguments)...).item;
  }

  size_t size() const { return entries_.size(); }
  Item& operator[](size_t index) { return entries_[index].item; }

  // Null if all are lent.
  Loan try_to_borrow() {
    for (Entry& entry : entries_) {
      if (!entry.is_lent.exchange(true, std::memory_order_acquire)) {
        return Loan(&entry.item, Return{&entry.is_lent});
      }
    }
    return Loan(nullptr, Return{nullptr});
  }

 private:
  struct Entry {
    template <class... Arguments>
    explicit Entry(Arguments&&... arguments) : item(std::forward<Arguments>(arguments)...) {}

    Item item;
    std::atomic<bool> is_lent = false;
  };

  std::deque<Entry> entries_;
};

}  // namespace transom
