// A first-in, first-out queue that allocates once.
#pragma once

#include <bit>
#include <cstddef>
#include <vector>

namespace transom {

template <class Item>
class Ring {
 public:
  explicit Ring(size_t capacity) : items_(std::bit_ceil(capacity)) {}

  size_t size() const { return end_ - begin_; }
  bool empty() const { return size() == 0; }

  Item& operator[](size_t index) { return items_[(begin_ + index) & (items_.size() - 1)]; }
  Item& front() { return (*this)[0]; }
  Item& back() { return (*this)[size() - 1]; }

  // The caller must not exceed the capacity; there is no check.
  void push(const Item& item) {
    (*this)[size()] = item;
    ++end_;
  }
  void pop() { ++begin_; }
  void pop_back() { --end_; }

 private:
  std::vector<Item> items_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace transom
