BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
KDIR ?= /lib/modules/$(shell uname -r)/build

PACKAGES := glib-2.0 libdw libelf capstone liburing libzstd libxxhash jansson inih liblzma zlib \
	libprotobuf-c libbpf
BLIP_CPPFLAGS = -D_GNU_SOURCE -Iinclude -Iuser -isystem $(BUILD)/generated \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
BLIP_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wno-unused-parameter -Wno-missing-field-initializers
BLIP_LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lpfm -lm -pthread
QUICK_MAKE = $(MAKE) -s --no-print-directory -j$(shell nproc)
PYTEST := /usr/bin/python3 -m pytest -q --dist loadscope --maxprocesses 16
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

SOURCES := $(sort $(shell find user -name '*.c' -not -path 'user/itt/*'))
PPROF := $(BUILD)/generated/pprof.pb-c
OBJECTS := $(PPROF).o $(SOURCES:%.c=$(BUILD)/obj/%.o)
SANITIZED := $(PPROF).o $(patsubst %.c,$(BUILD)/asan/%.o,\
	$(filter-out user/cli/main.c user/cli/allocator.c,$(SOURCES)) $(wildcard tests/unit/support/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

.PHONY: all user kmod unit-tests demo check test test-deep lint bench clean FORCE
.SECONDARY:

all: user $(if $(wildcard $(KDIR)/Makefile),kmod)

# Everything but the module. Guests get blip and each $(BUILD)/*.so.
user: $(BUILD)/blip $(BUILD)/libblip-itt.so

$(BUILD)/blip: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(BLIP_LIBS)

# Profiled programs load this one, so it takes nothing but libc.
$(BUILD)/libblip-itt.so: $(wildcard user/itt/*) include/blip/blip.h
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Iinclude $(CPPFLAGS) $(BLIP_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC \
		-fvisibility=hidden -Wl,-z,defs,-z,nodelete -o $@ $(filter %.c,$^)

$(BUILD)/deps.checked: scripts/deps
	@scripts/deps --check build
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/deps.checked
	@mkdir -p $(@D)
	$(CC) $(BLIP_CPPFLAGS) $(CPPFLAGS) $(BLIP_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BLIP_CPPFLAGS) $(BLIP_CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

# What objects need besides headers, however they are built: the files that they embed, and pprof's types.
objects_of = $(foreach build,obj asan fuzz,$(BUILD)/$(build)/user/$(1).o)
$(call objects_of,preset/builtin_presets): $(wildcard user/preset/*.ini)
$(call objects_of,event/vendor_table): $(wildcard user/event/tables/*)
$(call objects_of,output/html/document): $(wildcard user/output/html/web/*)
$(call objects_of,output/export/pprof): $(PPROF).c

$(PPROF).c: user/output/export/pprof.proto | $(BUILD)/deps.checked
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF).o: $(PPROF).c
	$(CC) $(BLIP_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/asan/libblip.a: $(SANITIZED)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/asan/tests/unit/%.o $(BUILD)/asan/libblip.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(BLIP_LIBS) -lcmocka

# The x86 driver's tests run its files in user space, with register models in place of its hw.h.
X86_SIM := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/x86/*.c scripts/blipvm/pmu/*.c) \
	$(filter-out %/pebs_hooks.c %/kvm.c,$(wildcard kmod/source/x86/*.c)))
X86_CPPFLAGS := -Itests/x86/include -Itests/x86 -Ikmod -Iscripts/blipvm
$(X86_SIM): BLIP_CPPFLAGS += $(X86_CPPFLAGS)
$(BUILD)/asan/tests/unit/x86_%.o: BLIP_CPPFLAGS += $(X86_CPPFLAGS)

$(filter $(BUILD)/unit/x86_%,$(UNIT_TESTS)): $(BUILD)/unit/%: $(BUILD)/asan/tests/unit/%.o $(X86_SIM)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(BLIP_LIBS) -lcmocka

-include $(X86_SIM:.o=.d)

unit-tests: $(UNIT_TESTS)

# Writes captures with known contents for the tests.
$(BUILD)/forge: $(BUILD)/obj/tests/tools/forge.o \
		$(filter $(BUILD)/obj/user/base/% $(BUILD)/obj/user/capture/%,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(BLIP_LIBS)

# Stores a raw twin of each sample that -g unwinds, for the tests.
$(BUILD)/blip-twins: $(BUILD)/obj/tests/tools/twins.o $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(BLIP_LIBS) \
		-Wl,--wrap=live_unwinder_new,--wrap=live_unwinder_add_sample,--wrap=rule_client_find

# kbuild writes beside its sources, so it gets a tree of links to them.
KMOD_SOURCES := $(shell find $(wildcard kmod include tests) -name '*.[chS]' -o -name 'Kbuild*' | \
	grep -vE '^tests/(unit/[^/]*$$|programs/)' | sort)
KMOD_TREE := $(BUILD)/kmod

kmod: $(BUILD)/blip.ko

$(BUILD)/kmod.inputs: FORCE
	@test -e $(KDIR)/Makefile || { echo "no kernel headers in $(KDIR); install them," \
		"or name their directory with KDIR=" >&2; exit 1; }
	@mkdir -p $(@D)
	@echo $(realpath $(KDIR)) $(MAKEOVERRIDES) >$@.new
	@cmp -s $@.new $@ || { $(RM) -r $(KMOD_TREE) && cp $@.new $@; }

$(BUILD)/blip.ko: $(KMOD_SOURCES) $(BUILD)/kmod.inputs
	@mkdir -p $(KMOD_TREE)
	@find $(KMOD_TREE) -type l -delete
	@cp -rs $(addprefix $(CURDIR)/,kmod include tests) $(KMOD_TREE)
	$(MAKE) -C $(KDIR) M=$(abspath $(KMOD_TREE))/kmod modules
	cp $(KMOD_TREE)/kmod/blip.ko $@

demo:
	@scripts/deps demo
	@$(QUICK_MAKE) user
	@scripts/demo $(BUILD)

# These tests spend a third of their time waiting, which one more worker fills.
check:
	@scripts/deps --check check
	@$(QUICK_MAKE) user unit-tests
	@$(PYTEST) -n $$(($$(nproc) + 1)) -m "not deep and not full" tests/cli tests/unit

test test-deep:
	@scripts/deps $(if $(filter test-deep,$@),deep,test)
	@$(QUICK_MAKE) user unit-tests
	@$(PYTEST) -n auto $(if $(filter test-deep,$@),-m deep)

lint:
	@scripts/deps lint
	@scripts/lint

bench:
	@scripts/deps bench
	@scripts/bench

include packaging/install.mk
include tests/fuzz/fuzz.mk

clean:
	$(RM) -r $(BUILD)

-include $(wildcard $(BUILD)/obj/tests/tools/*.d)
-include $(OBJECTS:.o=.d) $(SANITIZED:.o=.d) $(UNIT_TESTS:$(BUILD)/unit/%=$(BUILD)/asan/tests/unit/%.d)
