#include "transport/setup.h"

#include <filesystem>

#include "base/text.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

template <class Value>
Variant setting(std::string name, Value Settings::*member, Value value) {
  return {std::move(name), [=](Settings& settings, int /*pe*/) { settings.*member = value; }};
}

size_t open_descriptors() {
  const std::filesystem::directory_iterator all("/proc/self/fd");
  return static_cast<size_t>(std::distance(begin(all), end(all)));
}

}  // namespace

Settings Variant::settings(int pe) const {
  Settings result = small_settings();
  configure(result, pe);
  return result;
}

Variant operator+(const Variant& left, const Variant& right) {
  const auto both = [left, right](Settings& settings, int pe) {
    if (left.configure) left.configure(settings, pe);
    if (right.configure) right.configure(settings, pe);
  };
  return {left.name + "_" + right.name, both, right.prepare ? right.prepare : left.prepare};
}

std::ostream& operator<<(std::ostream& out, const Variant& variant) { return out << variant.name; }

namespace with {

Variant shm() { return setting("shm", &Settings::transports, {true, false, false, true}); }
Variant tcp() { return setting("tcp", &Settings::transports, {false, false, true, true}); }

Variant verbs() {
  return {"verbs", [](Settings& settings, int /*pe*/) {
            settings.transports = {false, true, false, true};
            settings.verbs_devices.wanted = platform::device_names();
          }};
}

Variant default_sizes() {
  return {"default_sizes", [](Settings& settings, int /*pe*/) {
            const Settings defaults;
            settings.symmetric_size = 8 * MiB;
            settings.zero_copy_threshold = defaults.zero_copy_threshold;
            settings.rendezvous_threshold = defaults.rendezvous_threshold;
            settings.staging_size = defaults.staging_size;
            settings.staging_depth = defaults.staging_depth;
          }};
}

Variant tiny_pool() {
  return {"tiny_pool", [](Settings& settings, int /*pe*/) {
            settings.staging_size = 8 * KiB;
            settings.staging_depth = 1;
          }};
}

Variant odd_pes_staged() {
  return {"odd_pes_staged", [](Settings& settings, int pe) {
            if (pe % 2 == 1) settings.registration = RegistrationPolicy::staged;
          }};
}

Variant depth(unsigned depth) {
  return setting(concat("depth", depth), &Settings::queue_depth, depth);
}
Variant rails(unsigned rails) { return setting(concat("rails", rails), &Settings::rails, rails); }
Variant nic_atomics() { return setting("nic_atomics", &Settings::atomics, AtomicsPolicy::nic); }
Variant pinned() { return setting("pinned", &Settings::registration, RegistrationPolicy::pinned); }
Variant staged() { return setting("staged", &Settings::registration, RegistrationPolicy::staged); }
Variant on_demand() {
  return setting("on_demand", &Settings::registration, RegistrationPolicy::on_demand);
}
Variant pull() { return setting("pull", &Settings::rendezvous, RendezvousScheme::pull); }
Variant push() { return setting("push", &Settings::rendezvous, RendezvousScheme::push); }
Variant copy() { return setting("copy", &Settings::rendezvous, RendezvousScheme::copy); }
Variant windows() { return setting("windows", &Settings::leases, LeaseKind::window); }
Variant registration_leases() {
  return setting("registration_leases", &Settings::leases, LeaseKind::registration);
}

}  // namespace with

CleanTest::CleanTest() {
  platform::reset();
  descriptors_ = open_descriptors();
}

CleanTest::~CleanTest() {
  platform::expect_clean();
  EXPECT_EQ(open_descriptors(), descriptors_);
}

VariantTest::VariantTest() {
  if (GetParam().prepare) GetParam().prepare();
}

Job VariantTest::start(int pes, const Variant& more) {
  return {pes, (GetParam() + more).configure};
}

std::string name_of(const testing::TestParamInfo<Variant>& info) { return info.param.name; }

}  // namespace transom::test
