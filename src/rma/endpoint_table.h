// One context's endpoints. In a job with relays most PEs have none: that of their host's relay
// takes their operations. This decides which do, and which of those are direct. It needs the
// context's guard.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "rma/endpoint.h"
#include "rma/open_batches.h"

namespace transom {

class EndpointTable : Immovable {
 public:
  struct Owner {
    // The endpoint has work, or may have.
    std::function<void(Endpoint&)> list;
    // It is about to end.
    std::function<void(Endpoint&)> unlist;
    std::function<void()> poll;
  };

  EndpointTable(const EndpointServices& services, const HostMap& host_map, LazyWorker& worker,
                Owner owner)
      : services_(services), host_map_(host_map), worker_(worker), owner_(std::move(owner)) {}

  // Null if there is none. The second only if it has taken operations for other PEs.
  Endpoint* find(int pe) const { return endpoints_.empty() ? nullptr : endpoints_[pe].get(); }
  Endpoint* find_relay(int pe) const;

  // The PE's own, which is made if need be.
  Endpoint& own(int pe) {
    Endpoint* found = find(pe);
    return found != nullptr ? *found : make(pe);
  }

  // The one that has taken the PE's latest operations.
  Endpoint& in_use(int pe);

  // The one for these operations, whose addresses it changes if that is a relay's.
  Endpoint& choose(int pe, std::span<RemoteOperation> operations, bool in_stream) {
    if (!is_large_) [[likely]] {
      return own(pe);
    }
    return choose_in_large_job(pe, operations, in_stream);
  }

  // See Context::allow_appends().
  OpenBatches allow_appends(int ranks, std::function<int(int pe)> rank_of);
  bool allows_appends() const { return !open_batches_.empty(); }
  // Opens the batch of `endpoint`, for the operations to `pe`. Returns whether it did.
  bool open_batch(Endpoint& endpoint, int pe);

  // Ends the direct connections. Returns false if it must be called again.
  bool release_all();

 private:
  struct DirectPeer {
    Endpoint* endpoint;
    Clock::time_point since;
    Clock::time_point used;  // as far as the looks at its activity tell
    uint64_t activity;
  };

  Endpoint& make(int pe);
  Endpoint& choose_in_large_job(int pe, std::span<RemoteOperation> operations, bool in_stream);
  bool earns_direct(int pe, const RemoteOperation& operation, bool in_stream);
  bool make_direct(int pe);
  bool release(Endpoint& endpoint);
  void notice_end_of_relays();

  const EndpointServices& services_;
  const HostMap& host_map_;
  LazyWorker& worker_;
  Owner owner_;
  bool is_large_ = services_.routes.is_large();
  bool has_relays_ = services_.routes.relays();

  // By PE, on first use.
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  std::vector<uint8_t> demand_;  // for a direct connection
  std::vector<DirectPeer> direct_peers_;

  // By rank.
  std::vector<Batch*> open_batches_;
  std::vector<RelayedBatch> relayed_batches_;
  std::function<int(int pe)> rank_of_;
};

}  // namespace transom
