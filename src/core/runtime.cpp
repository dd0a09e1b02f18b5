#include "core/runtime.h"

#include <config.h>

#include "base/log.h"
#include "base/settings_table.h"
#include "bootstrap/agreement.h"
#include "memory/huge_pages.h"

namespace transom {

Runtime::Runtime(Bootstrap& bootstrap, bool concurrent, Node::FailureHandler on_failure,
                 Node::ExitHandler on_exit)
    : settings_(agree_on_settings(bootstrap)),
      node_(bootstrap, settings_, static_data(), Teams::control_size(), Node::Watching::job,
            std::move(on_failure), std::move(on_exit)),
      context_(node_.open_context(concurrent)),
      teams_(node_, *context_, concurrent),
      contexts_(node_, teams_.world(), *context_),
      heap_(node_, teams_.world(), *context_, SegmentId::heap),
      gpu_heap_(node_, teams_.world(), *context_, SegmentId::gpu) {
  introduce();
}

void Runtime::barrier() {
  context_->quiet();
  teams_.world().verify([] { return current_call; });
  teams_.world().sync();
}

Heap& Runtime::heap_of(const void* block) {
  return heap(node_.memory().locate(block).value_or(Address{}).segment);
}

void Runtime::leave_nested() {
  try {
    barrier();
  } catch (const Error&) {
    if (!node_.survival().any_failed()) throw;
  }
}

bool Runtime::leave() {
  contexts_.destroy_all();
  Survival& survival = node_.survival();
  bool whole = true;
  try {
    agree_to_leave();
  } catch (const Error&) {
    if (!survival.any_failed() && !(survival.active() && survival.released())) throw;
    survival.call_roll();
    whole = false;
  }
  node_.leave();
  if (settings_.stats) log_line(node_.pe(), node_.counters().line());
  return whole && !survival.any_failed();
}

// A barrier. A PE that met it with any other would wait for ever in its next, so it carries a mark.
void Runtime::agree_to_leave() {
  static constexpr uint64_t leaving = 0x657a696c616e6946;
  context_->quiet();
  teams_.world().verify([] { return "shmem_finalize"; });
  uint64_t mark = leaving;
  teams_.world().board().round(writable_bytes_of(mark), [](std::byte* out, const std::byte* left,
                                                           const std::byte* right, size_t size) {
    std::memmove(out, load_unaligned<uint64_t>(left) == leaving ? right : left, size);
  });
  if (mark != leaving) {
    fail("another PE is in a different collective call, and would wait for this one for ever; ",
         "TRANSOM_CHECK=1 names both");
  }
  context_->quiet();
}

void Runtime::introduce() const {
  const bool first = node_.pe() == 0;
  if (first && (settings_.version || settings_.info)) {
    log_line(no_pe, "Transom " PACKAGE_VERSION ", OpenSHMEM 1.6");
  }
  if (first && settings_.info) log_line(no_pe, "settings:\n" + describe_settings(settings_));
  if (settings_.debug || (first && settings_.info)) {
    log_line(node_.pe(), node_.describe());
    log_line(node_.pe(), describe_huge_pages());
    const std::string& why = static_data().why_private;
    if (!why.empty()) log_line(node_.pe(), "other PEs cannot map its global variables: " + why);
  }
}

}  // namespace transom
