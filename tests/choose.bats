#!/usr/bin/env bats

load helper

# best ROWS OPTION...: the best k of a fit with these options.
best() {
    local rows=$1
    shift
    km-fit -q "$@" -o m.km "$rows"
    shown m.km .best_k
}

# draw NAME=EXPRESSION...: saves each NumPy expression as NAME.npy.
draw() {
    "${PYTHON:-/usr/bin/python3}" -c '
import sys
import numpy as np
random = np.random.RandomState(1)
normal, uniform = random.randn, random.rand
def groups(centers, sizes, spreads=1):
    sizes, spreads, _ = np.broadcast_arrays(sizes, spreads, range(len(centers)))
    return np.vstack([c + s * normal(n, len(c)) for c, n, s in zip(centers, sizes, spreads)])
for argument in sys.argv[1:]:
    name, expression = argument.split("=", 1)
    np.save(name, eval(expression))' "$@"
}

@test "the benchmark sets get their true k" {
    need_data
    for set in s1:15 s3:15 a1:20 unbalance:8; do
        [ "$(best "$KM_DATA/sipu/${set%:*}.txt" -k 2-25)" = "${set#*:}" ]
    done
    [ "$(best "$KM_DATA/tables/Mall_Customers.csv" --columns 4,5 -k 2-10)" = 5 ]
}

@test "twelve groups in 19 features, and three in one" {
    blobs 1200 19 12 >wide.csv
    [ "$(best wide.csv -k 2-20)" = 12 ]
    draw 'line=groups([[0], [8], [16]], 300)'
    [ "$(best line.npy -k 2-20)" = 3 ]
    [ "$(best <(printf '%s\n' 0 1 10 11 20 21) -k 2-4)" = 3 ]
}

@test "unequal, nested, rare, copied and very wide groups" {
    draw 'unequal=groups([[0, 0], [14, 0], [0, 12], [11, 11]], [1500, 300, 80, 40], [1.5, 1, 0.5, 0.3])' \
        'nested=groups([[x + dx, dy] for x in (0, 90, 200) for dx, dy in ((0, 0), (9, 0), (4, 9))], 80)' \
        'rare=groups([[0, 0], [1e4, 1e4]], [30000, 10])' \
        'copies=np.repeat(normal(5, 3), 50, 0)' 'wide=groups(0.6 * normal(4, 768), 30)'
    [ "$(best unequal.npy -k 2-8)" = 4 ]
    [ "$(best nested.npy -k 2-12)" = 9 ]
    [ "$(best nested.npy -k 2-5)" = 3 ]
    [ "$(best rare.npy -k 2-4)" = 2 ]
    [ "$(best copies.npy -k 2-8)" = 5 ]
    [ "$(best wide.npy -k 2-6)" = 4 ]
}

@test "a true k is found at the ends of a range and in a list, and not made up outside them" {
    draw 'rows=groups(10 * np.eye(8), 100)'
    for ks in 2-8 8-11 1-9 4,8,16 7,8; do
        [ "$(best rows.npy -k $ks)" = 8 ]
    done
    [ "$(best rows.npy -k 2-6)" = null ]
    [ "$(best rows.npy -k 10-14)" = null ]
}

@test "every method and metric finds groups, in any units and with weights" {
    draw 'rows=groups(12 * np.eye(5), 150)' 'units=np.load("rows.npy") * [1e-6, 1, 1e6, 1, 1]' \
        'far=np.load("rows.npy") * 1e-3 + 1e9' 'weighted=np.c_[np.load("rows.npy"), uniform(750) / 99]'
    for choice in --metric={euclidean,cosine,standardized,mahalanobis} --method=gmm; do
        [ "$(best rows.npy -k 2-8 "$choice")" = 5 ]
        [ "$(best weighted.npy -k 2-8 --weight 6 "$choice")" = 5 ]
    done
    [ "$(best units.npy -k 2-8 --metric standardized)" = 5 ]
    [ "$(best units.npy -k 2-8 --metric mahalanobis)" = 5 ]
    [ "$(best far.npy -k 2-8)" = 5 ]
}

