# make test-neon: the kernel checks, cross-built for 64-bit ARM and run under qemu-user.
NEON_CC ?= aarch64-linux-gnu-gcc
NEON_RUN ?= qemu-aarch64
NEON_BUILD = $(BUILD)/neon

# Kernels need nothing but libc and these, so the cross-compiler's own packages are enough.
KERNEL_OBJECTS = $(filter $(BUILD)/obj/lib/kernel/%,$(LIB_OBJECTS)) \
	$(patsubst %,$(BUILD)/obj/lib/base/%.o,binned buffer cleanup error limits memory sort text \
		threads wire)

.PHONY: test-neon

test-neon:
	$(MAKE) BUILD=$(NEON_BUILD) CC=$(NEON_CC) CFLAGS='-O2 -Werror' \
		$(NEON_BUILD)/alone/kernels $(NEON_BUILD)/alone/kernel_sums $(NEON_BUILD)/alone/mixture \
		$(NEON_BUILD)/alone/search
	$(NEON_RUN) $(NEON_BUILD)/alone/kernels 80 | grep -x neondot
	$(NEON_RUN) $(NEON_BUILD)/alone/kernel_sums 30
	$(NEON_RUN) $(NEON_BUILD)/alone/mixture 40 | grep -x neondot
	$(NEON_RUN) $(NEON_BUILD)/alone/search 30 | grep -x neondot

$(BUILD)/libkernel.a: $(KERNEL_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/alone/%: $(BUILD)/obj/tests/checks/%.o $(BUILD)/libkernel.a
	@mkdir -p $(@D)
	$(LINK) -static -o $@ $^ -lm
