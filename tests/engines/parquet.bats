#!/usr/bin/env bats
# Parquet as pyarrow, pandas and Spark write it, and km's own as pyarrow reads it.

load ../helper

KM_ENGINES=${KM_ENGINES:-${XDG_CACHE_HOME:-$HOME/.cache}/km/engines}

python() {
    JAVA_HOME=$KM_ENGINES/lib/jvm SPARK_LOCAL_IP=127.0.0.1 PATH=$KM_ENGINES/bin:$PATH "$KM_ENGINES/bin/python3" -c "
import numpy as np, pyarrow as pa, pyarrow.parquet as pq
x = np.random.default_rng(0).normal(size=(5000, 7)).astype('f2').astype('f4')
ids = 2**53 + 1 + 2 * np.arange(len(x))
$1"
}

# holds_rows INPUT...: km reads each as the ids and the float32 rows above.
holds_rows() {
    python 'np.save("x", x); print("id", *ids, sep="\n")' >ids
    for input; do
        km-pack -q --to npy "$input" | cmp - x.npy
        km-pack -q --to csv "$input" | cut -d , -f 1 | cmp - ids
    done
}

@test "pyarrow's lists, columns, encodings and compressions, and pandas' index" {
    python '
fixed = pa.FixedSizeListArray.from_arrays(x.ravel(), 7)
half = pa.FixedSizeListArray.from_arrays(x.astype("f2").ravel(), 7)
for name, v, options in [
        ("fixed", fixed, {}), ("half", half, dict(compression="gzip")),
        ("list", fixed.cast(pa.list_(pa.float32())), dict(compression="zstd", row_group_size=333, write_page_index=True)),
        ("large", fixed.cast(pa.large_list(pa.float32())), dict(data_page_version="2.0", use_dictionary=False, use_byte_stream_split=["v.list.element"]))]:
    pq.write_table(pa.table(dict(id=ids, text=["a"] * len(x), v=v)), name + ".parquet", **options)
import pandas
pandas.DataFrame(x, pandas.Index(ids, name="id"), list("abcdefg")).to_parquet("columns.parquet")
pandas.DataFrame(dict(a=[1.5, 2.5, 4])).iloc[[2, 0, 1]].to_parquet("indexed")'
    holds_rows ./*.parquet
    same "$(km-pack -q --to csv indexed | paste -sd /)" '__index_level_0__,a/2,4/0,1.5/1,2.5'
}

@test "the directories that Spark writes" {
    python '
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
rows = spark.sparkContext.parallelize(list(zip(ids.tolist(), x.tolist())), 3)
table = spark.createDataFrame(rows, "id long, v array<float>")
table.write.parquet("new")
spark.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
table.write.parquet("legacy")
table.write.json("json")' 2>spark.log
    [ -e new/_SUCCESS ]
    holds_rows new legacy
    km-pack -q --type f32 --to npy json | cmp - x.npy
}

@test "pyarrow reads the rows and the labels that km writes" {
    python 'pq.write_table(pa.table(dict(id=ids, v=list(x))), "t.parquet"); np.save("centers", x[:9])'
    km-pack -q -o packed.parquet t.parquet
    km-assign -c centers.npy -o labels.parquet t.parquet
    python '
assert pq.read_table("packed.parquet").equals(pq.read_table("t.parquet"))
labels = pq.read_table("labels.parquet")
assert labels.schema.types == [pa.int64(), pa.int32()] and labels["id"].to_pylist() == ids.tolist()
nearest = ((x[:, None].astype(float) - x[:9]) ** 2).sum(2).argmin(1)
assert labels["cluster"].to_pylist() == nearest.tolist()'
}
