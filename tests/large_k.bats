#!/usr/bin/env bats
# Thousands of clusters: --fast, the default's tree, and labels through groups. NumPy is the judge.

load helper

# numpy CODE: runs it with `fit(MODEL)`, the model's first fit, and `distances(ROWS, CENTERS)`.
numpy() {
    "${PYTHON:-/usr/bin/python3}" -c "import json, subprocess, numpy as np
random = np.random.default_rng(7)
def fit(model):
    shown = json.loads(subprocess.check_output(['km-show', '--json', model]))['fits'][0]
    return {key: np.array(value) for key, value in shown.items()}
def distances(rows, centers):
    rows, centers = rows - centers[0], centers - centers[0]
    return (rows ** 2).sum(1)[:, None] - 2 * rows @ centers.T + (centers ** 2).sum(1)
def groups(count, dim, size, noise):
    return np.repeat(random.normal(size=(count, dim)), size, 0) + noise * random.normal(size=(count * size, dim))
def own_error(rows, size, weights=None):
    rows = rows.reshape(-1, size, rows.shape[1])
    weights = np.ones(rows.shape[:2]) if weights is None else weights.reshape(-1, size)
    means = (rows * weights[..., None]).sum(1, keepdims=True) / weights.sum(1)[:, None, None]
    return (((rows - means) ** 2).sum(2) * weights).sum()
$1"
}

# 1,024 groups of 6 rows, in just enough features for a tree to pay.
planted() {
    numpy "np.save('rows.npy', groups(1024, 112, 6, 0.3).astype('f4'))"
}

