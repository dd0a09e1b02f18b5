internal_sources += src/debug/call_stack.cpp
internal_sources += src/debug/call_stack.h
internal_sources += src/debug/debugger.cpp
internal_sources += src/debug/debugger.h
internal_sources += src/debug/memory_checker.cpp
internal_sources += src/debug/memory_checker.h
internal_sources += src/debug/source_lines.cpp
internal_sources += src/debug/source_lines.h
