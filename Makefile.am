ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

# Each folder's Makefile.inc adds to these.
internal_sources =
glue_sources =
noinst_LTLIBRARIES =
bin_PROGRAMS =
bin_SCRIPTS =
noinst_PROGRAMS =
noinst_SCRIPTS =
check_LIBRARIES =
check_PROGRAMS =
check_SCRIPTS =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES =
EXTRA_DIST = autogen.sh src/libtransom.map

common_cppflags = -I$(srcdir)/src -I$(srcdir)/include $(HWLOC_CFLAGS) $(VERBS_CFLAGS) $(CUDA_CFLAGS)
common_flags = -pthread $(WARNING_FLAGS) $(SANITIZER_FLAGS)
library_cxxflags = -std=c++20 -O2 -g $(common_flags) $(CALL_FLAGS) -fno-semantic-interposition \
	-fvisibility=hidden -fvisibility-inlines-hidden

# The defaults are for tests, which take longer to compile than to run.
AM_CPPFLAGS = $(common_cppflags) -I$(srcdir)/tests $(GTEST_CFLAGS)
AM_CFLAGS = -O1 -g1 $(common_flags)
AM_CXXFLAGS = -std=c++20 -O1 -g1 $(common_flags) $(precompiled)
AM_LDFLAGS = -no-install

# Everything but the bootstrap. It names no library of its own, so that a test can link it with a
# bootstrap and a libibverbs of its choice:
#   libinternal.la $(internal_libs)                  the real libibverbs
#   libinternal.la ... $(internal_libs_but_verbs)    a double
noinst_LTLIBRARIES += libinternal.la
libinternal_la_SOURCES = $(internal_sources)
libinternal_la_CPPFLAGS = $(common_cppflags)
libinternal_la_CXXFLAGS = $(library_cxxflags)
libinternal_la_LDFLAGS =
internal_libs_but_verbs = $(HWLOC_LIBS) $(LIBDW_LIBS) -ldl
internal_libs = $(VERBS_LIBS) $(internal_libs_but_verbs)

noinst_LTLIBRARIES += libglue.la
libglue_la_SOURCES = $(glue_sources)
libglue_la_CPPFLAGS = $(common_cppflags) -I$(srcdir)/mpi-glue $(MPI_CPPFLAGS)
libglue_la_CXXFLAGS = $(library_cxxflags)
libglue_la_LDFLAGS =

# What a program links after -ltransom and before MPI, if it takes the archive.
archive_libs = $(internal_libs) $(CXX_RUNTIME_LIBS)
if SHARED
transom_libs = -ltransom
else
transom_libs = -ltransom $(archive_libs)
endif

lib_LTLIBRARIES = libtransom.la
libtransom_la_SOURCES =
# Naming a C++ source, which need not exist, has Automake link with the C++ compiler.
nodist_EXTRA_libtransom_la_SOURCES = cxx.cpp
libtransom_la_CXXFLAGS = $(library_cxxflags)
libtransom_la_LIBADD = libglue.la libinternal.la $(internal_libs) $(MPI_LIBS)
# nodelete: exit and fork handlers point into the library, so dlclose must leave it mapped.
libtransom_la_LDFLAGS = -version-info 0:0:0 -Wl,--version-script=$(srcdir)/src/libtransom.map \
	-Wl,-z,nodelete
EXTRA_libtransom_la_DEPENDENCIES = src/libtransom.map

include include/Makefile.inc
include mpi-glue/Makefile.inc
include src/base/Makefile.inc
include src/topology/Makefile.inc
include src/debug/Makefile.inc
include src/bootstrap/Makefile.inc
include src/memory/Makefile.inc
include src/cuda/Makefile.inc
include src/progress/Makefile.inc
include src/transport/Makefile.inc
include src/protocol/Makefile.inc
include src/control/Makefile.inc
include src/registration/Makefile.inc
include src/rma/Makefile.inc
include src/pe/Makefile.inc
include src/channel/Makefile.inc
include src/collective/Makefile.inc
include src/profile/Makefile.inc
include src/runtime/Makefile.inc
include src/api/Makefile.inc
include src/fortran/Makefile.inc
include src/tools/Makefile.inc
include contrib/Makefile.inc
include contrib/packaging/Makefile.inc
include docs/Makefile.inc
include examples/Makefile.inc

if HAVE_GTEST
include tests/support/Makefile.inc
include tests/double/Makefile.inc
include tests/unit/Makefile.inc
include tests/transport/Makefile.inc
include tests/fault/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/api/Makefile.inc
include tests/cxx/Makefile.inc
include tests/fortran/Makefile.inc
include tests/job/Makefile.inc
include tests/failure/Makefile.inc
include tests/cost/Makefile.inc
include tests/cuda/Makefile.inc
include tests/tools/Makefile.inc
include tests/browser/Makefile.inc

# For contrib/check, which runs the tests itself, and sets $(precompiled).
test-programs: $(check_PROGRAMS) $(check_SCRIPTS)
list-tests:
	@echo $(TESTS)
.PHONY: cost-tests list-tests test-programs
precompiled.h.gch: tests/matrix/precompiled.h
	$(AM_V_GEN)cp $(srcdir)/tests/matrix/precompiled.h . && \
	$(CXXCOMPILE) -x c++-header precompiled.h -o $@
CLEANFILES += precompiled.h precompiled.h.gch
EXTRA_DIST += tests/matrix
else
check-local:
	@echo "make check needs GoogleTest; install it (Debian: libgtest-dev) and configure again" >&2
	@exit 1
endif
