#include "base/settings_table.h"

#include "base/setting_values.h"
#include "base/text.h"
#include "base/words.h"

namespace transom {
namespace {

using Value = Setting::Value;

constexpr size_t largest_size = size_t{1} << 60;

template <class Field, class Parse, class Print>
Value value(Field Settings::*field, std::string accepted, Parse parse, Print print) {
  return {std::move(accepted),
          [=](Settings& settings, std::string_view text) { settings.*field = parse(text); },
          [=](const Settings& settings) { return std::string(print(settings.*field)); }};
}

const char* print_switch(bool on) { return on ? "on" : "off"; }

Value presence(bool Settings::*field) {
  Value any = value(
      field, "any value", [](std::string_view) { return true; }, print_switch);
  any.empty_is_set = true;
  return any;
}

Value number(unsigned Settings::*field, unsigned least, unsigned most) {
  return value(
      field, concat(least, " to ", most),
      [=](std::string_view text) { return parse_number(text, least, most); },
      [](unsigned number) { return concat(number); });
}

Value number_or_auto(std::optional<unsigned> Settings::*field, unsigned most) {
  return value(
      field, concat("auto, 0 to ", most),
      [=](std::string_view text) {
        return lower_case(text) == "auto" ? std::nullopt
                                          : std::optional(parse_number(text, 0, most));
      },
      [](std::optional<unsigned> number) { return number ? concat(*number) : "auto"; });
}

Value switch_or_auto(std::optional<bool> Settings::*field) {
  return value(
      field, "auto, on, off",
      [](std::string_view text) {
        return lower_case(text) == "auto" ? std::nullopt : std::optional(parse_switch(text));
      },
      [](std::optional<bool> on) { return on ? print_switch(*on) : "auto"; });
}

Value size(size_t Settings::*field, size_t least = 0, size_t most = largest_size) {
  return value(
      field, most == largest_size ? "a size" : concat(print_size(least), " to ", print_size(most)),
      [=](std::string_view text) { return parse_size(text, least, most); }, print_size);
}

Value directory(std::optional<std::string> Settings::*field) {
  return value(
      field, "off, or a directory",
      [](std::string_view text) {
        return lower_case(text) == "off" ? std::nullopt : std::optional(std::string(text));
      },
      [](const std::optional<std::string>& path) { return path.value_or("off"); });
}

// `choices` are in the order of the enumeration.
template <class Enum>
Value choice(Enum Settings::*field, const char* choices) {
  return value(
      field, choices,
      [=](std::string_view text) { return static_cast<Enum>(parse_choice(text, choices)); },
      [=](Enum chosen) { return print_choice(static_cast<size_t>(chosen), choices); });
}

std::vector<Setting> build_table() {
  constexpr auto pe = Setting::Scope::pe;
  constexpr auto job = Setting::Scope::job;
  return {
      {{"SHMEM_VERSION", "SMA_VERSION"},
       presence(&Settings::version),
       pe,
       "Print the library's version at start-up."},
      {{"SHMEM_INFO", "SMA_INFO"},
       presence(&Settings::info),
       pe,
       "Print the settings and the routes in use at start-up."},
      {{"SHMEM_DEBUG", "SMA_DEBUG"}, presence(&Settings::debug), pe, "Print debugging messages."},
      {{"SHMEM_SYMMETRIC_SIZE", "SMA_SYMMETRIC_SIZE", "SHMEM_SYMMETRIC_HEAP_SIZE"},
       size(&Settings::symmetric_size),
       pe,
       "Has no effect: the heap takes memory as the program allocates, and gives it back."},
      {{"TRANSOM_STATS"},
       value(&Settings::stats, "on, off", parse_switch, print_switch),
       pe,
       "Print a line of counters on stderr at finalize."},
      {{"TRANSOM_TRANSPORTS"},
       value(&Settings::transports, "all, or a list of shm, verbs, tcp", parse_transports,
             print_transports),
       job,
       "The transports that may be used. One that is listed and cannot work is an error."},
      {{"TRANSOM_ATOMICS"},
       choice(&Settings::atomics, "auto, cpu, nic"),
       job,
       "What executes 64-bit atomics: the target's CPU or its NIC. With auto it is the CPU, "
       "except for small blocks with SHMEM_MALLOC_ATOMICS_REMOTE."},
      {{"TRANSOM_QUEUE_DEPTH"},
       number(&Settings::queue_depth, 1, 4096),
       job,
       "Work requests per queue pair, and unanswered batches per peer."},
      {{"TRANSOM_DIRECT_PEERS"},
       number(&Settings::direct_peers, 0, 1000000),
       job,
       "Direct connections of a PE to other hosts. With more PEs there than that, one PE of each "
       "host relays for the others."},
      {{"TRANSOM_BATCH_MEMORY"},
       size(&Settings::batch_memory, 4 * KiB, 1 * GiB),
       pe,
       "Bytes in which a PE gathers small operations, for all of its peers and contexts."},
      {{"TRANSOM_PEER_TIMEOUT"},
       value(&Settings::peer_timeout, "a time, 1 s or more", parse_timeout, print_seconds),
       pe,
       "The time within which a host that has gone silent is taken for dead."},
      {{"TRANSOM_HANG_REPORT"},
       value(&Settings::hang_report, "on, off, or a time", parse_hang_report, print_seconds),
       pe,
       "A PE that has waited this long says what for, and waits on."},
      {{"TRANSOM_CHECK"},
       value(&Settings::check, "on, off", parse_switch, print_switch),
       job,
       "Check that transfers stay within their objects, and more. It is slow."},
      {{"TRANSOM_ORDERING"},
       choice(&Settings::ordering, "natural, weakest"),
       pe,
       "With weakest, operations land as late and as far out of order as the specification allows, "
       "so that a missing fence or quiet shows. It is slow."},
      {{"TRANSOM_ORDERING_SEED"},
       number(&Settings::ordering_seed, 0, 1000000000),
       pe,
       "Chooses the order in which those operations land."},
      {{"TRANSOM_PROFILE"},
       directory(&Settings::profile),
       job,
       "Count and time the calls of each line of the program, and write a report there at "
       "finalize."},
      {{"TRANSOM_TRACE"},
       value(&Settings::trace, "on, off", parse_switch, print_switch),
       job,
       "Add a timeline of the calls to the profile."},
      {{"TRANSOM_GLOBALS"},
       choice(&Settings::globals, "auto, shared, private"),
       pe,
       "Whether the PEs of a host map each other's global variables. With auto they do, unless the "
       "program could tell."},
      {{"TRANSOM_TCP_INTERFACES"},
       value(&Settings::tcp_interfaces, "auto, or a list of names and CIDR subnets",
             parse_interfaces, print_selection),
       pe,
       "The network interfaces at which other hosts reach this PE."},
      {{"TRANSOM_TCP_PORTS"},
       value(&Settings::tcp_ports, "auto, N, N-M", parse_ports, print_ports),
       pe,
       "The TCP ports to listen on. Each PE of a host needs one."},
      {{"TRANSOM_VERBS_DEVICES"},
       value(&Settings::verbs_devices, "auto, or a list of name and name:port", parse_devices,
             print_selection),
       pe,
       "The RDMA devices and ports that may be used."},
      {{"TRANSOM_VERBS_GID_INDEX"},
       number_or_auto(&Settings::verbs_gid_index, UINT8_MAX),
       pe,
       "The entry of the port's GID table to use."},
      {{"TRANSOM_VERBS_PKEY"},
       value(&Settings::verbs_pkey, "auto, or a key such as 0x8001", parse_partition,
             print_partition),
       pe,
       "The InfiniBand partition. With auto it is the first of which the port is a full member."},
      {{"TRANSOM_VERBS_TRAFFIC_CLASS"},
       number_or_auto(&Settings::verbs_traffic_class, UINT8_MAX),
       pe,
       "The traffic class of RoCE packets. With auto it is the port's own, or else 106 on RoCE "
       "v2."},
      {{"TRANSOM_VERBS_SERVICE_LEVEL"},
       number(&Settings::verbs_service_level, 0, 15),
       pe,
       "The service level of InfiniBand packets, or the VLAN priority of RoCE ones."},
      {{"TRANSOM_VERBS_ORDERED_WRITES"},
       value(&Settings::verbs_ordered_writes, "on, off", parse_switch, print_switch),
       pe,
       "Says that this host's NICs do not relax the order of writes, which saves a round trip at a "
       "fence."},
      {{"TRANSOM_RAILS"},
       number(&Settings::rails, 1, max_rails),
       pe,
       "The most NICs over which a PE stripes a large transfer."},
      {{"TRANSOM_REGISTRATION"},
       choice(&Settings::registration, "auto, pinned, on-demand, staged"),
       pe,
       "How the NIC reaches symmetric memory. With auto, what cannot be pinned is staged."},
      {{"TRANSOM_ZERO_COPY_THRESHOLD"},
       size(&Settings::zero_copy_threshold),
       pe,
       "For direct RDMA, an unregistered buffer this large is registered for the transfer, not "
       "copied."},
      {{"TRANSOM_RENDEZVOUS"},
       choice(&Settings::rendezvous, "auto, pull, push, copy"),
       pe,
       "How large transfers reach memory that the NIC cannot."},
      {{"TRANSOM_RENDEZVOUS_THRESHOLD"},
       size(&Settings::rendezvous_threshold),
       pe,
       "Smaller transfers need no handshake."},
      {{"TRANSOM_STAGING_SIZE"},
       size(&Settings::staging_size, 64, 64 * MiB),
       job,
       "Bytes in each fragment of a staged transfer."},
      {{"TRANSOM_STAGING_DEPTH"},
       number(&Settings::staging_depth, 1, max_staging_depth),
       job,
       "Staged fragments under way at once, in each direction."},
      {{"TRANSOM_LEASES"},
       choice(&Settings::leases, "auto, window, registration"),
       pe,
       "What a key lent for one transfer is: a memory window or a second registration."},
      {{"TRANSOM_VERBS_RETRY_TIME"},
       value(&Settings::verbs_retry_time, "auto, or a time", parse_time_or_auto,
             print_time_or_auto),
       pe,
       "How soon the NIC repeats a lost packet. An outage of seven times this ends the job."},
      {{"TRANSOM_VERBS_QUIRKS"},
       value(&Settings::verbs_quirks, "on, off", parse_switch, print_switch),
       pe,
       "Work around Soft-RoCE's faults. Turn it off only to test, on a link that loses nothing."},
      {{"TRANSOM_CUDA"},
       switch_or_auto(&Settings::cuda),
       pe,
       "When the CUDA driver is used: once the program needs it, from the start, or never."},
      {{"TRANSOM_CUDA_PIN_LIMIT"},
       size(&Settings::cuda_pin_limit),
       pe,
       "Bytes of its host heap that a PE with a GPU pins, and as many of its neighbours' "
       "together."},
  };
}

}  // namespace

std::span<const Setting> settings_table() {
  // Never destroyed, because an exit handler may start the library again.
  static const auto* const table = new std::vector(build_table());
  return *table;
}

}  // namespace transom
