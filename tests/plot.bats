#!/usr/bin/env bats
# km-plot. The pictures are read back as XML.

load helper

# find_in SVG XPATH, in which elements need no namespace.
find_in() {
    sed 's/ xmlns="[^"]*"//' "$1" | xmllint --xpath "$2" -
}

texts() {
    find_in "$1" "${2:-}//text/text()" | paste -s -d '|'
}

@test "rows and centers fall where their values say, and the legend counts them" {
    printf 'a,b,c\n0,7,0\n2,7,10\n4,7,20\n98,7,80\n100,7,100\n' >table.csv
    km-fit -q -k 2 -o model.km table.csv
    km-plot -c model.km -x A -y 3 -o plot.svg table.csv
    [[ $(texts plot.svg) == "2 clusters in 5 rows|"*"|a|c|"* ]]
    [ "$(texts plot.svg '//g[@id="legend"]')" = "cluster|rows|0|3|1|2|center" ]
    places() { find_in plot.svg "$1" | tr -dc '0-9.\n' | sort -n | jq -cs .; }
    # On a scale where the first row is at 0 and the last at 100; y runs down.
    scaled() { jq -c '.[0] as $low | (.[4] - $low) as $span | map((. - $low) / $span * 100 | round)'; }
    [ "$(jq -n "$(places '//use/@x') + $(places '//g[@id="centers"]/circle/@cx')" | scaled)" = '[0,2,4,98,100,2,99]' ]
    [ "$(jq -n "$(places '//use/@y') + $(places '//g[@id="centers"]/circle/@cy')" | scaled)" = '[0,20,80,90,100,10,90]' ]
    [ "$(find_in plot.svg 'count(//use[@href="#m0"])')" -eq 3 ]
}

@test "the principal components hold the shares of variance that NumPy finds" {
    blobs 500 7 5 >table.csv
    for metric in euclidean standardized; do
        km-fit -q -k 5 --metric $metric table.csv | km-plot -c - table.csv >plot.svg
        expected=$("${PYTHON:-/usr/bin/python3}" -c 'if 1:
            import numpy, sys
            x = numpy.loadtxt("table.csv", delimiter=",", skiprows=1).T
            values = numpy.linalg.eigvalsh(numpy.cov(x) if sys.argv[1] == "euclidean" else numpy.corrcoef(x))
            print("%.1f%% %.1f%%" % tuple(100 * values[:-3:-1] / values.sum()))' $metric)
        [ "$(texts plot.svg | grep -Eo '[0-9.]+%' | paste -s -d ' ')" = "$expected" ]
    done
}

@test "a large table is sampled, its smallest cluster still shows, and order and threads do not matter" {
    { blobs 60000 2 1 3 0 && printf '900,900\n901,900\n900,901\n'; } >table.csv
    km-fit -q -k 2 -o model.km table.csv
    km-plot -j 1 -c model.km -o plot.svg table.csv
    [ "$(find_in plot.svg 'count(//use)')" -eq 5000 ]
    [ "$(find_in plot.svg 'count(//use[@href="#m1"])')" -eq 3 ]
    [[ $(texts plot.svg) == *"sample of 5,000"*"|0|60,000|1|3|"* ]]
    { head -n 1 table.csv && tail -n +2 table.csv | tac; } | km-plot -j 4 -c model.km | cmp - plot.svg
}

@test "--scores marks the best k in each panel" {
    blobs 400 8 4 >table.csv
    for method in kmeans gmm; do
        km-fit -q -k 2-6 --method $method table.csv | km-plot -c - --scores table.csv >plot.svg
        [[ $(texts plot.svg) == "Scores by k: the best is 4"*Silhouette* ]]
        [ "$(find_in plot.svg 'count(//circle)')" -eq 20 ]
        # The third dot of the first panel is k = 4.
        same "$(find_in plot.svg 'string(//circle[3]/@cx)')" "$(find_in plot.svg 'string(//line[@stroke-dasharray]/@x1)')"
    done
    [[ $(texts plot.svg) == *BIC* ]]
}

@test "--profile shows the centers, orange above the mean and blue below" {
    printf 'age,same\n10,5\n10,5\n10,5\n10,5\n60,5\n' | km-fit -q -k 2 | km-plot -c - --profile >plot.svg
    [[ $(texts plot.svg) == *"|0|80.0%|1|20.0%|age|10|60|same|5.0|5.0|"* ]]
    # Half a standard deviation below, two above, and no difference.
    [ "$(find_in plot.svg '//rect[position() > 1 and position() < 6]/@fill' | tr -d '\n')" = \
        ' fill="#c0d1e3" fill="#b35806" fill="#f5f5f5" fill="#f5f5f5"' ]
}

@test "--history has a dot per iteration in each panel" {
    blobs 300 2 1 | km-fit -q -k 5 --init random --max-iter 4 --tol 0 | km-plot -c - --history >plot.svg
    [ "$(find_in plot.svg 'count(//circle)')" -eq 8 ]
}

@test "names stay text" {
    printf '<script>a&b</script>,]]>\033caf\351\n1,2\n3,5\n' >table.csv
    km-fit -q -k 2 -o model.km table.csv
    km-plot -c model.km table.csv >plot.svg
    km-plot -c model.km --profile >profile.svg
    for picture in plot.svg profile.svg; do
        [ "$(find_in $picture 'count(//script)')" -eq 0 ]
        [ "$(find_in $picture 'count(//text[. = "<script>a&b</script>"])')" -eq 1 ]
    done
}

@test "degenerate tables give pictures with finite coordinates" {
    for table in 'x\n5\n' 'x\n1\n2\n9\n' 'a,b,c\n1,1,1\n1,1,1\n' 'a,b,c\n1,2,3\n2,4,6\n3,6,9\n' \
        'a,b,c\n1e100,0,1\n-1e100,1e99,2\n0,0,0\n' 'a,b\n1e-90,1e16\n3e-90,1.0000000000000002e16\n'; do
        printf %b "$table" >table.csv
        km-fit -q -k 2 -o model.km table.csv
        for kind in table.csv --profile --history; do
            km-plot -c model.km -o plot.svg $kind
            xmllint --noout plot.svg
            run -1 grep -Ei '\<(nan|inf)\>' plot.svg
        done
    done
}

@test "what cannot be drawn is refused, and the old picture stays" {
    blobs 30 3 2 >table.csv
    km-fit -q -k 2 -o model.km table.csv
    echo old >plot.svg
    refused 'no column "x9"' km-plot -c model.km -o plot.svg -x x1 -y x9 table.csv
    refused '"4" is not' km-plot -c model.km -o plot.svg -x 1 -y 4 table.csv
    refused 'both -x and -y' km-plot -c model.km -o plot.svg -x x1 table.csv
    refused 'several k' km-plot -c model.km -o plot.svg --scores table.csv
    refused 'no rows' km-plot -c model.km -o plot.svg </dev/null
    refused 'profile.*history' km-plot -c model.km -o plot.svg --profile --history
    km-init -q -k 2 -o new.km table.csv
    refused 'still being fitted' km-plot -c new.km -o plot.svg table.csv
    refused 'no history' km-plot -c new.km -o plot.svg --history
    [ "$(cat plot.svg)" = old ]
}
