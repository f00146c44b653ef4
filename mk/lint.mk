# `make lint`. With -j and -k it runs in parallel and reports every finding.

lint_find = $(sort $(shell find $(wildcard $(1)) -type f $(2)))
LINT_C = $(call lint_find,cmd lib tests scripts examples,-name '*.[ch]')
LINT_SCRIPTS = $(call lint_find,.ci scripts examples tests,! -name '*.[ch]' ! -name '*.pyc')
LINT_SHELL = $(sort $(filter %.sh %.bash %.bats,$(LINT_SCRIPTS)) \
	$(shell grep -lIE '^.!.*\<(ba)?sh$$' $(LINT_SCRIPTS)))
LINT_PYTHON = $(sort $(filter %.py,$(LINT_SCRIPTS)) $(shell grep -lIE '^.!/.*python' $(LINT_SCRIPTS)))

LINT_TIDY = $(addprefix lint-tidy/,$(filter-out $(SIMD_SOURCES),$(filter %.c,$(LINT_C))))
LINT_TIDY_SIMD = $(addprefix lint-tidy/,$(SIMD_SOURCES))
LINT_STEPS = lint-format lint-layers lint-shell lint-man lint-python lint-gcc lint-clang lint-tidy
TIDY = clang-tidy --quiet $* -- $(KM_CPPFLAGS) $(CPPFLAGS) -std=c11 -fno-caret-diagnostics

.PHONY: lint $(LINT_STEPS) $(LINT_TIDY) $(LINT_TIDY_SIMD)

lint: $(LINT_STEPS)

lint-format:
	clang-format --dry-run --Werror $(LINT_C)

lint-layers:
	scripts/check-layers $(filter lib/% cmd/%,$(LINT_C))

lint-shell:
	shellcheck --external-sources --source-path=SCRIPTDIR $(LINT_SHELL)

# mandoc looks for the pages referred to among the installed ones; tests/options.bats checks ours.
lint-man:
	@mkdir -p $(BUILD)/lint
	mandoc -T lint man/*.[1-9] >$(BUILD)/lint/man.log || [ -s $(BUILD)/lint/man.log ]
	! grep -v 'referenced manual not found' $(BUILD)/lint/man.log

lint-python:
	flake8 $(LINT_PYTHON)
	mypy --strict --scripts-are-modules --cache-dir $(BUILD)/lint/mypy \
		$(filter-out tests/%,$(LINT_PYTHON))

# Some of gcc's warnings come from its optimiser; none of clang's do.
lint-gcc:
	$(MAKE) BUILD=$(BUILD)/lint/gcc CC=gcc CFLAGS='-O2 -Werror' all checks

lint-clang:
	$(MAKE) BUILD=$(BUILD)/lint/clang CC=clang CFLAGS='-O0 -Werror' all checks

lint-tidy: $(LINT_TIDY) $(LINT_TIDY_SIMD)

$(LINT_TIDY): lint-tidy/%:
	$(TIDY)

# Parsing SIMDe is slow, so only the widest set; the compilers above see them all.
$(LINT_TIDY_SIMD): lint-tidy/%:
	$(TIDY) $(ISA_FLAGS_$(lastword $(ISAS))) -DKM_ISA_NAME=$(lastword $(ISAS))
