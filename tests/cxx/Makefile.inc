# cxx_test runs on any number of PEs, as the API suites do. headers_test.sh starts it on three.
check_PROGRAMS += tests/cxx/cxx_test
tests_cxx_cxx_test_SOURCES = tests/cxx/owners_test.cpp tests/cxx/transfers_test.cpp
tests_cxx_cxx_test_LDADD = tests/support/libspmd.a $(launched_libs) $(GTEST_LIBS)
TESTS += tests/cxx/cxx_test

# The script compiles the other files itself.
TESTS += tests/cxx/headers_test.sh
EXTRA_DIST += \
	tests/cxx/cost.cpp \
	tests/cxx/endings.cpp \
	tests/cxx/headers_test.sh \
	tests/cxx/overloads.cpp
