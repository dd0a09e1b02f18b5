// A suite that fails on purpose, for the test of tests/support/spmd_main.cpp.
#include <gtest/gtest.h>
#include <shmem.h>

TEST(OnPe2, Expects) { EXPECT_NE(shmem_my_pe(), 2); }

TEST(OnPe2, Asserts) {
  ASSERT_NE(shmem_my_pe(), 2);
  shmem_barrier_all();
}

TEST(OnPe2, Passes) { EXPECT_EQ(shmem_n_pes(), 3); }
