// Saves a program's buffered output before the process ends without exit().
#pragma once

namespace transom {

// Flushes C's and C++'s standard streams, every open FILE, and gfortran's units. Gives up after a
// second.
void flush_output() noexcept;

}  // namespace transom
