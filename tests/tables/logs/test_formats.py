"""Each way of writing a log, against the values that a person reads in it."""

import json
from datetime import UTC, datetime

import pytest

from dredist.errors import InputError
from tests.tables.text.helpers import read

WHEN = datetime(2024, 3, 15, 14, 5, 9, tzinfo=UTC)
ACCESS = '192.0.2.7 - - [15/Mar/2024:15:05:09 +0100] "GET /a HTTP/1.1" 200 512 "-" "curl/8.0"'
SAID = "disk sda1 is full, sorry"


def first_row(line, **options):
    found = read(f"{line}\n" * 6, **options)
    assert len(found.table) == 6
    return {name: values[0] for name, values in found.columns.items() if values[0] is not None}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Mar 15 14:05:09 web1 sshd[71]: ", {"host": "web1", "program": "sshd", "pid": 71}),
        ("<34>Mar 15 14:05:09 web1 su: ", {"level": "crit", "host": "web1", "program": "su"}),
        (
            "Mar 15 14:05:09 router daemon.err dnsmasq[7]: ",
            {"level": "err", "host": "router", "program": "dnsmasq"},
        ),
        ("Mar 15 14:05:09 cron[7]: ", {"program": "cron", "pid": 7}),
        ("<165>1 2024-03-15T14:05:09Z web1 app 71 ID47 - ", {"level": "notice", "host": "web1", "pid": 71}),
        ('<11>1 2024-03-15T07:05:09-07:00 web1 app - - [x@1 iut="3" src="a b"] ', {"iut": 3, "src": "a b"}),
        ("2024-03-15T15:05:09+0100 web1 systemd[1]: ", {"host": "web1", "program": "systemd"}),
        ("2024-03-15T14:05:09.000000+00:00 web1 app: ", {"host": "web1", "program": "app"}),
        ("Mar 15 14:05:09.000000 web1 kernel: ", {"host": "web1", "program": "kernel"}),
        ("Fri 2024-03-15 15:05:09 CET web1 systemd[1]: ", {"host": "web1", "program": "systemd"}),
        ("1710511509.000000 web1 systemd[1]: ", {"host": "web1", "program": "systemd"}),
        ("2024-03-15 14:05:09,000 INFO ", {"level": "INFO"}),
        ("2024-03-15 14:05:09,000 - shop.db - WARNING - ", {"level": "WARNING", "program": "shop.db"}),
        ("2024-03-15 14:05:09,000 [ERROR] shop.db: ", {"level": "ERROR", "program": "shop.db"}),
        ("2024-03-15 14:05:09,000:INFO:shop.db:", {"level": "INFO", "program": "shop.db"}),
        ("[2024-03-15 14:05:09,000: ERROR/MainProcess] ", {"level": "ERROR", "thread": "MainProcess"}),
        (
            "2024-03-15 14:05:09.000 [pool 1] WARN  c.a.Db - ",
            {"level": "WARN", "thread": "pool 1", "program": "c.a.Db"},
        ),
        ("2024-03-15 14:05:09,000 INFO [main] org.a.Db: ", {"thread": "main", "program": "org.a.Db"}),
        (
            "2024-03-15T14:05:09.000Z  INFO 71 --- [   main] o.s.Boot     : ",
            {"pid": 71, "program": "o.s.Boot"},
        ),
        (" INFO [main] 2024-03-15 14:05:09,000 Db.java:71 - ", {"level": "INFO", "thread": "main"}),
        ("2024-03-15 14:05:09.000 | ERROR    | shop:pay:12 - ", {"level": "ERROR", "program": "shop:pay:12"}),
        ("2024-03-15T14:05:09.000Z\tinfo\tshop/db.go:12\t", {"level": "info"}),
        ("2024/03/15 14:05:09 ", {}),
        ("2024/03/15 14:05:09 [error] 71#71: ", {"level": "error", "pid": 71}),
        ("[Fri Mar 15 14:05:09.000000 2024] [core:error] [pid 71:tid 9] ", {"level": "error", "pid": 71}),
        ("2024-03-15 14:05:09.000 UTC [71] LOG:  ", {"level": "LOG", "pid": 71}),
        ("15-Mar-2024 14:05:09.000 SEVERE [main] ", {"level": "SEVERE", "thread": "main"}),
        ("E, [2024-03-15T14:05:09.000000 #71] ERROR -- : ", {"level": "ERROR"}),
        ("[2024-03-15 14:05:09] production.ERROR: ", {"level": "ERROR"}),
        ("E0315 14:05:09.000000      71 db.go:12] ", {"level": "E", "program": "db.go"}),
        ("03-15 14:05:09.000  71  72 W Wifi: ", {"level": "W", "pid": 71, "program": "Wifi"}),
        ("240315 140509 71 INFO a.B: ", {"level": "INFO", "pid": 71, "program": "a.B"}),
        ("3/15/2024 2:05:09 PM [Information] ", {"level": "Information"}),
        ("15.03.2024 14:05:09 WARN ", {"level": "WARN"}),
        ("20240315-14:05:09:000|Step|", {}),
        ("2024-03-15 14:05:09, Info       CBS  ", {"level": "Info"}),
        ("2024-03-15 14:05:09;INFO;", {"level": "INFO"}),
        ("web_1  | 2024-03-15 14:05:09,000 INFO ", {"level": "INFO"}),
        ("2024-03-15 14:05:09,000 - INFO  [Peer[id=1]/0:2181] - ", {"thread": "Peer[id=1]/0:2181"}),
        ("1710511509000 ERROR ", {"level": "ERROR"}),
        ("\x1b[2m2024-03-15T14:05:09Z\x1b[0m \x1b[32mINFO\x1b[0m ", {"level": "INFO"}),
        ("2024-03-15T14:05:09.000000000Z stderr F ", {"stream": "stderr"}),
        ("2024-03-15T14:05:09Z stdout F 2024-03-15 15:05:09 WARN ", {"level": "WARN"}),
    ],
)
def test_a_header_gives_its_parts_and_the_rest_is_the_message(header, expected):
    row = first_row(header + SAID)
    assert row["time"].replace(year=2024) == WHEN
    assert row["message"].endswith(SAID) and len(row["message"]) <= len(SAID) + 12
    assert row["template"].endswith("disk <*> is full, sorry")
    assert {name: row.get(name) for name in expected} == expected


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
    ],
)
def test_what_else_a_line_carries(line, expected):
    row = first_row(line)
    assert row["time"].replace(year=2024) == WHEN
    assert {name: row.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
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
    with pytest.raises(InputError, match="line 4: a log with other fields"):
        read(head + row + "#Fields: date time\n")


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
