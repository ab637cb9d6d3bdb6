"""The same table, saved in many ways."""

import bz2
import gzip
import lzma
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest

import dredist
from dredist import InputError
from tests.tables.text.helpers import read, read_path, tiny_spans

HEADER = "city,price,zip,day\n"
ROWS = "Zürich,1234.5,01234,2024-01-31\nOslo,-0.25,90210,2024-02-01\nRome,,00501,2024-03-02\n"
CLEAN = HEADER + ROWS
EXPECTED = {
    "city": ["Zürich", "Oslo", "Rome"],
    "price": [1234.5, -0.25, None],
    "zip": ["01234", "90210", "00501"],
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 3, 2)],
}
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "german": CLEAN.replace(",", ";").replace(".", ",").replace("1234,5", "1.234,5"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr and a last lf": CLEAN.replace("\n", "\r").rstrip() + "\n",
    "cr and a last crlf": CLEAN.replace("\n", "\r") + "\n",
    "zeros left by a crash": CLEAN.replace("\nO", "\n" + "\0" * 500 + "\nO"),
    "no last line end": CLEAN.rstrip(),
    "title": "Prices by city\n\n" + CLEAN,
    "title with a comma": "Prices, by city\n" + CLEAN,
    "padded title": "Prices,,,\n,,,\n" + CLEAN,
    "group names": "Place,Sale,,\n" + CLEAN,
    "export details": "Created:,2024-01-01,,\nBy:,Ann,,\n" + CLEAN,
    "comments": "# one, two, three, four\n# five\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": HEADER + ",EUR,,\n" + ROWS,
    "dashes for units": HEADER + ",-,-,\n" + ROWS,
    "totals": CLEAN + "Total,1234.25,,\n",
    "empty rows": "\n" + CLEAN.replace("\nO", '\n\n  \n,,,\n"","","",""\nO') + ",,,\n\n",
    "repeated header": CLEAN.replace("\nO", "\n" + HEADER + "O"),
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("Oslo,-0.25", ' "Oslo" , "-0.25"'),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + ROWS.replace("\n", ",\n"),
    "trailing separator on header": HEADER.replace("\n", ",\n") + ROWS,
    "fenced": f"```csv\n{CLEAN}```\n",
    "gzip in two members": gzip.compress(HEADER.encode()) + gzip.compress(ROWS.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "parallel zstd": b"\x50\x2a\x4d\x18\4\0\0\0size" + pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_way_a_file_was_saved_changes_nothing(name):
    assert read(SAVED[name]).columns == EXPECTED
    with tiny_spans(chunk_bytes=200 if name == "totals" else 24, span_bytes=200 if name == "totals" else 40):
        assert read(SAVED[name]).columns == EXPECTED


@pytest.mark.parametrize("name", ["title", "units", "totals", "repeated header", "windows-1252"])
def test_a_guess_is_noted(name):
    assert "0.txt" in read(SAVED[name]).notes
    assert read(CLEAN).notes == ""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2.5\n3,4.5\n", {"column_1": [1, 3], "column_2": [2.5, 4.5]}),
        ("a,1\nb,2\n", {"column_1": ["a", "b"], "column_2": [1, 2]}),
        ("0,1\n0.5,1.5\n", {"0": [0.5], "1": [1.5]}),
        ("land,2019,2020\nNO,5,7\n", {"land": ["NO"], "2019": [5], "2020": [7]}),
        ("land,2023\nNO,5.5\nSE,7\n", {"land": ["NO", "SE"], "2023": [5.5, 7]}),
        ("land,2010,2020\nNO,5,7\n", {"land": ["NO"], "2010": [5], "2020": [7]}),
        ("land,2023\n" + "NO,1500\n" * 4, {"land": ["NO"] * 4, "2023": [1500] * 4}),
        ("land,2023-01-31\nNO,500\n", {"land": ["NO"], "2023-01-31": [500]}),
        ("Ann,2000\nBo,1500\n", {"column_1": ["Ann", "Bo"], "column_2": [2000, 1500]}),
        (
            "Rate,100\nGain,2\n" + "1,2,3\n" * 3,
            {"column_1": [1] * 3, "column_2": [2] * 3, "column_3": [3] * 3},
        ),
        (",x\n0,5\n1,6\n", {"column_1": [0, 1], "x": [5, 6]}),
        ("a,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("a,a,a_2\n1,2,3\n", {"a": [1], "a_2_": [2], "a_2": [3]}),
        ('"two\nlines",b\n1,2\n', {"two\nlines": [1], "b": [2]}),
        ("value\n1,5\n2,25\n", {"value": [1.5, 2.25]}),
        ('value\n1\n""\n3\n', {"value": [1, None, 3]}),
        ("name\nAnn Lee\nBo Ek\n", {"name": ["Ann Lee", "Bo Ek"]}),
        ("1.5\n2.5\n", {"column_1": [1.5, 2.5]}),
        ("x   y\n 1  2.5\n10  3.5\n", {"x": [1, 10], "y": [2.5, 3.5]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("size, cm;n\n1,5;2\n3,5;4\n", {"size, cm": [1.5, 3.5], "n": [2, 4]}),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", {"id": [1, 2], "tags": ["a|b|c", "d|e|f"]}),
        ('a,b\n5" nail,1\n6" nail,2\n', {"a": ['5" nail', '6" nail'], "b": [1, 2]}),
        ('a,b\n"say \\"hi\\", Bo",1\n', {"a": ['say "hi", Bo'], "b": [1]}),
        ('a,b\n"C:\\dir\\",1\n', {"a": ["C:\\dir\\"], "b": [1]}),
        ('a\tb\n"Up\t1\n"Go" on\t2\n', {"a": ['"Up', '"Go" on'], "b": [1, 2]}),
        ("#,n\n1,5\n2,6\n", {"#": [1, 2], "n": [5, 6]}),
        ("color,n\n#fff,5\n#000,6\nred,7\n", {"color": ["#fff", "#000", "red"], "n": [5, 6, 7]}),
        ("color,n\n#fff,5\n#000,6\n", {"color": ["#fff", "#000"], "n": [5, 6]}),
        ("a,b\nNULL,NULL\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
    ],
)
def test_headers_separators_and_quotes(text, expected):
    assert read(text).columns == expected


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("x,y\n1,2\n3,4\n", "5,6,7\n" * 9, 4),
        ("x,y\na,2\n", "b,new,7\n" * 9, 3),
        ("1,2\n3,4\n", "5,6,7\n" * 9, 3),
        ("x,y,z\n1,2,3\n", "5,6\n" * 9, 3),
        ("x,y\n1,2\n", "x,y,z\n" + "5,6,7\n" * 9, 3),
        ("x,y\na,b\nc,d\n", "e,f,g\n" * 9, 4),
    ],
)
def test_rows_from_before_a_change_of_fields_are_not_taken_for_a_title(before, after, line):
    with pytest.raises(InputError, match=rf"line {line}: it has \d fields"):
        read(before + after)


def test_the_content_decides_the_compression_whatever_the_name(tmp_path):
    (tmp_path / "plain.gz").write_text(CLEAN)
    (tmp_path / "packed.xz").write_bytes(gzip.compress(CLEAN.encode()))
    assert read_path(tmp_path).columns == {name: values * 2 for name, values in EXPECTED.items()}


def test_options_overrule_the_content():
    assert read("7,9\n1,2\n", header=1).columns == {"7": [1], "9": [2]}
    assert read("a,b\nc,d\n", header=0).columns == {"column_1": ["a", "c"], "column_2": ["b", "d"]}
    assert read("x,y\na,b\nc,d\n", header=2).columns == {"a": ["c"], "b": ["d"]}
    assert read("a:b\n1:2\n", separator=":").columns == {"a": [1], "b": [2]}
    assert read('{"a"\n1\n', format="csv").columns == {'{"a"': [1]}


@pytest.mark.parametrize(("encoding", "city"), [("cp1251", "Москва"), ("shift_jis", "あいうえお")])
def test_another_alphabet_needs_its_encoding_named(encoding, city):
    content = f"city,n\n{city},1\n".encode(encoding)
    assert "--encoding" in read(content).notes
    assert read(content, encoding=encoding).columns["city"] == [city]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32-le"])
def test_a_stray_byte_does_not_stop_a_log(encoding):
    found = read(("2024-03-15 14:05:09 INFO café\n" * 5).encode(encoding) + b"\xe9")
    assert found.columns["message"][:4] == ["café"] * 4 and "--encoding" in found.notes


def test_a_windows_byte_late_in_a_file():
    content = b"a,b\n" + "é,1\n".encode() * 20_000 + "é€,2\n".encode("cp1252")
    assert set(read(content).columns["a"]) == {"é", "é€"}


@pytest.mark.parametrize("content", ["", "\n \n", HEADER, b"\xef\xbb\xbf", gzip.compress(b"")])
def test_a_file_without_rows_is_skipped(content):
    assert read(content, CLEAN).columns == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bytes(range(256)) * 4, "binary"),
        (b"PK\x03\x04abc", "Excel"),
        (b"<!DOCTYPE html><p>404</p>", "HTML"),
        (gzip.compress(CLEAN.encode() * 50)[:-20], "cut short"),
        (pa.compress(CLEAN.encode() * 50, "zstd", asbytes=True)[:-9], "cut short"),
        (gzip.compress(CLEAN.encode() * 50)[:20] + b"\xff" * 99, "decompressed"),
        ("This is a page of plain prose\nwhich goes on\n", "not CSV"),
    ],
)
def test_what_is_no_table_is_refused_by_name(content, cause):
    with pytest.raises(InputError, match=rf"0\.txt.*{cause}"):
        read(content)


@pytest.mark.parametrize(
    "option",
    [
        {"format": "xml"},
        {"separator": "::"},
        {"decimal": ";"},
        {"encoding": "base64"},
        {"header": -1},
        {"header": True},
        {"date_order": "ymd"},
        {"on_bad_rows": None},
    ],
)
def test_a_wrong_option_names_its_flag(option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        dredist.source("any.csv", **option)


@pytest.mark.parametrize("name", ["nsl-kdd/test.csv.gz", "regression/abalone.csv.gz"])
def test_public_files_match_pandas(data_dir, name):
    pd.testing.assert_frame_equal(read_path(data_dir / name).table.to_pandas(), pd.read_csv(data_dir / name))
