# one_sided_test runs on any number of PEs and over any transport:
#   tests/support/launch -n 3 tests/api/one_sided_test     or     oshrun -n 3 ..._test_mpi
# API_TEST_PERCENT=2 cuts its repetitions, for a guest or a sanitizer. TRANSOM_STATS=1 adds tests of
# the counters; with TRANSOM_TRANSPORTS=verbs those need 2 PEs or more, and a pinned heap.
# API_TEST_THREADS=single asks for SHMEM_THREAD_SINGLE, for the tests that start no thread.
check_PROGRAMS += tests/api/one_sided_test
tests_api_one_sided_test_SOURCES = tests/api/contention_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/counters_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/ordering_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/queues_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/random_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/resources_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/rma_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/spmd.cpp
tests_api_one_sided_test_SOURCES += tests/api/spmd.h
tests_api_one_sided_test_SOURCES += tests/api/streams_test.cpp
tests_api_one_sided_test_SOURCES += tests/api/typed_calls.h
tests_api_one_sided_test_SOURCES += tests/api/typed_calls.inc
tests_api_one_sided_test_SOURCES += tests/api/typed_calls_c.c
tests_api_one_sided_test_SOURCES += tests/api/typed_calls_cxx.cpp
tests_api_one_sided_test_SOURCES += tests/api/typed_test.cpp
tests_api_one_sided_test_LDADD = tests/support/libspmd.a $(launched_libs) $(GTEST_LIBS)

check_PROGRAMS += tests/api/one_sided_test_mpi
tests_api_one_sided_test_mpi_SOURCES = $(tests_api_one_sided_test_SOURCES)
tests_api_one_sided_test_mpi_LDADD = tests/support/libspmd.a libtransom.la $(GTEST_LIBS)

# It launches jobs of misuse.c, which is part of tests/job/scenario.
check_PROGRAMS += tests/api/misuse_test
tests_api_misuse_test_SOURCES = tests/api/misuse_test.cpp
tests_api_misuse_test_LDADD = $(job_libs)
TESTS += tests/api/interface_test.sh
TESTS += tests/api/misuse_test
EXTRA_DIST += tests/api/interface_test.sh

# Alone it is a job of one PE.
TESTS += tests/api/one_sided_test

# collectives_test covers teams and collectives, and runs as one_sided_test does. The placement of
# its PEs chooses the algorithms: try launch -H with h1,h1,h2,h2, with h1,h2 and with h1,h2,h1,h1,h3.
# API_TEST_PERCENT below 50 leaves one case of each algorithm.
check_PROGRAMS += tests/api/collectives_test
TESTS += tests/api/collectives_test
TESTS += tests/api/on_four_pes.sh
EXTRA_DIST += tests/api/on_four_pes.sh
tests_api_collectives_test_SOURCES = tests/api/collective_model.cpp
tests_api_collectives_test_SOURCES += tests/api/collective_model.h
tests_api_collectives_test_SOURCES += tests/api/collective_table.cpp
tests_api_collectives_test_SOURCES += tests/api/collective_table.h
tests_api_collectives_test_SOURCES += tests/api/collectives_test.cpp
tests_api_collectives_test_SOURCES += tests/api/nonblocking_test.cpp
tests_api_collectives_test_SOURCES += tests/api/teams_test.cpp
tests_api_collectives_test_LDADD = tests/support/libspmd.a $(launched_libs) $(GTEST_LIBS)

check_PROGRAMS += tests/api/collectives_test_mpi
tests_api_collectives_test_mpi_SOURCES = $(tests_api_collectives_test_SOURCES)
tests_api_collectives_test_mpi_LDADD = tests/support/libspmd.a libtransom.la $(GTEST_LIBS)
