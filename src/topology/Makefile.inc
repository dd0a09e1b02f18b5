internal_sources += src/topology/topology.h
