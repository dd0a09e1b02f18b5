include_HEADERS = include/pshmem.h include/shmem.h include/shmemx.h include/shmemx.hpp \
	include/shmemx_mpi.h

mppincludedir = $(includedir)/mpp
mppinclude_HEADERS = include/mpp/pshmem.h include/mpp/shmem.h include/mpp/shmemx.h

transomincludedir = $(includedir)/transom
transominclude_HEADERS = include/transom/elements.h include/transom/functions.h \
	include/transom/generics.h include/transom/nonblocking.h \
	include/transom/nonblocking_templates.h include/transom/overloads.h \
	include/transom/shmem4py.h include/transom/templates.h
transominclude_HEADERS += include/transom/failure.hpp include/transom/handles.hpp \
	include/transom/lengths.hpp include/transom/queue.hpp include/transom/spans.hpp \
	include/transom/vector.hpp
