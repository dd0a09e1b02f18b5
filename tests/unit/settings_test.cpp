#include "base/settings_table.h"
#include "support/command.h"
#include "support/text_checks.h"
#include "topology/system_files.h"

namespace transom::test {
namespace {

Settings settings_of(const Words& variables, Words& warnings) {
  std::vector<const char*> environment(variables.size() + 1);
  for (size_t i = 0; i < variables.size(); ++i) environment[i] = variables[i].c_str();
  return read_settings(environment.data(), warnings);
}

Settings settings_of(const Words& variables) {
  Words warnings;
  Settings settings = settings_of(variables, warnings);
  EXPECT_EQ(warnings, Words{});
  return settings;
}

TEST(Settings, EachNameSetsItsField) {
  const Words variables{"SHMEM_SYMMETRIC_SIZE=3G",
                        "TRANSOM_STATS=on",
                        "TRANSOM_TRANSPORTS=verbs,tcp",
                        "TRANSOM_ATOMICS=nic",
                        "TRANSOM_QUEUE_DEPTH=4096",
                        "TRANSOM_PEER_TIMEOUT=5 s",
                        "TRANSOM_TCP_INTERFACES=Eth0,10.1.0.0/16,fd00::/8",
                        "TRANSOM_TCP_PORTS=7000-7099",
                        "TRANSOM_VERBS_DEVICES=mlx5_0:2,rxe0",
                        "TRANSOM_VERBS_GID_INDEX=3",
                        "TRANSOM_RAILS=2",
                        "TRANSOM_REGISTRATION=on-demand",
                        "TRANSOM_ZERO_COPY_THRESHOLD=1M",
                        "TRANSOM_RENDEZVOUS=push",
                        "TRANSOM_RENDEZVOUS_THRESHOLD=1025",
                        "TRANSOM_STAGING_SIZE=64",
                        "TRANSOM_STAGING_DEPTH=1",
                        "TRANSOM_LEASES=registration",
                        "TRANSOM_GLOBALS=private"};
  const Settings got = settings_of(variables);
  EXPECT_EQ(got.symmetric_size, 3 * GiB);
  EXPECT_TRUE(got.stats);
  EXPECT_TRUE(!got.transports.shm && got.transports.verbs && got.transports.tcp &&
              got.transports.chosen);
  EXPECT_EQ(got.atomics, AtomicsPolicy::nic);
  EXPECT_EQ(got.queue_depth, 4096U);
  EXPECT_EQ(got.peer_timeout, 5U);
  EXPECT_EQ(got.tcp_interfaces.wanted, (Words{"Eth0", "10.1.0.0/16", "fd00::/8"}));
  EXPECT_TRUE(got.tcp_ports.first == 7000 && got.tcp_ports.last == 7099);
  EXPECT_EQ(got.verbs_devices.wanted, (Words{"mlx5_0:2", "rxe0"}));
  EXPECT_EQ(got.verbs_gid_index, 3U);
  EXPECT_EQ(got.rails, 2U);
  EXPECT_EQ(got.registration, RegistrationPolicy::on_demand);
  EXPECT_EQ(got.zero_copy_threshold, MiB);
  EXPECT_EQ(got.rendezvous, RendezvousScheme::push);
  EXPECT_EQ(got.rendezvous_threshold, 1025U);
  EXPECT_EQ(got.staging_size, 64U);
  EXPECT_EQ(got.staging_depth, 1U);
  EXPECT_EQ(got.leases, LeaseKind::registration);
  EXPECT_EQ(got.globals, GlobalsPolicy::unshared);
  EXPECT_TRUE(mentions(describe_settings(got), variables));
}

TEST(Settings, SizesAreAsTheSpecificationSays) {
  for (const auto& [text, size] :
       std::initializer_list<std::pair<const char*, size_t>>{{"3.1M", 3250586},
                                                             {".5m", 512 * KiB},
                                                             {"20kk", 20 * KiB},
                                                             {"1G", GiB},
                                                             {"0", 0},
                                                             {"2t", 2048 * GiB},
                                                             {"1e3", 1000},
                                                             {"0.1", 1},
                                                             {"1024B", KiB},
                                                             {"512 bytes", 512},
                                                             {" 64 MiB ", 64 * MiB}}) {
    for (const char* name :
         {"SHMEM_SYMMETRIC_SIZE=", "SMA_SYMMETRIC_SIZE=", "SHMEM_SYMMETRIC_HEAP_SIZE="}) {
      EXPECT_EQ(settings_of({concat(name, text)}).symmetric_size, size) << name << text;
    }
  }
  EXPECT_EQ(settings_of({"SMA_SYMMETRIC_SIZE=abc", "SHMEM_SYMMETRIC_SIZE=2"}).symmetric_size, 2U);
  EXPECT_EQ(settings_of({"SHMEM_SYMMETRIC_SIZE=", "SMA_SYMMETRIC_SIZE=1"}).symmetric_size, 1U);
}

TEST(Settings, TimesTakeUnits) {
  for (const auto& [text, seconds] :
       std::initializer_list<std::pair<const char*, double>>{{"on", 300},
                                                             {"Yes", 300},
                                                             {"off", 0},
                                                             {"0", 0},
                                                             {"1", 1},
                                                             {"2.5s", 2.5},
                                                             {"500ms", 0.5},
                                                             {"5m", 300},
                                                             {"5 Min", 300},
                                                             {"10 seconds", 10},
                                                             {"1.5h", 5400}}) {
    EXPECT_DOUBLE_EQ(settings_of({concat("TRANSOM_HANG_REPORT=", text)}).hang_report, seconds)
        << text;
  }
  EXPECT_EQ(Settings().hang_report, 300);
  EXPECT_EQ(settings_of({"TRANSOM_PEER_TIMEOUT=5m"}).peer_timeout, 300U);
  EXPECT_EQ(settings_of({"TRANSOM_PEER_TIMEOUT=1500ms"}).peer_timeout, 2U);
  for (const char* variable : {"TRANSOM_HANG_REPORT=5x", "TRANSOM_HANG_REPORT=m",
                               "TRANSOM_HANG_REPORT=300h", "TRANSOM_PEER_TIMEOUT=500ms"}) {
    EXPECT_TRUE(mentions(error_of([&] { settings_of({variable}); }), {variable, ": use a time"}));
  }
}

TEST(Settings, ListsExcludeFromTheFirstCaretOn) {
  const Settings got =
      settings_of({"TRANSOM_TCP_INTERFACES=eth*, ^eth1,docker0", "TRANSOM_VERBS_DEVICES=^mlx5_1:*",
                   "TRANSOM_TRANSPORTS=^Verbs"});
  EXPECT_EQ(got.tcp_interfaces.wanted, Words{"eth*"});
  EXPECT_EQ(got.tcp_interfaces.excluded, (Words{"eth1", "docker0"}));
  EXPECT_EQ(got.verbs_devices.wanted, Words{});
  EXPECT_EQ(got.verbs_devices.excluded, Words{"mlx5_1:*"});
  EXPECT_TRUE(got.transports.shm && !got.transports.verbs && got.transports.tcp &&
              !got.transports.chosen);
  EXPECT_TRUE(mentions(describe_settings(got), {"=eth*,^eth1,^docker0 ", "TRANSPORTS=^verbs "}));
}

TEST(Settings, BadValuesAreRefusedByNameWithACure) {
  for (const char* variable : {"SHMEM_SYMMETRIC_SIZE=abc",    "SHMEM_SYMMETRIC_SIZE=-1",
                               "SHMEM_SYMMETRIC_SIZE=1,5G",   "SHMEM_SYMMETRIC_SIZE=1e99",
                               "SHMEM_SYMMETRIC_SIZE=1e999",  "SMA_SYMMETRIC_SIZE=nan",
                               "SMA_SYMMETRIC_SIZE=inf",      "SMA_SYMMETRIC_SIZE=G",
                               "SMA_SYMMETRIC_SIZE=0x10",     "TRANSOM_STATS=maybe",
                               "TRANSOM_ATOMICS=cpu,nic",     "TRANSOM_QUEUE_DEPTH=0",
                               "TRANSOM_QUEUE_DEPTH=4097",    "TRANSOM_QUEUE_DEPTH=4294967297",
                               "TRANSOM_RAILS=1.5",           "TRANSOM_PEER_TIMEOUT=-1",
                               "TRANSOM_TCP_PORTS=9-8",       "TRANSOM_TCP_PORTS=65536",
                               "TRANSOM_TCP_PORTS=7000-",     "TRANSOM_TCP_PORTS=-7000",
                               "TRANSOM_VERBS_GID_INDEX=256", "TRANSOM_STAGING_SIZE=63",
                               "TRANSOM_STAGING_SIZE=65M",    "TRANSOM_STAGING_DEPTH=65",
                               "TRANSOM_PEER_TIMEOUT=off",    "TRANSOM_PEER_TIMEOUT=0.5"}) {
    EXPECT_TRUE(mentions(error_of([&] { settings_of({variable}); }), {variable, ": use "}));
  }
  for (const char* variable :
       {"TRANSOM_TRANSPORTS=shm,udp", "TRANSOM_TCP_INTERFACES=10.0.0.0/33",
        "TRANSOM_TCP_INTERFACES=eth0/8", "TRANSOM_VERBS_DEVICES=mlx5_0:0",
        "TRANSOM_VERBS_DEVICES=:1", "TRANSOM_TCP_INTERFACES=^", "TRANSOM_TRANSPORTS=^udp"}) {
    EXPECT_TRUE(mentions(error_of([&] { settings_of({variable}); }), {variable, "; list "}));
  }
}

TEST(Settings, CaseAndSpacesDoNotMatter) {
  EXPECT_EQ(
      describe_settings(
          settings_of({"TRANSOM_TRANSPORTS= TCP, shm", "TRANSOM_STATS=Yes",
                       "TRANSOM_REGISTRATION=On_Demand ", "TRANSOM_TCP_PORTS=7 - 9"})),
      describe_settings(settings_of({"TRANSOM_TRANSPORTS=shm,tcp", "TRANSOM_STATS=1",
                                     "TRANSOM_REGISTRATION=on-demand", "TRANSOM_TCP_PORTS=7-9"})));
}

TEST(Settings, EmptyIsUnsetExceptWhereAnyValueTurnsOn) {
  Words empty;
  for (const Setting& setting : settings_table()) empty.push_back(concat(setting.names[0], "="));
  Settings expected;
  expected.version = expected.info = expected.debug = true;
  EXPECT_EQ(describe_settings(settings_of(empty)), describe_settings(expected));
  EXPECT_EQ(describe_settings(settings_of({"SMA_VERSION=0", "SMA_INFO=no", "SMA_DEBUG="})),
            describe_settings(expected));
}

TEST(Settings, EveryPrintedDefaultCanBeTyped) {
  const Settings defaults;
  for (const Setting& setting : settings_table()) {
    if (setting.value.empty_is_set) continue;
    EXPECT_EQ(describe_settings(
                  settings_of({concat(setting.names[0], "=", setting.value.print(defaults))})),
              describe_settings(defaults));
  }
}

TEST(Settings, MisspeltNamesGetTheNearest) {
  for (const auto& [typed, nearest] : std::initializer_list<std::pair<const char*, const char*>>{
           {"TRANSOM_TRANSPORT", "TRANSOM_TRANSPORTS"},
           {"transom_stats", "TRANSOM_STATS"},
           {"TRANSON_RAILS", "TRANSOM_RAILS"},
           {"TRANSOM_DEBUG", "SHMEM_DEBUG"},
           {"TRANSOM_GID_INDEX", "TRANSOM_VERBS_GID_INDEX"},
           {"SHMEM_SYMETRIC_SIZE", "SHMEM_SYMMETRIC_SIZE"}}) {
    Words warnings;
    EXPECT_EQ(describe_settings(settings_of({concat(typed, "=1")}, warnings)),
              describe_settings({}));
    EXPECT_EQ(
        warnings,
        Words{concat(typed, " is not a setting and is ignored; the nearest name is ", nearest)});
  }
}

TEST(Settings, OtherProgramsVariablesAreLeftAlone) {
  Words warnings;
  settings_of(
      {"SHMEM_OFI_PROVIDER=tcp", "SHMEM_CC=gcc", "TRANSFORMERS_CACHE=/x", "PATH=/bin", "odd"},
      warnings);
  EXPECT_EQ(warnings, Words{});
}

}  // namespace
}  // namespace transom::test
