// The small text files in which the kernel describes a process: /proc, /sys and the cgroups.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace transom {

// Returns an empty string if the file cannot be read.
std::string read_file(const std::string& path);

std::string host_name();

// The number with which `text` starts, after any blanks.
std::optional<uint64_t> leading_number(std::string_view text);

// The number on the line that starts with `key`, such as "MemTotal:" or "active_file ".
std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key);

// The directories of the cgroups (version 1 or 2) through which `controller` limits this process:
// the process's own first, then each visible ancestor. All paths start with `root`.
std::vector<std::string> cgroup_directories(std::string_view controller, const std::string& root);

}  // namespace transom
