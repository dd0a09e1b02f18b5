internal_sources += src/collective/operation.h
