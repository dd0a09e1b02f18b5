// A part of a test that needs a process of its own.
#pragma once

#include <sys/types.h>

#include <functional>

#include "base/owned.h"

namespace transom::test {

// Make one only while the test has no threads. The child dies with its parent.
class Child : Immovable {
 public:
  explicit Child(const std::function<void()>& body);
  ~Child();

  // Waits, and returns false if the child has ended instead.
  bool stopped();
  void resume() const;

  // Waits for the end, and returns whether every assertion in the child held.
  bool passed();

 private:
  int next_status(int options);

  pid_t id_;
};

}  // namespace transom::test
