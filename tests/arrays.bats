#!/usr/bin/env bats
# Narrow types, files of several arrays, zstd and a file per cluster.
load helper
load reading

numpy() {
    "${PYTHON:-/usr/bin/python3}" -c "
import json, struct, zipfile, numpy as np
def safetensors(path, **arrays):
    header, at = {'__metadata__': {'a': 'b'}}, 0
    for name, x in arrays.items():
        kind = 'BF16' if x.dtype == 'u2' else x.dtype.kind.upper() + str(8 * x.itemsize)
        header[name] = dict(dtype=kind, shape=x.shape, data_offsets=[at, at + x.nbytes])
        at += x.nbytes
    text = json.dumps(header).encode()
    open(path, 'wb').write(struct.pack('<Q', len(text)) + text + b''.join(x.tobytes() for x in arrays.values()))
def bfloat(x):
    return (x.astype('f4').view('u4') >> 16).astype('u2')
$1"
}

@test "every float16, bfloat16 and int8 is read and written as it is, on each instruction set" {
    numpy '
bits = np.arange(65536, dtype="u2")
wide = dict(f16=bits.view("f2"), bf16=(bits.astype("u4") << 16).view("f4"), i8=bits.astype("i1"))
for name, x in wide.items():
    kept = np.isfinite(x)
    (bfloat(x) if name == "bf16" else x)[kept].tofile(name)
    x[kept].astype("f4").tofile(name + ".wide")
np.save("halves", np.array([2048, 2049], "f4"))'
    for type in f16 bf16 i8; do
        km-pack -q --format f32 --dim 1 --to $type $type.wide | cmp - $type
        km-fit -q -k 3 --format f32 --dim 1 --init random --max-iter 2 -o expected $type.wide
        for isa in $(instruction_sets | tail -n "$([ -n "${KM_SANITIZED:-}" ] && echo 1 || echo 9)"); do
            KM_ISA=$isa km-pack -q --format $type --dim 1 --to f32 $type | cmp - $type.wide
            # shellcheck disable=SC2002 # from a pipe, rows are spooled
            cat $type | KM_ISA=$isa km-fit -q -k 3 --format $type --dim 1 --init random --max-iter 2 -o model
            same "$(shown model .fits)" "$(shown expected .fits)"
        done
    done
    refused '2049 does not fit' km-pack --to f16 halves.npy
}

@test "narrow rows give the fit of float32, and need no room on disk" {
    numpy '
x = np.random.default_rng(2).integers(-128, 128, (70001, 9))
np.save("wide", x.astype("f4"))
np.save("half", x.astype("f2"))
bfloat(x).tofile("t.bf16")
for name, kind in ("i8bin", "i1"), ("ibin", "i4"):
    open("t." + name, "wb").write(struct.pack("<II", *x.shape) + x.astype(kind).tobytes())
safetensors("t.safetensors", before=np.zeros(3, "u1"), v=bfloat(x))'
    fit() { km-fit -q -j 3 -k 5 --init random --max-iter 4 --memory 0 "$@" | km-show --json | jq -c .fits; }
    expected=$(fit wide.npy)
    same "$(fit t.ibin)" "$expected"
    for input in half.npy t.i8bin '--format bf16 --dim 9 t.bf16' '--columns v t.safetensors'; do
        read -ra words <<<"$input"
        same "$(TMPDIR=/nonexistent fit "${words[@]}")" "$expected"
    done
    same "$(fit --metric cosine half.npy)" "$(fit --metric cosine wide.npy)"
    same "$(fit --na 5 --missing mean half.npy t.i8bin)" "$(fit --na 5 --missing mean wide.npy wide.npy)"
    # The rows take 1.3 MB as float16, and 2.5 MB as float32.
    same "$(zstd -c half.npy | (ulimit -f 2000 && fit))" "$expected"
    km-pack -q --to i8bin wide.npy | cmp - t.i8bin
}

@test "each array of an .npz or safetensors file is a column" {
    numpy '
v = np.array([[0.5, 1], [2, np.nan], [4, 5]])
arrays = dict(id=np.array([2**63 - 1, -2, 2**53 + 1]), w=np.array([1, 2, 3], "i4"), v=v.astype("f2"), test=np.ones((2, 2)))
safetensors("t.safetensors", **arrays)
np.savez("t.npz", **arrays, scalar=1, objects=np.array([{}, {}, {}]))
np.savez_compressed("names.npz", name=np.array(["é", "b,c", ""]), v=np.asfortranarray(v).astype(">f8"), b=np.array([b"x", b"yy", b"z"]))'
    for file in t.npz t.safetensors; do
        expected='id,v[1],v[2],w/9223372036854775807,0.5,1,1/-2,2,NaN,2/9007199254740993,4,5,3'
        same "$(km-pack -q --to csv --columns v --weight w $file | paste -sd /)" "$expected"
        same "$(gzip <$file | km-pack -q --to csv --columns v --weight w | paste -sd /)" "$expected"
        same "$(center --columns test $file)" '[2,0,[1,1]]'
        refused 'has 2 rows, but "id" has 3; choose with --columns' km-pack $file
        head -c -1 $file | refused 'cut short' km-pack --columns v
    done
    refused 'objects: .*type' km-pack --columns objects t.npz
    km-fit -q -k 1 -o model names.npz
    same "$(km-assign -q -c model names.npz | paste -sd /)" 'name,cluster/é,0/"b,c",/,0'
    same "$(km-assign -q -c model --append names.npz | sed -n 3p)" '"b,c","[2, NaN]",yy,'
}

