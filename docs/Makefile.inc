EXTRA_DIST += docs

dist_man1_MANS = docs/man/oshc++.1 docs/man/oshcc.1 docs/man/oshrun.1
dist_man1_MANS += docs/man/transom-bench.1 docs/man/transom-info.1
dist_man3_MANS = docs/man/shmemx_buffer_register.3 docs/man/shmemx_buffer_release.3
dist_man3_MANS += docs/man/shmemx_ctx_set_deadline.3 docs/man/shmemx_ctx_take_error.3
dist_man3_MANS += docs/man/shmemx_pe_cut_off.3 docs/man/shmemx_query_counter.3
dist_man3_MANS += docs/man/shmemx_query_failed_pes.3 docs/man/shmemx_query_grant.3
dist_man7_MANS = docs/man/transom.7

# These pages are kept in the source, so that a release needs no generator.
settings-manual: src/tools/settings-manual$(EXEEXT)
	for page in docs/settings.md docs/man/transom.7; do \
	  src/tools/settings-manual $(srcdir)/$$page >page.tmp && mv page.tmp $(srcdir)/$$page || exit; \
	done
