# `make fuzz` builds tests/fuzz/frames with Clang and gives it a short seeded run. For a long one:
#   tests/fuzz/frames -max_total_time=3600 CORPUS_DIRECTORY
# Only the code under test is compiled again; the rest comes from a build without sanitizers.
FUZZ_CXX = clang++
fuzzed_sources = \
	$(srcdir)/src/base/blocks.cpp \
	$(srcdir)/src/memory/segment.cpp \
	$(srcdir)/src/protocol/awaited_replies.cpp \
	$(srcdir)/src/protocol/batch.cpp \
	$(srcdir)/src/protocol/batch_memory.cpp \
	$(srcdir)/src/protocol/executor.cpp \
	$(srcdir)/src/protocol/frame_reader.cpp \
	$(srcdir)/src/protocol/mailbox.cpp \
	$(srcdir)/src/protocol/message_stream.cpp \
	$(srcdir)/src/protocol/send_buffer.cpp \
	$(srcdir)/src/protocol/peer.cpp \
	$(srcdir)/src/protocol/rendezvous_origin.cpp \
	$(srcdir)/src/protocol/rendezvous_target.cpp \
	$(srcdir)/src/protocol/staging.cpp \
	$(srcdir)/src/protocol/word_requests.cpp \
	$(srcdir)/tests/fuzz/frames_fuzzer.cpp \
	$(srcdir)/tests/fuzz/victim.cpp

EXTRA_DIST += tests/fuzz/frames_fuzzer.cpp
CLEANFILES += tests/fuzz/frames

tests/fuzz/frames: $(fuzzed_sources) tests/fuzz/victim.h libinternal.la
	@$(MKDIR_P) tests/fuzz
	$(AM_V_GEN)printf '#include "%s"\n' $(fuzzed_sources) | \
	$(FUZZ_CXX) -std=c++20 -O1 -g1 -pthread $(WARNING_FLAGS) -D_GLIBCXX_ASSERTIONS \
		-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-I$(srcdir)/src -I$(srcdir)/tests -o $@ -xc++ - -xnone \
		.libs/libinternal.a $(internal_libs)

.PHONY: fuzz
fuzz: tests/fuzz/frames
	tests/fuzz/frames -seed=1 -runs=30000 -max_len=512 -verbosity=0 -print_funcs=0 -print_final_stats=1
