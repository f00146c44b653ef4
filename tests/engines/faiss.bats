#!/usr/bin/env bats
# The example that hands km's centers to Faiss.

load ../helper

# --fast is held to two levels of Faiss's k-means, and the default to one.
@test "Faiss finds about as many neighbors through km's centers as through its own" {
    local python=${PYTHON:-/usr/bin/python3}
    "$python" - <<'END'
import faiss, numpy as np
random = np.random.default_rng(1)
rows = (random.normal(size=(11000, 12)) @ random.normal(size=(12, 128))).astype("f4")
rows *= random.uniform(0.1, 10, (len(rows), 1)).astype("f4")
np.save("vectors.npy", rows[1000:])
np.save("queries.npy", rows[:1000])
faiss.normalize_L2(rows)
def kmeans(rows):
    model = faiss.Kmeans(128, 32, min_points_per_centroid=1)
    model.train(rows)
    return model.centroids
truth = np.argsort(-rows[:1000] @ rows[1000:].T)[:, :10]
for effort in "-q", "--fast":
    index = faiss.index_factory(128, "IVF1024,Flat", faiss.METRIC_INNER_PRODUCT)
    if effort == "--fast":
        groups = faiss.knn(rows[1000:], kmeans(rows[1000:]), 1)[1][:, 0]
        centers = np.vstack([kmeans(rows[1000:][groups == group]) for group in range(32)])
        faiss.normalize_L2(centers)
        index.quantizer.add(centers)
    index.train(rows[1000:])
    index.add(rows[1000:])
    index.nprobe = 16
    found = index.search(rows[:1000], 10)[1]
    print((found[:, :, None] == truth[:, None, :]).any(2).mean(), file=open("theirs" + effort, "w"))
END
    for effort in -q --fast; do
        "$python" "$ROOT/examples/faiss-index.py" vectors.npy queries.npy 1024 index "$effort" >recall
        near "$(awk '$1 == 16 { print $2 }' recall)" "$(cat "theirs$effort")" 0.02
        same "$("$python" -c 'import faiss; print(faiss.read_index("index").ntotal)')" 10000
    done
}
