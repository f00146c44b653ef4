#!/usr/bin/env bats
# The example that hands km's centers to Faiss.

load ../helper

@test "Faiss finds about as many neighbors through km's centers as through its own" {
    local python=${PYTHON:-/usr/bin/python3}
    "$python" - <<'END'
import faiss, numpy as np
random = np.random.default_rng(1)
rows = (random.normal(size=(10300, 12)) @ random.normal(size=(12, 128))).astype("f4")
rows *= random.uniform(0.1, 10, (len(rows), 1)).astype("f4")
np.save("vectors.npy", rows[300:])
np.save("queries.npy", rows[:300])
faiss.normalize_L2(rows)
index = faiss.index_factory(128, "IVF1024,Flat", faiss.METRIC_INNER_PRODUCT)
index.train(rows[300:])
index.add(rows[300:])
index.nprobe = 16
truth = np.argsort(-rows[:300] @ rows[300:].T)[:, :10]
found = index.search(rows[:300], 10)[1]
print(np.mean([len(set(a) & set(b)) for a, b in zip(truth, found)]) / 10, file=open("theirs", "w"))
END
    for effort in -q --fast; do
        "$python" "$ROOT/examples/faiss-index.py" vectors.npy queries.npy 1024 index "$effort" >recall
        near "$(awk '$1 == 16 { print $2 }' recall)" "$(cat theirs)" 0.04
        same "$("$python" -c 'import faiss; print(faiss.read_index("index").ntotal)')" 10000
    done
}
