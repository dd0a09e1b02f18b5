// The transport over stream sockets, Unix and TCP alike. It only sends messages.
#pragma once

#include "transport/transport.h"

namespace transom {

std::unique_ptr<Transport> open_socket_transport(const Settings& settings, Counters& counters);

}  // namespace transom
