// The directory of a job's profile.
#pragma once

#include <string>
#include <string_view>

namespace transom {

class ProfileDirectory {
 public:
  // Makes it, with its parents. Throws if it cannot be written, or holds an earlier profile and
  // is not `shared` with other jobs of the same program.
  ProfileDirectory(const std::string& path, bool shared);

  // Writes the files, or replaces those that it wrote before. If another job has put its profile
  // there meanwhile, they go into a new subdirectory. `trace` may be empty.
  void write(std::string_view profile, std::string_view page, std::string_view trace);

  std::string page_path() const;

 private:
  void claim();

  std::string path_;  // absolute, since the program may change its working directory
  bool claimed_ = false;
};

}  // namespace transom
