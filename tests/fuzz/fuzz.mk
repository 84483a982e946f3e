# SPDX-License-Identifier: GPL-2.0-only
# The rules of make fuzz, and of the program that replays its inputs.
FUZZ_SOURCES := $(filter-out %/engine.c %/replay.c,$(wildcard tests/fuzz/*.c))
FUZZED := $(filter-out $(PPROF).o,$(SANITIZED:$(BUILD)/asan/%=$(BUILD)/fuzz/%)) \
	$(patsubst %.c,$(BUILD)/fuzz/%.o,$(FUZZ_SOURCES) tests/fuzz/engine.c)
REPLAYED := $(patsubst %.c,$(BUILD)/asan/%.o,$(FUZZ_SOURCES) tests/fuzz/replay.c)

# clang's check of pointers objects to NULL + 0, the end of an empty array. gcc's does not.
$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	clang $(BLIP_CPPFLAGS) $(BLIP_CFLAGS) -w $(SANITIZE) -gline-tables-only \
		-fno-sanitize=pointer-overflow -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(BUILD)/fuzzer: $(FUZZED) $(PPROF).o
	clang $(SANITIZE) -fsanitize=fuzzer -fuse-ld=lld -o $@ $^ $(BLIP_LIBS)

# The same targets without libFuzzer, on the library of the unit tests.
$(BUILD)/replay: $(REPLAYED) $(BUILD)/asan/libblip.a
	$(CC) $(SANITIZE) -o $@ $^ $(BLIP_LIBS)

.PHONY: fuzz
fuzz:
	@scripts/deps deep
	@$(QUICK_MAKE) $(BUILD)/fuzzer $(BUILD)/replay
	@PYTHONPATH=tests:scripts /usr/bin/python3 -m fuzz $(FUZZ_TARGETS) \
		$(FUZZ_SECONDS:%=--seconds %) $(FUZZ_RUNS:%=--runs %)

-include $(FUZZED:.o=.d) $(REPLAYED:.o=.d)
