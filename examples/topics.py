#!/usr/bin/env python3
"""From a folder of text files to topics.

    topics.py FOLDER K [OUTPUT]

Prints each topic's leading terms. Into the folder OUTPUT (default: topics) go the TF-IDF rows
(docs.svm), their vocabulary (terms.txt), the model (topics.km) and each file's topic (topics.csv).
With scikit-learn at hand, save TfidfVectorizer's matrix by scipy.sparse.save_npz instead.
"""
import csv
import math
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path


def count_words(path: Path) -> Counter[str]:
    return Counter(re.findall(r"[^\W\d_]{2,}", path.read_text("utf-8", "replace").lower()))


def write_rows(paths: list[Path], output: Path) -> None:
    """Reads the files twice, so that only the vocabulary is in memory."""
    holders = Counter(word for path in paths for word in count_words(path))
    # A word of one file joins no two, and a word of most files parts none.
    terms = sorted(word for word, count in holders.items() if 2 <= count <= 0.6 * len(paths))
    if not terms:
        sys.exit("topics.py: the files share no telling words")
    indexes = {term: index for index, term in enumerate(terms, 1)}
    (output / "terms.txt").write_text("\n".join(terms) + "\n", "utf-8")
    with open(output / "docs.svm", "w") as rows:
        for path in paths:
            pairs = [f"{indexes[word]}:"
                     f"{(1 + math.log(count)) * math.log(len(paths) / holders[word]):.4g}"
                     for word, count in sorted(count_words(path).items()) if word in indexes]
            print(0, *pairs, file=rows)


def main(folder: str, k: str, name: str = "topics") -> None:
    output = Path(name)
    paths = sorted(path for path in Path(folder).rglob("*")
                   if path.is_file() and path.parent.resolve() != output.resolve())
    output.mkdir(exist_ok=True)
    write_rows(paths, output)

    def km(*command: str) -> str:
        done = subprocess.run(command, cwd=output, stdout=subprocess.PIPE, encoding="utf-8")
        return done.stdout if done.returncode == 0 else sys.exit(done.returncode)

    # Cosine gives every row length 1. A file with none of the terms gets no topic.
    km("km-fit", "-k", k, "--metric", "cosine", "--names", "terms.txt", "-o", "topics.km",
       "docs.svm")
    print(km("km-show", "topics.km"), end="")
    labels = km("km-assign", "-q", "-c", "topics.km", "--no-output-header", "docs.svm").split()
    with open(output / "topics.csv", "w", newline="", errors="surrogateescape") as table:
        csv.writer(table, lineterminator="\n").writerows(
            [("file", "topic"), *zip(paths, (line.split(",")[1] for line in labels))])


if __name__ == "__main__":
    main(*sys.argv[1:]) if 3 <= len(sys.argv) <= 4 else sys.exit(__doc__)