@test "sizes that an archive declares are checked, and so are its checksums" {
    numpy '
import io
def archive(path, shape, data):
    head = io.BytesIO()
    np.lib.format.write_array_header_1_0(head, dict(descr="<f8", fortran_order=False, shape=shape))
    zipfile.ZipFile(path, "w").writestr("v.npy", head.getvalue() + data)
archive("long.npz", (10**15, 2), bytes(16))
archive("wide.npz", (1, 10**12), bytes(16))
archive("good.npz", (1, 2), b"12345678" * 2)
open("bad.npz", "wb").write(open("good.npz", "rb").read().replace(b"12345678", b"12345679"))
open("big.safetensors", "wb").write(struct.pack("<Q", 2**31) + b"{\"a\":")
safetensors("t.safetensors", v=np.ones((4, 2)))
open("lying.safetensors", "wb").write(open("t.safetensors", "rb").read().replace(b"[4, 2]", b"[9, 2]"))'
    refused 'cut short' km-pack long.npz
    refused 'past the limit' km-pack wide.npz
    refused 'CRC' km-pack bad.npz
    refused 'past the limit' km-pack big.safetensors
    refused 'cut short' km-pack lying.safetensors
    cat t.safetensors t.safetensors | refused 'more bytes follow' km-pack
}

@test "zstd is read in any number of frames, and refused if cut or damaged" {
    blobs 30000 3 2 >table
    km-pack -q -o expected table
    { head -c 70000 table | pzstd && tail -c +70001 table | zstd; } >two
    km-pack -q two | cmp - expected
    zstd -c expected | km-pack -q | cmp - expected
    head -c -1 two | refused 'zstd data is cut short' km-pack
    { cat two && echo 5,5,5; } | refused 'zstd data is damaged' km-pack
    head -n 9 table | zstd --long=31 >long
    refused 'window is past the limit' km-pack long
    : >empty.csv.zst
    refused 'it is empty' km-pack table empty.csv.zst
    printf '\1\2' | zstd >t.u8.zst
    same "$(center --format u8 --dim 2 t.u8.zst)" '[1,0,[1,2]]'
}

@test "an output whose name ends in .zst is compressed, in the format named before that" {
    blobs 30000 3 2 >table
    km-fit -q -k 2 -o model table
    for job in 'km-pack -q table:npy' 'km-pack -q table:kmv' 'km-assign -c model table:'{tsv,npy} 'km-show --json model:json'; do
        read -ra command <<<"${job%:*}"
        "${command[@]}" -o "out.${job#*:}"
        "${command[@]}" -o "out.${job#*:}.zst"
        zstd -dc "out.${job#*:}.zst" | cmp - "out.${job#*:}"
        rm out.*
    done
    refused 'does not compress' km-fit -k 2 -o model.zst table
}

@test "--split writes each cluster's lines to its own file, and replaces a set whole" {
    printf 'x\n0\n10\n99\n' >centers
    printf 'id,x\na,9\n"b\n",1\nc,NA\nd,11\n' >table
    km-assign -q -c centers --append --split -o parts table
    same "$(cd parts && tail -n +1 -- * | grep . | tr -d '<=> ' | paste -sd /)" \
        'cluster-00000.csv/id,x,cluster/"b/",1,0/cluster-00001.csv/id,x,cluster/a,9,1/d,11,1/cluster-00002.csv/id,x,cluster/cluster-none.csv/id,x,cluster/c,NA,'
    cp -r parts before
    printf 'id,x\na,1\nb,oops\n' | refused oops km-assign -c centers --split -o parts
    refused 'also an input' km-assign -c centers --split -o parts parts
    : | refused 'input is empty' km-assign -c centers --split -o parts
    refused 'cluster-00002.csv would stay' km-assign -c <(head -n 3 centers) --split -o parts table
    diff -r parts before
    km-assign -c centers --top 2 --split -o parts <(sed /NA/d table)
    same "$(cat parts/* | paste -sd /)" 'id,cluster,cluster_2/"b/",0,1/id,cluster,cluster_2/a,1,0/d,1,0/id,cluster,cluster_2'
}

@test "--split takes more clusters than descriptors, and more lines than it holds" {
    seq 0 499 >centers
    awk 'BEGIN { print "id,x"; for (i = 0; i < 400000; i++) printf "r%080d,%d\n", i, i * 7 % 500 }' >table
    (ulimit -n 32 && km-assign -j 3 -c <(echo x && cat centers) --no-output-header --split -o parts table)
    [ "$(find parts -type f | wc -l)" = 500 ]
    cat parts/* | cmp - <(sed 1d table | LC_ALL=C sort -s -t , -k 2,2n)
}

@test "the recipe calls km from Python, with .npy both ways" {
    PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$ROOT/examples numpy '
from from_python import kmeans
centers, labels = kmeans(np.array([[0, 0], [10, 2], [12, 2], [np.nan, 1], [11, 2]], "f4"), 2)
assert centers.tolist() == [[11, 2], [0, 0]] and labels.tolist() == [1, 0, 0, -1, 0]'
}
