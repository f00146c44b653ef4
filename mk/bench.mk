# make bench-peers installs the libraries that km is timed against; make bench runs the timings.
# For filters and other options: make bench BENCH_FLAGS=--help
PYTHON ?= /usr/bin/python3
BENCH_DATA ?= $(BUILD)/bench/data
PEERS_PREFIX ?= $(abspath $(BUILD))/bench/peers
PEERS_PYTHON ?= $(PEERS_PREFIX)/bin/python

.PHONY: bench bench-peers

bench: all $(BUILD)/bench/floor
	PYTHONPATH=scripts $(PYTHON) -B -m bench --build $(BUILD) --data $(BENCH_DATA) \
		--peers-python $(PEERS_PYTHON) $(BENCH_FLAGS)

bench-peers:
	micromamba create -y -p $(PEERS_PREFIX) -c conda-forge --override-channels \
		python=3.12 scikit-learn scikit-learn-intelex faiss-cpu polars pandas pyarrow
	micromamba create -y -p $(abspath $(BENCH_DATA))/words -c conda-forge --override-channels \
		--no-deps spacy-model-en_core_web_lg

$(BUILD)/bench/floor: scripts/bench/floor.c $(BUILD)/libkm.a
	@mkdir -p $(@D)
	$(CC) $(KM_CPPFLAGS) -O2 $(KM_CFLAGS) -march=native -ffp-contract=fast -o $@ $^ $(KM_LDLIBS)
