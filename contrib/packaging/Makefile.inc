# What lets build systems and module systems find an installation.
bin_SCRIPTS += $(installed_wrappers)
man1_MANS = $(wrapper_pages)
EXTRA_DIST += $(wrapper_pages)
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = contrib/packaging/transom.pc
cmakedir = $(libdir)/cmake/Transom
cmake_DATA = contrib/packaging/TransomConfig.cmake contrib/packaging/TransomConfigVersion.cmake
modulefiledir = $(datadir)/modulefiles/transom
modulefile_DATA = contrib/packaging/$(VERSION)

packaging_templates = contrib/packaging/TransomConfig.cmake.in
packaging_templates += contrib/packaging/TransomConfigVersion.cmake.in
packaging_templates += contrib/packaging/modulefile.in
packaging_templates += contrib/packaging/transom.pc.in
EXTRA_DIST += $(packaging_templates)
CLEANFILES += $(pkgconfig_DATA) $(cmake_DATA) $(modulefile_DATA)

# Open MPI keeps a shmem.h of its own beside mpi.h. Where ours lies in a directory that the compiler
# searches anyway, -I cannot bring it forward, so MPI's moves back instead.
$(pkgconfig_DATA) $(cmake_DATA) $(modulefile_DATA): $(packaging_templates) Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	case $(@F) in $(VERSION)) template=modulefile ;; *) template=$(@F) ;; esac && \
	case '$(includedir)' in \
	  /usr/include | /usr/local/include) mpi_search=-idirafter ;; \
	  *) mpi_search=-isystem ;; \
	esac && \
	sed -e "s|[@]LIB_TO_INCLUDE@|$$(realpath -sm --relative-to='$(libdir)' '$(includedir)')|" \
	    -e 's|[@]PREFIX@|$(prefix)|' -e 's|[@]BINDIR@|$(bindir)|' -e 's|[@]LIBDIR@|$(libdir)|' \
	    -e 's|[@]MANDIR@|$(mandir)|' -e 's|[@]VERSION@|$(VERSION)|' \
	    -e 's|[@]FLAGS@|-pthread $(SANITIZER_FLAGS)|' -e 's|[@]CALL_FLAGS@|$(CALL_FLAGS)|' \
	    -e 's|[@]LIBS@|$(transom_libs)|' -e 's|[@]ARCHIVE_LIBS@|$(archive_libs)|' \
	    -e 's|[@]MPI_NAME@|$(MPI_NAME)|' -e 's|[@]MPI_LIBS@|$(MPI_LIBS)|' \
	    -e 's|[@]MPI_CPPFLAGS@|$(MPI_CPPFLAGS)|' -e "s|-isystem|$$mpi_search|g" \
	    -e "s|[@]LIB_TO_BIN@|$$(realpath -sm --relative-to='$(libdir)' '$(bindir)')|" \
	    $(srcdir)/contrib/packaging/$$template.in >$@.tmp && mv $@.tmp $@

if LINK_NAMES
link_names = libsma liboshmem

# Open MPI has a liboshmem too, so a file that is not one of these links is left alone.
install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && for name in $(link_names); do for kind in so a; do \
	  if test ! -e libtransom.$$kind || test "$$(readlink $$name.$$kind)" = libtransom.$$kind; then \
	    continue; \
	  fi; \
	  $(LN_S) libtransom.$$kind $$name.$$kind || { \
	    echo "$(libdir)/$$name.$$kind is another library's; choose another prefix, or leave out --enable-link-names" >&2; \
	    exit 1; }; \
	done; done

uninstall-hook:
	for name in $(link_names); do for kind in so a; do \
	  link='$(DESTDIR)$(libdir)'/$$name.$$kind; \
	  test "$$(readlink "$$link")" != libtransom.$$kind || rm "$$link"; \
	done; done
endif
