# GPU memory; `make cuda-tests` builds cuda_test and all that it runs. It starts jobs on the double
# of the driver (see double/controls.h), and on a real GPU if there is one.
# gpudirect_test needs nothing: it has the doubles of the driver and of verbs.
EXTRA_DIST += tests/cuda/bundle_test.sh tests/cuda/nvcc_test.sh tests/cuda/run_bundle.sh
EXTRA_DIST += tests/cuda/runtime/cuda_runtime.h

.PHONY: cuda-tests
if HAVE_CUDA
TESTS += tests/cuda/cuda_test
cuda_double = tests/cuda/double/libcuda.so.1
cuda_programs = $(cuda_double) tests/cuda/scenario tests/cuda/bench tests/cuda/jacobi_on_double
cuda_programs += tests/cuda/cuda_test
check_PROGRAMS += $(cuda_programs)

cuda-tests: $(cuda_programs) $(cuda_example) tests/support/launch bin/transom-info

tests_cuda_cuda_test_SOURCES = \
	tests/cuda/any_driver_test.cpp \
	tests/cuda/double_test.cpp \
	tests/cuda/gpu_job.h \
	tests/cuda/network_test.cpp
tests_cuda_cuda_test_LDADD = $(job_libs)

# Libtool makes no shared library that is not installed.
shared_for_tests = $(CC) $(AM_CFLAGS) $(CFLAGS) -shared $(LDFLAGS) -o $@

tests_cuda_double_libcuda_so_1_SOURCES = \
	tests/cuda/double/controls.h \
	tests/cuda/double/devices.c \
	tests/cuda/double/ipc.c \
	tests/cuda/double/memory.c \
	tests/cuda/double/modules.c \
	tests/cuda/double/ptx.h \
	tests/cuda/double/ptx_parser.c \
	tests/cuda/double/ptx_threads.c \
	tests/cuda/double/rules.c \
	tests/cuda/double/state.h \
	tests/cuda/double/streams.c \
	tests/cuda/double/views.c \
	tests/cuda/double/virtual_memory.c
tests_cuda_double_libcuda_so_1_CFLAGS = $(AM_CFLAGS) -fPIC
tests_cuda_double_libcuda_so_1_LINK = $(shared_for_tests) -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic

tests_cuda_scenario_SOURCES = \
	tests/cuda/programs/beside.c \
	tests/cuda/programs/collectives.c \
	tests/cuda/programs/costs.c \
	tests/cuda/programs/data.c \
	tests/cuda/programs/driver.c \
	tests/cuda/programs/gpu.h \
	tests/cuda/programs/gpudirect.c \
	tests/cuda/programs/heap.c \
	tests/cuda/programs/main.c \
	tests/cuda/programs/on_double.c \
	tests/cuda/programs/ordering.c \
	tests/cuda/programs/reductions.c \
	tests/cuda/programs/refusals.c \
	tests/cuda/programs/setup.c \
	tests/cuda/programs/transfers.c \
	tests/cuda/programs/waiting.c
nodist_EXTRA_tests_cuda_scenario_SOURCES = cxx.cpp
tests_cuda_scenario_LDADD = $(launched_libs)

# transom-bench for the tests' launcher.
tests_cuda_bench_SOURCES =
nodist_EXTRA_tests_cuda_bench_SOURCES = cxx.cpp
tests_cuda_bench_LDADD = $(bin_transom_bench_OBJECTS) $(launched_libs)

tests_cuda_jacobi_on_double_SOURCES =
nodist_EXTRA_tests_cuda_jacobi_on_double_SOURCES = cxx.cpp
tests_cuda_jacobi_on_double_LDADD = tests/cuda/jacobi_on_double.o $(launched_libs) $(cuda_double)
tests/cuda/jacobi_on_double.o: examples/jacobi.cu tests/cuda/runtime/cuda_runtime.h
	$(AM_V_CXX)$(MKDIR_P) $(@D) && \
	$(CXX) -I$(srcdir)/tests/cuda/runtime $(AM_CPPFLAGS) -std=c++17 -O1 $(common_flags) \
	  -x c++ -c $(srcdir)/examples/jacobi.cu -o $@
