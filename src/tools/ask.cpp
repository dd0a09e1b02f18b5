#include "tools/ask.h"

#include <dirent.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <map>
#include <optional>

#include "base/error.h"
#include "runtime/inquiries.h"
#include "topology/system_files.h"

namespace transom {
namespace {

std::vector<pid_t> with_descendants(pid_t ancestor) {
  std::multimap<pid_t, pid_t> children;
  const Owned<DIR, closedir> processes(opendir("/proc"));
  while (const dirent* entry = processes ? readdir(processes.get()) : nullptr) {
    const std::optional<uint64_t> process = leading_number(entry->d_name);
    if (!process) continue;
    const auto parent = keyed_number(read_file(concat("/proc/", *process, "/status")), "PPid:");
    if (parent) children.emplace(static_cast<pid_t>(*parent), static_cast<pid_t>(*process));
  }
  std::vector<pid_t> family{ancestor};
  for (size_t i = 0; i < family.size(); ++i) {
    while (const auto child = children.extract(family[i])) family.push_back(child.mapped());
  }
  return family;
}

// Returns nothing at the end of the stream, or if nothing comes in that time.
std::string receive_within(const Descriptor& socket, std::chrono::milliseconds time) {
  pollfd awaited{socket.get(), POLLIN, 0};
  std::array<char, 4096> bytes{};
  if (poll(&awaited, 1, static_cast<int>(time.count())) != 1) return "";
  const ssize_t size = read(socket.get(), bytes.data(), bytes.size());
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// Empty if that process is no PE. Anybody can take a socket's name, so this checks who has.
Descriptor connect_to_pe(pid_t process) {
  Descriptor socket = open_socket(AF_UNIX);
  const SocketAddress address(inquiry_socket_of(process));
  if (connect(socket.get(), address.get(), address.size()) != 0) return {};
  return process_of_peer(socket) == process ? std::move(socket) : Descriptor();
}

}  // namespace

std::string ask_job(pid_t process) {
  using namespace std::chrono_literals;
  if (read_file(concat("/proc/", process, "/status")).empty()) {
    fail("there is no process ", process, " on this host; give the id of a PE or of its launcher");
  }
  bool found_any = false;
  for (const pid_t candidate : with_descendants(process)) {
    const Descriptor socket = connect_to_pe(candidate);
    if (!socket) continue;
    if (!same_user(socket)) {
      fail("process ", candidate, " is a PE of another user's job; ask as that user");
    }
    found_any = true;
    std::string text = receive_within(socket, 2s);
    if (text.empty()) continue;
    for (std::string more; !(more = receive_within(socket, 5min)).empty();) text += more;
    if (text.size() > 1) return text.substr(1);
  }
  if (found_any) {
    fail("no PE at or below process ", process,
         " answers, as one that is stopped or ending does not; ask another PE of the job");
  }
  fail("neither process ", process, " nor any below it is a PE between shmem_init and ",
       "shmem_finalize; ask on a host where one runs, and in its network namespace");
}

}  // namespace transom
