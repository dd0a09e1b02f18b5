internal_sources += src/core/team.h
