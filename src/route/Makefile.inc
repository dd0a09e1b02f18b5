internal_sources += src/route/context.h
internal_sources += src/route/directory.h
internal_sources += src/route/node.h
