glue_sources += mpi-glue/exits.cpp
glue_sources += mpi-glue/init_with_comm.cpp
glue_sources += mpi-glue/mpi_bootstrap.cpp
glue_sources += mpi-glue/mpi_bootstrap.h
glue_sources += mpi-glue/mpi_lifetime.cpp
glue_sources += mpi-glue/mpi_lifetime.h
glue_sources += mpi-glue/next_definition.h
