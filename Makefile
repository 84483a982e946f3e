BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

PACKAGES := glib-2.0 libdw libelf liburing libzstd libxxhash jansson liblzma
BLIP_CPPFLAGS = -D_GNU_SOURCE -Iinclude -Iuser \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
BLIP_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wno-unused-parameter -Wno-missing-field-initializers
BLIP_LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lpfm -lm -pthread
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

SOURCES := $(wildcard $(addprefix user/,base/*.c capture/*.c event/*.c record/*.c resolve/*.c \
	analyze/*.c output/*.c cli/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
SANITIZED := $(patsubst %.c,$(BUILD)/asan/%.o,$(filter-out user/cli/main.c,$(SOURCES)) \
	$(wildcard tests/unit/support/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

.PHONY: all unit-tests clean
.SECONDARY:

all: $(BUILD)/blip

$(BUILD)/blip: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(BLIP_LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BLIP_CPPFLAGS) $(CPPFLAGS) $(BLIP_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BLIP_CPPFLAGS) $(BLIP_CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/asan/libblip.a: $(SANITIZED)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/asan/tests/unit/%.o $(BUILD)/asan/libblip.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(BLIP_LIBS) -lcmocka

unit-tests: $(UNIT_TESTS)

clean:
	$(RM) -r $(BUILD)

-include $(OBJECTS:.o=.d) $(SANITIZED:.o=.d) $(UNIT_TESTS:$(BUILD)/unit/%=$(BUILD)/asan/tests/unit/%.d)
