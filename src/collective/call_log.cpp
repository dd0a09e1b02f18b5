#include "collective/call_log.h"

#include "base/text.h"

namespace transom {

CallRecord CallLog::find(uint64_t number) const {
  if (begun() - number >= entries_.size() || number == 0) return {};
  const Entry& entry = entries_[number % entries_.size()];
  const auto load = [](const auto& field) { return __atomic_load_n(&field, __ATOMIC_RELAXED); };
  CallRecord record{number, load(entry.signature)};
  if (((record.signature ^ number) & call_number_bits) != 0) return {};  // just overwritten
  std::string text = load(entry.name);
  if (load(entry.count) != CollectiveCall::no_count)
    text += concat(" with a count of ", load(entry.count));
  if (load(entry.root) != CollectiveCall::no_root)
    text += concat(" and the root ", load(entry.root));
  text.copy(record.text.data(), record.text.size() - 1);
  return record;
}

}  // namespace transom
