# tests/double/double_test needs no arguments, device or launcher.
if HAVE_VERBS
check_LIBRARIES += tests/double/libdouble.a
tests_double_libdouble_a_SOURCES = \
	tests/double/completion.cpp \
	tests/double/device.cpp \
	tests/double/double.h \
	tests/double/engine.cpp \
	tests/double/event_queue.h \
	tests/double/fabric.cpp \
	tests/double/fabric.h \
	tests/double/footprint.cpp \
	tests/double/memory.cpp \
	tests/double/names.cpp \
	tests/double/objects.h \
	tests/double/placement.cpp \
	tests/double/post.cpp \
	tests/double/profiles.cpp \
	tests/double/profiles.h \
	tests/double/queue_pair.cpp \
	tests/double/responder.cpp \
	tests/double/window.cpp

check_PROGRAMS += tests/double/double_test
TESTS += tests/double/double_test
tests_double_double_test_SOURCES = tests/double/double_test.cpp
tests_double_double_test_LDADD = tests/double/libdouble.a $(GTEST_LIBS)
endif
