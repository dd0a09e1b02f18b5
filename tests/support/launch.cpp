// Starts a job without MPI, in milliseconds. launch_plan.h has its manual.
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/bytes.h"
#include "base/error.h"
#include "base/owned.h"
#include "bootstrap/bootstrap.h"
#include "support/launch_plan.h"
#include "support/launch_protocol.h"

namespace transom::launch {
namespace {

constexpr int timed_out = 124;
constexpr int launcher_failed = 125;
constexpr int not_started = 127;

void say(const std::string& text) { std::fprintf(stderr, "launch: %s\n", text.c_str()); }

void enter_host(const std::string& host) {
  const Descriptor network(open(("/run/netns/" + host).c_str(), O_RDONLY | O_CLOEXEC));
  if (!network || setns(network.get(), CLONE_NEWNET) != 0 || unshare(CLONE_NEWUTS) != 0 ||
      sethostname(host.data(), host.size()) != 0) {
    fail("cannot enter host ", host, ": ", Errno{errno});
  }
}

[[noreturn]] void become(Process process, pid_t launcher, int socket) {
  try {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != launcher) fail("the launcher died");
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    if (!process.host.empty()) enter_host(process.host);
    fcntl(socket, F_SETFD, 0);
    for (std::string& variable : process.variables) putenv(variable.data());
    std::vector<char*> arguments(process.command.size() + 1);
    std::transform(process.command.begin(), process.command.end(), arguments.begin(),
                   [](std::string& word) { return word.data(); });
    execvp(arguments[0], arguments.data());
    fail("cannot run ", process.command[0], ": ", Errno{errno});
  } catch (const Error& error) {
    say(error.what());
    _exit(not_started);
  }
}

class Job : Immovable {
 public:
  explicit Job(const Plan& plan)
      : deadline_(Clock::now() + plan.limit), spares_survivors_(plan.spares_survivors) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM}) sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    signals_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
    for (const Process& process : plan.processes) start(process, plan.processes.size());
  }

  ~Job() {
    // Stopped first, so that none sees another die and reports that.
    for (const int signal : {SIGSTOP, SIGKILL}) {
      for (const Pe& pe : pes_) {
        if (pe.process != 0) kill(pe.process, signal);
      }
    }
    for (const Pe& pe : pes_) {
      if (pe.process != 0) waitpid(pe.process, nullptr, 0);
    }
  }

  int run() {
    while (!status_) {
      std::vector<pollfd> watched;
      for (const Pe& pe : pes_) watched.push_back({pe.socket.get(), POLLIN, 0});
      watched.push_back({signals_.get(), POLLIN, 0});
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
      if (poll(watched.data(), watched.size(), std::max(0, static_cast<int>(left.count()))) == 0) {
        end(timed_out, "the job ran out of time");
      }
      for (Pe& pe : pes_) serve(pe);
      if (watched.back().revents != 0) take_signal();
      advance();
    }
    return *status_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Pe {
    pid_t process;  // 0 once it has ended
    Descriptor socket;
    bool open = false;
    std::optional<std::vector<std::byte>> block{};  // its part of the merge under way
  };

  void start(Process process, size_t size) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      fail("cannot create a socket: ", Errno{errno});
    }
    const Descriptor theirs(ends[1]);
    process.variables.push_back(concat(rank_variable, "=", pes_.size()));
    process.variables.push_back(concat(size_variable, "=", size));
    process.variables.push_back(concat(socket_variable, "=", theirs.get()));
    const pid_t launcher = getpid();
    const pid_t child = fork();
    if (child < 0) fail("cannot fork: ", Errno{errno});
    if (child == 0) become(std::move(process), launcher, theirs.get());
    pes_.push_back({child, Descriptor(ends[0])});
  }

  void end(int status, const std::string& cause) {
    if (status_) return;
    status_ = status;
    if (!cause.empty()) say(cause);
  }

  void note_failure(int status, const std::string& cause) {
    if (!spares_survivors_) return end(status, cause);
    if (first_failure_ == EXIT_SUCCESS) first_failure_ = status;
    say(cause);
  }

  void serve(Pe& pe) {
    for (pollfd ready{pe.socket.get(), POLLIN, 0}; pe.socket && poll(&ready, 1, 0) == 1;) {
      Request request{};
      if (!receive_all(pe.socket.get(), writable_bytes_of(request))) {
        pe.socket = {};
      } else if (request.kind == Request::Kind::merge) {
        receive_all(pe.socket.get(), pe.block.emplace(static_cast<size_t>(request.value)));
      } else if (request.kind == Request::Kind::abort) {
        end(static_cast<int>(request.value), "");
      } else {
        pe.open = request.kind == Request::Kind::open;
      }
    }
  }

  void take_signal() {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof signal) > 0 && signal.ssi_signo != SIGCHLD) {
      end(128 + static_cast<int>(signal.ssi_signo), "interrupted");
    }
    for (size_t rank = 0; rank < pes_.size(); ++rank) {
      Pe& pe = pes_[rank];
      int how = 0;
      if (pe.process == 0 || waitpid(pe.process, &how, WNOHANG) <= 0) continue;
      pe.process = 0;
      for (Pe& each : pes_) serve(each);  // an abort explains the exit, and decides the status
      if (WIFSIGNALED(how)) {
        note_failure(128 + WTERMSIG(how), concat("PE ", rank, " died of signal ", WTERMSIG(how)));
      } else if (WEXITSTATUS(how) != 0) {
        note_failure(WEXITSTATUS(how),
                     concat("PE ", rank, " exited with status ", WEXITSTATUS(how)));
      } else if (pe.open) {
        note_failure(EXIT_FAILURE, concat("PE ", rank, " exited without finalizing"));
      } else if (spares_survivors_) {
        say(concat("PE ", rank, " finished"));
      }
    }
  }

  void advance() {
    const auto count = [&](auto test) {
      return static_cast<size_t>(std::count_if(pes_.begin(), pes_.end(), test));
    };
    const size_t ended = count([](const Pe& pe) { return pe.process == 0; });
    const size_t merging = count([](const Pe& pe) { return pe.block.has_value(); });
    if (ended == pes_.size()) return end(first_failure_, "");
    if (ended != 0 && merging != 0) return end(EXIT_FAILURE, "PEs wait for one that has ended");
    if (merging != pes_.size()) return;
    std::vector<std::byte> all(pes_[0].block->size());
    for (const Pe& pe : pes_) {
      if (pe.block->size() != pes_[0].block->size()) {
        return end(EXIT_FAILURE, "the PEs merge blocks of different sizes");
      }
      merge_into(all, *pe.block);
    }
    for (Pe& pe : pes_) {
      pe.block.reset();
      send_all(pe.socket.get(), all);
    }
  }

  Clock::time_point deadline_;
  bool spares_survivors_;
  int first_failure_ = EXIT_SUCCESS;
  Descriptor signals_;
  std::vector<Pe> pes_;
  std::optional<int> status_;
};

}  // namespace
}  // namespace transom::launch

int main(int argc, char** argv) {
  using namespace transom::launch;
  try {
    return Job(read_plan({argv + 1, argv + argc})).run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "launch: %s\n%s", error.what(), usage);
    return launcher_failed;
  }
}
