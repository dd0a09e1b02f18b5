EXTRA_DIST += examples/jacobi.cu
EXTRA_DIST += examples/key_value.c
EXTRA_DIST += examples/profiler.c
EXTRA_DIST += examples/put_get.c
EXTRA_DIST += examples/ring.c
