# The lowest objective: exactly with one feature, and by search with --best.

load helper

objective() {
    km-fit -q "$@" | km-show --json | jq '.fits[0].objective'
}

@test "one feature gets the optimum, with weights, ties and distant values" {
    /usr/bin/python3 "$ROOT/tests/univariate_reference.py" 70
}

@test "km-show gives the breaks between the clusters of one column" {
    printf '%s\n' 13 4 36 6 17 7 42 8 10 28 11 12 1 13 15 25 6 32 33 7 >values.txt
    km-fit -q -k 4 values.txt >model.km
    # The clusters are 1 to 8, 10 to 17, 25 to 33 and 36 to 42.
    near "$(shown model.km '.fits[0].objective')" 126.714 1e-5
    near "$(shown model.km '.fits[0].breaks')" "$(jq -n '[(39/7+13)/2, (13+29.5)/2, (29.5+39)/2]')"
    km-show model.km | grep -qx 'Breaks: 9.28571 21.2500 34.2500'
    same "$(blobs 50 2 2 | km-fit -q -k 2 | km-show --json | jq '.fits[0].breaks')" null
}

@test "few values under more weights than the sample holds still get the optimum" {
    awk 'BEGIN { print "x,w"; for (i = 1; i <= 60000; i++) print (i * i % 1009) ^ 2 "," 1 + i / 1024 }' \
        CONVFMT=%.17g OFMT=%.17g >rows.csv
    awk -F, 'NR > 1 { w[$1] += $2 } END { print "x,w"; for (x in w) printf "%s,%.17g\n", x, w[x] }' \
        rows.csv >summed.csv
    near "$(objective -k 40 --weight w rows.csv)" "$(objective -k 40 --weight w summed.csv)"
}

@test "--best reaches the sums of squares of HG-means, and the best known" {
    need_data
    for case in 'tsplib1060 25 606604988' 'tsplib1060 50 255695704' 'liver 20 80044.74'; do
        read -r name k target <<<"$case"
        found=$(objective --best -k "$k" --skip 1 "$KM_DATA/records/$name.txt")
        jq -en "$found <= $target"
    done
}

@test "--best does not owe that to one seed" {
    need_data
    [ -z "${KM_SANITIZED:-}" ] || skip 'the test before takes the same paths'
    for seed in 1 2 3 4 5 6; do
        found=$(objective --best -k 25 --seed $seed --skip 1 "$KM_DATA/records/tsplib1060.txt")
        jq -en "$found <= 606604988"
    done
}

@test "--best finds the least of all partitions of a few rows" {
    for seed in 1 2 3; do
        blobs 10 3 1 "$seed" >rows.csv
        least=$(/usr/bin/python3 -c '
import itertools, numpy as np
x = np.loadtxt("rows.csv", delimiter=",", skiprows=1)
member = np.eye(3)[np.array(list(itertools.product(range(3), repeat=10)))].swapaxes(1, 2)
print((x**2).sum() - (((member @ x) ** 2).sum(2) / np.maximum(member.sum(2), 1)).sum(1).max())')
        near "$(objective --best -k 3 rows.csv)" "$least"
    done
}

@test "--best is never worse than the default, and the same on any threads" {
    blobs 300 5 1 >small.csv
    blobs 34000 2 1 >large.csv
    for options in small.csv 'small.csv --metric '{cosine,standardized,mahalanobis} large.csv; do
        [ -z "${KM_SANITIZED:-}" ] || [ "$options" != large.csv ] || continue
        read -ra words <<<"$options"
        km-fit -q --best -k 12 -j 1 "${words[@]}" >one.km
        km-fit -q --best -k 12 -j 3 "${words[@]}" >three.km
        cmp one.km three.km
        jq -en "$(shown one.km '.fits[0].objective') <= $(objective -k 12 "${words[@]}")"
    done
}

@test "--best takes equal rows, and no other choice of start" {
    printf '1,2\n1,2\n3,4\n' >rows.csv
    same "$(objective --best -k 1-5 rows.csv)" "$(objective -k 1 rows.csv)"
    for option in --fast '--init random' '--restarts 2' '--from rows.csv'; do
        read -ra option <<<"$option"
        refused best km-fit --best -k 2 "${option[@]}" rows.csv
    done
}
