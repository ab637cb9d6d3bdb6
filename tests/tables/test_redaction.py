"""What is masked in text and in columns, and what stays readable. Every secret is made up."""

import decimal
import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dredist.errors import InputError
from dredist.redaction import redact
from dredist.tables.redaction import redact_column

TOKEN, VISA = "q7Zr2mXv9LpT4wKd8HsN1234", "4111111111111111"
MASKED = {
    "GET /in?user=ann&password=hunter2&x=1 done": "GET /in?user=ann&password=***&x=1 done",
    "/a?next=%2Fb%3Fpwd%3Dabc%26x%3D1": "/a?next=%2Fb%3Fpwd%3D***%26x%3D1",
    f"/o?X-Amz-Signature={TOKEN}&a=1": "/o?X-Amz-Signature=***1234&a=1",
    f"Authorization: Bearer {TOKEN} next": "Authorization: Bearer ***1234 next",
    "authorization=Basic YW5uOmh1bnRlcg== next": "authorization=Basic *** next",
    "Proxy-Authorization: opaque next": "Proxy-Authorization: *** next",
    f"sent Bearer {TOKEN}": "sent Bearer ***1234",
    "Cookie: a=b; sid=cdef done": "Cookie: *** done",
    r'{"password":"a b\"c","pin":1234,"n":1}': '{"password":"***","pin":***,"n":1}',
    r'{"log":"{\"clientSecret\":\"abc\",\"n\":1}"}': r'{"log":"{\"clientSecret\":\"***\",\"n\":1}"}',
    '{"name":"DB_PASSWORD","value":"abc"}': '{"name":"DB_PASSWORD","value":"***"}',
    "{'api_key': 'abc'} <password>abc</password>": "{'api_key': '***'} <password>***</password>",
    "Server=x;Password=ab,c;User Id=3": "Server=x;Password=***;User Id=3",
    "PGPASSWORD=abc psql --password abc": "PGPASSWORD=*** psql --password ***",
    "curl -s -u ann:abc http://h": "curl -s -u ann:*** http://h",
    "create user u identified by 'abc'": "create user u identified by '***'",
    "login with password hunter2 failed": "login with password *** failed",
    "postgres://ann:p@ss@db:5432/x redis://:a/b@h": "postgres://ann:***@db:5432/x redis://:***@h",
    f"https://hooks.slack.com/services/T0/B0/{TOKEN}": "https://hooks.slack.com/services/***1234",
    "key=AKIAEXAMPLEKEY000999 ghp_" + TOKEN: "key=***0999 ***1234",
    "got eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln": "got ***c2ln",
    "-----BEGIN EC PRIVATE KEY-----\nMHcC\nAQEE": "-----BEGIN EC PRIVATE KEY-----***",
    f"paid {VISA}, 5555-5555-5555-4444 and 3782 822463 10005.": "paid 411111***1111, 555555***4444 and 378282***0005.",
    f"Authorization: GenieKey {TOKEN} next": "Authorization: *** next",
    f"API key: {TOKEN}, using token {TOKEN}": "API key: ***1234, using token ***1234",
    f"/maps?key={TOKEN}&q=1 STRIPE_KEY={TOKEN}": "/maps?key=***1234&q=1 STRIPE_KEY=***1234",
    "[('x-api-key', 'abc'), ('host', 'h')]": "[('x-api-key', '***'), ('host', 'h')]",
    '"credentials": {"key": "abc"}, "passwords": ["a", "b"]': '"credentials": {***}, "passwords": [***]',
    r"\x22pwd\x22:\x22abc\x22 &quot;pwd&quot;:&quot;abc&quot;":
        r"\x22pwd\x22:\x22***\x22 &quot;pwd&quot;:&quot;***&quot;",
    'a,"{""pwd"":""abc""}",b': 'a,"{""pwd"":""***""}",b',
    "\x1b[31mpassword\x1b[0m=\x1b[1mabc\x1b[0m": "\x1b[31mpassword\x1b[0m=\x1b[1m***\x1b[0m",
    '<a key="pwd" value="abc"/><s:Password t="x">abc</s:Password>':
        '<a key="pwd" value="***"/><s:Password t="x">***</s:Password>',
    'setPassword("abc") --password "abc" mysql -u a -pabc db':
        'setPassword("***") --password "***" mysql -u a -p*** db',
    r"ftp://a@b.co:abc@h ftp:\/\/a:abc@h ftp%3A%2F%2Fa%3Aabc%40h":
        r"ftp://a@b.co:***@h ftp:\/\/a:***@h ftp%3A%2F%2Fa%3A***%40h",
    "order 2024 4111 1111 1111 1111 card=4111111111111112": "order 2024 411111***1111 card=411111***1112",
}  # fmt: skip
READABLE = [
    "PASS: TestLogin2; authorization: denied; columns ['password', 'email', 'age']; docker://img:1.2@sha256:ab",
    "ORDER_KEY=9fceb02d0ae598e95dc970b74767f193 /o?key=photos/2024/IMG_0001.jpg signature=a.b.Class.method(int)",
    "session_id=550e8400-e29b-41d4-a716-446655440000 token AccessTokenProviderV2 secret 'tls' not found",
    "Failed password for root from 10.0.0.1 (using password: YES) PWD=/home/ann",
    "invalid token: expired; Bearer token missing; Basic authentication failed",
    "token_count=5 prompt_tokens=7 key=blue passed=3 author=ann bypass=on spin=312 pass=2 has_password=1",
    "trace_id=4bf92f3577b34da6a3ce929d0e0e4736 commit=9fceb02d0ae598e95dc970b74767f19372d61af8",
    f"order={VISA} blk_{VISA} 0.{VISA} {VISA}1 4111111111111112 1704153600000004",
    "http://host:8080/a@b ann@example.com task-0123456789abcdef0123456789 /etc/passwd: denied",
    "Authorization: Bearer <*> password=<*>",
]


