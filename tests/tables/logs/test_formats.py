"""Each way of writing a log, against the values that a person reads in it."""

import json
import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from dredist.errors import InputError
from dredist.tables.formats.logs import values
from dredist.tables.formats.logs.families import FAMILIES
from dredist.tables.formats.logs.headers import Style
from dredist.tables.formats.text import access
from tests.tables.text.helpers import read, tiny_spans

WHEN = datetime(2024, 3, 15, 14, 5, 9, tzinfo=UTC)
ACCESS = '192.0.2.7 - - [15/Mar/2024:15:05:09 +0100] "GET /a HTTP/1.1" 200 512 "-" "curl/8.0"'
SAID = "disk sda1 is full, sorry"


def first_row(line, **options):
    found = read(f"{line}\n" * 6, **options)
    assert len(found.table) == 6
    return {name: values[0] for name, values in found.columns.items() if values[0] is not None}


OTHER_HEADERS = (
    "2024-03-15T15:05:09+0100 {host:web1} {program:systemd}[1]: ",
    "3/15/2024 2:05:09 PM [{level:Information}] ",
    "15.03.2024 14:05:09 {level:WARN} ",
    "20240315-14:05:09:000|Step|",
    "2024-03-15 14:05:09, {level:Info}       CBS  ",
    "2024-03-15 14:05:09;{level:INFO};",
    "1710511509000 {level:ERROR} ",
    "\x1b[2m2024-03-15T14:05:09Z\x1b[0m \x1b[32m{level:INFO}\x1b[0m ",
    "2024-03-15T14:05:09.000000000Z {stream:stderr} F ",
    "2024年3月15日 14:05:09 {level:INFO} ",
    "15 mars 2024 14:05:09 {level:INFO} ",
    "Fri Mar 15 11:05:09 -03 2024 {level:INFO} ",
    "2024-03-15T15:05:09+01:00[Europe/Paris] {level:INFO} ",
    *(
        f"2024-03-15 {time} {{level:INFO}} "
        for time in (
            "16:05:09 UTC+2", "09:05:09 GMT-0500", "19:35:09 +05:30", "19:50:09 +0545", "16:05:09 +02", "22:05:09 HKT",
            "15:05:09.000 +0100 CET", "10:05:09 America/New_York", "11:35:09 NDT",
        )
    ),
)  # fmt: skip
MARK = re.compile(r"\{([\w/]+)([:=])([^}]*)\}")


@pytest.mark.parametrize(
    "sample", [*(sample for family in FAMILIES for sample in family.samples), *OTHER_HEADERS]
)
def test_a_header_gives_its_parts_and_the_rest_is_the_message(sample):
    line = MARK.sub(lambda mark: mark[3] * (mark[2] == ":"), sample)
    row = first_row(line % SAID if "%s" in line else line + SAID)
    assert row["time"].replace(year=2024) == WHEN
    assert row["message"].endswith(SAID) and len(row["message"]) <= len(SAID) + 12
    assert row["template"].endswith("disk <*> is full, sorry")
    expected = {name: value for name, _, value in MARK.findall(sample)}
    assert {name: str(row.get(name)) for name in expected} == expected


@pytest.mark.parametrize(
    "names",
    [
        "janv. févr. mars avril mai juin juil. août sept. oct. nov. déc.",
        "Jan Feb Mär Apr Mai Jun Jul Aug Sep Okt Nov Dez",
        "ene feb mar abr may jun jul ago sep oct nov dic",
        "tammi helmi maalis huhti touko kesä heinä elo syys loka marras joulu",
        "Янв Фев Мар Апр Мая Июн Июл Авг Сен Окт Ноя Дек",  # noqa: RUF001
        " ".join(f"{month}월" for month in range(1, 13)),
    ],
)
def test_months_in_other_languages(names):
    found = read("".join(f"{name} 02 10:00:00 web1 app[1]: up\n" for name in names.split()))
    assert [(time.month, time.day) for time in found.columns["time"]] == [
        (month, 2) for month in range(1, 13)
    ]


def test_an_unknown_month_is_refused_or_has_no_time():
    text = "Φεβ 02 10:00:00 web1 app[1]: up\n" * 6
    with pytest.raises(InputError, match=r"months.*Φεβ"):
        read(text)
    assert read(text, format="log").columns["time"] == [None] * 6


