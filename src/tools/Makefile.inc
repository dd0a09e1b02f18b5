# The wrappers exist twice: bin/ works on the build tree, and src/tools/ is what gets installed.
# They have every name that Open MPI gives its own, or a makefile would get those in silence.
wrappers = bin/oshcc bin/oshc++ bin/oshcxx bin/oshCC bin/oshfort bin/oshrun
wrappers += bin/shmemcc bin/shmemc++ bin/shmemcxx bin/shmemCC bin/shmemfort bin/shmemrun
installed_wrappers = $(wrappers:bin/%=src/tools/%)
wrapper_pages = docs/man/oshcc.1 docs/man/oshc++.1 docs/man/oshcxx.1 docs/man/oshCC.1
wrapper_pages += docs/man/oshfort.1 docs/man/oshrun.1
noinst_SCRIPTS += $(wrappers)
CLEANFILES += $(wrappers) $(installed_wrappers)
wrapper_templates = src/tools/no_fortran.in src/tools/oshcc.in src/tools/oshrun.in
EXTRA_DIST += $(wrapper_templates)

$(wrappers) $(installed_wrappers): $(wrapper_templates) Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	case $(@D) in \
	  bin) include='$(abs_srcdir)/include' lib=../.libs ;; \
	  *) include=$$(realpath -sm --relative-to='$(bindir)' '$(includedir)') \
	     lib=$$(realpath -sm --relative-to='$(bindir)' '$(libdir)') ;; \
	esac && \
	flags='-pthread $(CALL_FLAGS) $(SANITIZER_FLAGS)' mpi_flags='$(MPI_CPPFLAGS)' mpi_libs='$(MPI_LIBS)' && \
	case $(@F) in \
	  *cc) template=oshcc compiler='$(CC)' variable=SHMEM_CC ;; \
	  *c++ | *cxx | *CC) template=oshcc compiler='$(CXX)' variable=SHMEM_CXX ;; \
	  *fort) template=oshcc compiler='$(FC)' variable=SHMEM_FC flags='$(FORTRAN_FLAGS)' \
	      mpi_flags='$(MPI_FCFLAGS)' mpi_libs='$(MPI_FCLIBS) $(MPI_LIBS)'; \
	    test $(@D) != bin || include=../src/fortran; \
	    test -z '$(FORTRAN_MISSING)' || template=no_fortran ;; \
	  *run) template=oshrun ;; \
	esac && \
	sed -e "s|[@]INCLUDEDIR@|$$include|" -e "s|[@]LIBDIR@|$$lib|" \
	    -e "s|[@]COMPILER@|$$compiler|" -e "s|[@]COMPILER_VARIABLE@|$$variable|" \
	    -e 's|[@]LIBS@|$(transom_libs)|' -e "s|[@]FLAGS@|$$flags|" \
	    -e "s|[@]MPI_FLAGS@|$$mpi_flags|" -e "s|[@]MPI_LIBS@|$$mpi_libs|" \
	    -e 's|[@]FORTRAN_MISSING@|$(FORTRAN_MISSING)|' \
	    -e 's|[@]MPIRUN@|$(MPIRUN)|' -e 's|[@]MPI_NAME@|$(MPI_NAME)|' \
	    -e 's|[@]VERSION@|$(VERSION)|' $(srcdir)/src/tools/$$template.in >$@.tmp && \
	chmod +x $@.tmp && mv $@.tmp $@

# The tests link these too, and run them on the double.
noinst_LTLIBRARIES += libtrials.la
libtrials_la_SOURCES = src/tools/bare_pe.cpp
libtrials_la_SOURCES += src/tools/bare_pe.h
libtrials_la_SOURCES += src/tools/check_plan.cpp
libtrials_la_SOURCES += src/tools/check_plan.h
libtrials_la_SOURCES += src/tools/features.cpp
libtrials_la_SOURCES += src/tools/features.h
libtrials_la_SOURCES += src/tools/message_trials.cpp
libtrials_la_SOURCES += src/tools/rdma_end.cpp
libtrials_la_SOURCES += src/tools/rdma_end.h
libtrials_la_SOURCES += src/tools/rdma_trials.cpp
libtrials_la_SOURCES += src/tools/rendezvous_trials.cpp
libtrials_la_SOURCES += src/tools/timing.h
libtrials_la_SOURCES += src/tools/trial.cpp
libtrials_la_SOURCES += src/tools/trial.h
libtrials_la_SOURCES += src/tools/trials.h

bin_PROGRAMS += bin/transom-info
bin_transom_info_SOURCES = src/tools/ask.cpp
bin_transom_info_SOURCES += src/tools/ask.h
bin_transom_info_SOURCES += src/tools/check_report.cpp
bin_transom_info_SOURCES += src/tools/check_report.h
bin_transom_info_SOURCES += src/tools/cluster_check.cpp
bin_transom_info_SOURCES += src/tools/cluster_check.h
bin_transom_info_SOURCES += src/tools/host_check.cpp
bin_transom_info_SOURCES += src/tools/host_check.h
bin_transom_info_SOURCES += src/tools/launcher_watch.cpp
bin_transom_info_SOURCES += src/tools/launcher_watch.h
bin_transom_info_SOURCES += src/tools/pair_check.cpp
bin_transom_info_SOURCES += src/tools/pair_check.h
bin_transom_info_SOURCES += src/tools/pair_rounds.cpp
bin_transom_info_SOURCES += src/tools/pair_rounds.h
bin_transom_info_SOURCES += src/tools/transom_info.cpp
bin_transom_info_LDADD = libtrials.la libglue.la libinternal.la $(internal_libs) $(MPI_LIBS)
bin_transom_info_LDFLAGS =
