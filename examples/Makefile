# A fit by make: parallel under -j, resumable, and redone when a shard changes.
# It writes model.km, and keeps its steps in km-work.
#
#     make -f examples/Makefile -j 8 SHARDS=DIR K=8

SHARDS = shards
K = 8

export shard_dir := $(value SHARDS)
export makefile := $(MAKEFILE_LIST)
MAKEFLAGS += --no-builtin-rules --no-print-directory
MAKEOVERRIDES = K=$(K)
unexport SHARDS

.PHONY: fit links

# Nobody knows the number of passes in advance, so each is a make of its own.
fit: links
	@pass=0; while :; do \
		$(MAKE) -f "$$makefile" PASS=$$pass LAST=$$((pass - 1)) km-work/$$pass.km || exit; \
		km-eval --pending -c km-work/$$pass.km || { [ $$? -eq 1 ] && break; exit 2; }; \
		pass=$$((pass + 1)); \
	done; \
	cp km-work/$$pass.km km-work/model.km && mv km-work/model.km model.km

# make cannot name a file that has spaces or quotes, so it sees each shard through a plain link.
# Another K or another set of shards starts afresh.
links: SHELL = bash
links:
	@set -e; dir=$$(realpath -- "$$shard_dir"); plan=$$(printf '%q\n' $(K) "$$dir"/*); \
	[ ! -e km-work/plan ] || [ "$$plan" != "$$(<km-work/plan)" ] || exit 0; \
	rm -rf km-work; mkdir -p km-work/shards; n=0; \
	for shard in "$$dir"/*; do \
		name=$${shard##*/}; ln -s "$$shard" "km-work/shards/$$((++n))-$${name//[^[:alnum:].]/_}"; \
	done; \
	printf '%s\n' "$$plan" >km-work/plan

ifdef PASS
shards := $(wildcard km-work/shards/*)
states := $(shards:km-work/shards/%=km-work/$(PASS)/%)

ifeq ($(PASS),0)
km-work/0.km: $(shards)
	km-init -k $(K) -o $@ km-work/shards/*
else
km-work/$(PASS).km: $(states)
	km-update -c km-work/$(LAST).km -o $@ km-work/$(PASS)/*

$(states): km-work/$(PASS)/%: km-work/shards/% km-work/$(LAST).km | km-work/$(PASS)
	km-step -j1 -c km-work/$(LAST).km -o $@ $<

km-work/$(PASS):
	mkdir $@
endif
endif
