# Failures of PEs and links, hang reports and checks; `make failure-tests` builds all that they run.
# The scenarios of programs/ are part of tests/job/scenario.
check_PROGRAMS += tests/failure/failure_test
TESTS += tests/failure/failure_test
EXTRA_DIST += tests/failure/campaign

.PHONY: failure-tests
failure-tests: tests/failure/failure_test $(scenario_programs) $(wrappers) tests/support/launch

tests_failure_failure_test_SOURCES = \
	tests/failure/deaths_test.cpp \
	tests/failure/failing_job.h \
	tests/failure/hangs_test.cpp \
	tests/failure/links_test.cpp \
	tests/failure/mistakes_test.cpp
if !SANITIZED
tests_failure_failure_test_SOURCES += tests/failure/launchers_test.cpp
endif
tests_failure_failure_test_LDADD = $(job_libs)

scenario_sources += \
	tests/failure/programs/deaths.c \
	tests/failure/programs/failure.c \
	tests/failure/programs/failure.h \
	tests/failure/programs/hangs.c \
	tests/failure/programs/mistakes.c \
	tests/failure/programs/soak.c \
	tests/failure/programs/survival.c \
	tests/failure/programs/traffic.c
