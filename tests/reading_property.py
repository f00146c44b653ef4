"""Seeded properties of reading, through km-pack. NumPy and Python's csv module are the reference.

Usage: reading_property.py text|arrays|writing
"""
import csv
import gzip
import io
import random
import struct
import subprocess
import sys
import threading

import numpy as np


def dribble(pipe, data, seed):
    sizes = random.Random(seed)
    at = 0
    with pipe:
        while at < len(data):
            size = sizes.choice([1, 2, 3, 7, 100, 4096, 70000])
            pipe.write(data[at:at + size])
            at += size


def pack(data, *options, name="input", piped=None):
    """From a file, or with `piped` as a seed, from a pipe in writes of random sizes."""
    if piped is None:
        with open(name, "wb") as file:
            file.write(data)
        return subprocess.run(["km-pack", "-q", *options, name], check=True,
                              stdout=subprocess.PIPE).stdout
    child = subprocess.Popen(["km-pack", "-q", *options], bufsize=0,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    threading.Thread(target=dribble, args=(child.stdin, data, piped)).start()
    output = child.stdout.read()
    assert child.wait() == 0
    return output


def random_table(seed):
    """Text, and the ids and values in it. Every third table spans several chunks."""
    draw = random.Random(seed)
    dim = draw.choice([1, 2, 3, 9, 40])
    rows = 40000 // dim if seed % 3 == 0 else draw.randint(1, 60)
    delimiter = draw.choice(",;\t|")
    point = draw.choice(".,") if delimiter in ";\t" else "."
    spelling = draw.choice(["{!r}", "{:.2f}", "{:.6f}", "{:.18e}", "{:.0f}", " {:.4f} "])
    # Sometimes the line breaks in ids begin only after the look-ahead.
    awkward_from = draw.choice([0, 1500, rows])
    ids, values, lines = [], [], [["id"] + [f"x{j}" for j in range(dim)]]
    for i in range(rows):
        odd = draw.choice(["", '"', delimiter, "\n", "\r\n1,2\n", "é"]) * (i >= awkward_from)
        ids.append(f"r{i}{odd}.")
        cells = [spelling.format(draw.gauss(0, 1) * 10 ** draw.randint(-3, 6)) for _ in range(dim)]
        if i > 0 and draw.random() < 0.02:
            cells[draw.randrange(dim)] = "nan"
        values.append([float(cell) for cell in cells])
        gap = draw.choice(["", "NA", "null"])
        lines.append([ids[-1]] + [gap if c == "nan" else c.replace(".", point) for c in cells])
    text = io.StringIO()
    line_end = draw.choice(["\n", "\r\n", "\r"])
    quote_all = draw.random() < 0.2
    for line in lines:
        text.write(delimiter.join(
            '"' + cell.replace('"', '""') + '"'
            if quote_all or any(c in cell for c in '"\r\n' + delimiter) else cell for cell in line))
        text.write(line_end * draw.choice([1] * 30 + [2]))
    data = text.getvalue()
    return (data if seed % 2 else data.rstrip("\r\n")), ids, np.array(values)


def check_text():
    for seed in range(24):
        text, ids, values = random_table(seed)
        data = text.encode("utf-16" if seed % 4 == 3 else "utf-8")
        output = pack(data, "--to", "csv", "-j", "3")
        found = list(csv.reader(io.StringIO(output.decode(), newline="")))[1:]
        assert [line[0] for line in found] == ids, seed
        assert np.array_equal([[float(c) for c in line[1:]] for line in found], values,
                              equal_nan=True), seed
        assert pack(data, "--to", "csv", "-j", "1", piped=seed) == output, seed
        half = len(data) // 2
        members = gzip.compress(data[:half], 1) + gzip.compress(data[half:], 1)
        assert pack(pack(members, piped=seed), "--to", "csv", piped=seed) == output, seed


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_lengths(array):
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in array)


def encodings(array):
    """The array in each format that is known by name, as km-pack must also write it."""
    shape = struct.pack("<II", *array.shape)
    return {"fvecs": with_lengths(array.astype("<f4")), "bvecs": with_lengths(array.astype("u1")),
            "ivecs": with_lengths(array.astype("<i4")),
            "fbin": shape + array.astype("<f4").tobytes(),
            "u8bin": shape + array.astype("u1").tobytes()}


def expect(array, data, *options, name="input"):
    for piped in (None, 1) if name == "input" else (None,):
        found = np.load(io.BytesIO(pack(data, "--to", "npy", *options, name=name, piped=piped)))
        assert np.array_equal(found, array.reshape(len(array), -1), equal_nan=True), array.dtype


def check_arrays():
    generator = np.random.default_rng(0)
    for i, kind in enumerate("f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1".split()):
        array = generator.normal(size=(9000 if i % 4 == 1 else 7, 19)) * 40
        array = (abs(array) if kind[0] == "u" else array).astype(kind)
        expect(array, saved(array, (1 + i % 3, 0)))
        expect(array, saved(np.asfortranarray(array.astype(">" + kind))))
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    expect(halves[~np.isinf(halves)], saved(halves[~np.isinf(halves)]))

    images = generator.integers(0, 256, (3000, 4, 7))
    array = images.reshape(3000, -1)
    expect(images, saved(images))
    expect(array[:, [2, 0]], saved(array), "--columns", "3,1")
    for code, kind in (8, "u1"), (11, ">i2"), (13, ">f4"), (14, ">f8"):
        data = struct.pack(">4B3I", 0, 0, code, 3, *images.shape) + images.astype(kind).tobytes()
        expect(images, gzip.compress(data, 1))
    for name, data in encodings(array).items():
        expect(array, data, name="input." + name)
        expect(array, gzip.compress(data, 1), "--format", name)
    array[0, :3] = 0x1f, 0x8b, 8
    for name, kind in ("u8", "u1"), ("f32", "<f4"), ("f64", "<f8"):
        data = array.astype(kind).tobytes()
        expect(array, data, "--format", name, "--dim", "28")
        expect(array, gzip.compress(data, 1), "--format", name, "--dim", "28", name="input.gz")


def check_writing():
    generator = np.random.default_rng(1)
    array = generator.integers(0, 256, (500, 3))
    for name, data in encodings(array).items():
        assert pack(saved(array), "--to", name) == data, name
    assert pack(saved(array), "--to", "idx", "--type", "f32") == struct.pack(
        ">4B2I", 0, 0, 13, 2, 500, 3) + array.astype(">f4").tobytes()

    array = generator.normal(size=(5000, 4)) * 10.0 ** generator.integers(-300, 99, (5000, 4))
    text = pack(saved(array), "--to", "csv")
    assert np.array_equal(np.loadtxt(io.BytesIO(text), delimiter=",", skiprows=1), array)
    pack(text, "-o", "output.npy")
    assert np.array_equal(np.load("output.npy"), array)
    array = generator.normal(size=(50, 4))
    pack(saved(array), "--type", "f32", "-o", "output.npy")
    assert np.load("output.npy").tobytes() == array.astype("f4").tobytes()


{"text": check_text, "arrays": check_arrays, "writing": check_writing}[sys.argv[1]]()
