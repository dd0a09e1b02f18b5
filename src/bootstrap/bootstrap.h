// The exchange by which the PEs first find each other. mpi-glue/ and the tests implement it.
#pragma once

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

  // `all` holds size() blocks as large as `mine`, by rank.
  virtual void allgather(std::span<const std::byte> mine, std::span<std::byte> all) = 0;

  // Ends every process of the job, and has the launcher return `status`.
  [[noreturn]] virtual void abort(int status) = 0;

  // Hooks that let the launcher tell an orderly exit from a crash. They are called at each last
  // finalize, at each start after the first, and when a finalized process exits.
  virtual void finalized() {}
  virtual void restarted() {}
  virtual void exits(int /*status*/) {}

  // The job is ending because a host has fallen silent. This may end the process.
  virtual void lost_host() {}

  // Whether a profiler must see MPI finalized, which must happen before its destructors run.
  virtual bool is_profiled() const { return false; }

  // Whether any thread may call finalized() and end the process, whatever the program is doing.
  virtual bool can_quit() const { return true; }
};

// Defined by whichever bootstrap is linked. A process opens one, and exchanges data through it
// during its first start only.
std::unique_ptr<Bootstrap> open_bootstrap();

template <class Card>
std::vector<Card> allgather(Bootstrap& bootstrap, const Card& mine) {
  std::vector<Card> all(static_cast<size_t>(bootstrap.size()));
  bootstrap.allgather(bytes_of(mine), std::as_writable_bytes(std::span(all)));
  return all;
}

// Every PE's text, by rank.
std::vector<std::string> allgather_text(Bootstrap& bootstrap, std::string mine);

// Runs `step` on every PE. If it throws anywhere, throws JobError everywhere, to be reported by
// the first PE that failed.
void together(Bootstrap& bootstrap, const std::function<void()>& step);

}  // namespace transom
