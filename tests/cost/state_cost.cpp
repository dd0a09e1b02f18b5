// Starts one PE of a large job whose other PEs are imagined, each on a host of its own, and prints
// the memory that it keeps for each of them.
#include <malloc.h>

#include <cstdio>
#include <cstring>

#include "pe/local_pe.h"
#include "rma/context.h"
#include "runtime/contexts.h"
#include "runtime/team.h"

namespace transom {
namespace {

// Every other PE says what this one does, but for the first PE of its host, which is itself.
class Echo final : public Bootstrap {
 public:
  explicit Echo(int pes) : pes_(pes) {}

  int rank() const override { return 0; }
  int size() const override { return pes_; }
  [[noreturn]] void abort(int status) override { _exit(status); }

  void merge(std::span<std::byte> bytes) override {
    const size_t each = bytes.size() / pes_;
    if (bytes.size() % pes_ != 0 || each > sizeof(int)) return;
    for (int pe = 1; pe < pes_; ++pe) {
      copy_bytes(each == sizeof(int) ? bytes_of(pe) : bytes.first(each), &bytes[pe * each]);
    }
  }

 private:
  int pes_;
};

size_t allocated() {
  const auto usage = mallinfo2();
  return usage.uordblks + usage.hblkhd;
}

size_t state_of_a_pe(int pes) {
  const size_t before = allocated();
  Echo bootstrap(pes);
  Settings settings;
  JobState job;
  LocalPe local(
      bootstrap, settings, static_data(), LocalPe::Watching::peers_in_use, job,
      [](LocalPe&, const std::string&) { std::abort(); }, [](Ending) { return false; });
  if (local.host_map().hosts() != pes) std::abort();
  const std::unique_ptr<Context> context = local.open_context(false);
  Teams teams(local, *context, false);
  const ContextTable contexts(local, teams.world(), *context);
  return allocated() - before;
}

}  // namespace
}  // namespace transom

int main() {
  constexpr int few = 1024;
  constexpr int many = 65536;
  transom::state_of_a_pe(few);  // what the first start allocates stays
  const size_t small = transom::state_of_a_pe(few);
  std::printf("bytes=%zu\n", (transom::state_of_a_pe(many) - small) / (many - few));
}
