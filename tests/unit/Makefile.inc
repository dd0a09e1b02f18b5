# tests/unit/unit_test needs no arguments, device or launcher.
check_PROGRAMS += tests/unit/unit_test
TESTS += tests/unit/unit_test
tests_unit_unit_test_SOURCES = \
	tests/unit/allocator_test.cpp \
	tests/unit/arena_test.cpp \
	tests/unit/base_test.cpp \
	tests/unit/burst_detector_test.cpp \
	tests/unit/child.h \
	tests/unit/collective_parts_test.cpp \
	tests/unit/descriptor_test.cpp \
	tests/unit/engine_test.cpp \
	tests/unit/fork_copy_test.cpp \
	tests/unit/heap_pages_test.cpp \
	tests/unit/inbox_test.cpp \
	tests/unit/job_state_test.cpp \
	tests/unit/machine_test.cpp \
	tests/unit/schedule_test.cpp \
	tests/unit/settings_test.cpp \
	tests/unit/static_data_test.cpp
tests_unit_unit_test_CPPFLAGS = $(AM_CPPFLAGS)
if SANITIZED
tests_unit_unit_test_CPPFLAGS += -DSANITIZED
endif
tests_unit_unit_test_LDADD = tests/support/libcommand.a $(launched_libs) \
	-lgtest_main $(GTEST_LIBS)

# These run on request: the first from contrib/lab/arm-check, and the second by its own `run`.
EXTRA_DIST += tests/unit/arm_vectors.sh
EXTRA_DIST += tests/memory-model
