#include "debug/call_stack.h"

#include <unwind.h>

#include <algorithm>

#include "base/signals.h"
#include "base/text.h"
#include "debug/source_lines.h"

namespace transom {
namespace {

constinit thread_local const void* deferred_site = nullptr;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// These start threads and run exit handlers.
bool is_system_library(std::string_view module) {
  return starts_with_any(module, {"libc.so", "libpthread.so", "libstdc++.so", "libc++.so", "ld-"});
}

enum class Author : uint8_t { transom, program, either };

// The static library shares a module with the program, and then only the names tell them apart.
Author author_by_name(std::string_view symbol) {
  if (symbol.find("7transom") != symbol.npos || symbol.find("pshmem") != symbol.npos ||
      starts_with_any(symbol, {"shmem_", "shmemx_", "pstart_pes", "pshmalloc", "pshrealloc",
                               "pshfree", "p_my_pe", "p_num_pes"})) {
    return Author::transom;
  }
  return starts_with_any(symbol, {"_ZSt", "_ZNSt", "_ZNKSt"}) ? Author::either : Author::program;
}

// The frame outside the innermost run of Transom's, or null.
const void* find_caller(SourceLines& lines, std::span<const void* const> frames) {
  if (frames.empty()) return nullptr;
  const std::string own_module = SourceLines::module_of(frames.front());
  const bool is_shared = own_module.starts_with("libtransom.so");
  size_t caller = 0;
  for (size_t i = 0; i < frames.size() && SourceLines::module_of(frames[i]) == own_module; ++i) {
    const Author author = is_shared ? Author::transom : author_by_name(lines.symbol_of(frames[i]));
    if (author == Author::program) break;
    if (author == Author::transom) caller = i + 1;
  }
  if (caller == 0 || caller == frames.size()) return nullptr;
  while (caller + 1 < frames.size() && lines.find(frames[caller]).is_in_header) ++caller;
  return is_system_library(SourceLines::module_of(frames[caller])) ? nullptr : frames[caller];
}

}  // namespace

DeferredCall::DeferredCall(const void* site) { deferred_site = site; }

DeferredCall::~DeferredCall() { deferred_site = nullptr; }

// Not backtrace(), which loads a library first, and so fails in a process without descriptors.
CallStack::CallStack() noexcept : deferred_site_(deferred_site) {
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& stack = *static_cast<CallStack*>(data);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        stack.frames_[stack.depth_++] = reinterpret_cast<const void*>(_Unwind_GetIP(context));
        return stack.depth_ < stack.frames_.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      this);
}

std::string CallStack::called_at() const noexcept {
  const CancellationBlocked uncancelled;
  try {
    SourceLines lines;
    const void* caller = deferred_site_ != nullptr
                             ? deferred_site_
                             : find_caller(lines, std::span(frames_).first(depth_));
    return caller != nullptr ? concat(" (called at ", lines.find(caller).text(), ")") : "";
  } catch (const std::exception&) {
    return "";  // the message matters more than its place
  }
}

}  // namespace transom
