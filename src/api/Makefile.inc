internal_sources += src/api/collectives.h
