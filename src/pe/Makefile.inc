internal_sources += src/pe/local_pe.cpp
internal_sources += src/pe/local_pe.h
internal_sources += src/pe/local_pe_gpu.cpp
internal_sources += src/pe/parts.h
