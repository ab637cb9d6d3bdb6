import ipaddress
from fnmatch import fnmatchcase

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist
from dredist.engine.inputs import open_table
from dredist.tables.where import parse_where, quote_name, quote_text

ROWS = pa.record_batch(
    {
        "n": [1, 2, None, 2**53 + 1],
        "host name": ["a", "it's = x", None, "10"],
        "id.x": pa.array([0.1, 0.2, 0.3, float("nan")], pa.float32()),
        "big": pa.array([2**63, 2**63 + 1, 2**63 + 2, 0], pa.uint64()),
        "like": ["/a.php", "100%", None, "/A_b\n"],
        "between": [1, 5, 9, None],
        "client": ["172.19.131.7", "172.19.132.1:443", "[2001:db8::1]:80", "::ffff:172.19.131.255"],
        "digits": ["9", "10", "200", None],
        "ok": [True, False, None, True],
        "t": pd.to_datetime(["2024-01-01T00:00Z", "2024-01-02T00:00Z", None, "2024-03-01T00:00Z"]),
        "epoch": [1704067200.0, 1704153600.0, None, 1709251200.0],
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n = 2", [1]),
        ("n == 9007199254740992", []),
        ("N <> 2", [0, 2, 3]),
        ("1 < n <= 2 OR n is null", [1, 2]),
        ("n > -1.5e0 and not (n in (1, 2))", [3]),
        ("""`host name` = "it's = x" """, [1]),
        ("`host name` not in ('a') and `host name` IS NOT NULL", [1, 3]),
        ("`host name` > 9", [3]),
        ("id.x = 0.1", [0]),
        ("big = 9223372036854775809", [1]),
        ("big > 5", [0, 1, 2]),
        ("digits >= '10'", [1, 2]),
        ("ok", [0, 3]),
        ("ok = false", [1]),
        ("t >= '2024-01-02'", [1, 3]),
        ("t < '2024-01-02T01:00+02:00'", [0]),
        ("epoch >= '2024-01-02'", [1, 3]),
        ("(n) = (2) or ((n in [1,]) and (ok))", [0, 1]),
        ("n in () or n in {0x2} or - 1_0 > n", [1]),
        ("`host name` = 'it''s = x'", [1]),
        ("like like '/%.php' or like = '100%'", [0, 1]),
        ("like not like '%\\%'", [0, 2, 3]),
        ("like LIKE '/A__%'", [3]),
        ("like contains '_' and like not contains 'php'", [3]),
        ("like = e'/A_b\\n'", [3]),
        ("n like '9%'", [3]),
        ("between between 5 and 9 and n = 2", [1]),
        ("between not between 2 and 8", [0, 2, 3]),
        ("t between '2024-01-02' and '2024-02-01'", [1]),
        ("client not in ('172.19.131.0/24')", [1, 2]),
        ("client in ('2001:db8::/32', '172.19.132.9/30', '172.19.131.7')", [0, 2]),
        ("client = '172.19.0.0/16'", [0, 1, 3]),
    ],
)
def test_filters_pass_the_right_rows(text, expected):
    assert parse_where(text, ROWS.column_names, "t").mask(ROWS).nonzero()[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [("m = 1", "no column 'm'"), ("n + 1 > 2", "not understood"), ("n = 'x'", "cannot be compared"),
     ("t > '01/02/2024'", "not a time"), ("digits < '2024-01-01'", "not an ISO 8601"),
     ("n = 7", "no rows where"), ("n.real(1)", "no column"), ("client != '10.0.0.0/33'", "not a range"),
     ("n != '10.0.0.0/8'", "cannot be compared"), ("like like 5", "takes text"), ("n between 1", "not understood"),
     ("n = 1 or " * 2000, "longer than")],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_bad_filters_say_why(text, message):
    with pytest.raises(dredist.InputError, match=message):
        open_table(dredist.source(ROWS, where=text))


WORDS = "n t ok epoch id.x ( ) [ , = != < >= in not is null and or 1 -2.5 1e999 1j 'a' '2024-01-02' '2024-13' true ' `"
WORDS += " like contains between '%' '::/0' e'\\x1' e'\\ud800' -"


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*WORDS.split(), "9" * 400]), max_size=6).map(" ".join) | st.text(max_size=20)
)
def test_any_text_gives_a_mask_or_an_input_error(text):
    try:
        assert parse_where(text, ROWS.column_names, "t").mask(ROWS).shape == (4,)
    except dredist.InputError as error:
        assert str(error)


@given(st.text(min_size=1, max_size=8) | st.sampled_from(["not", "Null", "e", "like"]), st.text(max_size=12))
def test_any_name_and_value_can_be_quoted(name, value):
    rows = pa.record_batch({name: [value, value + "x"]})
    assert quote_text(value).isprintable()
    assert parse_where(f"{quote_name(name)} = {quote_text(value)}", [name], "t").mask(rows).tolist() == [1, 0]


@given(st.text("ab.%_", max_size=5), st.lists(st.text("ab.\n", max_size=4), min_size=1))
def test_like_agrees_with_shell_patterns(pattern, values):
    passed = parse_where(f"x like '{pattern}'", ["x"], "t").mask(pa.record_batch({"x": values}))
    assert passed.tolist() == [fnmatchcase(v, pattern.replace("%", "*").replace("_", "?")) for v in values]


@given(st.lists(st.ip_addresses(), min_size=1, max_size=6), st.integers(0, 32))
def test_ranges_agree_with_ipaddress(addresses, bits):
    addresses = [getattr(address, "ipv4_mapped", None) or address for address in addresses]
    network = ipaddress.ip_network((addresses[0], bits), strict=False)
    rows = pa.record_batch({"ip": [*map(str, addresses), None, "999.1.1.1", "host"]})
    passed = parse_where(f"ip in ('{network}')", ["ip"], "t").mask(rows)
    assert passed.tolist() == [address in network for address in addresses] + [False] * 3
