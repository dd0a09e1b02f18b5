internal_sources += src/bootstrap/bootstrap.cpp
internal_sources += src/bootstrap/bootstrap.h
