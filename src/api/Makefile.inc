internal_sources += src/api/collectives.cpp
internal_sources += src/api/collectives.h
internal_sources += src/api/groups.cpp
internal_sources += src/api/groups.h
internal_sources += src/api/sync.cpp
internal_sources += src/api/team.cpp
