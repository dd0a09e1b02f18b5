// The two ends of a loan, with no protocol between them.
#pragma once

#include "transport/checks.h"
#include "transport/setup.h"
#include "transport/transport.h"

namespace transom::test {

struct Inbox final : Receiver {
  void receive(std::span<const std::byte> bytes) override { received += bytes.size(); }
  void noticed(uint32_t /*notice*/) override { ++notices; }
  void closed(const std::string& why, Fault /*fault*/) override { cause = why; }

  size_t received = 0;
  unsigned notices = 0;
  std::string cause;
};

// A NIC with one registered buffer.
struct Side {
  Side(const Variant& variant, uint64_t seed)
      : settings(variant.settings(0)), memory(map_pattern(64 * KiB, seed)) {}

  void poll() const { worker->poll(PollMode::quick); }

  Settings settings;
  Counters counters{true};
  Poller poller;
  Mapping memory;
  std::unique_ptr<Transport> transport = open_verbs_transport(settings, counters);
  std::unique_ptr<Worker> worker = transport->open_worker({.poller = &poller});
  std::shared_ptr<const MemoryRegion> region =
      transport->register_memory(memory.range(), Access::local, Paging::pinned);
};

struct BothEnds {
  BothEnds(Side& lender, Side& borrower)
      : lenders(lender.worker->open(lenders_inbox, {})),
        borrowers(borrower.worker->open(borrowers_inbox, {})) {
    lenders->connect(borrowers->address(), {});
    borrowers->connect(lenders->address(), {});
    lenders->start();
    borrowers->start();
  }

  Inbox lenders_inbox;
  Inbox borrowers_inbox;
  std::unique_ptr<Connection> lenders;
  std::unique_ptr<Connection> borrowers;
};

}  // namespace transom::test
