"""The families of logs: each with its header, where the general rules do not find it, and with sample lines.

A header is a pattern over shapes, where every digit is a 9, and its groups are columns. Every sample was written at
14:05:09 UTC on 15 March 2024, and its message follows it or stands at ``%s``. ``{host:web1}`` marks what a column
must hold, and ``{level=crit}`` a value that the line only implies. One test reads them all.
"""

from __future__ import annotations

from typing import NamedTuple

_TAG = (
    r"(?:[a-z9]+\.(?P<level>emerg|alert|crit|err|warn|notice|info|debug) )?"
    r"(?P<program>[^\s\[:]+|[^\[:]{1,40}(?=\[9+\]:))(?:\[(?P<pid>\w+)\])?:(?: |$)"
)
_THREAD = r"\[ *(?P<thread>[^\]]*)\]"


class Family(NamedTuple):
    name: str
    samples: tuple[str, ...]
    header: str = ""
    """From the line's start. The time lies in its group ``time``."""
    after_time: tuple[str, ...] = ()
    """What follows a time at the line's start. The first that fits counts."""
    only_in: str = "general"
    """``after_time`` is for the logs whose style has this family, or this doubtful time."""
    since: int = 2
    """The first version of the reading rules that knows it."""


RUBY = Family(
    "Ruby",
    ("E, [2024-03-15T14:05:09.000000 #{pid:71}] {level:ERROR} -- : ",),
    r"[DIWEFA], \[(?P<time>\S+) ?#(?P<pid>9+)\] +(?P<level>[A-Z]+) -- (?P<program>[^:]*):",
)
FAMILIES = (
    RUBY,
    Family(
        "RFC 5424",
        (
            "<165>1 2024-03-15T14:05:09Z {host:web1} {program:app} {pid:71} {message_id:ID47} - {level=notice}",
            '<11>1 2024-03-15T07:05:09-07:00 - - - - [x@1 iut="{iut:3}"][y][z a/b="{a/b:c d}"] \ufeff',
            "71 <11>1 2024-03-15T14:05:09Z {host:web1} app - - [empty] ",
        ),
        r"(?:9+ )?<(?P<priority>9{1,3})>9 (?P<time>\S+) (?:-|(?P<host>\S+)) (?:-|(?P<program>\S+)) "
        r"(?:-|(?P<pid>\S+)) (?:-|(?P<message_id>\S+)) (?:-(?: |$)|(?=(?P<data>\[)))",
    ),
    Family(
        "auditd",
        ("type={type:CWD} msg=audit(1710511509.000:{serial:77}): ",),
        r"(?:node=(?P<host>\S+) )?type=(?P<type>\S+) msg=audit\((?P<time>[^)]+):(?P<serial>9+)\) ?:",
    ),
    Family(
        "syslog and journalctl",
        (
            "Mar 15 14:05:09 {host:web1} {program:sshd}[{pid:71}]: ",
            "<34>Mar 15 14:05:09 {host:web1} {program:su}: {level=crit}",
            "Mar 15 14:05:09 {host:router} daemon.{level:err} {program:dnsmasq}[7]: ",
            "Mar 15 14:05:09 {program:cron}[{pid:7}]: ",
            "Mär 15 14:05:09.000000 {host:web1} {program:kernel}: ",
            " 3月 15 14:05:09 {host:web1} {program:kernel}: ",
            "2024-03-15T14:05:09.000000+00:00 {host:web1} {program:app}: ",
            "Fri 2024-03-15 15:05:09 CET {host:web1} {program:systemd}[1]: ",
            "1710511509.000000 {host:web1} {program:systemd}[1]: ",
        ),
        after_time=(rf"\]? +(?P<host>\S*[^\s:\]]) +{_TAG}", rf"\]? +{_TAG}", r"\]? +(?P<host>\S+)"),
        only_in="syslog",
    ),
    Family(
        "glog",
        (
            "{level:E}0315 14:05:09.000000      71 {program:db.go}:12] ",
            "{level:I}20240315 14:05:09.000000 7 a.cc:1] ",
        ),
        after_time=(r" +(?P<thread>\w+) (?P<program>[^\s:]+):9+\] ?",),
        only_in="glog",
    ),
    Family(
        "logcat",
        ("03-15 14:05:09.000  {pid:71}  72 {level:W} {program:Wifi}: ",),
        after_time=(
            r" +(?:(?P<pid>9+) +(?P<thread>9+) )?(?P<level>[VDIWEFA])[ /](?P<program>[^:(]*?) *(?:\( *9+\))?:(?: |$)",
        ),
    ),
    Family(
        "Spring with tracing",
        (
            "2024-03-15 14:05:09.000  INFO [{service:shop},{trace_id:0af7651916cd43dd},b7ad] 71 --- "
            "[main] {program:a.B} : ",
            "2024-03-15T14:05:09.000Z {level:ERROR} 71 --- [{service:shop}] [  {thread:main}] "
            "[0af7-{span_id:b7ad}] a.B  : ",
            "2024-03-15T14:05:09.000Z  INFO {pid:71} --- [{service:shop}] [main] {program:a.B}  : ",
        ),
        after_time=(
            rf" +(?P<level>[A-Z]+) \[(?P<service>[\w.-]*),(?P<trace_id>\w*),(?P<span_id>\w*)(?:,\w*)?\] "
            rf"(?P<pid>9+) --- {_THREAD} (?P<program>\S+) +: ",
            rf" +(?P<level>[A-Z]+) (?P<pid>9+) --- \[(?P<service>[\w.-]+)\] {_THREAD} "
            r"(?:\[(?:(?P<trace_id>\w+)-(?P<span_id>\w+)| +)\] )?(?P<program>\S+) +: ",
        ),
        since=3,
    ),
    Family(
        "Python",
        (
            "2024-03-15 14:05:09,000 - {program:shop.db} - {level:WARNING} - ",
            "2024-03-15 14:05:09,000 [{level:ERROR}] {program:shop.db}: ",
            "2024-03-15 14:05:09,000:{level:INFO}:{program:shop.db}:",
            "[2024-03-15 14:05:09,000: {level:ERROR}/{thread:MainProcess}] ",
            "2024-03-15 14:05:09.000 | {level:ERROR}    | {program:shop:pay:12} - ",
        ),
    ),
    Family(
        "Java",
        (
            "2024-03-15 14:05:09.000 [{thread:pool 1}] {level:WARN}  {program:c.a.Db} - ",
            "2024-03-15 14:05:09,000 INFO [{thread:main}] {program:org.a.Db}: ",
            "2024-03-15T14:05:09.000Z  INFO {pid:71} --- [   main] {program:o.s.Boot}     : ",
            " {level:INFO} [{thread:main}] 2024-03-15 14:05:09,000 Db.java:71 - ",
            "15-Mar-2024 14:05:09.000 {level:SEVERE} [{thread:main}] ",
            "2024-03-15 14:05:09,000 - INFO  [{thread:Peer[id=1]/0:2181}] - ",
            "240315 140509 {pid:71} {level:INFO} {program:a.B}: ",
            "2024-03-15 14:05:09 INFO {program:a.B}#7 TraceID: {trace_id:0af7651916cd43dd} SpanID: ",
        ),
    ),
    Family(
        "Go",
        ("2024/03/15 14:05:09 ", "2024-03-15T14:05:09.000Z\t{level:info}\tshop/db.go:12\t"),
    ),
    Family(
        "nginx, Apache, PHP and PostgreSQL",
        (
            "2024/03/15 14:05:09 [{level:error}] {pid:71}#71: ",
            "[Fri Mar 15 14:05:09.000000 2024] [core:{level:error}] [pid {pid:71}:tid 9] ",
            "[2024-03-15 14:05:09] production.{level:ERROR}: ",
            "[15-Mar-2024 15:05:09 Europe/Berlin] ",
            "2024-03-15 11:05:09 -03 [{pid:71}] {level:LOG}:  ",
        ),
    ),
    Family(
        "CRI, Compose and kubectl",
        (
            "2024-03-15T14:05:09.000000000Z {stream:stderr} F 2024-03-15 15:05:09 {level:WARN} ",
            "\x1b[36m{service:web}-1  | \x1b[0m2024-03-15 14:05:09,000 {level:INFO} ",
            "[pod/web-7d9f/{service:shop}] 2024-03-15T14:05:09Z {level:INFO} ",
        ),
    ),
    Family(
        "Docker, journald and OpenTelemetry",
        (
            '{"log":"{level:WARN} %s\\n","stream":"{stream:stdout}","time":"2024-03-15T14:05:09.000000001Z"}',
            '{"__REALTIME_TIMESTAMP":"1710511509000000","PRIORITY":"3","_PID":"{pid:71}",'
            '"_SYSTEMD_UNIT":"{service:shop}.service","MESSAGE":"%s"}{level=err}',
            '{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"1710511509000000000",'
            '"severityNumber":17,"body":{"stringValue":"%s"}}]}]}]}{level=ERROR}',
        ),
    ),
    Family(
        "MySQL's slow log",
        (
            "# Time: 2024-03-15T14:05:09.000000Z\n# User@Host: {user:shop}[shop] @  [{ip:192.0.2.4}]  Id: 12\n"
            "# Query_time: {Query_time:1.5}  Lock_time: 0.000020\nSET timestamp=1710511509;\n",
        ),
    ),
)
