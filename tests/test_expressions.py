import numpy as np
import pandas as pd
import pytest

from hepnb import InputError
from hepnb.data.expressions import Expression

TABLE = pd.DataFrame(
    {
        "pt": [0.5, 2, 3, 0],
        "n": [3, 7, 2, 9],
        "flags": np.uint8([4, 5, 1, 0]),
        "t1": np.uint64([100, 105, 100, 100]),
        "t2": np.uint64([105, 100, 100, 500]),
        "f": np.float32([0.1, 0.2, 0.3, -0.1]),
        "q": np.int8([-1, 1, -3, 2]),
        "big": np.uint64([2**63, 2**63 + 1, 2**64 - 1, 0]),
        "stamp": [2**62, 2**62 + 1, -(2**63), 1],
        "gappy": pd.array([2**60, 2**60 + 1, None, 0], "Int64"),
        "ugappy": pd.array([2**63, 2**63 + 1, None, 0], "UInt64"),
        "good": pd.array([True, False, None, True], "boolean"),
        "bad": [True, False, False, True],
        "x": [1, np.nan, 4, 6],
        "fnull": pd.array([0.1, None, 0.2, 0.1], "Float32"),
        "name": ["K", "pi", None, "1"],
        "kind": pd.Categorical([11, 13, None, 11]),
        "mixed_sign": pd.Series([-1, 2**64 - 1, pd.NA, 2**64 - 2], dtype=object),
        "date": pd.to_datetime(["2020-01-01"] * 4),
        "mu.pt": [1.0, 2, 3, 4],
    }
)


def format_mask(text, table=TABLE):
    return "".join(str(int(flag)) for flag in Expression(text).mask(table))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(pt>1)+(n>5)>=2", "0100"),
        ("(pt>1)-(n>5)<0", "0001"),
        ("-(pt>1)<0", "0110"),
        ("bad+bad==2", "1001"),
        ("(pt>1)*(n>5)", "0100"),
        ("exp(pt>1)==exp(1.0)", "0110"),
        ("(pt>1) & (n<5)", "0010"),
        ("(pt>1) & ~bad", "0110"),
        ("(~flags & 4)!=0", "0011"),
        ("(flags & ~0x4)==0", "1001"),
        ("flags & 4 && n > 5", "0100"),
        ("(x & 4)==4", "0011"),
        ("!flags", "0001"),
        ("!flags == 0", "1110"),
        ("not n == 3", "0111"),
        ("flags*100>400", "0100"),
        ("abs(t1-t2)<10", "1110"),
        ("t1-t2<0", "1001"),
        ("-t1<0", "1111"),
        ("big==9223372036854775809", "0100"),
        ("big==2^63+1", "0100"),
        ("big>9223372036854775808.0", "0110"),
        ("big%2==1", "0110"),
        ("big-q>big", "1010"),
        ("big+1>big", "1111"),
        ("(big&1)==1", "0110"),
        ("big in [9223372036854775809, 0]", "0101"),
        ("stamp*4>0", "1101"),
        ("abs(stamp)>0", "1111"),
        ("stamp in [4611686018427387905]", "0100"),
        ("n^40>0", "1111"),
        ("n^-1<0.2", "0101"),
        ("n/2==1.5", "1000"),
        ("n//2==1", "1010"),
        ("n%0==0", "0000"),
        ("gappy==1152921504606846977", "0100"),
        ("gappy!=0", "1110"),
        ("gappy in [0]", "0001"),
        ("isnan(gappy+1)", "0010"),
        ("ugappy-9223372036854775808==1", "0100"),
        ("mixed_sign==18446744073709551615", "0100"),
        ("good", "1001"),
        ("!good", "0100"),
        ("good || pt>1", "1111"),
        ("good+1==2", "1001"),
        ("good==false", "0100"),
        ("f in [0.1, 0.2]", "1100"),
        ("f not in (0.1, -0.1,)", "0110"),
        ("f==0.3", "0010"),
        ("f>0.1", "0110"),
        ("abs(f)<=0.1", "1001"),
        ("fnull==0.1", "1001"),
        ("f<1e300", "1111"),
        ("f+1e10>1e10", "1110"),
        ("q%2==0", "0001"),
        ("abs(q)%2==1", "1110"),
        ("q>0 && q%2==1", "0100"),
        ("0.75 < pt <= 2", "0100"),
        ("-pt^2==-4", "0100"),
        ("mu.pt>2", "0011"),
        ("name=='K' or name==\"1\"", "1001"),
        ("name in ['pi', '']", "0110"),
        ("kind==11", "1001"),
        ("n in []", "0000"),
        ("TMath::Power(pt, 2)>4\n|| std::max(n, 1)==9", "0011"),
        ("True", "1111"),
    ],
)
def test_mask_passes_expected_rows(text, expected):
    assert format_mask(text) == expected
    assert format_mask(text, TABLE.iloc[:0]) == ""
    assert "".join(format_mask(text, TABLE.iloc[[row]]) for row in range(4)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(pt>1) & n<5", "next to a comparison"),
        ("pt>1 | bad", "next to a comparison"),
        ("pt>1 & n<5", "next to a comparison"),
        ("flags & 4 != 0", "next to a comparison"),
        ("flags & 4 in [4]", "next to a comparison"),
        ("n in [3] | bad", "ambiguous"),
        ("pt<1 == n<5", "ambiguous"),
        ("2^n^2>1", "ambiguous"),
        ("n%5*2>1", "ambiguous"),
        ("!n^2", "ambiguous"),
        ("q%2==1", "disagree on row 0"),
        ("q//2==0", "disagree"),
        ("pt%2==0", "disagree"),
        ("(q|1)<0", "disagree"),
        ("(pt&1)==1", "needs integers"),
        ("~flags && pt>1", "inverts the bits"),
        ("name==1", "text with a number"),
        ("n=='3'", "text with a number"),
        ("n in ['3']", "text with a number"),
        ("name+1>0", "got text"),
        ("name && bad", "got text"),
        ("date>'2019'", "datetime"),
        ("pt>0,5", "decimals with a point"),
        ("(pt>0,5)", "decimals with a point"),
        ("pt=1", "'=='"),
        ("pt[0]>1", "backticks"),
        ("flags>>1", "not supported"),
        ("`t*`>1", "wildcards"),
        ("n in 3", "list"),
        ("abs(pt, 1)>1", "argument"),
        ("sqr(pt)>1", "sqrt"),
        ("(pt>1", "never closed"),
        ("pt>1)", "unexpected"),
        ("n==010", "valid number"),
        ("", "value is expected"),
        pytest.param("+".join(["pt"] * 40_000) + ">1", "limit is 100,000", id="too long"),
    ],
)
def test_mask_refuses_ambiguous_or_invalid_text(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text).mask(TABLE)


def test_mask_evaluates_long_and_deeply_nested_text():
    assert format_mask("+".join(["pt"] * 1000) + ">1000") == "0110"
    assert format_mask("(" * 5000 + "pt>1" + ")" * 5000) == "0110"
    assert format_mask(f"n in {list(range(5, 5000))}") == "0101"


def test_get_required_columns_prefers_columns_to_built_in_names():
    expression = Expression("index > 1 && true && pt > 0")
    table = pd.DataFrame({"index": [5, 5, 0], "true": [1, 0, 1], "pt": 1})
    assert expression.columns == expression.get_required_columns(["pt"]) == ["pt"]
    assert expression.get_required_columns(list(table)) == ["index", "true", "pt"]
    assert expression.mask(table).tolist() == [True, False, False]
    assert expression.mask(table[["pt"]]).tolist() == [False, False, True]