@pytest.mark.parametrize(("text", "shown"), [*MASKED.items(), *zip(READABLE, READABLE, strict=True)])
def test_text_and_columns_are_masked_alike_and_only_once(text, shown):
    assert redact(text) == redact(shown) == shown
    assert redact_column("note", pa.array(["x", None, text, text])[1:]).to_pylist() == [None, shown, shown]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*MASKED, *READABLE, "é", "token=a", "a@b.co"]), min_size=1, max_size=3))
def test_the_quick_search_misses_nothing_that_the_rules_find(parts):
    text = " ".join(parts)
    assert redact_column("note", pa.array([text]), addresses=True)[0].as_py() == redact(text, addresses=True)


@pytest.mark.parametrize(
    "name", ["password", "userPassword", "db.PASS", "password_hash", "secrets.db", "CVV"]
)
def test_secret_names_mask_text_and_numbers(name):
    assert redact_column(name, pa.array(["abc", None, ""])).to_pylist() == ["***", None, ""]
    assert redact_column(name, pa.array([1234, None])).to_pylist() == [0, None]


@pytest.mark.parametrize(
    "name",
    ["token_count", "prompt_tokens", "key", "passed", "author", "time_to_first_token", "password_length"],
)
def test_other_names_mask_nothing(name):
    for array in (pa.array(["abc"]), pa.array([1234])):
        assert redact_column(name, array) is array


def test_a_long_column_is_masked_like_a_short_one():
    others = [f"line {k}" for k in range(9000)]
    assert redact_column("note", pa.array([*others, *MASKED])).to_pylist() == [*others, *MASKED.values()]


def test_measures_of_entities_and_working_directories_stay():
    for name in ("program = 'chpasswd'", "a rare password", "distinct ip with a rare token"):
        assert redact_column(name, pa.array([1234])).to_pylist() == [1234]
    assert redact_column("PWD", pa.array(["/home/ann", "abc"])).to_pylist() == ["/home/ann", "***"]


def test_counts_are_no_secrets_but_small_codes_are():
    assert redact_column("failed_password", pa.array([1, 3, 1234])).to_pylist() == [1, 3, 0]
    assert redact_column("cvv", pa.array([42])).to_pylist() == [0]


@pytest.mark.parametrize(
    ("array", "shown"),
    [
        (pa.array([int(VISA), 5, None]), [4111110000001111, 5, None]),
        (pa.array([4000000000000002]), [4000000000010002]),
        (pa.array([float(VISA)]), [4111110000001111.0]),
        (pa.array([decimal.Decimal(VISA)]), [4111110000001111]),
        (pa.array([VISA, "a"], pa.large_string()), ["411111***1111", "a"]),
        (pa.array([b"pwd=a"]), [b"pwd=***"]),
        (pa.array(["pwd=a", "pwd=b", None]).dictionary_encode(), ["pwd=***", "pwd=***", None]),
        (pa.array([["a"], None, ["pwd=a"]])[1:], [None, ["pwd=***"]]),
        (pa.array([[{"secret": "a", "n": 1}]]), [[{"secret": "***", "n": 1}]]),
        (pa.array([[("pwd", "a"), ("b", "c")]], pa.map_(pa.utf8(), pa.utf8())), [[("pwd", "***"), ("b", "c")]]),
        (pa.array([[{"key": "token", "value": {"text": "a"}}]]), [[{"key": "token", "value": {"text": "***"}}]]),
    ],
)  # fmt: skip
def test_every_type_is_masked_and_stays_that_type(array, shown):
    masked = redact_column("x", array)
    assert (masked.to_pylist(), masked.type) == (shown, array.type)
    assert redact_column("x", masked).to_pylist() == shown


@pytest.mark.parametrize("kind", [pa.int64(), pa.string()])
def test_long_numbers_of_which_a_tenth_have_a_check_digit_stay(kind):
    numbers = pa.array(np.random.default_rng(0).integers(4 * 10**15, 5 * 10**15, 300)).cast(kind)
    assert redact_column("reference", numbers).equals(numbers)
    assert not set(redact_column("card_number", numbers).to_pylist()) & set(numbers.to_pylist())


def test_addresses_are_masked_on_request_and_many_share_a_mask():
    masks = {redact(f"to zoë.{k}@example.com", addresses=True) for k in range(2000)}
    assert 200 < len(masks) <= 256
    assert all(mask.startswith("to [") and mask.endswith("]***@example.com") for mask in masks)


def test_an_address_is_masked_within_quotes_and_when_cut_short():
    assert re.fullmatch(r"'\[..\]\*{3}@exa\.{3}'", redact("'o'brien@exa...'", addresses=True))


def test_errors_are_masked():
    assert str(InputError("Line 3 holds 'password=abc'.")) == "Line 3 holds 'password=***'."
