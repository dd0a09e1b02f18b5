internal_sources += src/topology/affinity.cpp
internal_sources += src/topology/system_files.cpp
internal_sources += src/topology/system_files.h
internal_sources += src/topology/topology.cpp
internal_sources += src/topology/topology.h
