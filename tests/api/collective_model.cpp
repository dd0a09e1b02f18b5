#include "api/collective_model.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace transom::test {
namespace {

constexpr int filler = 0x3c;  // an ordinary number in every type
constexpr size_t guard_elements = 4;

using Array = std::vector<std::byte>;

class Model {
 public:
  Model(const Collective& function, const Party& party, const Case& test)
      : function_(function),
        party_(party),
        test_(test),
        width_(function.type->width),
        members_(static_cast<size_t>(party.size)),
        rank_(static_cast<size_t>(party.rank)),
        dest_stride_(kind() == Kind::alltoalls ? static_cast<size_t>(test.dest_stride) : 1),
        source_stride_(kind() == Kind::alltoalls ? static_cast<size_t>(test.source_stride) : 1) {}

  size_t root() const { return test_.seed % members_; }

  // In a collect, about one PE in three gives nothing.
  size_t count(size_t rank) const {
    if (kind() != Kind::collect) return test_.count;
    return test_.count * (mix(test_.seed, rank) % 3) / 2;
  }

  size_t source_size() const {
    return count(rank_) * (exchanges() ? members_ : 1) * source_stride_ * width_;
  }

  size_t dest_size() const {
    if (exchanges()) return test_.count * members_ * dest_stride_ * width_;
    if (kind() != Kind::collect && kind() != Kind::fcollect) return test_.count * width_;
    size_t total = 0;
    for (size_t rank = 0; rank < members_; ++rank) total += count(rank);
    return total * width_;
  }

  void fill_source(std::byte* source) const {
    for (size_t i = 0; i * source_stride_ * width_ < source_size(); ++i) {
      make(source + i * source_stride_ * width_, rank_, i);
    }
  }

  // Turns what dest holds before the call into what it should hold afterwards.
  void predict(std::byte* dest) const {
    switch (kind()) {
      case Kind::broadcast:
        if (!party_.is_set() || rank_ != root()) combine(dest, root(), root() + 1);
        return;
      case Kind::reduce: return combine(dest, 0, members_);
      case Kind::inscan: return combine(dest, 0, rank_ + 1);
      case Kind::exscan: return combine(dest, 0, rank_);
      default: return concatenate(dest);
    }
  }

 private:
  Kind kind() const { return function_.kind; }
  bool exchanges() const { return kind() == Kind::alltoall || kind() == Kind::alltoalls; }

  void make(std::byte* value, size_t rank, size_t index) const {
    function_.type->make(value, mix(test_.seed * members_ + rank, index), function_.op);
  }

  void combine(std::byte* dest, size_t first_rank, size_t end_rank) const {
    std::fill_n(dest, test_.count * width_, std::byte{0});
    Array operand(width_);
    for (size_t rank = first_rank; rank < end_rank; ++rank) {
      for (size_t i = 0; i < test_.count; ++i) {
        make(rank == first_rank ? dest + i * width_ : operand.data(), rank, i);
        if (rank != first_rank)
          function_.type->apply(dest + i * width_, operand.data(), function_.op);
      }
    }
  }

  void concatenate(std::byte* dest) const {
    const size_t first = exchanges() ? rank_ * test_.count : 0;
    for (size_t rank = 0; rank < members_; ++rank) {
      for (size_t i = 0, end = count(rank); i < end; ++i, dest += dest_stride_ * width_) {
        make(dest, rank, first + i);
      }
    }
  }

  const Collective& function_;
  const Party& party_;
  const Case& test_;
  size_t width_;
  size_t members_;
  size_t rank_;
  size_t dest_stride_;
  size_t source_stride_;
};

testing::AssertionResult failure(const Collective& function, const Party& party, const Case& test) {
  return testing::AssertionFailure()
         << function.name << (test.in_place ? " in place" : "") << " with count " << test.count
         << " and seed " << test.seed << ", on rank " << party.rank << " of " << party.name << ": ";
}

// Fills the arrays for one call, and judges them after it.
class ModelledCall {
 public:
  ModelledCall(const Collective& function, const Party& party, const Buffers& buffers,
               const Case& test)
      : function_(function),
        party_(party),
        test_(test),
        dest_(buffers.dest),
        source_(test.in_place ? buffers.dest : buffers.source) {
    const size_t source_size = model().source_size();
    const size_t checked = std::max(model().dest_size(), test.in_place ? source_size : 0) +
                           guard_elements * function.type->width;
    if (std::max(checked, source_size) > buffers.size) {
      throw std::length_error("the test's buffers are too small");
    }
    std::memset(dest_, filler, checked);
    model().fill_source(source_);
    before_.assign(dest_, dest_ + checked);
    given_.assign(source_, source_ + source_size);
  }

