#include "collective/call_log.h"

#include "base/text.h"

namespace transom {

CallRecord CallLog::find(uint64_t number) const {
  if (begun() - number >= entries_.size() || number == 0) return {};
  const Entry& entry = entries_[number % entries_.size()];
  const auto load = [](const auto& field) { return __atomic_load_n(&field, __ATOMIC_RELAXED); };
  const char* name = load(entry.name);
  const size_t count = load(entry.count);
  const int root = load(entry.root);
  acquire_fence();  // pairs with begin(), which overwrites the signature first
  CallRecord record{number, load(entry.signature)};
  if (((record.signature ^ number) & call_number_bits) != 0) return {};  // just overwritten
  std::string text = name;
  if (count != CollectiveCall::no_count) text += concat(" with a count of ", count);
  if (root != CollectiveCall::no_root) text += concat(" and the root ", root);
  text.copy(record.text.data(), record.text.size() - 1);
  return record;
}

}  // namespace transom
