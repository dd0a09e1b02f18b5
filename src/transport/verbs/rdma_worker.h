// The worker of one context. It only posts RDMA, so it needs no receive queue.
#pragma once

#include "transport/verbs/bounce_ring.h"
#include "transport/verbs/send_queue.h"

namespace transom::verbs {

struct RdmaWorker final : Worker {
  RdmaWorker(const Rails& rails, QueueMonitor& monitor, DriverThread& driver,
             const WorkerOptions& options)
      : rails(rails),
        driver(driver),
        registry(*options.registry),
        pool(rails, monitor),
        ring(rails, options.bounce_size) {}

  std::unique_ptr<Connection> open(Receiver& receiver, ConnectionOptions options) override;
  bool poll(PollMode /*mode*/) override { return pool.poll(); }

  const Rails& rails;
  DriverThread& driver;
  Registry::View registry;
  SendPool pool;
  BounceRing ring;
};

}  // namespace transom::verbs
