// Every typed function, in every spelling, against a model that knows only widths. Each PE works
// alone on the next one's memory, so the cases need no barriers.
#include <array>
#include <cfloat>
#include <functional>

#include "api/spmd.h"
#include "api/typed_calls.h"

namespace transom::test {
namespace {

// How many of the calls were made: by name, and through each language's generic names.
struct Made {
  int named = 0;
  int generic_c = 0;
  int generic_cxx = 0;
};

bool has_ctx(Spelling spelling) { return spelling == NAMED_CTX || spelling == GENERIC_CTX; }

Made for_each_spelling(const std::function<int(const TypedCalls&, Spelling)>& check) {
  Made made;
  const auto run = [&](const TypedCalls* table, std::array<Spelling, 3> spellings, int& count) {
    for (const TypedCalls* type = table; type->name != nullptr; ++type) {
      for (const Spelling spelling : spellings) {
        SCOPED_TRACE(std::string(type->name) + ", spelling " + std::to_string(spelling));
        count += check(*type, spelling);
      }
    }
  };
  run(calls_from_c, {NAMED, NAMED_CTX, DEPRECATED}, made.named);
  run(calls_from_c, {GENERIC, GENERIC_CTX, DEPRECATED_GENERIC}, made.generic_c);
  run(calls_from_cxx, {GENERIC, GENERIC_CTX, DEPRECATED_GENERIC}, made.generic_cxx);
  return made;
}

int target_in(Spelling spelling) {
  return has_ctx(spelling) ? ReversedContext::rank_of(next_pe()) : next_pe();
}

void complete(const ReversedContext& context) {
  shmem_ctx_quiet(context.get());
  shmem_quiet();
}

// Each operation has a field of its own, so that all of one type's are checked at once.
constexpr size_t field = 256;
constexpr size_t transfer_ops = G + 1;

Transfer shaped(TransferOp op) {
  Transfer transfer{};
  transfer.op = op;
  transfer.block = op == IBPUT || op == IBGET ? 2 : 1;
  transfer.count = op == P || op == G ? 1 : 3;
  const bool strided = op == IPUT || op == IBPUT || op == IGET || op == IBGET;
  transfer.dst = strided ? 5 : 1;
  transfer.sst = strided ? 3 : 1;
  return transfer;
}

void model(const Transfer& transfer, size_t width, uint8_t* to, const uint8_t* from) {
  for (size_t i = 0; i < transfer.count; ++i) {
    std::memcpy(to + i * static_cast<size_t>(transfer.dst) * width,
                from + i * static_cast<size_t>(transfer.sst) * width, transfer.block * width);
  }
}

// An x87 long double that travels by value leaves its padding behind.
void clear_padding(const TypedCalls& type, Data& fields) {
  if (std::string_view(type.name) != "longdouble" || LDBL_MANT_DIG != 64) return;
  for (const size_t op : {P, G}) std::memset(&fields[op * field + 10], 0, type.width - 10);
}

TEST(Typed, EveryPutAndGetMovesExactlyItsElements) {
  const ReversedContext context;
  const Symmetric<uint8_t> there(transfer_ops * field);
  const Symmetric<uint64_t> signal_word;
  uint64_t signalled = 0;
  size_t seed = static_cast<size_t>(me()) << 20;

  const Made made = for_each_spelling([&](const TypedCalls& type, Spelling spelling) {
    if (spelling >= DEPRECATED) return 0;
    Data remote = pattern(transfer_ops * field, ++seed);
    Data local = pattern(transfer_ops * field, ++seed);
    Data expected_local = local;
    shmem_putmem(there.data(), remote.data(), remote.size(), next_pe());
    shmem_quiet();

    int calls = 0;
    for (size_t op = 0; op < transfer_ops; ++op) {
      const size_t at = op * field;
      Transfer transfer = shaped(static_cast<TransferOp>(op));
      transfer.spelling = spelling;
      transfer.ctx = context.get();
      transfer.pe = target_in(spelling);
      transfer.dest = op < GET ? &there[at] : &local[at];
      transfer.source = op < GET ? &local[at] : &there[at];
      transfer.signal_word = signal_word.data();
      transfer.signal = seed;
      if (!type.transfer(&transfer)) continue;
      ++calls;
      if (op == PUT_SIGNAL || op == PUT_SIGNAL_NBI) signalled += seed;
      if (op < GET) {
        model(transfer, type.width, &remote[at], &local[at]);
      } else {
        model(transfer, type.width, &expected_local[at], &remote[at]);
      }
    }
    complete(context);

    Data actual(remote.size());
    shmem_getmem(actual.data(), there.data(), actual.size(), next_pe());
    for (Data* fields : {&actual, &remote, &local, &expected_local}) clear_padding(type, *fields);
    EXPECT_TRUE(holds(actual.data(), remote));
    EXPECT_TRUE(holds(local.data(), expected_local));
    EXPECT_EQ(shmem_uint64_atomic_fetch(signal_word.data(), next_pe()), signalled);
    return calls;
  });
  EXPECT_EQ(made.named, 2 * (24 * 12 + 5 * 10 + 6));
  EXPECT_EQ(made.generic_c, 2 * 24 * 12);
  EXPECT_EQ(made.generic_cxx, made.generic_c);
}

uint64_t bits_at(const void* word, size_t width) {
  if (width == sizeof(uint32_t)) return load_unaligned<uint32_t>(word);
  return load_unaligned<uint64_t>(word);
}

void set_bits(void* word, size_t width, uint64_t bits) {
  const auto half = static_cast<uint32_t>(bits);
  const auto quarter = static_cast<uint16_t>(bits);
  const void* narrow = width == sizeof half ? static_cast<const void*>(&half) : &quarter;
  std::memcpy(word, width == sizeof bits ? &bits : narrow, width);
}

uint64_t model(AmoOp op, uint64_t word, uint64_t value, uint64_t condition) {
  switch (op) {
    case FETCH: return word;
    case SET:
    case SWAP: return value;
    case COMPARE_SWAP: return word == condition ? value : word;
    case FETCH_INC:
    case INC: return word + 1;
    case FETCH_ADD:
    case ADD: return word + value;
    case FETCH_AND:
    case AND: return word & value;
    case FETCH_OR:
    case OR: return word | value;
    case FETCH_XOR:
    case XOR: break;
  }
  return word ^ value;
}

bool fetches(AmoOp op) {
  return op != SET && op != INC && op != ADD && op != AND && op != OR && op != XOR;
}

TEST(Typed, EveryAtomicChangesOnlyItsWordAndReturnsTheOldValue) {
  // Blocking and not; and each again with a condition that does not hold.
  constexpr size_t variants = 4;
  constexpr size_t size = (XOR + 1) * variants * sizeof(uint64_t);
  const ReversedContext context;
  const Symmetric<uint8_t> there(size);
  size_t seed = static_cast<size_t>(me()) << 20;

  const Made made = for_each_spelling([&](const TypedCalls& type, Spelling spelling) {
    if (type.amo == nullptr || (type.width != 4 && type.width != 8)) return 0;
    const Data before = pattern(size, ++seed);
    const Data values = pattern(size, ++seed);
    Data remote = before;
    Data old(size);
    Data expected_old(size);
    shmem_putmem(there.data(), before.data(), size, next_pe());
    shmem_quiet();

    int calls = 0;
    for (size_t index = 0; index < size / sizeof(uint64_t); ++index) {
      const size_t at = index * sizeof(uint64_t);
      const auto op = static_cast<AmoOp>(index / variants);
      const bool matches = index % variants < 2;
      if (!matches && op != COMPARE_SWAP) continue;
      const uint8_t* condition = matches ? &before[at] : &values[0];
      const Amo amo{op,         spelling,    index % 2 == 1, context.get(), target_in(spelling),
                    &there[at], &values[at], condition,      &old[at]};
      if (!type.amo(&amo)) continue;
      calls += matches ? 1 : 0;
      if (fetches(op)) std::memcpy(&expected_old[at], &before[at], type.width);
      set_bits(&remote[at], type.width,
               model(op, bits_at(&before[at], type.width), bits_at(&values[at], type.width),
                     bits_at(condition, type.width)));
    }
    complete(context);

    Data actual(size);
    shmem_getmem(actual.data(), there.data(), size, next_pe());
    EXPECT_TRUE(holds(actual.data(), remote));
    EXPECT_TRUE(holds(old.data(), expected_old));
    return calls;
  });
  EXPECT_EQ(made.named, 2 * (14 * 5 + 12 * 8 + 7 * 9) + 5 * 3 + 3 * 5);
  EXPECT_EQ(made.generic_c, made.named);
  EXPECT_EQ(made.generic_cxx, made.named);
}

// -1 is the largest value of an unsigned type.
bool compare(const TypedCalls& type, int64_t word, int cmp, int64_t value) {
  const auto order = type.is_signed ? word <=> value
                                    : static_cast<uint64_t>(word) <=> static_cast<uint64_t>(value);
  switch (cmp) {
    case SHMEM_CMP_EQ: return std::is_eq(order);
    case SHMEM_CMP_NE: return std::is_neq(order);
    case SHMEM_CMP_GT: return std::is_gt(order);
    case SHMEM_CMP_GE: return std::is_gteq(order);
    case SHMEM_CMP_LT: return std::is_lt(order);
    default: return std::is_lteq(order);
  }
}

constexpr size_t watched = 4;

// Returns whether the call exists and would not wait for ever.
bool check_look(const TypedCalls& type, Look look, std::array<int64_t, watched> words) {
  constexpr std::array<int64_t, watched> values{3, 7, -1, 3};
  std::array<uint64_t, watched> packed_values{};
  std::array<size_t, watched> indices{};
  std::vector<size_t> ready;
  size_t included = 0;
  look.count = look.op == ONE ? 1 : watched;
  for (size_t i = 0; i < look.count; ++i) {
    set_bits(static_cast<uint8_t*>(look.words) + i * type.width, type.width,
             static_cast<uint64_t>(words[i]));
    set_bits(reinterpret_cast<uint8_t*>(packed_values.data()) + i * type.width, type.width,
             static_cast<uint64_t>(values[i]));
    if (look.op != ONE && look.status != nullptr && look.status[i] != 0) continue;
    ++included;
    if (compare(type, words[i], look.cmp, values[look.vector ? i : 0])) ready.push_back(i);
  }
  const bool all = ready.size() == included;
  if (look.waits && !all && (look.op == ONE || look.op == ALL || ready.empty())) return false;

  look.values = packed_values.data();
  look.indices = indices.data();
  size_t result = 0;
  if (!type.look(&look, &result)) return false;
  bool right = result == (all ? 1 : 0);
  if (look.op == ANY) {
    right =
        ready.empty() ? result == SIZE_MAX : std::count(ready.begin(), ready.end(), result) == 1;
  } else if (look.op == SOME) {
    right =
        result == ready.size() && std::is_permutation(ready.begin(), ready.end(), indices.begin());
  }
  EXPECT_TRUE(right) << "op " << look.op << ", waits " << look.waits << ", vector " << look.vector
                     << ", cmp " << look.cmp << ", first word " << words[0] << ": " << result;
  return true;
}

bool check_with_every_comparison(const TypedCalls& type, Look look) {
  static constexpr std::array<int, watched> some{0, 0, -5, 1};
  static constexpr std::array<int, watched> none{1, 1, 1, 1};
  bool exists = false;
  for (const int cmp :
       {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE}) {
    for (const int* status : {static_cast<const int*>(nullptr), some.data(), none.data()}) {
      look.cmp = cmp;
      look.status = status;
      exists |= check_look(type, look, {3, 7, -1, 3});
      exists |= check_look(type, look, {-1, 3, 2, 4});
      exists |= check_look(type, look, {2, 2, 9, 9});
    }
  }
  return exists;
}

TEST(Typed, EveryWaitAndTestComparesAsItsTypeDoes) {
  const Symmetric<uint64_t> words(watched);
  const Made made = for_each_spelling([&](const TypedCalls& type, Spelling spelling) {
    if (type.look == nullptr || type.width < 2 || type.width > 8 || has_ctx(spelling)) return 0;
    int calls = 0;
    for (int form = 0; form < 16; ++form) {
      Look look{};
      look.op = static_cast<LookOp>(form / 4);
      look.spelling = spelling;
      look.waits = (form & 1) != 0;
      look.vector = (form & 2) != 0;
      look.words = words.data();
      calls += check_with_every_comparison(type, look) ? 1 : 0;
    }
    return calls;
  });
  EXPECT_EQ(made.generic_c, 14 * (2 + 12));
  EXPECT_EQ(made.generic_cxx, made.generic_c);
  EXPECT_EQ(made.named, made.generic_c + 4);
}

}  // namespace
}  // namespace transom::test
