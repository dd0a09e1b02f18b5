#include "tools/launcher_watch.h"

#include <poll.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "base/descriptor.h"
#include "base/text.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

// The links in /proc/PID/fd, such as "socket:[1234]".
std::set<std::string> open_files(pid_t process) {
  std::set<std::string> files;
  std::error_code gone;
  for (const auto& entry :
       std::filesystem::directory_iterator(concat("/proc/", process, "/fd"), gone)) {
    files.insert(std::filesystem::read_symlink(entry, gone));
  }
  return files;
}

// Those of the process's sockets that have had to repeat their oldest data.
std::set<std::string> stuck_sockets(pid_t process) {
  std::set<std::string> stuck;
  for (const char* table : {"tcp", "tcp6"}) {
    std::ifstream rows(concat("/proc/", process, "/net/", table));
    for (std::string row; std::getline(rows, row);) {
      std::istringstream words(row);
      std::array<std::string, 10> column;
      for (std::string& word : column) words >> word;
      const bool established = column[3] == "01";
      if (established && column[6] != "00000000") stuck.insert("socket:[" + column[9] + "]");
    }
  }
  if (stuck.empty()) return stuck;
  const std::set<std::string> own = open_files(process);
  std::erase_if(stuck, [&](const std::string& socket) { return !own.contains(socket); });
  return stuck;
}

}  // namespace

void watch_launcher(pid_t launcher, std::chrono::seconds peer_timeout) {
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, launcher, 0)));
  const auto ends_within = [&](std::chrono::milliseconds time) {
    pollfd ended{process.get(), POLLIN, 0};
    return !process || poll(&ended, 1, static_cast<int>(time.count())) > 0;
  };
  // TCP doubles its pauses, so it may try again only after twice the outage.
  const std::chrono::seconds limit = 2 * peer_timeout + 2s;
  const std::chrono::seconds interval = std::max(1s, peer_timeout / 8);
  std::map<std::string, std::chrono::seconds> stuck_for;
  for (std::chrono::seconds longest{}; longest <= limit;) {
    if (ends_within(interval)) return;
    const auto before = std::exchange(stuck_for, {});
    longest = {};
    for (const std::string& socket : stuck_sockets(launcher)) {
      stuck_for[socket] = before.contains(socket) ? before.at(socket) + interval : 0s;
      longest = std::max(longest, stuck_for[socket]);
    }
  }
  std::ofstream(concat("/proc/", launcher, "/fd/2"), std::ios::app)
      << "oshrun: ending the launcher, which a host has not answered for " << limit.count()
      << " s; check that host and its link\n";
  syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
}

}  // namespace transom
