# `make fuzz` runs each libFuzzer target in tests/fuzz for FUZZ_SECONDS, under ASan and UBSan.
# Corpora grow from run to run in $(FUZZ_BUILD)/corpus; an input that fails is saved beside them.

FUZZ_SECONDS ?= 10
FUZZ_FLAGS ?=
FUZZ_CC ?= clang
FUZZ_BUILD = $(BUILD)/fuzz
FUZZ_CFLAGS = -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZERS = $(filter-out harness,$(basename $(notdir $(wildcard tests/fuzz/*.c))))

# The kernels of a pass parse nothing and take minutes to instrument, so the plain ones are linked.
FUZZED_OBJECTS = $(filter $(addprefix $(BUILD)/obj/lib/,base/% table/% prepare/% method/% model/% \
	kernel/parse.% kernel/rows.% kernel/sparse.% kernel/sparse_sums.% kernel/exact_vector.% \
	kernel/simd/parse.% kernel/simd/rows.%),$(LIB_OBJECTS))
FUZZ_RUNS = $(addprefix fuzz-,$(FUZZERS))

.PHONY: fuzz fuzzers $(FUZZ_RUNS)

fuzz: $(FUZZ_RUNS)

fuzzers: all
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' \
		PLAIN_LIBRARY=$(BUILD)/libkm.a $(addprefix $(FUZZ_BUILD)/fuzzers/,$(FUZZERS))
	PATH=$(abspath $(BUILD))/bin:$$PATH tests/fuzz/seed $(FUZZ_BUILD)/corpus

$(FUZZ_RUNS): fuzz-%: fuzzers
	$(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=20 \
		-detect_leaks=0 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_FLAGS) $(FUZZ_BUILD)/corpus/$*

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/harness.o $(FUZZED_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -Wl,--wrap=km_note,--wrap=km_duckdb_open -o $@ $^ \
		$(PLAIN_LIBRARY) $(KM_LDLIBS) $(LDLIBS)
