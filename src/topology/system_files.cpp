#include "topology/system_files.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/owned.h"
#include "base/words.h"

namespace transom {
namespace {

bool lists(std::string_view list, std::string_view word) {
  const auto words = split(list, ",");
  return std::find(words.begin(), words.end(), word) != words.end();
}

struct Membership {
  std::string path;
  bool unified;
};

// A controller that is bound to a version 1 hierarchy is absent from the unified one.
std::optional<Membership> find_membership(std::string_view controller, const std::string& root) {
  std::optional<Membership> found;
  const std::string text = read_file(root + "/proc/self/cgroup");
  for (std::string_view line : split(text, "\n")) {  // number:controllers:path
    line.remove_prefix(line.find(':') + 1);
    const std::string_view controllers = line.substr(0, line.find(':'));
    const std::string path(line.substr(line.find(':') + 1));
    if (lists(controllers, controller)) return Membership{path, false};
    if (controllers.empty()) found = Membership{path, true};
  }
  return found;
}

}  // namespace

std::string read_file(const std::string& path) {
  const Descriptor file = open_descriptor([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); });
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t got = 0; file && (got = read(file.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<size_t>(got));
  }
  return text;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<uint64_t> leading_number(std::string_view text) {
  text = trim(text);
  uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
    return std::nullopt;
  }
  return number;
}

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with(key)) return leading_number(line.substr(key.size()));
  }
  return std::nullopt;
}

std::vector<std::string> cgroup_directories(std::string_view controller, const std::string& root) {
  const auto member = find_membership(controller, root);
  if (!member) return {};
  const std::string mounts = read_file(root + "/proc/self/mountinfo");
  for (const std::string_view line : split(mounts, "\n")) {
    // id parent device top mount-point options [tags] - type source options
    const auto fields = split(line, " ");
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != (member->unified ? "cgroup2" : "cgroup")) continue;
    if (!member->unified && !lists(fields.back(), controller)) continue;

    // A container sees only the part of the hierarchy from `top` down.
    const std::string top(fields[3] == "/" ? "" : fields[3]);
    if (!(member->path + "/").starts_with(top + "/")) continue;
    const std::string below = member->path.substr(top.size());
    std::vector directories{root + std::string(fields[4])};
    for (const std::string_view name : split(below, "/")) {
      directories.insert(directories.begin(), directories.front() + "/" + std::string(name));
    }
    return directories;
  }
  return {};
}

}  // namespace transom