CLEANFILES += tests/cuda/jacobi_on_double.o

# What only contrib/gpu-bundle carries, and its test.
cuda_programs += tests/cuda/probe/probe tests/cuda/compare/compare
if !SANITIZED
TESTS += tests/cuda/bundle_test.sh
endif
list-gpu-bundle:
	@echo $(cuda_programs) $(cuda_example) tests/support/launch bin/transom-info

tests_cuda_probe_probe_SOURCES = \
	tests/cuda/probe/blocking.c \
	tests/cuda/probe/calls.c \
	tests/cuda/probe/capture.c \
	tests/cuda/probe/copies.c \
	tests/cuda/probe/driver.c \
	tests/cuda/probe/endings.c \
	tests/cuda/probe/heap.c \
	tests/cuda/probe/kernels.c \
	tests/cuda/probe/main.c \
	tests/cuda/probe/peer.c \
	tests/cuda/probe/probe.h \
	tests/cuda/probe/queries.c \
	tests/cuda/probe/sharing.c \
	tests/cuda/probe/stream_words.c
tests_cuda_probe_probe_LDADD = -ldl

tests_cuda_compare_compare_SOURCES = \
	tests/cuda/compare/compare.h \
	tests/cuda/compare/main.c \
	tests/cuda/compare/nvshmem.c \
	tests/cuda/compare/operations.c \
	tests/cuda/compare/table.c
nodist_EXTRA_tests_cuda_compare_compare_SOURCES = cxx.cpp
tests_cuda_compare_compare_LDADD = contrib/bench/bin_transom_bench-collectives.$(OBJEXT) \
	contrib/bench/bin_transom_bench-gpu.$(OBJEXT) contrib/bench/bin_transom_bench-measure.$(OBJEXT) \
	$(launched_libs)

if HAVE_NVCC
if !SANITIZED
cuda_example = tests/cuda/jacobi
check_PROGRAMS += tests/cuda/jacobi
tests_cuda_jacobi_SOURCES =
nodist_EXTRA_tests_cuda_jacobi_SOURCES = cxx.cpp
tests_cuda_jacobi_LDADD = tests/cuda/jacobi.o $(launched_libs) -lcudart_static -lrt
tests_cuda_jacobi_LDFLAGS = $(AM_LDFLAGS) -L"$$(dirname $(NVCC))/../lib64"
tests/cuda/jacobi.o: examples/jacobi.cu
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(NVCC) $(NVCCFLAGS) -I$(srcdir)/include -c $(srcdir)/examples/jacobi.cu -o $@
CLEANFILES += tests/cuda/jacobi.o
endif
endif

if HAVE_VERBS
cuda_programs += tests/cuda/double/gpudirect.so
tests_cuda_double_gpudirect_so_SOURCES = tests/cuda/double/gpudirect.c
tests_cuda_double_gpudirect_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_cuda_double_gpudirect_so_LINK = $(shared_for_tests)
tests_cuda_double_gpudirect_so_LDADD = $(cuda_double) -ldl

check_PROGRAMS += tests/cuda/gpudirect_test
TESTS += tests/cuda/gpudirect_test
tests_cuda_gpudirect_test_SOURCES = tests/cuda/gpudirect_test.cpp tests/transport/on_double.cpp
tests_cuda_gpudirect_test_LDADD = $(harness) tests/double/libdouble.a $(cuda_double) \
	$(internal_libs_but_verbs) $(GTEST_LIBS)
# The old kind of run path comes before LD_LIBRARY_PATH, where a real driver may be.
tests_cuda_gpudirect_test_LDFLAGS = $(AM_LDFLAGS) -Wl,--disable-new-dtags -Wl,-rpath,'$$ORIGIN/double'
endif
endif
