// The ways in which a job can be configured. The same tests run on each.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <vector>

#include "transport/job.h"

namespace transom::test {

struct Variant {
  std::string name;
  Configure configure;
  std::function<void()> prepare{};  // sets the device up, where a test can choose it

  Settings settings(int pe) const;
};

// Both changes, the right one last.
Variant operator+(const Variant& left, const Variant& right);
std::ostream& operator<<(std::ostream& out, const Variant& variant);

namespace with {

Variant shm();
Variant tcp();
Variant verbs();
Variant default_sizes();
Variant depth(unsigned depth);
Variant tiny_pool();
Variant rails(unsigned rails);
Variant nic_atomics();
Variant pinned();
Variant on_demand();
Variant staged();
Variant odd_pes_staged();
Variant pull();
Variant push();
Variant copy();
Variant windows();
Variant registration_leases();

}  // namespace with

// Checks after each test that no descriptor or verbs object is left.
class CleanTest : public testing::Test {
 protected:
  CleanTest();
  ~CleanTest() override;

 private:
  size_t descriptors_;
};

class VariantTest : public CleanTest, public testing::WithParamInterface<Variant> {
 protected:
  VariantTest();

  static Job start(int pes, const Variant& more = {});
};

std::string name_of(const testing::TestParamInfo<Variant>& info);

}  // namespace transom::test