# by_shards MODEL OPTION...: the whole fit by surveys and steps over shards/*.
by_shards() {
    local model=$1
    shift
    for shard in shards/*; do
        km-init -q --survey "$@" "$shard"
    done | km-init -q "${@:1:2}" -o "$model"
    # shellcheck disable=SC2016 # the command's shell expands these
    km-fit -q -c "$model" -o "$model" --map '
        ls -r shards/* | while read -r shard; do km-step -c "$KM_MODEL" "$shard"; done | km-merge'
}

@test "searches among many centers agree with measuring them all, on every instruction set" {
    local cases=150
    [ -z "${KM_SANITIZED:-}" ] || cases=15
    search "$cases" >ran
    instruction_sets | diff - ran
}

@test "the default finds planted groups, and ends with exact sizes and objective" {
    planted
    km-fit -q -k 1024 -o model.km rows.npy
    numpy "rows, found = np.load('rows.npy').astype(float), fit('model.km')
all = distances(rows, found['centers'])
assert found['exact'] and found['converged'] and found['sampled_rows'] == 6144
assert (np.bincount(all.argmin(1)) == found['sizes']).all()
assert np.isclose(found['objective'], all.min(1).sum(), 1e-9)
assert found['objective'] < 1.1 * own_error(rows, 6)"
}

@test "--fast finds planted groups among wide rows too" {
    numpy "np.save('rows.npy', groups(1024, 160, 6, 0.3).astype('f4'))"
    km-fit -q --fast -k 1024 -o model.km rows.npy
    numpy "rows = np.load('rows.npy').astype(float)
assert distances(rows, fit('model.km')['centers']).min(1).sum() < 1.15 * own_error(rows, 6)"
}

@test "both efforts find groups that are copies of one row, or one row alone" {
    numpy "sizes = np.tile([10, 10, 1, 10], 256)
noisy = np.repeat(np.arange(1024) % 4 == 3, sizes)[:, None]
rows = np.repeat(random.normal(size=(1024, 112)), sizes, 0)
np.save('rows.npy', rows + 0.02 * noisy * random.normal(size=rows.shape))"
    for effort in -q --fast; do
        km-fit -q "$effort" -k 1024 -o model.km rows.npy
        near "$(shown model.km '.fits[0].objective')" "$(jq -n '256 * 9 * 112 * 0.02 * 0.02')" 0.1
    done
}

@test "--fast says what it sampled, and its figures are near the exact ones" {
    numpy "np.save('rows.npy', random.normal(size=(8000, 10)) @ random.normal(size=(10, 112)) + 1e4)"
    km-fit --fast -k 1024 -o model.km rows.npy 2>notes
    grep -q 'sampled 8000 distinct rows of 8000; sizes and objective are approximate' notes
    km-show model.km | grep -q 'from 8,000 sampled rows; sizes are approximate'
    km-assign --fast -c model.km -o labels.npy rows.npy
    km-show -q --centers -o centers.npy model.km
    km-assign --fast -c centers.npy -o through-centers.npy rows.npy
    numpy "rows, found = np.load('rows.npy'), fit('model.km')
all = distances(rows, found['centers'])
assert not found['exact'] and found['sizes'].sum() == 8000 and found['sizes'].min() > 0
assert np.isclose(found['objective'], all.min(1).sum(), 0.03)
assert np.isclose(found['weights'] @ found['variances'].sum(1), all.min(1).sum(), 0.03)
assert abs(np.bincount(all.argmin(1), minlength=1024) - found['sizes']).sum() < 800
for name in 'labels.npy', 'through-centers.npy':
    labels = np.load(name)
    assert 0.9 < (labels == all.argmin(1)).mean() < 1
    assert all[np.arange(8000), labels].sum() < 1.05 * all.min(1).sum()"
}

@test "--fast gives the same bytes for any threads, instruction set, row order and sharding" {
    planted
    km-fit -q -j1 --fast -k 1024 -o model.km rows.npy
    for isa in $(instruction_sets | tail -n +2); do
        KM_ISA=$isa km-fit -q -j3 --fast -k 1024 -o other.km <rows.npy
        cmp model.km other.km
    done
    numpy "np.save('shuffled.npy', random.permutation(np.load('rows.npy')))"
    km-pack -q --shards 3 -o shards shuffled.npy
    by_shards other.km -k 1024 --fast
    same "$(shown other.km .fits | cksum)" "$(shown model.km .fits | cksum)"
}

@test "a table beyond the sample gets a pass through the groups, by shards as well" {
    numpy "rows = random.integers(20, 230, (1024, 112), 'u1').repeat(264, 0)
np.save('rows.npy', rows + random.integers(0, 16, rows.shape, 'u1'))"
    km-fit -q --fast -k 1024 -o model.km rows.npy
    km-pack -q --shards 2 -o shards rows.npy
    by_shards other.km -k 1024 --fast
    numpy "found, other = fit('model.km'), fit('other.km')
assert 200000 < found['sampled_rows'] <= 262144 and found['sizes'].sum() == 1024 * 264
assert (found['sizes'] == 264).mean() > 0.99
assert found['objective'] < 1.5 * 1024 * 264 * 112 * (16 ** 2 - 1) / 12
assert (found['sizes'] == other['sizes']).all() and np.allclose(found['centers'], other['centers'], 1e-12)"
}

@test "a shard's sample is its share, and copies of a row are held once" {
    numpy "rows = random.normal(size=(400000, 2))
np.save('rows.npy', rows)
np.save('tenth.npy', rows[:40000])
np.save('copies.npy', rows[random.integers(0, 300, 400000)])"
    km-init -q --fast -k 256 -o start.km rows.npy
    near "$(km-step -c start.km tenth.npy | wc -c)" "$(($(km-step -c start.km rows.npy | wc -c) / 10))" 0.1
    km-fit -q --fast -k 256 -o model.km copies.npy
    same "$(shown model.km '.fits[0] | [.sampled_rows, .clusters, (.sizes | add)]')" '[300,256,400000]'
}

@test "a shard's state takes few bytes for each cluster it touched, and loses nothing" {
    numpy "rows = random.normal(size=(3000, 64)).astype('f4')
np.save('centers.npy', random.normal(size=(20000, 64)).astype('f4'))
for name, part in ('rows', rows), ('a', rows[:1500]), ('b', rows[1500:]):
    np.save(name + '.npy', part)"
    km-init -q --from centers.npy -o start.km rows.npy
    km-step -c start.km a.npy >a.state
    [ "$(wc -c <a.state)" -lt "$((2 * $(wc -c <a.npy)))" ]
    km-step -c start.km b.npy | km-merge a.state - | km-update -q -c start.km -o shards.km
    km-step -c start.km rows.npy | km-update -q -c start.km -o whole.km
    cmp shards.km whole.km
}

@test "both efforts take weights, cosine and standardized columns" {
    numpy "rows = groups(1024, 112, 4, 0.3)
weights = 10 ** random.uniform(-2, 2, (4096, 1))
np.save('euclidean.npy', np.hstack([rows, weights]))
np.save('cosine.npy', np.hstack([rows * random.uniform(1e-3, 1e3, (4096, 1)), weights]))
np.save('standardized.npy', np.hstack([rows * 10 ** random.uniform(-9, 9, 112), weights]))"
    for metric in euclidean cosine standardized; do
        km-fit -q -k 1024 --metric "$metric" --weight 113 -o "$metric.km" "$metric.npy"
        km-fit -q --fast -k 1024 --metric "$metric" --weight 113 -o "$metric-fast.km" "$metric.npy"
    done
    km-show -q --type f32 -o centers.npy cosine-fast.km
    numpy "for metric in 'euclidean', 'cosine', 'standardized':
    table = np.load(metric + '.npy')
    rows, weights, scale = table[:, :-1], table[:, -1], 1
    if metric == 'cosine':
        rows, scale = rows / np.linalg.norm(rows, axis=1)[:, None], 0.5 ** 0.5
    if metric == 'standardized':
        scale = np.cov(rows.T, aweights=weights, bias=True).diagonal() ** -0.5
    for model, tolerance in (metric + '.km', 1e-9), (metric + '-fast.km', 0.1):
        found = fit(model)
        error = weights @ distances(rows * scale, found['centers'] * scale).min(1)
        assert np.isclose(found['objective'], error, tolerance), model
        assert np.isclose(found['weights'].sum(), weights.sum())
        assert error < 1.5 * own_error(rows * scale, 4, weights), model
centers = np.load('centers.npy')
assert centers.dtype == 'f4' and np.allclose(np.linalg.norm(centers, axis=1), 1, 1e-6)
assert (centers == fit('cosine-fast.km')['centers'].astype('f4')).all()"
}

@test "rows that bytes or float32 cannot tell apart still get their own centers" {
    numpy "rows = groups(1024, 112, 3, 0.1)
np.save('plain.npy', rows)
np.save('tight.npy', rows + 1e3 * random.normal(size=(8, 112)).repeat(384, 0))
np.save('tighter.npy', rows + 1e9 * random.normal(size=(2, 112)).repeat(1536, 0))
np.save('wild.npy', np.vstack([rows, 1e40 * random.normal(size=(1, 112))]))"
    # The search that the second falls back on is slow under a sanitizer, and has its own tests.
    [ -z "${KM_SANITIZED:-}" ] || cp tight.npy tighter.npy
    for name in tight tighter wild; do
        km-fit -q --fast -k 1025 -o model.km "$name.npy"
        km-assign --distance --no-output-header -c model.km -o "$name.csv" "$name.npy"
    done
    km-fit -q -k 1025 -o model.km wild.npy
    same "$(km-assign --distance -c model.km wild.npy | tail -n 1 | cut -d, -f3)" 0
    # A sum keeps 50 bits at least, and --fast takes no second pass to mend the rest.
    numpy "for name in 'tight', 'tighter', 'wild':
    errors = np.loadtxt(name + '.csv', delimiter=',')[:, 2]
    assert errors[:3072].sum() < 0.1 * 3072 * 112, name
    assert errors[3072:].sum() <= ((np.load(name + '.npy')[3072:] * 2.0 ** -50) ** 2).sum()"
}

@test "with fewer distinct rows than k, both efforts give each its own cluster" {
    numpy "rows = random.normal(size=(700, 112))[np.arange(2100) % 700]
np.save('rows.npy', np.hstack([rows, 1 + np.arange(2100)[:, None] // 700]))"
    for effort in -q --fast; do
        km-fit -q "$effort" -k 1024 --weight 113 -o model.km rows.npy
        same "$(shown model.km '.fits[0] | [.clusters, (.sizes | unique), .objective < 1e-20]')" '[700,[3],true]'
    done
}

@test "--fast serves small k, several k, and methods that need exact passes" {
    blobs 3000 4 5 >rows.csv
    for options in '-k 5' '-k 5,300' '-k 300 --method gmm' '-k 300 --metric mahalanobis --restarts 2'; do
        # shellcheck disable=SC2086 # several words
        km-fit -q --fast $options -o model.km rows.csv
        km-assign --fast -k "$(shown model.km '.fits[-1].k')" -c model.km -o labels.npy rows.csv
        numpy "shown = json.loads(subprocess.check_output(['km-show', '--json', 'model.km']))['fits'][-1]
assert not shown['exact'] and shown['finished']
assert 'gmm' in '$options' or list(np.bincount(np.load('labels.npy'))) == shown['sizes']"
    done
    refused 'fast' km-fit --fast --from model.km rows.csv
    refused 'fast' km-fit --fast -k 5 --init random rows.csv
    km-init -q --fast -k 300 -o start.km rows.csv
    refused 'SQL cannot run the first passes of --fast' km-sql step --dialect sqlite --table t -c start.km
}

@test "--top lists the nearest of many centers in order" {
    numpy "np.save('rows.npy', random.normal(size=(500, 40)))
np.save('centers.npy', random.normal(size=(3000, 40)))"
    km-assign --top 8 --distance --no-output-header -c centers.npy -o top.csv rows.npy
    numpy "all, top = distances(np.load('rows.npy'), np.load('centers.npy')), np.loadtxt('top.csv', delimiter=',')
assert (top[:, 1::2] == all.argsort(1)[:, :8]).all()
assert np.allclose(top[:, 2::2], np.sort(all, 1)[:, :8], 1e-9)"
}

@test "km-eval's scores among many centers, some with no row, are those of their definitions" {
    numpy "np.save('rows.npy', groups(300, 40, 20, 1))
np.save('centers.npy', np.vstack([np.load('rows.npy')[::19], random.normal(50, 1, (200, 40))]))"
    km-eval -j3 --json -c centers.npy rows.npy >scores.json
    numpy "rows, found = np.load('rows.npy'), json.load(open('scores.json'))['fits'][0]
labels = np.unique(distances(rows, np.load('centers.npy')).argmin(1), return_inverse=True)[1]
parts = [rows[labels == c] for c in range(labels.max() + 1)]
means, sizes = np.array([part.mean(0) for part in parts]), np.bincount(labels)
radii = np.array([np.linalg.norm(part - part.mean(0), axis=1).mean() for part in parts])
apart = np.sqrt(distances(means, means) + np.diag(np.full(len(means), np.inf)))
assert np.isclose(found['davies_bouldin'], ((radii[:, None] + radii) / apart).max(1).mean(), 1e-9)
totals = np.array([distances(rows, part).sum(1) for part in parts]).T
own = totals[np.arange(6000), labels] / np.maximum(sizes[labels] - 1, 1)
other = np.where(labels[:, None] == np.arange(len(parts)), np.inf, totals / sizes).min(1)
scores = (other - own) / np.maximum(own, other) * (sizes[labels] > 1)
assert np.isclose(found['silhouette_squared'], scores.mean(), 1e-9)"
}
