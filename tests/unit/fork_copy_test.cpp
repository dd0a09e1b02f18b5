// What a forked child has of memory that its parent shares through a file.
#include "memory/fork_copy.h"

#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "memory/arena.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"
#include "memory/shared_pages.h"
#include "topology/system_files.h"
#include "unit/child.h"

namespace transom::test {
namespace {

// A sanitizer does not survive mappings that move under it.
#ifndef SANITIZED

// The byte at `place` as the kernel reads it, or -1 if it may not.
int peek(const void* place) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  unsigned char byte = 0;
  return write(ends[1], place, 1) == 1 && read(ends[0], &byte, 1) == 1 ? byte : -1;
}

// Runs `child` in a fork, but only after `parent` has run.
void in_late_child(const std::function<void()>& parent, const std::function<void()>& child) {
  std::array<int, 2> gate{};
  ASSERT_EQ(pipe(gate.data()), 0);
  const Descriptor reader(gate[0]);
  Descriptor writer(gate[1]);
  in_child(
      [&] {
        writer = {};
        char end = 0;
        ASSERT_EQ(read(reader.get(), &end, 1), 0);
        child();
      },
      [&] {
        parent();
        writer = {};
      });
}

class SharedGlobals : public testing::Test {
 protected:
  static constexpr size_t size = 256 * MiB;

  static Mapping program_data() {
    Mapping pages(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                  size);
    pages.data()[0] = std::byte{41};
    return pages;
  }

  std::byte* at(size_t offset) const { return pages_.data() + offset; }
  int file() const { return file_.get(); }

 private:
  Mapping pages_ = program_data();
  Descriptor file_ = share_pages(pages_.range(), page_size());
  ForkCopy copy_{file_.get(), pages_.range()};
};

TEST_F(SharedGlobals, AnotherMappingReachesThem) {
  const Mapping peer = map_shared(file(), size);
  EXPECT_EQ(peek(peer.data()), 41);
  peer.data()[0] = std::byte{5};
  EXPECT_EQ(peek(at(0)), 5);
}

TEST_F(SharedGlobals, AChildHasThemAsOfTheFork) {
  *at(100 * MiB) = std::byte{7};
  in_late_child([&] { *at(0) = *at(200 * MiB) = std::byte{42}; },
                [&] {
                  EXPECT_EQ(peek(at(0)), 41);
                  EXPECT_EQ(peek(at(100 * MiB)), 7);
                  EXPECT_EQ(peek(at(200 * MiB)), 0);
                  *at(0) = std::byte{43};
                  in_child([&] { EXPECT_EQ(peek(at(0)), 43); });
                });
  EXPECT_EQ(peek(at(0)), 42);
}

TEST_F(SharedGlobals, UntouchedOnesTakeNoMemoryEvenAfterAFork) {
  in_child([] {});
  struct stat status {};
  ASSERT_EQ(fstat(file(), &status), 0);
  EXPECT_LT(static_cast<size_t>(status.st_blocks) * 512, size / 16);
}

TEST_F(SharedGlobals, AChildKeepsAGuardPageAndWhatIsBehindIt) {
  *at(MiB) = std::byte{9};
  const std::span guard(at(MiB), page_size());
  ASSERT_TRUE(protect(guard, PROT_NONE));
  in_child([&] {
    EXPECT_EQ(peek(at(MiB)), -1);
    ASSERT_TRUE(protect(guard, PROT_READ));
    EXPECT_EQ(peek(at(MiB)), 9);
  });
}

TEST_F(SharedGlobals, AChildWithNoRoomForACopyStillLeavesItsParentAlone) {
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &before), 0);
  const size_t used = keyed_number(read_file("/proc/self/status"), "VmSize:").value_or(0) * KiB;
  lower_limit(RLIMIT_AS, used + size / 2);
  in_child([&] {
    EXPECT_EQ(peek(at(0)), 41);
    *at(0) = std::byte{44};
  });
  ASSERT_EQ(setrlimit(RLIMIT_AS, &before), 0);
  EXPECT_EQ(peek(at(0)), 41);
}

class ForkedHeap : public testing::Test {
 protected:
  ForkedHeap() { arena_.commit({0, 4 * MiB}); }

  std::byte* at(size_t offset) const { return arena_.base() + offset; }
  ForkCopy copy_for(int pes) const { return {arena_.descriptor(), arena_.range(), Sharers{pes}}; }

 private:
  Arena arena_{"test", 64 * MiB, page_size()};
};

TEST_F(ForkedHeap, IsAsOfTheFork) {
  const ForkCopy copy = copy_for(1);
  *at(0) = std::byte{1};
  in_late_child([&] { *at(0) = *at(3 * MiB) = std::byte{2}; },
                [&] {
                  EXPECT_EQ(peek(at(0)), 1);
                  EXPECT_EQ(peek(at(3 * MiB)), 0);
                  *at(0) = std::byte{3};
                });
  EXPECT_EQ(peek(at(0)), 2);
}

TEST_F(ForkedHeap, IsAbsentIfTheHostHasNoRoomForEveryPesCopy) {
  const ForkCopy copy = copy_for(INT_MAX);
  in_child([&] { EXPECT_EQ(peek(at(0)), -1); });
  EXPECT_EQ(peek(at(0)), 0);
}

// The writer keeps each later word equal to the first, or one behind it.
TEST_F(ForkedHeap, IsNeverAMixtureOfMoments) {
  const ForkCopy copy = copy_for(1);
  *at(MiB) = std::byte{5};
  const std::atomic_ref first(*reinterpret_cast<uint64_t*>(at(0)));
  const std::atomic_ref last(*reinterpret_cast<uint64_t*>(at(4 * MiB - 8)));
  std::atomic<uint64_t> on_stack = 0;
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      on_stack = last = ++first;
      std::this_thread::sleep_for(std::chrono::milliseconds(first % 8));
    }
  });
  for (int i = 0; i < 50; ++i) {
    in_child([&] {
      EXPECT_EQ(peek(at(MiB)), 5);
      if (peek(at(0)) < 0) return;
      EXPECT_LE(first - on_stack, 1U);
      EXPECT_TRUE(peek(at(4 * MiB - 8)) < 0 || first - last <= 1) << first << " and " << last;
    });
  }
}

TEST_F(ForkedHeap, IsThereForASignalThatComesAtOnce) {
  const ForkCopy copy = copy_for(1);
  static const volatile std::byte* place;
  place = at(0);
  const auto before = signal(SIGUSR1, [](int) { _exit(static_cast<int>(*place)); });
  for (int i = 0; i < 50; ++i) {
    const pid_t child = fork();
    while (child == 0) pause();
    ASSERT_EQ(kill(child, SIGUSR1), 0);
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  signal(SIGUSR1, before);
}

#endif

}  // namespace
}  // namespace transom::test