def test_a_number_after_the_time_is_no_zone():
    found = read(
        "".join(f"2024-03-15 14:05:09 {said}\n" for said in ["it is cold", "-12 degrees"] + ["up now"] * 4)
    )
    assert set(found.columns["time"]) == {WHEN} and found.columns["message"][1] == "-12 degrees"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("node-a ERROR at 2024-03-15 14:05:09 it broke", {"level": "ERROR", "message": "node-a at it broke"}),
        (
            "the backup of host alpha failed on 2024-03-15T14:05:09Z",
            {"message": "the backup of host alpha failed on"},
        ),
        (
            'ts=2024-03-15T14:05:09Z level=warn msg="slow \\"query\\"" took=12 user=ann rate=1,234',
            {"level": "warn", "message": 'slow "query"', "took": 12, "user": "ann", "rate": "1,234"},
        ),
        (
            "type=USER_AUTH msg=audit(1710511509.000:77): uid=0 msg='acct=\"ann\" addr=192.0.2.7 res=failed'",
            {"type": "USER_AUTH", "uid": 0, "acct": "ann", "res": "failed", "ip": "192.0.2.7"},
        ),
        (
            f"Jan  1 00:00:00 web1 nginx: {ACCESS}",
            {"host": "web1", "client": "192.0.2.7", "message": "GET /a", "status": 200},
        ),
        (
            'Jan  1 00:00:00 web1 api[7]: {"ts": 1710511509.0, "level": "error", "msg": "no luck", "db": {"ms": 3}}',
            {"program": "api", "level": "error", "message": "no luck", "db.ms": 3},
        ),
        (
            json.dumps(
                {"log": "WARN no luck\n", "stream": "stderr", "time": "2024-03-15T14:05:09.000000001Z"}
            ),
            {"level": "WARN", "message": "no luck", "stream": "stderr", "log": "WARN no luck\n"},
        ),
        (
            json.dumps({"log": ACCESS + "\n", "stream": "stdout", "time": "2020-01-01T00:00:00Z"}),
            {"path": "/a"},
        ),
        (
            '2024-03-15T14:05:09Z stdout F {"level":"info","msg":"up","n":3}',
            {"level": "info", "message": "up", "n": 3},
        ),
        (
            "2024-03-15 14:05:09 INFO Failed password for invalid user ann from 2001:db8::7 port 22 host=db",
            {"user": "ann", "ip": "2001:db8::7", "host": "db"},
        ),
        (
            "Mar 15 14:05:09 a sudo:   ann : TTY=pts/0 ; USER=root ; COMMAND=/bin/ls",
            {"user": "ann", "TTY": "pts/0"},
        ),
        (
            r'ts=2024-03-15T14:05:09Z k8s.io/app=a(b dry msg="one\ntwo \u00e9" dir=C:\\new none= 2xx=3 it=it'
            "'s",
            {
                "k8s.io/app": "a(b",
                "dry": True,
                "message": "one\ntwo é",
                "dir": r"C:\\new",
                "none": None,
                "2xx": 3,
                "it": "it's",
            },
        ),
        (
            r'<14>1 2024-03-15T14:05:09Z - - - - [a q="x\]y \"z\" \\ \n"] [b] c',
            {"q": r'x]y "z" \ \n', "message": "[b] c", "host": None, "a": None},
        ),
        (
            "Mar 15 14:05:09 a app[1]: oh no#015#012#011at a.B#012IOError: x",
            {"template": "oh no", "exception": "IOError"},
        ),
        (
            'type=EXECVE msg=audit(1710511509.000:7): argc=2 a0="CAFE" a1=612062 proctitle=6C73002D6C',
            {"a0": "CAFE", "a1": "a b", "proctitle": "ls -l"},
        ),
        ("type=SYSCALL msg=audit(1710511509.000:7): a0=41 a1=42 auid=0", {"a0": 41}),
        ("2024-03-15 14:05:09 INFO cafe\u0301 is open", {"template": "caf\u00e9 is open"}),
        (
            "2024-03-15 14:05:09 INFO got Route(to=[york, leeds], by={K=3}) via [a, b] tags=[x, y] [user=ann, n=2]",
            {
                "template": "got Route(<*>) via [<*>] tags=<*> [user=<*>, n=<*>]",
                "to": None,
                "tags": "[x, y]",
                "n": 2,
            },
        ),
        (
            "2024-03-15 14:05:09 INFO paid, traceId: 0af7651916cd43dd, YWJjZA== user:secret@db service.name=pay",
            {"trace_id": "0af7651916cd43dd", "YWJjZA": None, "user": None, "service": "pay"},
        ),
        (f"\x1b[36mweb-1  | \x1b[0m::ffff:{ACCESS}", {"client": "192.0.2.7", "path": "/a"}),
    ],
)
def test_what_else_a_line_carries(line, expected):
    row = first_row(line)
    assert row["time"].replace(year=2024) == WHEN
    assert {name: row.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("<14>1 - web1 app - - - no luck", {"level": "info", "host": "web1", "message": "no luck"}),
        ("level=info dry msg=up", {"level": "info", "dry": True, "message": "up"}),
        ("WARNING:shop.db:no luck", {"level": "WARNING", "program": "shop.db", "message": "no luck"}),
        ("[   12.500000] usb 1-1: new device", {"uptime": 12.5, "message": "usb 1-1: new device"}),
        ("INFO: sent 2 KiB in 1.5s, id 7", {"size_bytes": 2048, "duration_ms": 1500}),
        ("INFO order 9876543210 is paid", {"message": "order 9876543210 is paid"}),
        ("job 7 ran out of luck", {"template": "job <*> ran out of luck"}),
    ],
)
def test_a_log_without_times(line, expected):
    row = first_row(line)
    assert "time" not in row and {name: row.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "time,level,message\n" + "2024-03-15 14:05:09,INFO,job ran well\n" * 40,
        "time\tlevel\tmessage\n" + "2024-03-15 14:05:09\tINFO\tjob ran well\n" * 40,
        "time|level|message\n" + "2024-03-15 14:05:09|INFO|job ran well\n" * 40,
        "line,n\n" + "Mar 15 14:05:09 web1 sshd[71]: no key,3\n" * 40,
        "2024-03-15 14:05:09,123,north side\n" * 40,
        "2024-03-15 14:05:09;1,5;north side\n" * 40,
        "time x y\n" + "2024-03-15T14:05:09 1.5 2.5\n" * 40,
        "comment\n" + "it was rather good\n" * 40,
        "when\n" + "Mar 15 2024 14:05:09\n" * 40,
    ],
)
def test_a_table_with_times_and_levels_stays_a_table(text):
    found = read(text)
    assert len(found.table) == 40 and "template" not in found.columns


