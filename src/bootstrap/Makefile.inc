internal_sources += src/bootstrap/agreement.cpp
internal_sources += src/bootstrap/agreement.h
internal_sources += src/bootstrap/alone.h
internal_sources += src/bootstrap/bootstrap.cpp
internal_sources += src/bootstrap/bootstrap.h
