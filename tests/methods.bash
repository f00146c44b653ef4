# Data and commands that the tests of methods, metrics and weights share.

# shellcheck disable=SC2034 # the tests read it
METHODS=(euclidean cosine standardized mahalanobis gmm)

# fit METHOD OPTION...: km-fit, where METHOD is gmm or a metric.
fit() {
    km-fit -q "$(method_option "$1")" "${@:2}"
}

method_option() {
    if [ "$1" = gmm ]; then echo --method=gmm; else echo "--metric=$1"; fi
}

# labels MODEL FILE: each row's cluster, as a JSON array.
labels() {
    km-assign -q -c "$1" "$2" | tail -n +2 | cut -d, -f2 | jq -cs .
}

# change AWK_STATEMENTS: runs them on every row of the CSV on stdin, where i counts from 0.
change() {
    awk -F, -v OFS=, -v CONVFMT=%.17g -v OFMT=%.17g "NR > 1 { i = NR - 2; $1 } 1"
}

# with_column NAME AWK_EXPRESSION: adds a last column to the CSV on stdin.
with_column() {
    change "\$(NF + 1) = $2" | sed "1s/\$/,$1/"
}

# uneven ROWS: four overlapping groups of unequal spread, in five columns of unequal units.
uneven() {
    # shellcheck disable=SC2016
    blobs "$1" 5 4 7 5 | change '$1 *= 3; $2 /= 2; $(i % 4 + 2) *= 1 + i % 4 / 2; $5 -= 3'
}

# holds MODEL CONDITION: a jq condition on the model's first fit.
holds() {
    [ "$(shown "$1" ".fits[0] | $2")" = true ] || {
        echo "not true: $2, of $(shown "$1" '.fits[0] | del(.history)' | cut -c-2000)" >&2
        return 1
    }
}

# figures MODEL: the first fit's numbers, for near.
figures() {
    shown "$1" '.fits[0] | [.objective, .priors, .centers, .variances]'
}
