internal_sources += src/transport/memory_region.h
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
internal_sources += src/transport/socket/socket_transport.cpp
internal_sources += src/transport/socket/socket_transport.h
internal_sources += src/transport/socket/sockets.cpp
internal_sources += src/transport/socket/sockets.h
internal_sources += src/transport/transport.h

if HAVE_VERBS
internal_sources += src/transport/verbs/bounce_ring.cpp
internal_sources += src/transport/verbs/bounce_ring.h
internal_sources += src/transport/verbs/lease.cpp
internal_sources += src/transport/verbs/lease.h
internal_sources += src/transport/verbs/message_connection.cpp
internal_sources += src/transport/verbs/message_connection.h
internal_sources += src/transport/verbs/message_worker.cpp
internal_sources += src/transport/verbs/message_worker.h
internal_sources += src/transport/verbs/ports.cpp
internal_sources += src/transport/verbs/ports.h
internal_sources += src/transport/verbs/probe.cpp
internal_sources += src/transport/verbs/probe.h
internal_sources += src/transport/verbs/queue_monitor.cpp
internal_sources += src/transport/verbs/queue_monitor.h
internal_sources += src/transport/verbs/queue_pair.cpp
internal_sources += src/transport/verbs/queue_pair.h
internal_sources += src/transport/verbs/quirks.h
internal_sources += src/transport/verbs/rail.cpp
internal_sources += src/transport/verbs/rail.h
internal_sources += src/transport/verbs/rdma_connection.cpp
internal_sources += src/transport/verbs/rdma_connection.h
internal_sources += src/transport/verbs/rdma_worker.h
internal_sources += src/transport/verbs/send_queue.cpp
internal_sources += src/transport/verbs/send_queue.h
internal_sources += src/transport/verbs/verbs_region.cpp
internal_sources += src/transport/verbs/verbs_region.h
internal_sources += src/transport/verbs/verbs_transport.cpp
else
internal_sources += src/transport/no_verbs.cpp
endif
