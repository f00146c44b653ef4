# Raw tables, for the tests of preparations.

reference() {
    /usr/bin/python3 "$ROOT/tests/prepare_reference.py" "$@"
}

# shellcheck disable=SC2034
PREPARED=(--categories "plan,store" --log spend --clip 2.5 --geo "lat,lon" --missing median
    --metric standardized --exclude w)

# The model applied in the engine gives the labels and the fit that it gives on the file.
check_prepared() {
    reference table 5 300 >raw.csv
    make_table raw.csv text
    km-init -q -k 3 "${PREPARED[@]}" --ignore age --init random -o start.km raw.csv
    km-fit -q -c start.km -o file.km raw.csv
    finish start.km
    agree start.km file.km
    sed '2~7s/basic/new/; 3~7s/,20,/,30,/' raw.csv >next.csv
    make_table next.csv text
    same "$(sql assign --table t -c file.km | by_id)" "$(km-assign -q -c file.km next.csv | by_id)"
    km-init -q -k 3 --metric cosine --columns spend --log spend --categories plan,store --max-iter 1 -o start.km next.csv
    km-fit -q -c start.km -o file.km next.csv
    finish start.km
    agree start.km file.km
    make_table raw.csv text
    same "$(sql assign --table t -c file.km | by_id)" "$(km-assign -q -c file.km raw.csv | by_id)"
}
