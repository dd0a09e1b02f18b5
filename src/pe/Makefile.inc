internal_sources += src/pe/local_pe.cpp
internal_sources += src/pe/local_pe.h
