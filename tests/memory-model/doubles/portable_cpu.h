// Comes before each file under test, which so gets the fences of base/cpu.h for processors other
// than x86, and yields to the checker wherever it spins.
#pragma once

#include <atomic>

#include "memory-model/checker/checker.h"

#pragma push_macro("__x86_64__")
#undef __x86_64__
#define relax_cpu unused_relax_cpu
#include "base/cpu.h"
#undef relax_cpu
#pragma pop_macro("__x86_64__")

namespace transom {

inline void relax_cpu() { model::yield(); }

}  // namespace transom
