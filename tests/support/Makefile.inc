# What the other tests stand on.
#
#   launch          starts PEs without MPI: tests/support/launch -n 4 PROGRAM (see launch_plan.h)
#   libbootstrap.a  open_bootstrap() for those PEs, and for a program run alone
#   libspmd.a       main() for a suite that every PE runs (see spmd_main.cpp)
#   libcommand.a    runs a job and returns its status, output and counters (see command.h)
#
# A program for launch links $(launched_libs), and one for mpirun links libtransom.la:
#
#   x_LDADD     = tests/support/libspmd.a $(launched_libs) $(GTEST_LIBS)
#   x_mpi_LDADD = $(x_OBJECTS) tests/support/libspmd.a libtransom.la $(GTEST_LIBS)
launched_libs = libinternal.la tests/support/libbootstrap.a $(internal_libs)

check_PROGRAMS += tests/support/launch
tests_support_launch_SOURCES = tests/support/launch.cpp
tests_support_launch_SOURCES += tests/support/launch_plan.cpp
tests_support_launch_SOURCES += tests/support/launch_plan.h
tests_support_launch_SOURCES += tests/support/launch_protocol.h
tests_support_launch_LDADD = libinternal.la $(internal_libs)

check_LIBRARIES += tests/support/libbootstrap.a
tests_support_libbootstrap_a_SOURCES = tests/support/launched_bootstrap.cpp

check_LIBRARIES += tests/support/libspmd.a
tests_support_libspmd_a_SOURCES = tests/support/spmd_main.cpp

check_LIBRARIES += tests/support/libcommand.a
tests_support_libcommand_a_SOURCES = tests/support/command.cpp
tests_support_libcommand_a_SOURCES += tests/support/command.h
tests_support_libcommand_a_SOURCES += tests/support/scratch.cpp
tests_support_libcommand_a_SOURCES += tests/support/scratch.h
tests_support_libcommand_a_SOURCES += tests/support/text_checks.h
tests_support_libcommand_a_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_DIRECTORY='"$(abs_srcdir)"'

# Every GoogleTest program links this, and so tells how to run a failed test with tests/run. It is
# named as an object, because the linker would leave a library out if nothing refers to it.
GTEST_LIBS = tests/support/librerun_a-rerun.$(OBJEXT) @GTEST_LIBS@
check_LIBRARIES += tests/support/librerun.a
tests_support_librerun_a_SOURCES = tests/support/rerun.cpp tests/support/rerun.h
tests_support_librerun_a_CPPFLAGS = $(tests_support_libcommand_a_CPPFLAGS) \
	-DBUILD_DIRECTORY='"$(abs_builddir)"'
EXTRA_DIST += tests/run
