# tests/job/job_test starts whole jobs, each in namespaces of its own (contrib/lab/isolate). It needs
# no arguments or device; `make job-tests` builds it and all that it runs. A sanitized build leaves
# out what needs MPI or tight limits.
scenario_programs = tests/job/scenario
job_programs = $(scenario_programs) tests/job/failing_suite tests/job/job_test tests/job/threads
check_PROGRAMS += $(job_programs)
TESTS += tests/job/job_test

.PHONY: job-tests
job-tests: $(job_programs) $(wrappers) bin/transom-info tests/support/launch tests/api/collectives_test

# The fixture and main() of every program that launches jobs, in this folder and in others.
check_LIBRARIES += tests/job/libjobs.a
tests_job_libjobs_a_SOURCES = \
	tests/job/jobs.cpp \
	tests/job/jobs.h \
	tests/job/places.cpp \
	tests/job/places.h
job_libs = tests/job/libjobs.a tests/support/libcommand.a libinternal.la $(internal_libs) \
	$(GTEST_LIBS)

tests_job_job_test_SOURCES = \
	tests/job/debugging_test.cpp \
	tests/job/input_test.cpp \
	tests/job/launcher_test.cpp \
	tests/job/network_test.cpp \
	tests/job/process_test.cpp \
	tests/job/ordering_test.cpp \
	tests/job/profile_test.cpp \
	tests/job/relay_test.cpp
tests_job_job_test_CPPFLAGS = $(AM_CPPFLAGS)
tests_job_job_test_LDADD = $(job_libs)

tests_job_failing_suite_SOURCES = tests/job/programs/failing_suite.cpp
tests_job_failing_suite_LDADD = tests/support/libspmd.a $(launched_libs) $(GTEST_LIBS)

# tests/failure adds to these.
scenario_sources = \
	tests/api/misuse.c \
	tests/job/programs/bad_input.c \
	tests/job/programs/check.h \
	tests/job/programs/endings.c \
	tests/job/programs/memory.c \
	tests/job/programs/process.c \
	tests/job/programs/profiled.c \
	tests/job/programs/unordered.c \
	tests/job/programs/routes.c \
	tests/job/programs/scenario.c \
	tests/job/programs/scenario.h \
	tests/job/programs/staging.c
tests_job_scenario_SOURCES = $(scenario_sources)
tests_job_scenario_LDADD = $(launched_libs)
# Naming a C++ source, which need not exist, has Automake link with the C++ compiler.
nodist_EXTRA_tests_job_scenario_SOURCES = cxx.cpp

tests_job_threads_SOURCES = tests/job/programs/threads.c
tests_job_threads_LDADD = $(launched_libs)
nodist_EXTRA_tests_job_threads_SOURCES = cxx.cpp

if SANITIZED
tests_job_job_test_CPPFLAGS += -DSANITIZED
else
job_programs += tests/job/collectives tests/job/sparse
scenario_programs += tests/job/scenario_mpi
job_programs += tests/job/loader tests/job/scenario_other tests/job/with_mpi
job_programs += tests/job/interpreter tests/job/outsider tests/job/subsets
tests_job_job_test_SOURCES += \
	tests/job/collectives_test.cpp \
	tests/job/limits_test.cpp \
	tests/job/linking_test.cpp \
	tests/job/mpi_test.cpp \
	tests/job/subsets_test.cpp
endif

tests_job_collectives_SOURCES = tests/job/programs/collectives.cpp
tests_job_collectives_LDADD = $(launched_libs)

tests_job_sparse_SOURCES = tests/job/programs/sparse.c
tests_job_sparse_LDADD = $(launched_libs)
nodist_EXTRA_tests_job_sparse_SOURCES = cxx.cpp

tests_job_loader_SOURCES = tests/job/programs/loader.c
tests_job_loader_LDADD = -ldl

tests_job_interpreter_SOURCES = tests/job/programs/interpreter.c
tests_job_interpreter_LDADD = -ldl

tests_job_scenario_mpi_SOURCES = $(scenario_sources)
tests_job_scenario_mpi_LDADD = libtransom.la

tests_job_scenario_other_SOURCES = $(scenario_sources)
tests_job_scenario_other_LDADD = libtransom.la
tests_job_scenario_other_LDFLAGS = $(AM_LDFLAGS) -Wl,-z,norelro

tests_job_with_mpi_SOURCES = tests/job/programs/with_mpi.c
tests_job_with_mpi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_job_with_mpi_LDADD = libtransom.la $(MPI_LIBS)

tests_job_subsets_SOURCES = tests/job/programs/subsets.c
tests_job_subsets_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_job_subsets_LDADD = libtransom.la $(MPI_LIBS)

tests_job_outsider_SOURCES = tests/job/programs/outsider.c
tests_job_outsider_CPPFLAGS = $(MPI_CPPFLAGS)
tests_job_outsider_LDADD = $(MPI_LIBS)

# For debugging_test.cpp and profile_test.cpp.
EXTRA_DIST += tests/job/profile_holds.py
EXTRA_DIST += tests/job/programs/odd_names.cpp tests/job/programs/plugin.c
EXTRA_DIST += tests/job/programs/overruns.c
EXTRA_DIST += tests/job/programs/threads_in_turn.c

# linking_test.cpp and subsets_test.cpp compile these.
EXTRA_DIST += tests/job/programs/early_thread.c
EXTRA_DIST += tests/job/programs/globals.c
EXTRA_DIST += tests/job/programs/hazards.c
EXTRA_DIST += tests/job/programs/mpi_binding.c
EXTRA_DIST += tests/job/programs/mpi_profiler.c
EXTRA_DIST += tests/job/programs/rival.c
EXTRA_DIST += tests/job/programs/starter.c
EXTRA_DIST += tests/job/programs/why_private.cpp
