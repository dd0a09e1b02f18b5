internal_sources += src/memory/allocator.h
internal_sources += src/memory/arena.h
internal_sources += src/memory/limits.h
internal_sources += src/memory/segment.cpp
internal_sources += src/memory/segment.h
internal_sources += src/memory/static_data.h
