# tools_test starts jobs with oshrun, transom-info and transom-bench, and jobs on an RDMA device.
# The scripts test what is installed. They run from the top of the build tree; see harness.sh.
if !SANITIZED
check_PROGRAMS += tests/tools/tools_test
TESTS += tests/tools/tools_test
endif
tests_tools_tools_test_SOURCES = \
	tests/tools/bench_test.cpp \
	tests/tools/check_plan_test.cpp \
	tests/tools/hosts_test.cpp \
	tests/tools/verbs_hosts_test.cpp \
	tests/tools/verbs_test.cpp
tests_tools_tools_test_LDADD = libtrials.la $(job_libs)

TESTS += tests/tools/examples_test.sh
TESTS += tests/tools/install_test.sh
TESTS += tests/tools/manual_test.sh
TESTS += tests/tools/pairing_test.sh
TESTS += tests/tools/wrappers_test.sh
EXTRA_DIST += \
	tests/tools/debian_test.sh \
	tests/tools/examples_test.sh \
	tests/tools/harness.sh \
	tests/tools/hello.c \
	tests/tools/install_test.sh \
	tests/tools/installed.sh \
	tests/tools/lossy_put.c \
	tests/tools/manual_test.sh \
	tests/tools/pairing_test.sh \
	tests/tools/releases.sh \
	tests/tools/slurm_job.c \
	tests/tools/slurm_test.sh \
	tests/tools/tutorial_test.sh \
	tests/tools/with_mpi.c \
	tests/tools/wrappers_test.sh

installcheck-local:
	$(srcdir)/tests/tools/installed.sh '$(DESTDIR)$(prefix)'
