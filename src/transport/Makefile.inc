internal_sources += src/transport/channel.h
internal_sources += src/transport/poller.cpp
internal_sources += src/transport/poller.h
internal_sources += src/transport/rdma.h
internal_sources += src/transport/region.h
internal_sources += src/transport/registry.cpp
internal_sources += src/transport/registry.h
internal_sources += src/transport/socket/dialer.cpp
internal_sources += src/transport/socket/dialer.h
internal_sources += src/transport/socket/handshake.cpp
internal_sources += src/transport/socket/handshake.h
internal_sources += src/transport/socket/interfaces.cpp
internal_sources += src/transport/socket/interfaces.h
internal_sources += src/transport/socket/listener.cpp
internal_sources += src/transport/socket/listener.h
internal_sources += src/transport/socket/socket_channel.cpp
internal_sources += src/transport/socket/socket_channel.h
internal_sources += src/transport/socket/sockets.cpp
internal_sources += src/transport/socket/sockets.h

if HAVE_VERBS
internal_sources += src/transport/verbs/bounce_ring.cpp
internal_sources += src/transport/verbs/bounce_ring.h
internal_sources += src/transport/verbs/circuit.cpp
internal_sources += src/transport/verbs/circuit.h
internal_sources += src/transport/verbs/conduit.cpp
internal_sources += src/transport/verbs/conduit.h
internal_sources += src/transport/verbs/fabric.cpp
internal_sources += src/transport/verbs/lane.cpp
internal_sources += src/transport/verbs/lane.h
internal_sources += src/transport/verbs/lease.cpp
internal_sources += src/transport/verbs/lease.h
internal_sources += src/transport/verbs/ports.cpp
internal_sources += src/transport/verbs/ports.h
internal_sources += src/transport/verbs/probe.cpp
internal_sources += src/transport/verbs/probe.h
internal_sources += src/transport/verbs/queue_pair.cpp
internal_sources += src/transport/verbs/queue_pair.h
internal_sources += src/transport/verbs/rail.cpp
internal_sources += src/transport/verbs/rail.h
internal_sources += src/transport/verbs/send_queue.cpp
internal_sources += src/transport/verbs/send_queue.h
internal_sources += src/transport/verbs/switchboard.cpp
internal_sources += src/transport/verbs/switchboard.h
else
internal_sources += src/transport/no_verbs.cpp
endif
