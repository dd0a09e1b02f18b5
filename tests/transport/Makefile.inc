# One contract suite in three programs. None needs arguments or a launcher.
#   tests/transport/on_sockets   shared memory and TCP
#   tests/transport/on_double    verbs on the double
#   tests/transport/on_device    verbs on a device, and status 77 if there is none. In the lab,
#                                run it on both kernels with LAB_DEVICES=2.
check_LIBRARIES += tests/transport/libharness.a
tests_transport_libharness_a_SOURCES = \
	tests/transport/appender.h \
	tests/transport/board.cpp \
	tests/transport/board.h \
	tests/transport/checks.cpp \
	tests/transport/checks.h \
	tests/transport/child.cpp \
	tests/transport/child.h \
	tests/transport/hosts.cpp \
	tests/transport/hosts.h \
	tests/transport/job.cpp \
	tests/transport/job.h \
	tests/transport/main.cpp \
	tests/transport/pause.h \
	tests/transport/platform.h \
	tests/transport/setup.cpp \
	tests/transport/setup.h

harness = tests/transport/libharness.a libinternal.la

contract_tests = \
	tests/transport/batch_test.cpp \
	tests/transport/collective_task_test.cpp \
	tests/transport/contract.h \
	tests/transport/member.h \
	tests/transport/order_test.cpp \
	tests/transport/slow_peer_test.cpp \
	tests/transport/transfer_test.cpp

verbs_tests = \
	tests/transport/lease_test.cpp \
	tests/transport/lending.h \
	tests/transport/registration_test.cpp \
	tests/transport/rendezvous_test.cpp

check_PROGRAMS += tests/transport/on_sockets
TESTS += tests/transport/on_sockets
tests_transport_on_sockets_SOURCES = $(contract_tests) tests/transport/on_sockets.cpp \
	tests/transport/relay_test.cpp
tests_transport_on_sockets_LDADD = $(harness) $(internal_libs) $(GTEST_LIBS)

if HAVE_VERBS
check_PROGRAMS += tests/transport/on_double
TESTS += tests/transport/on_double
tests_transport_on_double_SOURCES = $(contract_tests) $(verbs_tests) \
	tests/transport/cluster_test.cpp \
	tests/transport/machines.h \
	tests/transport/on_double.cpp \
	tests/transport/relay_test.cpp
tests_transport_on_double_LDADD = $(harness) tests/double/libdouble.a \
	$(internal_libs_but_verbs) $(GTEST_LIBS)

check_PROGRAMS += tests/transport/on_device
TESTS += tests/transport/on_device
tests_transport_on_device_SOURCES = $(contract_tests) $(verbs_tests) \
	tests/transport/killed_lender_test.cpp \
	tests/transport/on_device.cpp \
	tests/transport/stopped_peer_test.cpp
tests_transport_on_device_LDADD = $(harness) $(internal_libs) $(GTEST_LIBS)
endif
