// settings-manual PAGE: prints a page of the manual, Markdown or roff, with the lines between its
// two markers written anew from the table of settings.
#include <cstdio>

#include "base/settings_table.h"
#include "base/text.h"
#include "topology/system_files.h"

namespace transom {
namespace {

constexpr const char* marker = "make settings-manual";

std::string in_markdown() {
  const Settings defaults;
  std::string text =
      "\n| Name | Values | Default | Must agree | Meaning |\n|---|---|---|---|---|\n";
  for (const Setting& setting : settings_table()) {
    text += concat("| `", setting.names[0], "` | ", setting.value.accepted, " | ",
                   setting.value.print(defaults), " | ",
                   setting.scope == Setting::Scope::job ? "yes" : "no", " | ", setting.meaning,
                   other_names(setting, "`"), " |\n");
  }
  return text + "\n";
}

std::string in_roff() {
  const Settings defaults;
  std::string text;
  for (const Setting& setting : settings_table()) {
    text += concat(
        ".TP\n.BR ", setting.names[0], " \" (", setting.value.accepted, "; default ",
        setting.value.print(defaults), ")\"\n", setting.meaning, other_names(setting, ""),
        setting.scope == Setting::Scope::job ? "\nIt must be the same on every PE.\n" : "\n");
  }
  return text;
}

int print_renewed(const std::string& path) {
  std::string page = read_file(path);
  const size_t first = page.find(marker);
  const size_t last = page.rfind(marker);
  if (first == last) {
    std::fprintf(stderr, "%s does not have two lines that say \"%s\"\n", path.c_str(), marker);
    return 1;
  }
  const size_t begin = page.find('\n', first) + 1;
  page.replace(begin, page.rfind('\n', last) + 1 - begin,
               path.ends_with(".md") ? in_markdown() : in_roff());
  return std::fputs(page.c_str(), stdout) < 0 ? 1 : 0;
}

}  // namespace
}  // namespace transom

int main(int argc, char** argv) {
  if (argc == 2) return transom::print_renewed(argv[1]);
  std::fputs("usage: settings-manual PAGE\n", stderr);
  return 2;
}
