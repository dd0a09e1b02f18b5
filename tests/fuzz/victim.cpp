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

struct PlainRegion final : Region {
  explicit PlainRegion(std::span<std::byte> range) : Region(range, Access::local, Paging::pinned) {}
};

// Every step is done at once. Reads and writes touch their buffers, for the sanitizer's sake.
class InstantConduit final : public Conduit {
 public:
  explicit InstantConduit(Trace& trace) : trace_(trace) {}

  size_t send(std::span<const iovec> parts) override {
    const size_t before = trace_.output.size();
    for (const iovec& part : trace_.peer_reads ? parts : parts.first(0)) {
      const auto* bytes = static_cast<const std::byte*>(part.iov_base);
      trace_.output.insert(trace_.output.end(), bytes, bytes + part.iov_len);
    }
    return trace_.output.size() - before;
  }
  void read(std::span<std::byte> to, const Region& /*region*/, const LentPlace& from,
            Step& step) noexcept override {
    std::fill(to.begin(), to.end(), std::byte{0xee});
    finish(from, step);
  }
  void write(const LentPlace& to, std::span<const std::byte> from, const Region& /*region*/,
             uint32_t /*notice*/, Step& step) noexcept override {
    written_.assign(from.begin(), from.end());
    finish(to, step);
  }
  void cut() noexcept override {}
  void abort() noexcept override {}
  Endpoints endpoints() const override { return {}; }
  void connect(const Endpoints& /*peer*/) override {}
  unsigned rails() const override { return 2; }
  size_t max_transfer() const override { return GiB; }

 private:
  void finish(const LentPlace& place, Step& step) const {
    if (place.rail >= rails()) std::abort();
    step = {};
  }

  Trace& trace_;
  std::vector<std::byte> written_;
};

class CountedLease final : public Lease {
 public:
  explicit CountedLease(Trace& trace) : trace_(trace) {}

  LentPlace grant(Conduit& conduit, unsigned rail, std::shared_ptr<const Region> /*parent*/,
                  std::span<std::byte> /*range*/, Right /*right*/) override {
    if (std::exchange(live_, true) || rail >= conduit.rails()) std::abort();
    ++trace_.live_keys;
    return {.rail = rail};
  }
  bool ready() const override { return true; }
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

// Only what the protocol layer asks of a fabric.
class Victim::Nic final : public Fabric {
 public:
  std::shared_ptr<const Region> register_memory(std::span<std::byte> range, Access /*access*/,
                                                Paging /*paging*/) override {
    return std::make_shared<PlainRegion>(range);
  }
  std::unique_ptr<Conduit> open_conduit(unsigned /*rails*/) override {
    return std::make_unique<InstantConduit>(trace);
  }
  std::unique_ptr<Lease> make_lease() override { return std::make_unique<CountedLease>(trace); }
  bool poll() override { return false; }
  void arm() override {}
  void cut_circuits_from(int /*pe*/) noexcept override {}

  std::unique_ptr<Sounding> open_sounding() override { std::abort(); }
  std::shared_ptr<const Region> register_gpu_memory(std::span<std::byte> /*range*/,
                                                    Access /*access*/,
                                                    const Descriptor& /*dma_buf*/) override {
    std::abort();
  }
  std::vector<CircuitFailure> find_failed_circuits() override { std::abort(); }
  Abilities abilities() const override { std::abort(); }
  bool pages_on_demand() const override { std::abort(); }
  bool can_pin_private_pages() const override { return true; }
  bool lends_by_window() const override { std::abort(); }
  std::string describe() const override { std::abort(); }
  PortFacts first_port() const override { return {}; }
  Endpoints accept(int /*pe*/, const Endpoints& /*peer*/) override { std::abort(); }
  std::unique_ptr<Lane> open_lane(const Registry& /*registry*/, Progress& /*progress*/,
                                  size_t /*bounce_size*/) override {
    std::abort();
  }

  Trace trace;
};

Victim::Victim(RendezvousScheme scheme)
    : settings_(settings_with(scheme)),
      nic_(std::make_unique<Nic>()),
      messenger_(
          engine_, *this, memory_, settings_, counters_, nic_.get(),
          std::make_unique<Messenger::Rendezvous>(*nic_, registry_, memory_, settings_, counters_),
          [](const std::string& /*cause*/) {}),
      peer_(messenger_.find_or_add(1, "PE 1")) {
  memory_.add(heap_, true);
  memory_.add({}, true);
  memory_.add({}, true);
  memory_.add(constants_, false);
  peer_.open_conduit(2);
}

Victim::~Victim() = default;

void Victim::feed(std::span<const std::byte> bytes, bool land) {
  while (land && !bytes.empty() && verdict().empty() && !link().landing().empty()) {
    const size_t size = std::min(bytes.size(), link().landing().size());
    std::copy_n(bytes.begin(), size, link().landing().begin());
    link().landed(size);
    bytes = bytes.subspan(size);
  }
  link().receive(bytes);
  settle();
}

void Victim::notice(uint32_t notice) {
  link().noticed(notice);
  settle();
}

void Victim::set_reading(bool reading) {
  nic_->trace.peer_reads = reading;
  if (reading) link().writable();
}

void Victim::start_get(size_t size) {
  if (!verdict().empty() || !link().has_room()) return;
  link().request({.kind = Kind::get, .wants_reply = 1}, bytes_of(uint64_t{size}),
                 buffers_.emplace_back(size));
  link().flush();
}

void Victim::start_rendezvous(bool put, size_t size) {
  if (!verdict().empty() || size == 0 || !messenger_.rendezvous().has_room()) return;
  messenger_.rendezvous().start({&peer_, &ledger_, put, buffers_.emplace_back(size), {}});
  settle();
}

bool Victim::wind_up() {
  peer_.fail("the test is over");
  settle();
  return ledger_.unfinished == 0 && ledger_.holding_buffer == 0 && nic_->trace.live_keys == 0 &&
         peer_.offers_waiting == 0;
}

std::vector<std::byte> Victim::take_output() { return std::exchange(nic_->trace.output, {}); }

bool Victim::constants_intact() const {
  return constants_ == std::vector<std::byte>(constants_size);
}

void Victim::answer_call(Peer& /*peer*/, std::span<const std::byte> call,
                         std::span<std::byte> result) {
  std::copy(call.begin(), call.end(), result.begin());
}

// A poll that only reclaims a lease reports no movement, so one quiet poll does not mean rest.
void Victim::settle() {
  while (messenger_.poll(false) || messenger_.poll(false)) {
  }
}

}  // namespace transom::test
