#include "route/vigil.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "topology/system_files.h"

namespace transom {
namespace {

bool is_shell(pid_t process) {
  constexpr std::array shells{"sh", "bash", "dash", "ksh", "zsh", "busybox"};
  std::error_code unreadable;
  const std::string program =
      std::filesystem::read_symlink(concat("/proc/", process, "/exe"), unreadable).filename();
  return std::ranges::find(shells, program) != shells.end();
}

// A shell that only wraps the program would outlive the launcher with it.
pid_t find_launcher() {
  pid_t process = getppid();
  while (is_shell(process)) {
    const auto parent = keyed_number(read_file(concat("/proc/", process, "/status")), "PPid:");
    if (parent.value_or(0) == 0) break;
    process = static_cast<pid_t>(*parent);
  }
  return process;
}

}  // namespace

constexpr int looks_per_timeout = 8;
constexpr unsigned pulses_per_deadline = 4;

Vigil::Vigil(const Directory& directory, Engine& engine, Connector& connector,
             const Settings& settings, Condemn condemn)
    : directory_(directory),
      engine_(engine),
      connector_(connector),
      peer_timeout_(std::chrono::seconds(settings.peer_timeout)),
      condemn_(std::move(condemn)) {}

void Vigil::start() {
  {
    const std::lock_guard lock(engine_);
    watch_launcher();
    if (directory_.hosts() > 1) {
      host_ticker_.emplace(engine_.poller(), [this] { look_for_silent_hosts(); })
          .set_interval(peer_timeout_ / looks_per_timeout);
    }
  }
  if (directory_.pes() == 1) return;
  connector_.connect(connector_.peer((directory_.pe() + 1) % directory_.pes()));
}

// A launcher that is killed cannot end its PEs. Kernels before 5.3 have no such descriptors.
void Vigil::watch_launcher() {
  launcher_ = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, find_launcher(), 0)));
  if (launcher_)
    launcher_watch_.emplace(engine_.poller(), launcher_.get(), static_cast<Watcher&>(*this));
}

void Vigil::ready(bool /*writable*/) {
  launcher_watch_.reset();
  connector_.messenger().report(
      concat("the launcher of ", directory_.name_of(directory_.pe()), " has ended"));
}

// Two looks, since one may fall between a rare probe and its answer. That leaves an eighth of the
// timeout in which to report.
void Vigil::look_for_silent_hosts() {
  const std::set<int> suspected = std::exchange(suspects_, {});
  for (auto& [pe, peer] : connector_.messenger().peers()) {
    if (peer.health().failed()) continue;
    const std::chrono::milliseconds silence = peer.silence();
    if (silence < peer_timeout_ * (looks_per_timeout - 3) / looks_per_timeout) continue;
    suspects_.insert(pe);
    if (!suspected.contains(pe)) continue;
    silent_hosts_.insert(directory_.host_of(pe));
    peer.lost(concat("its host has been silent for ", Seconds{silence},
                     "; check the host and its link, or raise TRANSOM_PEER_TIMEOUT"));
  }
}

void Vigil::set_deadline(Clock::duration deadline) {
  if (std::exchange(deadline_, deadline) == deadline) return;
  for (auto& [pe, pulse] : pulses_) pulse.missed = 0;
  if (!pulse_ticker_) pulse_ticker_.emplace(engine_.poller(), [this] { feel_pulses(); });
  pulse_ticker_->set_interval(deadline / pulses_per_deadline);
}

// It counts ticks and not time, so a PE that was itself stopped blames nobody for that.
void Vigil::feel_pulses() {
  for (auto& [pe, peer] : connector_.messenger().peers()) {
    const bool reached = peer.control() != nullptr || connector_.calling(peer);
    if (!reached || peer.health().failed() || peer.said_goodbye()) continue;
    const auto [known, first_look] = pulses_.try_emplace(pe);
    Pulse& pulse = known->second;
    pulse.missed = beats(peer, pulse) || first_look ? 0 : pulse.missed + 1;
    if (pulse.missed < pulses_per_deadline) continue;
    condemn_(peer, concat("lost ", peer.name(), ": it did not answer PE ", directory_.pe(),
                          " within the deadline of ", Seconds{deadline_}));
  }
}

bool Vigil::beats(Peer& peer, Pulse& pulse) {
  const Link* link = peer.control();
  if (link == nullptr) return false;
  const bool heard = std::exchange(pulse.heard, link->heard()) != link->heard();
  // A ping may wait behind much data. The peer lives while that drains.
  const bool drains = pulse.sent < pulse.ping_end && pulse.sent < link->sent();
  // After our goodbye the peer may close at any time.
  if ((heard || !pulse.ping_end) && !connector_.messenger().leaving()) {
    send_note(peer, {Note::Topic::ping});
    pulse.ping_end = link->end();
  }
  pulse.sent = link->sent();
  return heard || drains;
}

}  // namespace transom
