// The devices that the double plays.
#pragma once

#include "double/double.h"
#include "transport/setup.h"

namespace transom::test::with {

// The NIC gives up on a peer after 8 ms, not after the peer timeout.
Variant quick_retries();

}  // namespace transom::test::with

namespace transom::test::on {

Variant machine(const std::string& name, const verbs_double::Machine& machine);

// Two RoCE devices that do not reach each other, with windows and on-demand paging.
verbs_double::Machine two_rails();
Variant both_rails();

Variant infiniband();
Variant small_limits();
Variant relaxed();
Variant unbindable_windows();

// Even and odd PEs use devices whose limits differ.
Variant unequal_devices();

}  // namespace transom::test::on
