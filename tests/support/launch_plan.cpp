#include "support/launch_plan.h"

#include <algorithm>
#include <stdexcept>

#include "base/setting_values.h"
#include "base/words.h"

namespace transom::launch {

Plan read_plan(std::span<char* const> arguments) {
  Plan plan;
  std::vector<std::string_view> hosts;
  for (auto next = arguments.begin(); next != arguments.end();) {
    Process process;
    size_t count = 1;
    for (; next != arguments.end() && **next == '-'; next += 2) {
      const std::string option = *next;
      if (next + 1 == arguments.end()) throw std::invalid_argument(option + " needs a value");
      if (option == "-n") {
        count = parse_number(next[1], 1, 4096);
      } else if (option == "-e") {
        process.variables.emplace_back(next[1]);
      } else if (option == "-t") {
        plan.limit = std::chrono::seconds(parse_number(next[1], 1, 1000000));
      } else if (option == "-f") {
        const std::string_view action = next[1];
        if (action != "kill" && action != "wait") throw std::invalid_argument("-f is kill or wait");
        plan.spares_survivors = action == "wait";
      } else if (option == "-H") {
        hosts = split(next[1], ",");
      } else {
        throw std::invalid_argument("there is no option " + option);
      }
    }
    const auto end = std::find(next, arguments.end(), std::string_view(":"));
    process.command.assign(next, end);
    if (process.command.empty()) throw std::invalid_argument("a group has no program");
    plan.processes.insert(plan.processes.end(), count, process);
    next = end == arguments.end() ? end : end + 1;
  }
  if (plan.processes.empty()) throw std::invalid_argument("no program was given");
  for (size_t pe = 0; pe < plan.processes.size() && !hosts.empty(); ++pe) {
    plan.processes[pe].host = hosts[pe % hosts.size()];
  }
  return plan;
}

}  // namespace transom::launch
