#include "runtime/objects.h"

#include "memory/symbols.h"
#include "runtime/runtime.h"

namespace transom {
namespace {

std::optional<Variable> object_at(Runtime& runtime, Address address, const void* pointer) {
  if (address.segment >= SegmentId::first_static) return find_variable(pointer);
  const std::span block = runtime.heap(address.segment).block_holding(address.offset);
  if (block.empty()) return std::nullopt;
  return Variable{concat("the heap block at ", static_cast<const void*>(block.data())), block};
}

size_t offset_in(const Variable& object, const void* pointer) {
  return static_cast<size_t>(static_cast<const std::byte*>(pointer) - object.bytes.data());
}

}  // namespace

std::string describe_object(Runtime& runtime, const void* pointer) {
  const std::optional<Address> address = runtime.local().memory().locate(pointer);
  const std::optional<Variable> object =
      address ? object_at(runtime, *address, pointer) : std::nullopt;
  if (!object) return concat("the word at ", pointer);
  const size_t offset = offset_in(*object, pointer);
  return offset == 0 ? object->name : concat("byte ", offset, " of ", object->name);
}

void check_within_object(Runtime& runtime, const char* name, const void* pointer, size_t size) {
  const std::optional<Address> address = runtime.local().memory().locate(pointer);
  if (!address || (address->segment >= SegmentId::first_static && !runtime.settings().check))
    return;
  const std::optional<Variable> object = object_at(runtime, *address, pointer);
  if (!object) {
    if (address->segment >= SegmentId::first_static) return;  // the variable may have no symbol
    fail(name, " (", pointer, ") lies in no live block of the heap; it was freed, or points past ",
         "the end of its block");
  }
  const size_t room = object->bytes.size() - offset_in(*object, pointer);
  if (size <= room) return;
  fail("the ", size, " bytes at ", name, " (", pointer, ") run ", size - room, " past the end of ",
       object->name, ", which has ", object->bytes.size(), "; check the count");
}

}  // namespace transom
