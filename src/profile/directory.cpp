#include "profile/directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/error.h"
#include "base/owned.h"

namespace transom {
namespace {

constexpr const char* profile_file = "/profile.json";
constexpr const char* page_file = "/report.html";
constexpr const char* trace_file = "/trace.json";

Descriptor create_file(const std::string& path, int flags) {
  return open_descriptor([&] {
    return open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, 0666);
  });
}

bool exists(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

void write_file(const std::string& path, std::string_view text) {
  Descriptor file = create_file(path, O_TRUNC);
  while (file && !text.empty()) {
    const ssize_t written = write(file.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) break;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
  // A network file system may report a full disk only at the close.
  if (!file || !text.empty() || close(file.release()) != 0) {
    fail("cannot write ", path, ": ", Errno{errno}, "; give TRANSOM_PROFILE another directory");
  }
}

// With its parents. Returns false, with errno set, if it cannot.
bool make_directory(const std::string& path) {
  for (size_t end = 0; end != path.npos;) {
    end = path.find('/', end + 1);
    if (mkdir(path.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST) return false;
  }
  return true;
}

}  // namespace

ProfileDirectory::ProfileDirectory(const std::string& path, bool shared) {
  const auto refuse = [&](const char* action) {
    fail("TRANSOM_PROFILE=", path, ": cannot ", action, " that directory: ", Errno{errno},
         "; name one that this PE can write to");
  };
  if (!make_directory(path)) refuse("make");
  const Owned<char, std::free> absolute(realpath(path.c_str(), nullptr));
  if (!absolute) refuse("find");
  path_ = absolute.get();
  for (const char* file : {profile_file, page_file, trace_file}) {
    if (shared || !exists(path_ + file)) continue;
    fail("TRANSOM_PROFILE=", path, ": it holds an earlier profile, ", path_, file,
         "; remove that profile, or name another directory");
  }
  // Only writing shows a read-only or a full file system.
  std::string trial = path_ + "/.transom-XXXXXX";
  const Descriptor file(mkostemp(trial.data(), O_CLOEXEC));
  if (!file || unlink(trial.c_str()) != 0 || ::write(file.get(), "\n", 1) != 1) refuse("write to");
}

void ProfileDirectory::claim() {
  if (std::exchange(claimed_, true)) return;
  if (!exists(path_ + page_file) && !exists(path_ + trace_file) &&
      (create_file(path_ + profile_file, O_EXCL) || errno != EEXIST)) {
    return;
  }
  std::string own;
  for (unsigned number = 2; mkdir((own = concat(path_, "/run-", number)).c_str(), 0777) != 0;
       ++number) {
    if (errno == EEXIST) continue;
    claimed_ = false;
    fail("another job has put its profile in ", path_,
         ", and no subdirectory can be made: ", Errno{errno},
         "; give each job its own TRANSOM_PROFILE");
  }
  path_ = own;
}

void ProfileDirectory::write(std::string_view profile, std::string_view page,
                             std::string_view trace) {
  make_directory(path_);  // in case it was removed during the run; if not, the writing says why
  claim();
  write_file(path_ + profile_file, profile);
  write_file(page_path(), page);
  if (!trace.empty()) write_file(path_ + trace_file, trace);
}

std::string ProfileDirectory::page_path() const { return path_ + page_file; }

}  // namespace transom
