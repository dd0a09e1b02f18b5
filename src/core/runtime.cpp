#include "core/runtime.h"

#include <config.h>

#include "base/log.h"
#include "base/settings_table.h"
#include "bootstrap/agreement.h"
#include "memory/arena.h"

namespace transom {

Runtime::Runtime(Bootstrap& bootstrap, bool concurrent, Node::FailureHandler on_failure,
                 Node::ExitHandler on_exit)
    : settings_(agree_on_settings(bootstrap)),
      node_(bootstrap, settings_, static_data(), Teams::control_size(), std::move(on_failure),
            std::move(on_exit)),
      context_(node_.open_context(concurrent)),
      teams_(node_, *context_),
      contexts_(node_, teams_.world(), *context_),
      heap_(node_, teams_.world(), *context_, SegmentId::heap),
      gpu_heap_(node_, teams_.world(), *context_, SegmentId::gpu) {
  introduce();
}

void Runtime::barrier() {
  context_->quiet();
  teams_.world().sync();
}

Heap& Runtime::heap_of(const void* block) {
  return heap(node_.memory().locate(block).value_or(Address{}).segment);
}

void Runtime::leave() {
  contexts_.destroy_all();
  barrier();
  context_->quiet();
  node_.leave();
  if (settings_.stats) log_line(node_.pe(), node_.counters().line());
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
