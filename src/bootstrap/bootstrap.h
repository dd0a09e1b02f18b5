// The exchange by which the PEs first find each other. mpi-glue/ and the tests implement it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/owned.h"

namespace transom {

class Bootstrap : Immovable {
 public:
  virtual ~Bootstrap() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Whether a launcher started this process. If so, the process should end when the launcher does.
  virtual bool has_launcher() const { return size() > 1; }

  // Whether the program has chosen the PEs. The launcher's other processes then take no part, but
  // may share the hosts.
  virtual bool from_communicator() const { return false; }

  // Whether `other` has the same processes, with the same numbers.
  virtual bool has_same_pes(const Bootstrap& other) const { return this == &other; }

  // Replaces `bytes` by the bitwise or of every PE's, which are as many. So a PE that has nothing
  // to say leaves them zero.
  virtual void merge(std::span<std::byte> bytes) = 0;

  // Ends every process of the job, and has the launcher return `status`.
  [[noreturn]] virtual void abort(int status) = 0;

  // A runtime has started, and no merge follows.
  virtual void started() {}

  // Hooks that let the launcher tell an orderly exit from a crash. They are called at each last
  // finalize, at each start but the one that calls open_bootstrap(), and when a finalized process
  // exits.
  virtual void finalized() {}
  virtual void restarted() {}
  virtual void exits(int /*status*/) {}

  // The job is ending because a host has fallen silent. This may end the process.
  virtual void lost_host() {}

  // Every PE is ending after a failure, whose cause has been printed. This may end the process.
  virtual void failed(int /*status*/) {}

  // Whether a profiler must see MPI finalized, which must happen before its destructors run.
  virtual bool is_profiled() const { return false; }

  // Whether any thread may call finalized() and end the process, whatever the program is doing.
  virtual bool can_quit() const { return true; }
};

// Defined by whichever bootstrap is linked. Its PEs are all of the launcher's processes. A process
// opens one, and exchanges data through it during one start only.
std::unique_ptr<Bootstrap> open_bootstrap();

inline void merge_into(std::span<std::byte> bytes, std::span<const std::byte> others) {
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] |= others[i];
}

// Fills `places` values. Each PE gives the one at its `place`, or none if that is past the end.
template <class Value>
std::vector<Value> exchange(Bootstrap& bootstrap, size_t places, size_t place, const Value& mine) {
  std::vector<Value> all(places);
  const std::span bytes = std::as_writable_bytes(std::span(all));
  std::ranges::fill(bytes, std::byte{});
  if (place < places) copy_bytes(bytes_of(mine), &bytes[sizeof mine * place]);
  bootstrap.merge(bytes);
  return all;
}

// Every PE's value, by rank. In a large job it is for a few bytes only.
template <class Value>
std::vector<Value> allgather(Bootstrap& bootstrap, const Value& mine) {
  return exchange(bootstrap, static_cast<size_t>(bootstrap.size()),
                  static_cast<size_t>(bootstrap.rank()), mine);
}

// Every PE's value, of which many are equal, as those of one host mostly are. Each that differs
// is sent and kept once.
template <class Value>
struct Shared {
  std::vector<Value> values;
  std::vector<int> first_pes;     // that have each; ascending
  std::vector<uint32_t> indices;  // by PE, unless there is one value

  const Value& operator[](int pe) const { return values[indices.empty() ? 0 : indices[pe]]; }
};

Shared<std::string> share_text(Bootstrap& bootstrap, const std::string& mine);

template <class Value>
Shared<Value> share(Bootstrap& bootstrap, const Value& mine) {
  static_assert(std::has_unique_object_representations_v<Value>);
  Shared texts = share_text(bootstrap, {reinterpret_cast<const char*>(&mine), sizeof mine});
  Shared<Value> shared{{}, std::move(texts.first_pes), std::move(texts.indices)};
  for (const std::string& text : texts.values) {
    shared.values.push_back(load_unaligned<Value>(text.data()));
  }
  return shared;
}

// Every PE's text, by rank.
std::vector<std::string> allgather_text(Bootstrap& bootstrap, const std::string& mine);

// Runs `step` on every PE. If it throws anywhere, throws JobError everywhere, to be reported by
// the first PE that failed.
void together(Bootstrap& bootstrap, const std::function<void()>& step);

}  // namespace transom