def test_any_lines_are_a_log_on_request_and_a_model_of_version_1_gets_no_log():
    assert read("a,b\n1,2\n", format="log").columns["message"] == ["a,b", "1,2"]
    assert "template" not in read("2024-03-15 14:05:09,000 INFO up\n" * 9, reading_version=1).columns


@pytest.mark.parametrize(("separator", "agent"), [(" ", "Mozilla/5.0+(X11)"), (" ", '"a b"'), ("\t", "a b")])
def test_w3c_fields(separator, agent):
    head = "#Software: IIS\n#Fields: date time c-ip cs(User-Agent) sc-status cs-uri-query\n"
    row = separator.join(["2024-03-15", "14:05:09", "192.0.2.7", agent, "404", "-"]) + "\n"
    expected = {
        "time": WHEN,
        "c-ip": "192.0.2.7",
        "cs(User-Agent)": agent.strip('"'),
        "sc-status": 404,
        "cs-uri-query": None,
    }
    assert read(head + row + head + row).table.to_pylist() == [expected] * 2
    other = "#Fields: sc-status s-port\n" + separator.join(["500", "80\n"]) * 30
    with tiny_spans():
        found = read(head + row + other + head + row * 3).columns
    assert found["sc-status"] == [404, *[500] * 30, 404, 404, 404]
    assert found["s-port"] == [None, *[80] * 30, None, None, None]


def test_w3c_fields_with_commas():
    found = read('#Fields: date-time,subject,bytes\n2024-03-15T14:05:09Z,"Hi, all",7\n#Fields: bytes\n8\n')
    assert found.columns == {"date-time": [WHEN, None], "subject": ["Hi, all", None], "bytes": [7, 8]}


@pytest.mark.parametrize(
    ("start", "tail", "expected"),
    [
        ("192.0.2.7, 10.0.0.1, 10.0.0.2 - -", "", {"forwarded_for": "10.0.0.1, 10.0.0.2"}),
        ("192.0.2.7:50123 - -", "", {"client_port": 50123}),
        ("192.0.2.7:50123 - Ann van Lee", "", {"user": "Ann van Lee", "virtual_host": None}),
        ("shop.example:443 192.0.2.7 - ann", "", {"user": "ann", "virtual_host": "shop.example:443"}),
        ("192.0.2.7 - -", " 0.25", {"extra": 0.25, "extra_1": None}),
        (
            "192.0.2.7 - -",
            ' "a, b" 0.25 rt=3 status=x',
            {"extra_1": "a, b", "extra_2": 0.25, "rt": 3, "extra_status": "x"},
        ),
    ],
)
def test_access_logs_behind_proxies(start, tail, expected):
    row = first_row(ACCESS.replace("192.0.2.7 - -", start) + tail)
    assert (row["client"], row["status"]) == ("192.0.2.7", 200)
    assert {name: row.get(name) for name in expected} == expected


