#include "cuda/ptx.h"

#include <algorithm>

#include "base/text.h"

namespace transom::cuda {
namespace {

static_assert(offsetof(Fold, size) == 8 && offsetof(Fold, step_count) == 16 &&
                  offsetof(Fold, steps) == 24 && sizeof(Fold::Step) == 16 &&
                  offsetof(Launch, fold) == 0 && offsetof(Gate, order) == 8,
              "the PTX has these numbers");

constexpr std::array<const char*, 7> op_names{"and", "or", "xor", "max", "min", "add", "mul"};

const char* name_of(ReduceOp op) { return op_names[static_cast<size_t>(op)]; }

class KernelWriter {
 public:
  explicit KernelWriter(const KernelKind& kind) : kind_(kind) {}

  std::string write() {
    text_ = concat(".visible .entry ", kind_.name(), "(.param .align 8 .b8 fold[", sizeof(Launch),
                   "]) {\n");
    line(".reg .pred %test, %unordered, %loads, %stores");
    line(".reg .b32 %index, %threads, %count");
    line(".reg .b64 %at, %stride, %size, %first, %steps, %step, %end, %from, %to");
    line(".reg .b64 %gate, %ticket, %order");
    line(".reg .b", bits_, " %value, %operand");
    pass_gate();
    find_first_element();
    text_ += "next_element:\n";
    line("setp.ge.u64 %test, %at, %size");
    line("@%test ret");
    start_value();
    text_ += "next_step:\n";
    take_step();
    line("add.u64 %step, %step, 16");
    line("setp.lt.u64 %test, %step, %end");
    line("@%test bra next_step");
    line("add.u64 %at, %at, %stride");
    line("bra next_element");
    return text_ + "}\n";
  }

 private:
  template <class... Parts>
  void line(const Parts&... parts) {
    text_ += concat("  ", parts..., ";\n");
  }

  // The fence pairs with the CPU's wait between its two copies: either that sees `begun`, or the
  // whole block sees `order`.
  void pass_gate() {
    line("ld.param.u64 %gate, [fold+", offsetof(Launch, gate), "]");
    line("ld.param.u64 %ticket, [fold+", offsetof(Launch, ticket), "]");
    line("mov.u32 %index, %tid.x");
    line("setp.eq.u32 %test, %index, 0");
    line("@%test st.volatile.u64 [%gate], %ticket");
    line("@%test membar.sys");
    line("bar.sync 0");
    text_ += "at_gate:\n";
    line("ld.volatile.u64 %order, [%gate+8]");
    line("sub.u64 %order, %order, %ticket");
    line("setp.eq.u64 %test, %order, 0");
    line("@%test bra at_gate");
    line("setp.eq.u64 %test, %order, 1");
    line("@%test ret");
  }

  // Neighbouring threads take neighbouring elements, and each goes on by the size of the grid.
  void find_first_element() {
    line("ld.param.u64 %first, [fold]");
    line("ld.param.u64 %size, [fold+8]");
    line("ld.param.u64 %end, [fold+16]");
    line("mov.u64 %steps, fold");
    line("mad.lo.u64 %end, %end, 16, %steps");
    line("mov.u32 %index, %tid.x");
    line("mov.u32 %threads, %ntid.x");
    line("mov.u32 %count, %ctaid.x");
    line("mad.lo.u32 %index, %count, %threads, %index");
    line("mul.wide.u32 %at, %index, ", kind_.width());
    line("mov.u32 %count, %nctaid.x");
    line("mul.lo.u32 %count, %count, %threads");
    line("mul.wide.u32 %stride, %count, ", kind_.width());
  }

  void start_value() {
    line("mov.b", bits_, " %value, 0");
    line("setp.ne.u64 %loads, %first, 0");
    line("add.u64 %from, %first, %at");
    load("%value");
    line("mov.u64 %step, %steps");
  }

  void load(const char* name) { line("@%loads ld", in_memory_, " ", name, ", [%from]"); }

  void take_step() {
    line("ld.param.u64 %from, [%step+24]");
    line("ld.param.u64 %to, [%step+32]");
    line("setp.ne.u64 %loads, %from, 0");
    line("setp.ne.u64 %stores, %to, 0");
    line("add.u64 %from, %from, %at");
    line("add.u64 %to, %to, %at");
    load("%operand");
    line("@%stores st", in_memory_, " [%to], %value");
    line("@!%loads bra combined");
    if (kind_.type != 'f') {
      combine_integers();
    } else {
      combine_reals();
    }
    text_ += "combined:\n";
  }

  void combine_integers() {
    const bool is_bitwise = kind_.op <= ReduceOp::bit_xor;
    line(name_of(kind_.op), kind_.op == ReduceOp::prod ? ".lo" : "",
         is_bitwise ? concat(".b", bits_) : type_, " %value, %value, %operand");
  }

  // The results are the CPU's, bit for bit. PTX's max and min would drop a NaN and tell the two
  // zeros apart, and without .rn a product and a sum may be fused.
  void combine_reals() {
    if (kind_.op == ReduceOp::sum || kind_.op == ReduceOp::prod) {
      line(name_of(kind_.op), ".rn", type_, " %value, %value, %operand");
      return replace_nan("%value");
    }
    line("setp.lt", type_, " %test, ",
         kind_.op == ReduceOp::max ? "%value, %operand" : "%operand, %value");
    line("selp.b", bits_, " %value, %operand, %value, %test");
    replace_nan("%operand");
  }

  // If the value or `other` is a NaN, the value becomes the NaN that every reduction gives.
  void replace_nan(const char* other) {
    line("setp.nan", type_, " %unordered, %value, ", other);
    line("selp.b", bits_, " %value, ", bits_ == 32 ? "0x7fc00000" : "0x7ff8000000000000",
         ", %value, %unordered");
  }

  KernelKind kind_;
  unsigned bits_ = std::max(kind_.bits, 32U);  // of the registers
  std::string type_ = "." + (kind_.type + std::to_string(bits_));
  std::string in_memory_ = "." + (kind_.type + std::to_string(kind_.bits));
  std::string text_;
};

}  // namespace

std::string KernelKind::name() const {
  return concat("transom_", name_of(op), "_", std::string(1, type), bits);
}

std::optional<KernelKind> kernel_kind(Operation operation) {
  const auto [op, element] = operation;
  const bool compares = op == ReduceOp::max || op == ReduceOp::min;
  if (element <= Element::uint64) {
    return KernelKind{op, compares && element <= Element::int64 ? 's' : 'u',
                      8U << static_cast<unsigned>(element) % 4};
  }
  const bool is_complex = element >= Element::complex32;
  if (element == Element::long_real || element == Element::long_complex ||
      op <= ReduceOp::bit_xor || (is_complex && op != ReduceOp::sum)) {
    return std::nullopt;
  }
  return KernelKind{op, 'f',
                    element == Element::real32 || element == Element::complex32 ? 32U : 64U};
}

// Every driver that Transom takes compiles this version, for that GPU and all later ones.
std::string ptx_header() { return ".version 6.0\n.target sm_50\n.address_size 64\n"; }

std::string ptx_of(const KernelKind& kind) { return KernelWriter(kind).write(); }

}  // namespace transom::cuda
