VERSION = 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g

# Results must not depend on the instruction set, so the compiler may not fuse a*b+c.
KM_CPPFLAGS = -Ilib -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DKM_VERSION='"$(VERSION)"'
KM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fno-math-errno -fno-trapping-math -ftree-vectorize \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-psabi
KM_LDLIBS = -Wl,--as-needed -lcsv -lz -lzstd -lzip -ljansson -ldl -lxxhash -lm
COMPILE = $(CC) $(KM_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) $(KM_CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) -pthread $(LDFLAGS)

# Each file in lib/kernel/simd is built once per instruction set; lib/kernel/isa.h picks one.
MACHINE := $(shell $(CC) -dumpmachine)
ISAS = $(if $(filter x86_64%,$(MACHINE)),sse2 avx2 avx512)$(if $(filter aarch64%,$(MACHINE)),neon)
ISA_FLAGS_avx2 = -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt
ISA_FLAGS_avx512 = $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni

SIMD_SOURCES = $(wildcard lib/kernel/simd/*.c)
LIB_SOURCES = $(filter-out $(SIMD_SOURCES),$(wildcard lib/*/*.c lib/*/*/*.c))
LIB_OBJECTS = $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o) \
	$(foreach isa,$(ISAS),$(SIMD_SOURCES:%.c=$(BUILD)/obj/%.$(isa).o))
TOOLS = $(patsubst cmd/%.c,$(BUILD)/bin/%,$(wildcard cmd/*.c))
CHECKS = $(patsubst tests/checks/%.c,$(BUILD)/checks/%,$(wildcard tests/checks/*.c))

.PHONY: all checks test clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(TOOLS)

checks: $(CHECKS)

# The usual files run side by side. Those named in TESTS may share servers, and so take turns.
ifndef TESTS
TESTS = tests
BATS_JOBS ?= --jobs $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1) --no-parallelize-within-files
endif
test: all checks
	KM_BUILD=$(abspath $(BUILD)) bats $(BATS_JOBS) $(BATS_FLAGS) $(TESTS)

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

define isa_rule
$$(BUILD)/obj/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(ISA_FLAGS_$(1)) -DKM_ISA_NAME=$(1) -c -o $$@ $$<
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rule,$(isa))))

$(BUILD)/libkm.a: $(LIB_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(BUILD)/libkm.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(KM_LDLIBS) $(LDLIBS)

$(BUILD)/checks/%: $(BUILD)/obj/tests/checks/%.o $(BUILD)/libkm.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(KM_LDLIBS) $(LDLIBS)

include $(wildcard mk/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
