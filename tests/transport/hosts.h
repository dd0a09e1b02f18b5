// Hosts for the PEs of an in-process job.
#pragma once

namespace transom::test {

// From now on Transom takes this thread for a process on the host of that number. The hosts share
// the process's network, which gets an interface other than loopback.
void enter_host(int host);

}  // namespace transom::test