  Arguments arguments() const {
    const size_t count = model().count(static_cast<size_t>(party_.rank));
    return {.team = party_.team,
            .set = party_.set,
            .dest = model().dest_size() == 0 ? nullptr : dest_,
            .source = count == 0 ? nullptr : source_,
            .count = count,
            .root = static_cast<int>(model().root()),
            .dest_stride = test_.dest_stride,
            .source_stride = test_.source_stride};
  }

  testing::AssertionResult verdict(int result) const {
    const size_t checked = before_.size();
    const Array got(dest_, dest_ + checked);
    const bool source_kept =
        test_.in_place || given_.empty() || std::memcmp(given_.data(), source_, given_.size()) == 0;
    std::memset(source_, ~filler, given_.size());
    std::memset(dest_, ~filler, checked);

    if (result != 0) return failure(function_, party_, test_) << "it returned " << result;
    if (!source_kept) return failure(function_, party_, test_) << "it changed the source";
    Array expected = before_;
    model().predict(expected.data());
    if (std::memcmp(got.data(), expected.data(), checked) == 0) return testing::AssertionSuccess();
    // Equal numbers may differ in their padding, or in the sign of a zero.
    const size_t width = function_.type->width;
    for (size_t at = 0, end = model().dest_size(); at < checked; at += width) {
      if (std::memcmp(&got[at], &expected[at], width) == 0) continue;
      if (at < end && function_.type->equal(&got[at], &expected[at])) continue;
      return failure(function_, party_, test_) << "element " << at / width << " of dest is wrong";
    }
    return testing::AssertionSuccess();
  }

 private:
  Model model() const { return {function_, party_, test_}; }

  const Collective& function_;
  const Party& party_;
  Case test_;
  std::byte* dest_;
  std::byte* source_;
  Array before_;
  Array given_;
};

}  // namespace

Party Party::of(shmem_team_t team, std::string name) {
  return {std::move(name), team, {}, shmem_team_my_pe(team), shmem_team_n_pes(team)};
}

Party Party::of(ActiveSet set) {
  Party party{"the active set from " + std::to_string(set.start) + " by 2^" +
                  std::to_string(set.log_stride),
              SHMEM_TEAM_INVALID, set, -1, set.size};
  for (int rank = 0; rank < set.size; ++rank) {
    if (set.start + (rank << set.log_stride) == shmem_my_pe()) party.rank = rank;
  }
  return party;
}

SplitTeam::SplitTeam(shmem_team_t parent, int start, int stride, int size) {
  EXPECT_EQ(shmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team_), 0);
}

HeapBuffers::HeapBuffers(size_t size) {
  auto* block = static_cast<std::byte*>(shmem_malloc(2 * size));
  if (block == nullptr) throw std::bad_alloc();
  buffers_ = {block, block + size, size};
}

std::vector<const Collective*> one_of_each_kind(const Party& party) {
  const auto named = [](std::initializer_list<const char*> names) {
    std::vector<const Collective*> functions;
    for (const char* name : names) functions.push_back(&collective(name));
    return functions;
  };
  if (party.is_set()) {
    return named({"shmem_broadcast64", "shmem_collect64", "shmem_fcollect64", "shmem_alltoall64",
                  "shmem_alltoalls64", "shmem_longlong_sum_to_all"});
  }
  return named({"shmem_int64_broadcast", "shmem_int64_collect", "shmem_int64_fcollect",
                "shmem_int64_alltoall", "shmem_int64_alltoalls", "shmem_int64_sum_reduce",
                "shmem_int64_sum_inscan", "shmem_int64_sum_exscan"});
}

size_t count_for(const Collective& function, const Party& party, size_t elements) {
  const auto members = static_cast<size_t>(party.size);
  const bool has_blocks = function.kind != Kind::broadcast && function.op == Op::none;
  return has_blocks ? (elements + members - 1) / members : elements;
}

testing::AssertionResult matches_model(const Collective& function, const Party& party,
                                       const Buffers& buffers, const Case& test) {
  const ModelledCall call(function, party, buffers, test);
  return call.verdict(function.call(call.arguments()));
}

Verdict start_against_model(const Collective& function, const Party& party, const Buffers& buffers,
                            const Case& test) {
  const ModelledCall call(function, party, buffers, test);
  shmemx_req_h request = SHMEMX_REQ_INVALID;
  EXPECT_EQ(function.start(call.arguments(), &request), 0);
  return [call, request, tests = test.seed % 2 == 0]() mutable {
    int result = tests ? 1 : shmemx_req_wait(&request);
    while (result == 1) result = shmemx_req_test(&request);
    EXPECT_EQ(request, SHMEMX_REQ_INVALID);
    return call.verdict(result);
  };
}

uint64_t mix(uint64_t seed, uint64_t index) {
  constexpr uint64_t odd = 0xd6e8'feb8'6659'fd93;
  uint64_t bits = (seed + 1) * odd + index;
  bits = (bits ^ bits >> 32) * odd;
  bits = (bits ^ bits >> 29) * odd;
  return bits ^ bits >> 32;
}

}  // namespace transom::test
