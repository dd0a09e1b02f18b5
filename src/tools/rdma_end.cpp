#include "tools/rdma_end.h"

#include "memory/mapping.h"

namespace transom {

RdmaEnd::RdmaEnd(Trial& trial, Paging paging, size_t connections)
    : trial_(trial),
      memory_(map_private(block_offset + trial_block + cache_line)),
      spare_(map_private(trial_block + 1)),
      transport_(open_verbs_transport(trial.settings(), counters_)) {
  const auto region = transport_->register_memory(memory_.range(), Access::symmetric, paging);
  if (!region) {
    throw FeatureAbsent(transport_->capabilities().first_port.claims_paging
                            ? "the NIC claims it but fails a test of it, so jobs pin their memory"
                            : "the NIC does not claim it");
  }
  registry_.add(memory_.range(), region);
  worker_ = transport_->open_worker({.registry = &registry_, .bounce_size = 512 * KiB});
  struct Greeting {
    ConnectionAddress address;
    RemotePlace memory;
  };
  while (connections_.size() < connections) {
    Connection& connection = *connections_.emplace_back(worker_->open(*this, {}));
    const Greeting greeting = trial.exchange(Greeting{connection.address(), region->remote()});
    partner_ = greeting.memory;
    connection.connect(greeting.address, partner_);
    connection.start();
  }
  trial.meet();
}

std::span<uint64_t> RdmaEnd::words() const {
  return {reinterpret_cast<uint64_t*>(memory_.data() + words_offset),
          words_size / sizeof(uint64_t)};
}

void RdmaEnd::expect_block(size_t size) const {
  const char* complaint = "bytes beside the destination have changed";
  expect_pattern(block().first(size));
  expect_zeros(memory_.range().subspan(block_offset - cache_line, cache_line), complaint);
  expect_zeros(memory_.range().subspan(block_offset + size, cache_line), complaint);
}

RemotePlace RdmaEnd::there(const void* here) const {
  return partner_ + static_cast<uint64_t>(static_cast<const std::byte*>(here) - memory_.data());
}

void RdmaEnd::post(RdmaRequest request, size_t connection) {
  while (!request.local.empty()) {
    size_t taken = 0;
    wait("room in the send queue",
         [&] { return (taken = connections_[connection]->post(request).size) != 0; });
    request.local = request.local.subspan(taken);
    request.remote = request.remote + taken;
    request.fenced = false;
  }
}

void RdmaEnd::flush(CompletionLevel level, size_t connection) {
  wait("room in the send queue", [&] { return connections_[connection]->flush(level, flushing_); });
  wait("a completion", [&] { return flushing_.pending == 0; });
}

}  // namespace transom
