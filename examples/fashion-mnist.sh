#!/bin/bash
# Clusters the 60,000 pictures of Fashion-MNIST (Zalando Research) straight from their gzip file,
# and names the commonest garment in each cluster. Needs Debian's dataset-fashion-mnist.
#
#     fashion-mnist.sh MODEL [KM_FIT_OPTION...]
set -euo pipefail
model=$1
shift
data=/usr/share/datasets/fashion-mnist
images=$data/train-images-idx3-ubyte.gz labels=$data/train-labels-idx1-ubyte.gz

km-fit -k 10 "$@" -o "$model" "$images"

echo "cluster  pictures  commonest garment"
km-assign -c "$model" --no-output-header "$images" |
    paste -d , - <(gzip -dc "$labels" | od -An -v -j 8 -t u1 -w1) |
    awk -F , '
        BEGIN { split("T-shirt,trouser,pullover,dress,coat,sandal,shirt,sneaker,bag,boot", names) }
        { size[$2]++ }
        ++count[$2, $3] > most[$2] { most[$2]++; garment[$2] = names[$3 + 1] }
        END {
            for (c = 0; c in size; c++)
                printf "%7d  %8d  %3.0f%% %s\n", c, size[c], 100 * most[c] / size[c], garment[c]
        }'
