# With their folders, so that the links between them hold.
nobase_dist_doc_DATA = README.md
nobase_dist_doc_DATA += CHANGELOG.md
nobase_dist_doc_DATA += docs/architecture.md
nobase_dist_doc_DATA += docs/batching.md
nobase_dist_doc_DATA += docs/benchmarks.md
nobase_dist_doc_DATA += docs/checking.md
nobase_dist_doc_DATA += docs/cluster.md
nobase_dist_doc_DATA += docs/collectives.md
nobase_dist_doc_DATA += docs/conformance.md
nobase_dist_doc_DATA += docs/contributing.md
nobase_dist_doc_DATA += docs/cuda.md
nobase_dist_doc_DATA += docs/cxx.md
nobase_dist_doc_DATA += docs/debugging.md
nobase_dist_doc_DATA += docs/extensions.md
nobase_dist_doc_DATA += docs/faults.md
nobase_dist_doc_DATA += docs/fortran.md
nobase_dist_doc_DATA += docs/installing.md
nobase_dist_doc_DATA += docs/memory.md
nobase_dist_doc_DATA += docs/mpi.md
nobase_dist_doc_DATA += docs/performance.md
nobase_dist_doc_DATA += docs/registration.md
nobase_dist_doc_DATA += docs/scale.md
nobase_dist_doc_DATA += docs/security.md
nobase_dist_doc_DATA += docs/settings.md
nobase_dist_doc_DATA += docs/slurm.md
nobase_dist_doc_DATA += docs/tutorial.md
nobase_dist_doc_DATA += docs/plots/shm.svg
nobase_dist_doc_DATA += docs/plots/tcp.svg

dist_man1_MANS = docs/man/transom-bench.1 docs/man/transom-info.1
dist_man3_MANS = docs/man/shmemx_buffer_register.3 docs/man/shmemx_buffer_release.3
dist_man3_MANS += docs/man/shmemx_ctx_set_deadline.3 docs/man/shmemx_ctx_take_error.3
dist_man3_MANS += docs/man/shmemx_pe_cut_off.3 docs/man/shmemx_query_counter.3
dist_man3_MANS += docs/man/shmemx_query_failed_pes.3 docs/man/shmemx_query_grant.3
dist_man3_MANS += docs/man/shmemx_complexld.3 docs/man/shmemx_query_generation.3
dist_man3_MANS += docs/man/shmemx_queue_create.3 docs/man/shmemx_queue_destroy.3
dist_man3_MANS += docs/man/shmemx_queue_drain.3 docs/man/shmemx_queue_push.3
dist_man3_MANS += docs/man/shmemx_req_test.3 docs/man/shmemx_req_wait.3
dist_man3_MANS += docs/man/shmemx_init_with_comm.3 docs/man/shmemx_short_waits.3
dist_man7_MANS = docs/man/transom.7

# These pages are kept in the source, so that a release needs no generator.
settings-manual: contrib/settings-manual$(EXEEXT)
	for page in docs/settings.md docs/man/transom.7; do \
	  contrib/settings-manual $(srcdir)/$$page >page.tmp && mv page.tmp $(srcdir)/$$page || exit; \
	done
