# The programs of ./run. Their objects call the checker at each access, so Automake's cannot serve.
here = $(top)/tests/memory-model
programs = queues mapped engine lock
flags = -std=c++20 -O1 -Wall -Wextra -Werror -MMD -MP -I$(top)/src -I$(top)/include -I$(top)/tests
watched = -g -gdwarf-4 -fsanitize=thread -femulated-tls -ffunction-sections \
	-include $(here)/doubles/portable_cpu.h
# Two operations that the optimiser has merged could not be weakened apart.
watched += -mllvm -simplifycfg-hoist-common=false -mllvm -simplifycfg-sink-common=false \
	-mllvm -enable-tail-merge=false

all: $(programs)
queues: src/collective/call_log.o src/protocol/batch.o src/protocol/batch_memory.o \
	src/protocol/inbox.o
mapped: src/api/ordering.o src/api/signals.o src/memory/host_ranges.o \
	src/memory/private_globals.o src/runtime/wait_set.o
engine: src/progress/background.o src/progress/engine.o src/progress/hand_over.o \
	src/progress/poller.o src/progress/wait.o
lock: src/base/atomic.o src/progress/background.o src/progress/wait.o src/runtime/lock.o
src/runtime/lock.o: flags := -I$(here)/doubles $(flags)

# The routes that no scenario takes are left unresolved. Fixed addresses let check.py name them.
$(programs): %: tests/memory-model/%.o tests/memory-model/main.o src/base/text.o checker.so
	clang++ -no-pie $^ -Wl,-rpath,'$$ORIGIN',--gc-sections,--unresolved-symbols=ignore-all \
		-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=memcmp,--wrap=bcmp -o $@

# As a library, the checker shares no inline function with the code that it watches.
checker.so: checker/checker.o checker/hooks.o
	clang++ -shared $^ -Wl,--version-script=$(here)/checker/exports.map -o $@

checker/%.o: $(here)/checker/%.cpp
	@mkdir -p $(@D)
	clang++ $(flags) -fPIC -c $< -o $@

vpath %.cpp $(top)
%.o: %.cpp $(here)/build.mk
	@mkdir -p $(@D)
	clang++ $(flags) $(watched) -c $< -o $@

.SECONDARY:
-include $(shell find . -name '*.d')
