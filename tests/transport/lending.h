// The two ends of a loan, with no protocol between them.
#pragma once

#include "transport/checks.h"
#include "transport/rdma.h"
#include "transport/setup.h"

namespace transom::test {

struct Inbox final : Receiver {
  void receive(std::span<const std::byte> bytes) override { received += bytes.size(); }
  std::span<std::byte> landing() override { return {}; }
  void landed(size_t /*size*/) override { ADD_FAILURE() << "a message"; }
  void noticed(uint32_t /*notice*/) override { ++notices; }
  void writable() override {}
  void closed(const std::string& why) override { cause = why; }

  size_t received = 0;
  unsigned notices = 0;
  std::string cause;
};

// A NIC with one registered buffer.
struct Side {
  Side(const Variant& variant, uint64_t seed)
      : settings(variant.settings(0)), memory(map_pattern(64 * KiB, seed)) {}

  Settings settings;
  Counters counters{true};
  Poller poller;
  Mapping memory;
  std::unique_ptr<Fabric> fabric = open_fabric(settings, counters, poller);
  std::shared_ptr<const Region> region =
      fabric->register_memory(memory.range(), Access::local, Paging::pinned);
};

struct Connection {
  Connection(Side& lender, Side& borrower)
      : lenders(lender.fabric->open_conduit(1)), borrowers(borrower.fabric->open_conduit(1)) {
    lenders->deliver_to(lenders_inbox);
    borrowers->deliver_to(borrowers_inbox);
    lenders->connect(borrowers->endpoints());
    borrowers->connect(lenders->endpoints());
  }

  Inbox lenders_inbox;
  Inbox borrowers_inbox;
  std::unique_ptr<Conduit> lenders;
  std::unique_ptr<Conduit> borrowers;
};

}  // namespace transom::test
