#include "support/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.h"

namespace transom::test {

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "transom-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) fail("cannot create ", path_, ": ", Errno{errno});
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void Scratch::write(std::string_view name, std::string_view text) const {
  const std::filesystem::path file = *this / name;
  std::filesystem::create_directories(file.parent_path());
  if (!(std::ofstream(file) << text)) fail("cannot write ", file.string());
}

}  // namespace transom::test
