#include "fuzz/victim.h"

#include <algorithm>

namespace transom::test {
namespace {

// What the PE has done to its NIC.
struct Trace {
  std::vector<std::byte> output;
  bool peer_reads = true;
  int live_keys = 0;
};

struct PlainRegion final : MemoryRegion {
  explicit PlainRegion(std::span<std::byte> range)
      : MemoryRegion(range, Access::local, Paging::pinned) {}
};

// Every request is done at once. Reads and writes touch their buffers, for the sanitizer's sake.
class InstantConnection final : public Connection {
 public:
  explicit InstantConnection(Trace& trace) : trace_(trace) { limits_.rails = 2; }

  size_t send(std::span<const iovec> parts) override {
    const size_t before = trace_.output.size();
    for (const iovec& part : trace_.peer_reads ? parts : parts.first(0)) {
      const auto* bytes = static_cast<const std::byte*>(part.iov_base);
      trace_.output.insert(trace_.output.end(), bytes, bytes + part.iov_len);
    }
    return trace_.output.size() - before;
  }
  Posted post(const RdmaRequest& request) override {
    if (request.rail >= limits_.rails) std::abort();
    if (request.kind == RdmaRequest::Kind::get) {
      std::ranges::fill(request.local, std::byte{0xee});
    } else {
      written_.assign(request.local.begin(), request.local.end());
    }
    return {request.local.size(), false};
  }

  void close(Closing /*closing*/) noexcept override {}

 private:
  Trace& trace_;
  std::vector<std::byte> written_;
};

class CountedLease final : public Lease {
 public:
  explicit CountedLease(Trace& trace) : trace_(trace) {}

  void grant(Connection& connection, unsigned rail, std::shared_ptr<const MemoryRegion> /*parent*/,
             std::span<std::byte> /*range*/, Right /*right*/) override {
    if (std::exchange(live_, true) || rail >= connection.limits().rails) std::abort();
    ++trace_.live_keys;
    place_ = {.rail = rail};
  }
  bool ready() override { return true; }
  bool revoke() noexcept override {
    if (std::exchange(live_, false)) --trace_.live_keys;
    return true;
  }

 private:
  Trace& trace_;
  bool live_ = false;
};

Settings settings_with(RendezvousScheme scheme) {
  Settings settings;
  settings.rendezvous = scheme;
  settings.queue_depth = Victim::credits;
  settings.staging_size = Victim::fragment_size;
  settings.staging_depth = Victim::staging_depth;
  return settings;
}

}  // namespace

// Only what the protocol layer asks of a transport.
class Victim::Nic final : public Transport, public Worker {
 public:
  std::shared_ptr<const MemoryRegion> register_memory(std::span<std::byte> range, Access /*access*/,
                                                      Paging /*paging*/,
                                                      const Descriptor* /*dma_buf*/) override {
    return std::make_shared<PlainRegion>(range);
  }
  std::unique_ptr<Lease> make_lease() override { return std::make_unique<CountedLease>(trace); }
  std::unique_ptr<Worker> open_worker(const WorkerOptions& /*options*/) override { std::abort(); }

  std::unique_ptr<Connection> open(Receiver& /*receiver*/, ConnectionOptions /*options*/) override {
    return std::make_unique<InstantConnection>(trace);
  }
  bool poll(PollMode /*mode*/) override { return false; }

  Trace trace;
};

Victim::Victim(RendezvousScheme scheme)
    : settings_(settings_with(scheme)), nic_(std::make_unique<Nic>()) {
  rendezvous_.emplace(*nic_, registry_, memory_, settings_, counters_);
  memory_.add(heap_, true);
  memory_.add({}, true);
  memory_.add({}, true);
  memory_.add(constants_, false);
  mailbox_.open(queue, fragment_size, credits);
  auto stream = peer_.make_nic_stream(*nic_, 2);
  peer_.adopt_nic_stream(stream);
}

Victim::~Victim() = default;

void Victim::feed(std::span<const std::byte> bytes, bool land) {
  while (land && !bytes.empty() && verdict().empty() && !stream().landing().empty()) {
    const size_t size = std::min(bytes.size(), stream().landing().size());
    std::copy_n(bytes.begin(), size, stream().landing().begin());
    stream().landed(size);
    bytes = bytes.subspan(size);
  }
  stream().receive(bytes);
  settle();
}

void Victim::notice(uint32_t notice) {
  stream().noticed(notice);
  settle();
}

void Victim::set_reading(bool reading) {
  nic_->trace.peer_reads = reading;
  if (reading) stream().writable();
}

void Victim::start_get(size_t size, size_t count) {
  Batch batch(batch_memory_);
  for (size_t i = 0; i < count; ++i) batch.get(buffers_.emplace_back(size), {});
  stream().submit(batch.unsent(), sender_);
}

void Victim::start_rendezvous(bool put, size_t size) {
  if (!verdict().empty() || size == 0 || !counts_.has_room()) return;
  rendezvous_->origin.enqueue({&peer_, &counts_, put, buffers_.emplace_back(size), {}});
  settle();
}

bool Victim::wind_up() {
  peer_.close("the test is over");
  settle();
  return counts_.bytes_unfinished == 0 && counts_.bytes_using_buffer == 0 &&
         nic_->trace.live_keys == 0 && peer_.offers_waiting == 0;
}

std::vector<std::byte> Victim::take_output() { return std::exchange(nic_->trace.output, {}); }

bool Victim::constants_intact() const {
  return constants_ == std::vector<std::byte>(constants_size);
}

// A poll that only reclaims a lease reports no movement, so one quiet poll does not mean rest.
void Victim::settle() {
  while (rendezvous_->advance() || rendezvous_->advance()) {
  }
}

}  // namespace transom::test
