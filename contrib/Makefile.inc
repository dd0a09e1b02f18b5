EXTRA_DIST += contrib/api/cxx.py
EXTRA_DIST += contrib/api/expansion.py
EXTRA_DIST += contrib/api/fortran_module.py
EXTRA_DIST += contrib/api/fortran_procedures.py
EXTRA_DIST += contrib/api/generate.py
EXTRA_DIST += contrib/api/table.py
EXTRA_DIST += contrib/bench/compare
EXTRA_DIST += contrib/bench/comparison/__init__.py
EXTRA_DIST += contrib/bench/comparison/collectives.c
EXTRA_DIST += contrib/bench/comparison/collectives.py
EXTRA_DIST += contrib/bench/comparison/footprint.c
EXTRA_DIST += contrib/bench/comparison/footprint.py
EXTRA_DIST += contrib/bench/comparison/jobs.py
EXTRA_DIST += contrib/bench/comparison/libraries.py
EXTRA_DIST += contrib/bench/comparison/report.py
EXTRA_DIST += contrib/bench/comparison/rows.py
EXTRA_DIST += contrib/bench/comparison/sweep.py
EXTRA_DIST += contrib/bench/comparison/twins.c
EXTRA_DIST += contrib/bench/comparison/twins.py
EXTRA_DIST += contrib/bench/comparison/verbs.py
EXTRA_DIST += contrib/check
EXTRA_DIST += contrib/demo
EXTRA_DIST += contrib/gpu-bundle
EXTRA_DIST += contrib/lab
EXTRA_DIST += contrib/packages.sh

bin_PROGRAMS += bin/transom-bench
bin_transom_bench_SOURCES = contrib/bench/applications.c
bin_transom_bench_SOURCES += contrib/bench/atomics.c
bin_transom_bench_SOURCES += contrib/bench/bench.h
bin_transom_bench_SOURCES += contrib/bench/collectives.c
bin_transom_bench_SOURCES += contrib/bench/floors.c
bin_transom_bench_SOURCES += contrib/bench/gpu.c
bin_transom_bench_SOURCES += contrib/bench/main.c
bin_transom_bench_SOURCES += contrib/bench/measure.c
bin_transom_bench_SOURCES += contrib/bench/report.c
bin_transom_bench_SOURCES += contrib/bench/rma.c
bin_transom_bench_SOURCES += contrib/bench/table.c
bin_transom_bench_CFLAGS = -O2 -g $(common_flags) $(CALL_FLAGS)
# Libtool would put a script in the build tree, or relink on install. With these two run paths one
# binary serves both places, and an installation can be moved.
bin_transom_bench_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../.libs' \
	-Wl,-rpath,'$$ORIGIN'/"$$(realpath -sm --relative-to='$(bindir)' '$(libdir)')"
bin_transom_bench_LINK = $(CC) $(bin_transom_bench_CFLAGS) $(CFLAGS) $(bin_transom_bench_LDFLAGS) \
	$(LDFLAGS) -o $@
bin_transom_bench_LDADD = -L.libs $(transom_libs) -ldl $(bench_mpi_libs)
bin_transom_bench_DEPENDENCIES = libtransom.la
if !SHARED
bench_mpi_libs = $(MPI_LIBS)
endif

if HAVE_VERBS
noinst_PROGRAMS += bin/transom-bench-leases
bin_transom_bench_leases_SOURCES = contrib/bench/leases.cpp
bin_transom_bench_leases_LDADD = libinternal.la $(internal_libs)
endif

check_PROGRAMS += contrib/settings-manual
contrib_settings_manual_SOURCES = contrib/settings_manual.cpp
contrib_settings_manual_LDADD = libinternal.la $(internal_libs)
