# Neither program needs arguments, a device or a launcher.
#   tests/fault/sockets   strays, lost peers and bad frames; one test needs root
#   tests/fault/verbs     failures of the double, devices that cannot be used, and the check of features
check_PROGRAMS += tests/fault/sockets
TESTS += tests/fault/sockets
tests_fault_sockets_SOURCES = \
	tests/fault/budget_test.cpp \
	tests/fault/caller.cpp \
	tests/fault/caller.h \
	tests/fault/frame_test.cpp \
	tests/fault/stray_test.cpp \
	tests/fault/tcp_test.cpp \
	tests/fuzz/victim.cpp \
	tests/fuzz/victim.h \
	tests/transport/on_sockets.cpp
tests_fault_sockets_LDADD = $(harness) $(internal_libs) $(GTEST_LIBS)

if HAVE_VERBS
check_PROGRAMS += tests/fault/verbs
TESTS += tests/fault/verbs
tests_fault_verbs_SOURCES = \
	tests/fault/device_test.cpp \
	tests/fault/feature_test.cpp \
	tests/fault/verbs_fault_test.cpp \
	tests/transport/on_double.cpp
tests_fault_verbs_LDADD = libtrials.la $(harness) tests/double/libdouble.a \
	$(internal_libs_but_verbs) $(GTEST_LIBS)
endif
