// What one PE of 512 hosts of 128 holds after it has used every other, on the double of a ConnectX.
// It needs a network interface other than loopback.
#include <malloc.h>

#include <cstdio>
#include <filesystem>

#include "cost/simulated_pes.h"
#include "double/profiles.h"
#include "pe/local_pe.h"
#include "rma/context.h"
#include "runtime/contexts.h"
#include "runtime/team.h"

namespace transom::test {
namespace {

constexpr int hosts = 512;
constexpr int pes_of_a_host = 128;
constexpr int pes = hosts * pes_of_a_host;

struct Holdings {
  size_t bytes;
  size_t descriptors;
  size_t queue_pairs;
};

Holdings holdings() {
  const auto usage = mallinfo2();
  const std::filesystem::directory_iterator open("/proc/self/fd");
  return {usage.uordblks + usage.hblkhd + verbs_double::locked_bytes(),
          static_cast<size_t>(std::distance(begin(open), end(open))),
          static_cast<size_t>(std::ranges::count(verbs_double::live_objects(), "qp"))};
}

Settings settings_for(const char* device) {
  Settings settings;
  settings.transports.chosen = true;  // the simulated PEs take no part in trials
  settings.verbs_devices.wanted = {device};
  settings.peer_timeout = 600;
  return settings;
}

void use_every_pe(Context& context, SimulatedPes& others) {
  const auto at = [](uint64_t offset) { return Address{SegmentId::heap, offset}; };
  std::vector<uint64_t> fetched(pes);
  for (int pe = pes_of_a_host; pe < pes; ++pe) {
    const uint64_t value = pe;
    context.put(at(8), &value, sizeof value, pe, Mode::blocking);
    context.atomic(at(16), {AtomicOp::add, 8, value + 1}, nullptr, pe, Mode::blocking);
  }
  context.quiet();
  for (int pe = pes_of_a_host; pe < pes; ++pe) {
    context.get(&fetched[pe], at(16), sizeof(uint64_t), pe, Mode::nonblocking);
  }
  context.quiet();
  for (int pe = pes_of_a_host; pe < pes; ++pe) {
    if (others.word(pe, 8) != static_cast<uint64_t>(pe) || fetched[pe] != pe + 1U) {
      fail("PE ", pe, " has wrong data");
    }
  }
  // More than the cache holds.
  const std::vector<std::byte> large(MiB);
  for (int host = 1; host <= 160; ++host) {
    context.put(at(cache_line), large.data(), MiB, host * pes_of_a_host + 1, Mode::nonblocking);
  }
  context.quiet();
}

void measure() {
  verbs_double::Machine machine{.devices = {2, verbs_double::connectx_infiniband()}};
  machine.devices[1].name = "others";
  verbs_double::install(machine);
  const Settings theirs = settings_for("others");
  SimulatedPes others(hosts, pes_of_a_host, theirs);
  const Settings settings = settings_for(machine.devices[0].name.c_str());
  Holdings with{};
  {
    JobState job;
    const StaticData no_statics;
    LocalPe local(
        others, settings, no_statics, LocalPe::Watching::job, job,
        [](LocalPe&, const std::string& cause) {
          std::fputs(cause.c_str(), stderr);
          std::abort();
        },
        [](Ending) { return false; });
    local.prepare_growth(SegmentId::heap, {0, SimulatedPes::heap_size});
    local.commit_growth(SegmentId::heap, {0, SimulatedPes::heap_size});
    const std::unique_ptr<Context> context =
        local.open_context(false, ContextUser::default_context);
    Teams teams(local, *context, false);
    const ContextTable contexts(local, teams.world(), *context);
    use_every_pe(*context, others);
    others.add_through_relay();
    wait_until(
        local.progress(),
        [&] { return others.sum_of_neighbours() == (hosts - 1) * (pes_of_a_host - 1U); },
        [] { return std::string("the adds of the other hosts"); });
    std::printf("accepted=%d\n", others.ask_for_direct_connections(200));
    others.stop();
    with = holdings();
    // Batches may have held their whole budget meanwhile.
    with.bytes +=
        settings.batch_memory - std::min(settings.batch_memory, local.batch_memory().used());
    job.apply(JobEvent::finish);
  }
  const Holdings without = holdings();
  std::printf("bytes=%zu\ndescriptors=%zu\nqueue_pairs_of_a_host=%zu\nrefused=%zu\n",
              with.bytes - without.bytes - SimulatedPes::heap_size,
              with.descriptors - without.descriptors,
              (with.queue_pairs - without.queue_pairs) * pes_of_a_host,
              size_t{verbs_double::refused_messages()});
  for (const std::string& violation : verbs_double::take_violations()) fail(violation);
}

}  // namespace
}  // namespace transom::test

int main() try {
  transom::make_room_for_descriptors(4096);
  transom::test::measure();
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
