glue_sources += mpi-glue/mpi_bootstrap.cpp
glue_sources += mpi-glue/mpi_lifetime.cpp
glue_sources += mpi-glue/mpi_lifetime.h
