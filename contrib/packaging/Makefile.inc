# What lets build systems and module systems find an installation.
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
EXTRA_DIST += $(packaging_templates) contrib/packaging/debian contrib/packaging/spack_repo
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

# Files whose names another OpenSHMEM in the same prefix has too.
shared_names = $(srcdir)/contrib/packaging/shared-names
EXTRA_DIST += contrib/packaging/shared-names $(wrapper_pages)
noinst_SCRIPTS += $(installed_wrappers)
wrapper_names = $(installed_wrappers:src/tools/%=%)
wrapper_pagedir = $(mandir)/man1
header_sources = $(include_HEADERS:%=$(srcdir)/%)
mpp_header_sources = $(mppinclude_HEADERS:%=$(srcdir)/%)

# Named here as targets, these would lose the recipes that Automake gives them.
installs_with_headers = install-am install-includeHEADERS install-mppincludeHEADERS \
	install-fortranmoduleDATA
$(installs_with_headers): check-header-names
check-header-names:
	@$(shared_names) check-headers '$(DESTDIR)$(includedir)' $(header_sources) $(fortranmodule_DATA)
	@$(shared_names) check-headers '$(DESTDIR)$(mppincludedir)' $(mpp_header_sources)

uninstall-includeHEADERS:
	$(shared_names) remove-headers '$(DESTDIR)$(includedir)' $(header_sources)

uninstall-mppincludeHEADERS:
	$(shared_names) remove-headers '$(DESTDIR)$(mppincludedir)' $(mpp_header_sources)

uninstall-fortranmoduleDATA:
	$(shared_names) remove-headers '$(DESTDIR)$(includedir)' $(fortranmodule_DATA)

install-exec-hook: $(installed_wrappers)
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(DESTDIR)$(wrapper_pagedir)'
	for name in $(wrapper_names); do \
	  $(INSTALL_SCRIPT) src/tools/$$name '$(DESTDIR)$(bindir)'/transom-$$name || exit; \
	done
	for page in $(wrapper_pages); do \
	  sed 's,^\.so man1/,&transom-,' $(srcdir)/$$page | \
	    $(INSTALL_DATA) /dev/stdin '$(DESTDIR)$(wrapper_pagedir)'/transom-$${page##*/} || exit; \
	done
	$(shared_names) add-commands '$(DESTDIR)$(bindir)' '$(DESTDIR)$(wrapper_pagedir)' $(wrapper_names)
	test $(enable_link_names) = no || $(shared_names) add-libraries '$(DESTDIR)$(libdir)' $(enable_link_names)

uninstall-hook:
	$(shared_names) remove-commands '$(DESTDIR)$(bindir)' '$(DESTDIR)$(wrapper_pagedir)' $(wrapper_names)
	$(shared_names) remove-libraries '$(DESTDIR)$(libdir)'