@test "one cloud has no best k, whatever its shape" {
    draw 'gauss=normal(1000, 2)' 'square=uniform(3000, 2)' 'cube=uniform(1000, 3)' \
        'line=uniform(300, 1)' 'skewed=np.exp(normal(1000, 2))' 'wide=normal(60, 200)' \
        'correlated=normal(1000, 4) @ normal(4, 4)' 'constant=np.ones((9, 2))'
    for rows in *.npy; do
        [ "$(best "$rows" -k 2-10)" = null ] || { echo "$rows" && false; }
    done
    for rows in gauss square correlated; do
        [ "$(best $rows.npy -k 2-6 --method gmm)" = null ] || { echo $rows && false; }
    done
    [ "$(best cube.npy -k 1-9 --metric cosine)" = null ]
    km-assign -c m.km cube.npy 2>&1 >/dev/null | grep suggestion
}

@test "a mixture gains no components from a flag or from rounding" {
    draw 'rounded=np.round(groups([[0, 0], [9, 0], [0, 9]], 200))' \
        'flagged=np.c_[groups([[0, 0], [9, 0], [0, 9]], 200), uniform(600, 1) < 0.5]'
    [ "$(best rounded.npy -k 1-12 --method gmm)" = 3 ]
    [ "$(best flagged.npy -k 1-12 --method gmm)" = 3 ]
}

@test "a mixture's best k has the lowest BIC, with or without gaps" {
    draw 'apart=groups([[0, 0], [6, 0], [0, 9]], 200, [1, 0.5, 2])' \
        'touching=groups([[0, 0], [2, 0]], [1000, 1000], [0.4, 2])'
    for set in apart:3 touching:2; do
        [ "$(best "${set%:*}.npy" -k 1-5 --method gmm)" = "${set#*:}" ]
        [ "$(km-eval --json -c m.km "${set%:*}.npy" | jq '.fits | min_by(.bic).k')" = "${set#*:}" ]
    done
}

@test "a gap between whole numbers is no evidence, in any unit" {
    for seed in 1 2 3 4; do
        draw "counts$seed=np.random.RandomState($seed).poisson(3, (100, 1))" \
            "answers$seed=np.random.RandomState($seed).randint(1, 6, (30, 1))" \
            "flag$seed=np.c_[np.random.RandomState($seed).randn(300) / 9, uniform(300) < $seed / 8]"
    done
    draw 'tenths=random.randint(1, 6, (200, 1)) * 0.1' 'tens=random.poisson(2, (3000, 1)) * 10'
    for rows in *.npy; do
        for choice in --metric={euclidean,standardized} --method=gmm; do
            same "$rows $choice $(best "$rows" -k 2-8 "$choice")" "$rows $choice null"
        done
    done
    printf '%s\n' x {1,2,3,4,5,NA}{,,,,} 1 >gaps.csv
    same "$(best gaps.csv -k 2-8 --missing mean)" null
}

@test "real groups of whole numbers are found" {
    draw 'counts2=np.r_[random.poisson(3, (200, 1)), random.poisson(20, (200, 1))]' \
        'line3=np.round(groups([[0], [8], [16]], 100))' \
        'plane3=np.round(groups([[0, 0], [6, 0], [0, 6]], 50))' \
        'answers2=np.clip(np.round(groups([[1.5] * 4, [4.5] * 4], 30, 0.6)), 1, 5)' \
        'flags3=(np.repeat(np.eye(3), 5, 1)[np.arange(150) % 3] + (uniform(150, 15) < 0.1)) % 2'
    for rows in *.npy; do
        for method in kmeans gmm; do
            same "$rows $(best "$rows" -k 2-8 --method $method)" "$rows ${rows: -5:1}"
        done
    done
    same "$(best <(printf '%s\n' {0,100}{,,,,}{,,,}) -k 2-4)" 2
}
