#include "api/arguments.h"

#include "api/boundary.h"
#include "base/error.h"
#include "runtime/objects.h"

namespace transom::api {

Team* team_of(Runtime& runtime, shmem_team_t team) {
  if (team == SHMEM_TEAM_WORLD) return &runtime.teams().world();
  if (team == SHMEM_TEAM_SHARED) return &runtime.teams().shared();
  if (team == SHMEM_TEAM_INVALID) return nullptr;
  if (Team* found = runtime.teams().find(team)) return found;
  fail("the team ", static_cast<const void*>(team),
       " is not valid; it was destroyed, or no split returned it");
}

shmem_team_t handle_of(Runtime& runtime, Team& team) {
  if (&team == &runtime.teams().world()) return SHMEM_TEAM_WORLD;
  if (&team == &runtime.teams().shared()) return SHMEM_TEAM_SHARED;
  return reinterpret_cast<shmem_team_t>(&team);
}

const ContextSlot& context_of(shmem_ctx_t ctx) {
  if (ctx == SHMEM_CTX_INVALID) {
    fail("the context is SHMEM_CTX_INVALID; check the result of the call that was to create it");
  }
  const ContextSlot& slot = slot_for(id_of(ctx));
  if (slot.id != id_of(ctx)) {
    fail("the context ", static_cast<const void*>(ctx),
         " is not valid; it or its team was destroyed, or it was never created");
  }
  return slot;
}

int checked_pe(const Team& team, int pe) {
  if (pe < 0 || pe >= team.size()) {
    fail("PE ", pe, " is out of range; use a PE from 0 to ", team.size() - 1);
  }
  return team.world_pe(pe);
}

std::optional<size_t> extent_of(size_t stride, size_t block, size_t count) {
  size_t elements = 0;
  if (__builtin_mul_overflow(count - 1, stride, &elements) ||
      __builtin_add_overflow(elements, block, &elements)) {
    return std::nullopt;
  }
  return elements;
}

size_t checked_extent(const char* name, ptrdiff_t stride, size_t block, size_t count,
                      size_t width) {
  if (stride < 1 || static_cast<size_t>(stride) < block) {
    fail("the stride ", name, " is ", stride, "; it must be at least ", block);
  }
  const std::optional<size_t> elements = extent_of(static_cast<size_t>(stride), block, count);
  if (!elements) {
    fail(count, " blocks with the stride ", name, " of ", stride, " reach past the end of memory");
  }
  return checked_size(*elements, width);
}

void check_not_null(const char* name, const void* pointer, const char* object) {
  if (pointer == nullptr) fail(name, " is NULL; pass the address of ", object);
}

void check_host_buffer(Runtime& runtime, const char* name, const void* pointer) {
  check_not_null(name, pointer);
  if (runtime.gpus().holds(pointer)) {
    fail(name, " (", pointer, ") is GPU memory, which only puts, gets and collectives take; keep ",
         "the words of atomics, signals, waits and locks in host memory");
  }
}

void check_word(Runtime& runtime, const char* name, const void* pointer, size_t width) {
  check_host_buffer(runtime, name, pointer);
  if (reinterpret_cast<uintptr_t>(pointer) % width != 0) {
    fail(name, " (", pointer, ") is misaligned; its address must be a multiple of ", width);
  }
}

void check_flags(const char* name, long flags, long known, const char* choices) {
  if ((flags & ~known) != 0) fail(name, " is ", flags, "; use 0 or ", choices);
}

Address symmetric(Runtime& runtime, const char* name, const void* pointer, size_t size,
                  Use access) {
  check_not_null(name, pointer);
  const SymmetricMemory& memory = runtime.local().memory();
  const std::optional<Address> address = memory.locate(pointer);
  if (!address || address->segment == SegmentId::control) {
    fail(name, " (", pointer, ") is not symmetric; use memory from shmem_malloc, or a global or ",
         "static variable of the executable");
  }
  const Segment& segment = memory[address->segment];
  if (!segment.contains(address->offset, size)) {
    fail(name, " (", pointer, ") is not symmetric for all of ", size,
         " bytes: ", address->segment < SegmentId::first_static ? "the heap" : "static data",
         " ends after ", segment.size() - address->offset, "; check the count");
  }
  if (access == Use::write && !segment.writable()) {
    fail(name, " (", pointer, ") is read-only; a const variable can only be a source");
  }
  if (runtime.settings().check_blocks) check_within_object(runtime, name, pointer, size);
  return *address;
}

void check_local(Runtime& runtime, const char* name, const void* pointer, size_t size) {
  check_not_null(name, pointer);
  if (runtime.settings().check_blocks) check_within_object(runtime, name, pointer, size);
}

void check_reachable(Runtime& runtime, const char* name, Address address, int pe) {
  const HostMap& host_map = runtime.local().host_map();
  if (address.segment >= SegmentId::first_static && !host_map.same_executable(pe)) {
    fail(name, " is a global or static variable, and ", host_map.name_of(pe),
         " runs a different executable; use memory from shmem_malloc");
  }
}

Target::Target(Runtime& runtime, shmem_ctx_t ctx, int pe) : Target(runtime, context_of(ctx), pe) {}

Target::Target(Runtime& runtime, const ContextSlot& slot, int pe)
    : runtime_(runtime), context_(*slot.context), pe_(checked_pe(*slot.team, pe)) {
  if (slot.owner != 0 && slot.owner != gettid()) {
    fail("the context is private to another thread; create it without SHMEM_CTX_PRIVATE");
  }
}

Address Target::place(const char* name, const void* pointer, size_t size, Use access) const {
  const Address address = symmetric(runtime_, name, pointer, size, access);
  check_reachable(runtime_, name, address, pe_);
  return address;
}

}  // namespace transom::api
