# contrib/check runs these, and make check does not: the counts depend on the compiler's flags.
if HAVE_VERBS
cost_programs = tests/cost/cluster_cost tests/cost/cost_test tests/cost/put_cost tests/cost/state_cost
EXTRA_PROGRAMS += $(cost_programs)
CLEANFILES += $(cost_programs)
cost-tests: $(cost_programs)

tests_cost_cluster_cost_SOURCES = tests/cost/cluster_cost.cpp tests/cost/simulated_pes.cpp \
	tests/cost/simulated_pes.h
tests_cost_cluster_cost_LDADD = libinternal.la tests/support/libbootstrap.a \
	tests/double/libdouble.a $(internal_libs_but_verbs)
tests_cost_cost_test_SOURCES = tests/cost/cost_test.cpp
tests_cost_cost_test_LDADD = $(job_libs)
tests_cost_put_cost_SOURCES = tests/cost/put_cost.cpp tests/transport/board.cpp
tests_cost_put_cost_LDADD = libinternal.la tests/double/libdouble.a $(internal_libs_but_verbs)
tests_cost_state_cost_SOURCES = tests/cost/state_cost.cpp
tests_cost_state_cost_LDADD = $(launched_libs)
endif
