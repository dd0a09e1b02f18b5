#include "support/command.h"

#include <fcntl.h>
#include <poll.h>
#include <regex.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <ostream>

#include "base/error.h"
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

// The process groups of the running commands, for the signal handler. A free slot holds 0.
std::array<std::atomic<pid_t>, 32> running_groups;

void replace_group(pid_t from, pid_t to) {
  for (std::atomic<pid_t>& slot : running_groups) {
    if (pid_t expected = from; slot.compare_exchange_strong(expected, to)) return;
  }
}

void end_with_commands(int signal) {
  for (const pid_t group : running_groups) {
    if (group != 0) kill(-group, SIGTERM);
  }
  _exit(128 + signal);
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

std::vector<std::string> Outcome::lines(const std::string& pattern) const {
  regex_t compiled;
  if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED) != 0) fail("a bad pattern: ", pattern);
  std::vector<std::string> found;
  for (const std::string* text : {&output, &errors}) {
    for (const std::string_view piece : split(*text, "\r\n")) {
      std::string line(piece);
      if (regexec(&compiled, line.c_str(), 0, nullptr, 0) == 0) found.push_back(std::move(line));
    }
  }
  regfree(&compiled);
  return found;
}

RunningCommand::RunningCommand(const Command& command) : deadline_(Clock::now() + command.limit) {
  std::array<Pipe, 2> pipes;
  process_ = spawn(command, pipes[0].writer.get(), pipes[1].writer.get());
  replace_group(0, process_);
  streams_ = {std::move(pipes[0].reader), std::move(pipes[1].reader)};
}

RunningCommand::~RunningCommand() {
  if (!is_done()) terminate();
  replace_group(process_, 0);
  waitpid(process_, nullptr, 0);
}

bool RunningCommand::read_some(std::chrono::milliseconds patience) {
  std::array<pollfd, 2> watched{{{streams_[0].get(), POLLIN, 0}, {streams_[1].get(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), static_cast<int>(patience.count())) <= 0) return false;
  for (size_t i = 0; i < watched.size(); ++i) {
    if (watched[i].revents == 0) continue;
    std::array<char, 4096> block{};
    const ssize_t got = read(watched[i].fd, block.data(), block.size());
    std::string& text = i == 0 ? outcome_.output : outcome_.errors;
    if (got > 0) text.append(block.data(), static_cast<size_t>(got));
    if (got == 0) streams_[i] = {};
  }
  return true;
}

void RunningCommand::collect(std::chrono::milliseconds patience) {
  // With both streams closed the end is near, and nothing would wake the wait for it.
  read_some(ended_ || streams_[0] || streams_[1] ? patience : std::min(patience, 1ms));
  // The destructor reaps the process, so that until then its number still names its group.
  siginfo_t end{};
  waitid(P_PID, static_cast<id_t>(process_), &end, WEXITED | WNOHANG | WNOWAIT);
  ended_ = end.si_pid != 0;
  if (ended_) outcome_.status = end.si_status + (end.si_code == CLD_EXITED ? 0 : 128);
  // This empties full pipes, and yet returns if the command never stops printing.
  for (int block = 0; block < 32 && read_some(0ms);) ++block;
}

void RunningCommand::terminate() {
  // mpirun's processes have groups of their own, and it must be given time to end them.
  kill(-process_, SIGTERM);
  for (const auto limit = Clock::now() + 5s; !ended_ && Clock::now() < limit;) collect(100ms);
  for (const auto limit = Clock::now() + 1s; !is_done() && Clock::now() < limit;) collect(100ms);
  kill(-process_, SIGKILL);
}

const Outcome& RunningCommand::finish() {
  while (!is_done() && !is_overdue()) collect(100ms);
  if (!is_done()) {
    terminate();
    outcome_.status = 124;
    outcome_.timed_out = true;
  }
  return outcome_;
}

void pass_signals_to_commands() {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, end_with_commands);
}

Outcome run_command(const Command& command) { return RunningCommand(command).finish(); }

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << (outcome.timed_out ? " (timed out)" : "")
                << "\n--- stdout\n"
                << outcome.output << "--- stderr\n"
                << outcome.errors;
}

std::string built_path(std::string_view path) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder.parent_path().parent_path() / path;
}

std::string source_path(std::string_view path) { return concat(SOURCE_DIRECTORY, "/", path); }

}  // namespace transom::test