def test_models_of_version_1_get_access_and_zeek_logs_as_they_were():
    row = first_row(ACCESS.replace(".7 ", ".7:50123 ", 1) + " a 3", reading_version=1)
    assert (row["client"], row["extra"]) == ("192.0.2.7:50123", "a 3") and "extra_1" not in row
    zeek = "#separator\t\\x09\n#fields\tq\n#types\tstring\ncaf\\xc3\\xa9\\x09\\\\\n\\xff\n"
    assert read(zeek).columns["q"] == ["café\t\\", "\\xff"]
    assert read(zeek, reading_version=1).columns["q"] == ["caf\\xc3\\xa9\\x09\\\\", "\\xff"]


@pytest.mark.parametrize("indent", [None, 2])
def test_records_under_one_key(indent):
    events = [{"eventName": f"e{n}", "who": {"name": "ann"}, "resources": [{"id": n}]} for n in range(3)]
    files = [{"Records": events}, {"Records": []}, {"next": None, "events": events}, {"anything": events}]
    found = read(*(json.dumps(file, indent=indent) for file in files))
    assert found.columns["eventName"] == ["e0", "e1", "e2"] * 3 and set(found.columns["who.name"]) == {"ann"}
    order = json.dumps({"id": 1, "items": events}, indent=indent)
    assert read(order).columns["id"] == [1] and read(f"{order}\n{order}\n").columns["id"] == [1, 1]


def test_trailing_and_no_break_spaces_change_nothing():
    assert read("#fields\tn \n#types\tcount \n7 \n- \n").columns == {"n": [7, None]}
    assert first_row("Mar 15 14:05:09 a sshd[1]: no key from\xa0192.0.2.7")["ip"] == "192.0.2.7"


def test_a_key_in_two_cases_is_one_column_unless_a_record_has_both():
    found = read('{"wait": 1}\n{"Wait": 2.5}\n{"WAIT": 3}\n')
    assert found.columns == {"wait": [1, 2.5, 3]} and "'wait' and 'Wait'" in found.notes
    assert read('{"T": 1}\n{"t": 2, "T": 3}\n').columns == {"T": [1, 3], "t": [None, 2]}


_ACCESS_PARTS = [
    "1.2.3.4", " ", "-", " ", "ann", " [", "15/Mar/2024:14:05:09 +0000", "] ", '"', "GET", " ", "/a", " ", "HTTP/1.1",
    '"', " ", "200", " ", "17", ' "', "-", '" "', "curl 8", '"', " ", "rt=1",
]  # fmt: skip


def test_the_loop_for_usual_access_lines_agrees_with_the_pattern():
    rng, lines = np.random.default_rng(0), []
    for _ in range(4000):
        parts = _ACCESS_PARTS[: rng.choice([19, 24, 26, rng.integers(27)])]
        for place in rng.integers(0, len(parts), rng.integers(3)) if parts else ():
            other = str(rng.choice(["", " ", '"', "-", ",", "\\", "]", "x", "7", "\n", "/"]))
            parts[place] = str(rng.choice([other, parts[place] + other, other + parts[place]]))
        lines.append("".join(parts))
    (found, is_read), (expected, fits) = (
        access._fields(pa.array(lines)),
        access._by_pattern(pa.array(lines), 3),
    )
    assert is_read.tolist() == fits.tolist() and 1000 < fits.sum() < 3000
    assert pa.table(found).to_pylist() == pa.table(expected).to_pylist()


def test_measures_are_those_that_a_pattern_finds():
    rng = np.random.default_rng(0)
    words = ["12", "0.25", "7.", " ", " ", " ", "ms", "s", "µs", "secs", "KiB", "(", ")", "x", ".", "\n"]
    lines = ["".join(rng.choice(words, 6)) for _ in range(5000)]
    found = values.Messages(pa.array(lines), Style()).measures()
    for name, units in values._UNITS.items():
        pattern = re.compile(rf"(?:^|[ (\[])(\d+(?:\.\d+)?) ?({'|'.join(units)})(?:$|[\s,.;:)\]])")
        expected = [one and float(one[1]) * units[one[2]] for one in map(pattern.search, lines)]
        assert found[name].to_pylist() == expected


def test_pairs_are_the_same_when_only_the_distinct_shortened_messages_are_searched():
    rng = np.random.default_rng(0)
    words = ["a=#", " b=x#y", " c='# #'", ' d=" # "', " a=", ",", " #", "=", "\n"]
    shapes = ["".join(rng.choice(words, 5)) for _ in range(200)]
    lines = pa.array([re.sub("#", lambda _: str(rng.integers(2000)), shape) for shape in shapes * 8])
    lines = lines.filter(pc.invert(pc.match_substring_regex(lines, r"\d[\w.-]*=")))
    found = values.Messages(lines, Style())._plain_pairs(np.ones(len(lines), bool))
    assert pa.table(found).equals(pa.table(values.pair_columns(lines, folds=True)))
