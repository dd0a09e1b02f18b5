#include "control/connectivity.h"

#include <sched.h>

#include <algorithm>

#include "base/health.h"
#include "memory/mapping.h"

namespace transom {
namespace {

struct Ends {
  ConnectionAddress to_next;
  ConnectionAddress from_previous;
  RemotePlace flush_words;
};

class Probe final : public Receiver {
 public:
  explicit Probe(Transport& transport)
      : region_(transport.register_memory(page_.range(), Access::symmetric, Paging::pinned)),
        worker_(transport.open_worker({.registry = &registry_, .bounce_size = 16 * KiB})) {}

  Ends ends() const { return {to_next_->address(), from_previous_->address(), region_->remote()}; }
  void accept(const Ends& previous) { from_previous_->connect(previous.to_next, {}); }

  void read_from(const Ends& next, Clock::duration timeout) {
    to_next_->connect(next.from_previous, next.flush_words);
    to_next_->start();
    to_next_->post({.kind = RdmaRequest::Kind::get,
                    .local = page_.range().last(1),
                    .remote = next.flush_words,
                    .awaited = true,
                    .copied = true});
    to_next_->flush(CompletionLevel::local, completion_);
    for (const auto deadline = Clock::now() + timeout; completion_.pending != 0; sched_yield()) {
      if (Clock::now() > deadline) fail("a read never completed");
      worker_->poll(PollMode::thorough);
    }
    health_.check();
  }

 private:
  void closed(const std::string& cause, Fault /*fault*/) override { health_.set_failed(cause); }

  Mapping page_ = map_private(4 * KiB);
  std::shared_ptr<const MemoryRegion> region_;
  Registry registry_;
  Health health_;
  Completion completion_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Connection> to_next_ = worker_->open(*this, {.probe = true});
  std::unique_ptr<Connection> from_previous_ = worker_->open(*this, {});
};

}  // namespace

void probe_connectivity(Bootstrap& bootstrap, const HostMap& host_map, Transport* transport,
                        std::span<const int> ring, Clock::duration timeout) {
  const auto place = static_cast<size_t>(std::ranges::find(ring, host_map.pe()) - ring.begin());
  const bool member = place < ring.size();
  const int next = member ? ring[(place + 1) % ring.size()] : 0;
  const int previous = member ? ring[(place + ring.size() - 1) % ring.size()] : 0;
  const auto step = [&](int other, const auto& work) {
    together(bootstrap, [&] {
      try {
        if (member) work();
      } catch (const Error& error) {
        fail("this host's NIC does not reach ", host_map.name_of(other), ": ", error.what(),
             "; check the link and the GIDs with transom-info");
      }
    });
  };
  std::unique_ptr<Probe> probe;
  step(next, [&] { probe = std::make_unique<Probe>(*transport); });
  std::vector<Ends> all(ring.size());
  if (member) all[place] = probe->ends();
  bootstrap.merge(std::as_writable_bytes(std::span(all)));
  step(previous, [&] { probe->accept(all[(place + ring.size() - 1) % ring.size()]); });
  step(next, [&] { probe->read_from(all[(place + 1) % ring.size()], timeout); });
}

}  // namespace transom
