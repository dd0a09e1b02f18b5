internal_sources += src/fortran/array.cpp
internal_sources += src/fortran/array.h
internal_sources += src/fortran/entry_points.cpp
internal_sources += src/fortran/entry_points.inc
internal_sources += src/fortran/transfers.cpp
internal_sources += src/fortran/transfers.h

# A compiled module serves only one compiler, so its source is installed for the others.
fortransourcedir = $(includedir)/transom
dist_fortransource_DATA = src/fortran/shmem.f90

if FORTRAN
fortranmoduledir = $(includedir)
fortranmodule_DATA = src/fortran/shmem.mod
endif
CLEANFILES += src/fortran/shmem.mod

# The module has no code. A compiler leaves the file's time alone if its content is unchanged.
src/fortran/shmem.mod: src/fortran/shmem.f90 Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cd $(@D) && \
	$(FC) $(FCFLAGS) -fsyntax-only '$(abs_srcdir)/src/fortran/shmem.f90' && touch $(@F)
