#include "support/command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ostream>

#include "base/error.h"
#include "base/owned.h"
#include "base/words.h"

namespace transom::test {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot create a pipe: ", Errno{errno});
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }

  Descriptor reader;
  Descriptor writer;
  std::string text;
};

std::vector<std::string> environment_with(std::vector<std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    if (name.starts_with("TRANSOM_") || name.starts_with("SHMEM_") || name.starts_with("SMA_") ||
        std::any_of(variables.begin(), variables.end(),
                    [&](const std::string& given) { return given.starts_with(name); })) {
      continue;
    }
    variables.emplace_back(text);
  }
  return variables;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(),
                 [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

// In a process group of its own, so that all that it starts can be ended.
pid_t spawn(const Command& command, int output, int errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const auto environment = environment_with(command.variables);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command.words.at(0).c_str(), &actions, &attributes,
                   pointers_to(command.words).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot run ", command.words[0], ": ", Errno{error});
  return child;
}

// Leaves the child to be reaped, so that its number still names its group.
bool has_ended(pid_t child) {
  siginfo_t end{};
  waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOHANG | WNOWAIT);
  return end.si_pid != 0;
}

// Until the child has ended and nobody can write any more. Returns false at the deadline.
bool collect(pid_t child, std::array<Pipe, 2>& pipes, Clock::time_point deadline) {
  for (bool open = true; open || !has_ended(child);) {
    if (Clock::now() >= deadline) return false;
    std::array<pollfd, 2> watched{
        {{pipes[0].reader.get(), POLLIN, 0}, {pipes[1].reader.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), open ? 100 : 1);
    for (size_t i = 0; i < pipes.size(); ++i) {
      if (watched[i].revents == 0) continue;
      std::array<char, 4096> block{};
      const ssize_t got = read(watched[i].fd, block.data(), block.size());
      if (got > 0) pipes[i].text.append(block.data(), static_cast<size_t>(got));
      if (got == 0) pipes[i].reader = {};
    }
    open = pipes[0].reader || pipes[1].reader;
  }
  return true;
}

bool has_counters(std::string_view line) {
  return line.find(": verbs_bytes=") != std::string_view::npos;
}

}  // namespace

uint64_t Outcome::counter(int pe, std::string_view name) const {
  const std::string key = concat(" ", name, "=");
  for (const std::string_view line : split(errors, "\n")) {
    if (!line.starts_with(concat("transom: PE ", pe, ":")) || !has_counters(line)) continue;
    const size_t at = line.find(key);
    if (at != std::string_view::npos) return std::stoull(std::string(line.substr(at + key.size())));
  }
  fail("PE ", pe, " printed no counter ", name, " in:\n", errors);
}

std::vector<std::string> Outcome::messages() const {
  std::vector<std::string> lines;
  for (const std::string_view line : split(errors, "\n")) {
    if (line.starts_with("transom: ") && !has_counters(line)) lines.emplace_back(line);
  }
  return lines;
}

Outcome run_command(const Command& command) {
  std::array<Pipe, 2> pipes;
  const pid_t child = spawn(command, pipes[0].writer.get(), pipes[1].writer.get());
  for (Pipe& pipe : pipes) pipe.writer = {};
  const bool timed_out = !collect(child, pipes, Clock::now() + command.limit);
  if (timed_out) {
    // mpirun's processes have groups of their own, and it must be given time to end them.
    kill(-child, SIGTERM);
    collect(child, pipes, Clock::now() + 5s);
    kill(-child, SIGKILL);
  }
  int how = 0;
  waitpid(child, &how, 0);
  const int status = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
  return {timed_out ? 124 : status, timed_out, std::move(pipes[0].text), std::move(pipes[1].text)};
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << (outcome.timed_out ? " (timed out)" : "")
                << "\n--- stdout\n"
                << outcome.output << "--- stderr\n"
                << outcome.errors;
}

std::string built_path(std::string_view path) { return concat(BUILD_DIRECTORY, "/", path); }

std::string source_path(std::string_view path) { return concat(SOURCE_DIRECTORY, "/", path); }

}  // namespace transom::test
