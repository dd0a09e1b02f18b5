#include "route/census.h"

#include <cerrno>

#include "base/error.h"
#include "base/random.h"
#include "topology/system_files.h"
#include "topology/topology.h"
#include "transport/socket/sockets.h"

namespace transom {
namespace {

struct Card {
  Secret secret;  // PE 0's counts
  uint64_t kernel;
  uint64_t socket_number;
  uint64_t executable;
  std::array<char, 64> host_name;
  cpu_set_t cpus;
};

std::string name_of_socket(uint64_t number) { return concat("transom-", number); }

Card own_card(uint64_t executable) {
  Card card{.secret = {random_word(), random_word()},
            .kernel = std::hash<std::string>{}(read_file("/proc/sys/kernel/random/boot_id")),
            .socket_number = random_word(),
            .executable = executable,
            .host_name = {},
            .cpus = allowed_cpus()};
  host_name().copy(card.host_name.data(), card.host_name.size() - 1);
  return card;
}

// Containers share boot ids and host names, and cloned machines do too. What counts is whether
// memory can be handed over, and that takes a Unix socket and the same user.
bool within_reach(const Card& card) {
  const Descriptor socket = open_socket(AF_UNIX);
  if (!socket) fail("cannot open a Unix socket: ", Errno{errno}, "; raise ulimit -n");
  const SocketAddress address(name_of_socket(card.socket_number));
  if (connect(socket.get(), address.get(), address.size()) == 0) return same_user(socket);
  return errno == EAGAIN;  // it is there, with a full backlog
}

int first_on_this_host(const std::vector<Card>& cards, int pe) {
  int first = 0;
  while (first < pe && !(cards[first].kernel == cards[pe].kernel && within_reach(cards[first]))) {
    ++first;
  }
  return first;
}

Directory make_directory(const std::vector<Card>& cards, const std::vector<int>& firsts, int pe,
                         const Settings& settings) {
  std::vector<Directory::Entry> entries;
  std::vector<std::string> host_names;
  for (int other = 0; other < std::ssize(cards); ++other) {
    const bool is_first = firsts[other] == other;
    const int host = is_first ? static_cast<int>(host_names.size()) : entries[firsts[other]].host;
    if (is_first) host_names.emplace_back(cards[other].host_name.data());
    entries.push_back({host, cards[other].executable == cards[pe].executable});
  }
  return {pe, std::move(entries), std::move(host_names), settings.transports.shm};
}

}  // namespace

std::string Census::socket_name(int pe) const { return name_of_socket(socket_numbers[pe]); }

Census take_census(Bootstrap& bootstrap, const Settings& settings, uint64_t executable) {
  const int pe = bootstrap.rank();
  Card card{};
  Descriptor socket;
  together(bootstrap, [&] {
    card = own_card(executable);
    socket = listen_unix(name_of_socket(card.socket_number));
  });
  const std::vector<Card> cards = allgather(bootstrap, card);
  int first = pe;
  together(bootstrap, [&] { first = first_on_this_host(cards, pe); });

  Census census{.directory = make_directory(cards, allgather(bootstrap, first), pe, settings),
                .secret = cards[0].secret,
                .unix_socket = std::move(socket),
                .socket_numbers = {},
                .cpus = {},
                .crowded = false};
  unsigned neighbours = 0;
  for (const Card& other : cards) {
    census.socket_numbers.push_back(other.socket_number);
    if (other.kernel != card.kernel) continue;
    CPU_OR(&census.cpus, &census.cpus, &other.cpus);
    ++neighbours;
  }
  for (int other = 0; other < pe; ++other) {
    if (census.directory.on_this_host(other)) census.earlier_cpus.push_back(cards[other].cpus);
  }
  census.crowded = neighbours > usable_cores(census.cpus);
  return census;
}

}  // namespace transom
