// A temporary directory that is removed with all that it holds.
#pragma once

#include <string>
#include <string_view>

#include "base/owned.h"

namespace transom::test {

class Scratch : Immovable {
 public:
  Scratch();
  ~Scratch();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Makes the directories that `name` passes through.
  void write(std::string_view name, std::string_view text) const;

 private:
  std::string path_;
};

}  // namespace transom::test
