#!/usr/bin/env bats
# What a cell of text holds.
# shellcheck disable=SC2016

load helper
load reading

@test "formatted amounts have their plain values" {
    reads 'a,b,c\n"$1,200.50",12%,(300.00)\n-$5,1.1%,"1,000.25"\n' a,b,c/1200.5,0.12,-300/-5,0.011,1000.25
    reads 'a;b\n1.200,50 €;12,5 %\n-3,00\xc2\xa0€;0\n1.200 €;(1%)\n' a,b/1200.5,0.125/-3,0/1200,-0.01
    reads 'a;b\n1\xa0200,50\xa0\x80;1\n2,5 \x80;2\n' a,b/1200.5,1/2.5,2
    reads 'a,b\n"$1,200",1\n$950,2\n" $ -   ",3\n$ (4),4\n($5),5\n' a,b/1200,1/950,2/0,3/-4,4/-5,5
    reads "a;b\nCHF 1'200.50;R\$ 2\nCHF 3;R\$ 4\n" a,b/1200.5,2/3,4
    reads 'a,b\n5.5-,1\n"1,200.25-",2\n' a,b/-5.5,1/-1200.25,2
    reads 'a,code,year,place\n1,USD100,(1995),"(40,73)"\n2,USD200,(2001),"(41,74)"\n' a/1/2
}

@test "seeded amounts in each style read as the unformatted table does" {
    "${PYTHON:-/usr/bin/python3}" - <<'END'
import random
from decimal import Decimal

random.seed(1)
rows = [[Decimal(random.randint(-10**n, 10**n)) / 100 for n in (3, 6, 9)] for _ in range(1200)]
german = str.maketrans(",.", ".,")
styles = {
    "plain": str,
    "dollars": lambda x: f"${x:,.2f}",
    "accounts": lambda x: f"({-x:,.2f})" if x < 0 else f"{x:,.2f} ",
    "euros": lambda x: f"{x:,.2f}\u00a0\u20ac".translate(german),
    "percent": lambda x: f"{100 * x:,.1f}%",
}
for name, style in styles.items():
    with open(name, "w", encoding="utf-8") as out:
        print("a\tb\tc", *("\t".join(map(style, row)) for row in rows), sep="\n", file=out)
END
    km-pack -q --to npy -o expected plain
    for style in dollars accounts euros percent; do
        km-pack -q --to npy $style | cmp - expected
    done
}

@test "currencies do not mix, in a column, in files or in surveys" {
    reads 'a,p\n1,$5\n2,€6\n' a/1/2
    grep -q 'ignored: p (mixes "$5" and "€6")' notes
    refused '"p" mixes' km-pack --columns a,p table
    refuses 'a,p\n1,12%\n2,13\n' '"13" lacks the percent sign'
    { echo a,p && seq -f '0.5,$%g' 1100; } >dollars
    echo 1,€6 >euros
    cat dollars euros | refused ':1102: .*"€6" differs' km-pack
    refused 'euros:1: .*"€6" differs' km-pack dollars euros
    km-init -q -k 1 -o model dollars
    refused '"€6" differs' km-step -c model euros
    { km-init -q --survey -k 1 dollars && km-init -q --survey -k 1 euros; } >surveys
    refused 'currency of "p"' km-merge surveys
    { echo a,p && seq -f 0.%g, 1100 && echo '1,$6'; } >late
    same "$(center --columns p --missing skip late)" '[1,1100,[6]]'
}

@test "a point that may part thousands is asked about" {
    refuses 'name;sales\na;1.200\nb;950\nc;12.500\n' '"1.200".*--decimal'
    reads 'name;sales\na;1.200\nb;950\n' name,sales/a,1200/b,950 --decimal ,
    reads 'name;sales\na;1.200\nb;950\n' name,sales/a,1.2/b,950 --decimal .
    refuses 'name;sales\na;1.234\n' '"1.234".*--decimal'
    refuses 'n,s\na,1.200 €\nb,950 €\n' '"1.200 €".*--decimal'
    refuses 'name\tsales\na\t1.234\nb\t950\nc\t12.567\n' '"1.234".*--decimal'
    refuses 'name\tsales\na\t1.200\nb\t950\nc\t12.500\n' '"1.200".*--decimal'
    refuses 'sales\n1.200\n950\n12.500\n' '"1.200".*--decimal'
    reads 'a\tb\n1.234\t1\n2.500\t2\n' a,b/1.234,1/2.5,2
    reads 'a,b\n1.200,1\n950,2\n' a,b/1.2,1/950,2
    reads 'a;b\n1.200;0.5\n950;2\n' a,b/1.2,0.5/950,2
    reads 'a;b\n1.200;1\n950;2\n1.200.000;3\n' a,b/1200,1/950,2/1200000,3
    reads 'a;b\n1.200;1\n950;2\n' b/1/2 --exclude a
}

@test "a decimal mark may first show after a thousand rows of integers" {
    for mark in ';' '\t'; do
        awk -v OFS="$mark" 'BEGIN { print "a", "b"; while (i++ < 1199) print 1, 2 }' >start
        { cat start && printf '601,6%b2\n' "$mark"; } >table
        near "$(center table)" '[1200, 0, 1.5005, 2]'
        km-init -q -k 1 -o model table
        tail -n 2 table | km-step -c model >state
        { cat start && printf '1.200%b2\n' "$mark"; } | refused ':1201: .*--decimal' km-pack
        { cat start && printf '1,200%b2\n' "$mark"; } | refused ':1201: .*--decimal' km-pack
    done
}

@test "a shard keeps its table's decimal mark, and a new export may have its own" {
    printf 'a;b\n1,5;0\n3,5;0\n1,234;0\n2.5;0\n' >table
    km-fit -q -k 1 -o model table
    values() {
        printf '%b' "$1" | km-assign -q -c model --distance | tail -n +2 | cut -d , -f 3 | jq -sc .
    }
    near "$(values '1,234;0\n2.5;0\n')" "$(jq -nc '[1.234, 2.5] | map(pow(. - 8.734 / 4; 2))')"
    near "$(values 'b;a\n0;1.234\n0;2.5\n')" "$(jq -nc '[1.234, 2.5] | map(pow(. - 8.734 / 4; 2))')"
}

@test "NumPy 2's lists are vectors" {
    reads 'v\n"[np.float32(0.5), np.float32(1.5)]"\n"[np.int64(-2), np.float64(nan)]"\n' \
        'v[1],v[2]/0.5,1.5/-2,NaN'
}

@test "an unknown mark among numbers suggests --na" {
    for mark in '$null$' '***' : . '#DIV/0!'; do
        refuses "a,b\n1,2\n3,$mark\n5,6\n" 'table:3: column "b".*--na'
        same "$(center --na "$mark" table)" '[2,1,[3,4]]'
    done
}

@test "a bare number among percentages is refused wherever it stands" {
    { echo a,p && seq -f '0.5,%g%%' 1999; } >table
    cat table <(echo 0.5,13) | refused ':2001: column "p": "13" lacks the percent sign' km-pack
    near "$(cat table <(echo 0.5,0) <(echo 0.5,-9) | center --na -9)" '[2000, 1, 0.5, 9.995]'
    km-fit -q -k 1 -o model table
    echo 0.5,13 | refused '"13" lacks the percent sign' km-assign -c model
    km-pack -q --to csv table | km-assign -q -c model >labels
    same "$(wc -l <labels)" 2000
}
