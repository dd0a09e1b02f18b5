# Failures of PEs and links, hang reports and checks; `make failure-tests` builds all that they run.
# Each script runs from the top of the build tree. docs/faults.md tells how to run the campaign.
#
#   one_host.sh      shared memory and TCP on one host; starts no MPI
#   launchers.sh     what depends on mpirun
#   hosts.sh         TCP between hosts, which it makes itself; a short campaign and a short soak
#   on_verbs.sh      the same with Soft-RoCE, under `test-hosts 3` in the recent guest
failure_programs = tests/failure/scenario
check_PROGRAMS += $(failure_programs)
TESTS += tests/failure/one_host.sh
EXTRA_DIST += tests/failure/campaign
EXTRA_DIST += tests/failure/hosts.sh
EXTRA_DIST += tests/failure/launchers.sh
EXTRA_DIST += tests/failure/links.sh
EXTRA_DIST += tests/failure/on_verbs.sh
EXTRA_DIST += tests/failure/one_host.sh
EXTRA_DIST += tests/failure/support.sh

.PHONY: failure-tests
failure-tests: $(failure_programs) $(wrappers) bin/transom-info tests/support/launch

tests_failure_scenario_SOURCES = \
	tests/failure/programs/deaths.c \
	tests/failure/programs/hangs.c \
	tests/failure/programs/main.c \
	tests/failure/programs/mistakes.c \
	tests/failure/programs/scenario.h \
	tests/failure/programs/soak.c \
	tests/failure/programs/survival.c \
	tests/failure/programs/traffic.c
tests_failure_scenario_LDADD = $(launched_libs)
nodist_EXTRA_tests_failure_scenario_SOURCES = cxx.cpp

if !SANITIZED
failure_programs += tests/failure/scenario_mpi
TESTS += tests/failure/launchers.sh
endif
tests_failure_scenario_mpi_SOURCES = $(tests_failure_scenario_SOURCES)
tests_failure_scenario_mpi_LDADD = libtransom.la
