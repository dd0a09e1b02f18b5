
if HAVE_VERBS
else
internal_sources += src/transport/no_verbs.cpp
endif
