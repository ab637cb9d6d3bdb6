"""Masking credentials and card numbers in a piece of text. ``tables.redaction`` does it for whole columns.

A password becomes ``***``. A long token keeps its last four characters, and a card number its first six and
last four digits, so that they can still be told apart. Masking a masked text changes nothing.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

MASK = "***"
Kind = Literal["password", "token", "if long", "if random", "card"]
_LONG = 16
"""From this length, four characters of a machine-made token give nothing away."""

# What a name ends in. The short words count only as words of their own, as "spin" is no PIN.
_ENDINGS: dict[Kind, tuple[str, str]] = {
    "password": (
        "pass_?(?:wor[dt]|wd|phrase|code|key)|secret|private_?key|security_?answer|seed_?phrase"
        "|(?:security|otp|mfa|recovery)_?code",
        "passwords|secrets|pass|pwd?|psk|pin|pin_code|cv[vc]|t?otp|credentials?",
    ),
    "token": (
        "token|authorization|cookies?|(?:api|access|secret|account|auth|app|license|master|signing|encryption"
        "|subscription|shared)_?key|secret_?key_?base|(?:j|php)sess(?:ion)?id|client_?assertion",
        "jwt|bearer|api_keys",
    ),
    "if long": ("signature", "sig|auth|hmac"),
    "if random": ("(?:ssh|client|consumer|session|functions|service|admin|deploy)_?key", "auth_code"),
    "card": ("(?:card|cc)_?(?:number|num|no)|credit_?card", "card|pan|cc"),
}
_QUALIFIER = (
    "(?:_?(?:hash|digest|salt|md|value|string|plain|text|raw|data|pem|json|header|confirm|confirmation|old|new"
    r"|prod|dev|staging))?_?\d?"
)
_NAMES = {
    kind: re.compile(rf"(?:{glued}|(?:^|_)(?:{alone})){_QUALIFIER}$")
    for kind, (glued, alone) in _ENDINGS.items()
}
_ABOUT_A_SECRET = re.compile(
    r"(?:^|_)(?:is|has|have|needs?|uses?|using|requires?|n|num|count|distinct|per|first|max|min|len|length)_"
)
_MEASURE = re.compile(r" = e?'|\ba rare |^(?:mean|highest|total) ")
"""The columns of a table of entities, which count events."""
_GROUP_OF_SECRETS = re.compile(r"(?i)(?:^|\.)(?:secret|password|credential)s?\.")
_IDENTIFIER = re.compile(
    r"(?:^|_)(?:(?:g?u|uu|order|trace|span|tx|request|user)?id|order|invoice|trace|span|tracking|serial|seq|offset|ts|time|timestamp"
    r"|bytes|size|hash|checksum|nonce|inode|txn|imei)"
    r"(?:_(?:number|num|no))?$"
)
_NO_SECRET = re.compile(
    r"(?i)|-|0|<[*#]>|null|nil|none|nan|undefined|true|false|yes|no|ok|pass(?:ed)?|fail(?:ed)?"
    r"|approved|declined|denied|granted|required|missing|invalid|expired"
    r"|(?:(?:bearer|basic|token) )?(?:<[*#]>|\*+|\*\*\*\w{4}|\W?(?:redacted|filtered|hidden)\W?)"
)
_PLAIN_WORDS = ("token", "secret", "secrets", "credential", "credentials", "cookie", "cookies", "pass", "pin")
_SCHEME = "(?:bearer|basic|digest|token|negotiate|ntlm|apikey|oauth|bot|splunk|ssws|aws4-hmac-sha256)"
MIXED_CASE = r"^[\w+/=~-]*[a-z]\d*[A-Z][\w+/=~-]*$"
"""What a random key is, unlike a hash, a UUID or a file's name."""


def _words(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


@lru_cache(maxsize=2**14)
def kind_of_name(name: str) -> Kind | None:
    """What a column, key or parameter of this name holds, if it is a secret."""
    words = _words(name)
    if _MEASURE.search(name) or _ABOUT_A_SECRET.search(_words(name.rpartition(".")[2])):
        return None
    kind = next((kind for kind, ending in _NAMES.items() if ending.search(words)), None)
    if kind is None and _GROUP_OF_SECRETS.search(name):
        return "password"
    return kind or ("if random" if name.endswith("_KEY") else None)


def names_an_identifier(name: str) -> bool:
    """Its long numbers are no cards, although one in ten has a card's check digit."""
    return bool(_IDENTIFIER.search(words := _words(name))) and "card" not in words


def redact_value(value: str, kind: Kind | None) -> str:
    """The value of something whose name is of this kind."""
    if kind == "card" and re.fullmatch(r"\d(?:[ .-]?\d){12,18}", value.strip()):
        return _card_mask(re.sub(r"\D", "", value))
    is_short = kind == "if long" and not re.fullmatch(rf"[^\s()]{{{_LONG},}}|\w+:\S+", value)
    if kind in (None, "card") or is_short or (kind == "if random" and not _is_random(value)):
        return redact(value)
    if _NO_SECRET.fullmatch(value):
        return value
    if kind == "password":
        return MASK
    if scheme := re.match(r"(?i)(?:bearer|token|(basic)) ", value):
        return scheme[0] + (MASK if scheme[1] else _token_mask(value[scheme.end() :]))
    return MASK if re.search("[ :]", value) else _token_mask(value)


def _is_random(value: str) -> bool:
    """In a random text, six characters in ten differ in class from the one before. In words, far fewer."""
    runs = re.findall(r"[a-z]+|[A-Z]+|\d+", value)
    is_mixed = re.match(MIXED_CASE, value) and any(run.isdigit() for run in runs)
    is_words = 2 * sum(len(run) for run in runs if run.islower() and len(run) > 3) > len(value)
    return bool(is_mixed) and not is_words and _LONG <= len(value) < 3 * len(runs)


def _token_mask(token: str) -> str:
    tail = re.sub(r"[\W_]", "", token)[-4:]
    return MASK + tail if len(token) >= _LONG and len(tail) == 4 else MASK


def _card_mask(digits: str) -> str:
    return digits[:6] + MASK + digits[-4:]


ISSUERS = (
    (16, 2200, 2720), (16, 3528, 3589), (16, 4000, 5599), (16, 6011, 6011), (16, 6200, 6299), (16, 6440, 6599),
    (16, 6759, 6763), (19, 6200, 6299), (15, 3400, 3499), (15, 3700, 3799),
    (14, 3000, 3059), (14, 3600, 3699), (14, 3800, 3899),
)  # fmt: skip
"""The length of a network's card numbers, and the range of their first four digits."""


def _has_check_digit(digits: str) -> bool:
    doubled = digits[-2::-2].translate(str.maketrans("0123456789", "0246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def _card(found: re.Match[str]) -> str:
    digits, text = re.sub(r"%20|\D", "", found[0]), found.string
    before, after = text[max(found.start() - 40, 0) : found.start()], text[found.end() : found.end() + 3]
    name = re.split(r"[^\w.-]", re.sub(r"(?:%\w\w|\W)+$", "", before))[-1]
    if re.match(r"[^\W_]|(?!\.0\b)[.-]\d", after):
        return found[0]
    is_issued = any(len(digits) == n and low <= int(digits[:4]) <= high for n, low, high in ISSUERS)
    is_part = re.search(r"\w[.-]?$", re.sub(r"%\w\w$|%B$|\\[nrt]$", " ", before))
    is_id = digits == found[0] and names_an_identifier(name)
    is_valid = is_issued and not is_part and not is_id and _has_check_digit(digits)
    return _card_mask(digits) if is_valid or kind_of_name(name) == "card" else found[0]


_KEY = "(?:{}|(?-i:_KEY)){}".format(
    "|".join(words for kind, pair in _ENDINGS.items() if kind != "card" for words in pair), _QUALIFIER
).replace("_?", "[_.-]?").replace("[_.-]?key", "[_. -]?key").replace("pin_", "pin[_.-]?")  # fmt: skip
_ESCAPED_QUOTE = r"""\\+(?:"|x22|u0022)|&quot;|&#3[49];|%22"""
_COLOUR = r"(?:\x1b\[[\d;]*m)*"
_ASSIGNS = (
    r"""\\*",\s*\\*"value\\*":\s*(?:\{"stringValue":\s*)?|["'] value=|["'], ?|\(|(?: [\w:]+="[^"]*")*>|"""
    rf"""(?:{_ESCAPED_QUOTE}|""|\\*["'`\]]|%5D)?{_COLOUR}"""
    rf"(?:\s*(?:=>|:=)\s*|\s+(?:==?|->|is:)\s+|=|%3D|%3A|\\+u003d|：|\s*:[ \t]*){_COLOUR}"  # noqa: RUF001
)
_NAME = re.compile(r"[\w.-]*")
_QUOTED = re.compile(
    rf"""(?s)(?:\[|[bue](?=['"]))?(?:({_ESCAPED_QUOTE}|""(?=\w))(.*?)(?:\1|$)"""
    r"""|"((?:\\.|[^"\\])*)|'((?:\\.|''|[^'\\])*))"""
)
_SEVERAL = re.compile(r"""\{((?:[^{}]|\{[^{}]*\})*)|\[(\\*["'][^\]]*,[^\]]*)""")
_IN_QUERY = re.compile(r"""(?:(?!%26)[^\s&"',])*""")
_WORD = r"""(?:(?![,;&][\w. -]{1,40}[=:]|[,;.')\]}]+(?:[\s"]|$)|</|\\+["n]|"\B|\x1b)\S)*"""
_BARE = re.compile(rf"""(?i)(?:{_SCHEME} +(?:\w+=(?:"[^"]*"|[^\s,]*),? ?)*)?{_WORD}""")
_ANY_SCHEME = re.compile(rf"[A-Za-z-]{{2,20}} (?=[\w+/.:~-]{{{_LONG}}}){_WORD}")
_COOKIES = re.compile(r"""[^\s"';]*(?:; ?[^\s"';=]+=[^\s"';]*)*""")


def _assigned(text: str, key: re.Match[str]) -> tuple[int, int, str] | None:
    """Where the value after a key lies, and its mask. None if the key names no secret."""
    before = re.sub(
        r"%\w\w|\\(?:[nrt]|x22|u00..)|\x1b\[[\d;]*m", "&", text[max(key.start() - 60, 0) : key.start()]
    )
    lead = _NAME.findall(before[::-1])[0][::-1]
    name, sign, before = lead + key["name"], key["sign"].strip(), before.removesuffix(lead)
    kind, quoted = kind_of_name(name), _QUOTED.match(text, key.end())
    if kind is None or not _is_assignment(
        before, sign, text[quoted.end() : quoted.end() + 2] if quoted else None
    ):
        return None
    if (several := _SEVERAL.match(text, key.end())) and (kind == "password" or several[2]):
        return *several.span(several.lastindex or 0), redact_value(several[several.lastindex or 0], kind)
    if quoted:
        return *quoted.span(quoted.lastindex or 0), redact_value(quoted[quoted.lastindex or 0], kind)
    is_query = text.endswith(("?", "&"), 0, key.start() - len(lead)) or "%" in sign
    pattern = _IN_QUERY if is_query else _COOKIES if "cookie" in name.lower() else _BARE
    schemed = name.lower().endswith("authorization") and _ANY_SCHEME.match(text, key.end())
    value = found[0] if (found := schemed or pattern.match(text, key.end())) else ""
    # As in "invalid token: expired", "pass=2", a test's verdict and the working directory.
    is_prose = (
        sign == ":" and name.lower() in _PLAIN_WORDS and re.fullmatch(r"[A-Za-z][a-z]{0,11}:?|\W", value)
    )
    is_other = re.match(r"(?i:(pass|pin|token)[=:]\d\d?$|(old)?pwd=/)|PASS:", f"{name}{sign}{value}")
    if is_prose or is_other or re.match(r"\[?\*\*\*(\w{4})?(\W|$)|<[*#]>|(\w*Token)?{", value):
        return None
    return key.end(), key.end() + len(value), redact_value(value, kind)


def _is_assignment(before: str, sign: str, after_quoted: str | None) -> bool:
    """Some signs give a key its value only in their own setting: a tag, a call, a pair, and not a path."""
    if sign.endswith(">") and sign.lstrip("\\\"'`] ") not in ("=>", "->"):
        return bool(re.search(r"<(\w+:)?$", before))
    if sign == "(":
        return after_quoted is not None
    if sign.endswith(","):
        return bool(re.search(r"[(\[]b?.$", before) and re.fullmatch(r".[)\]]", after_quoted or ""))
    return sign != ":" or not re.search(r"(/|pam_\w+\(\w*:?)$", before)


class Rule(NamedTuple):
    pattern: str
    """Valid in Python and in RE2, which finds the few values that Python must see."""
    mask: Callable[[re.Match[str]], str] | None
    """None for keys, whose values lie beyond the match."""
    narrower: str = ""
    """For RE2, if the pattern fits much that is no secret."""

    def apply(self, text: str) -> str:
        parts, done, place = [], 0, 0
        while found := self._search(text, place):
            span = (*found.span(), self.mask(found)) if self.mask else _assigned(text, found)
            if span and span[2] != text[span[0] : span[1]]:
                parts += [text[done : span[0]], span[2]]
                done = place = span[1]
            else:
                # A card may start within a row of numbers that was none.
                place = found.start() + 5 if self.mask is _card else found.end()
        return "".join(parts) + text[done:]

    def _search(self, text: str, place: int) -> re.Match[str] | None:
        if self.mask is None and text.isascii():
            # Python would try every key at every character.
            found = any_of((self,)).search(text.encode(), place)
            place = found.start() if found else len(text)
        return _compiled(self.pattern).search(text, place)


@lru_cache
def any_of(rules: tuple[Rule, ...]) -> Any:
    """For RE2, on bytes. Without the upper limits that keep Python quick, as RE2 would have to count."""
    import re2

    options = re2.Options()
    options.encoding, options.never_capture = re2.Options.Encoding.LATIN1, True
    either = "|".join(rule.narrower or rule.pattern for rule in rules)
    return re2.compile(re.sub(r"\{(\d),\d\d+\}", r"{\1,}", either).encode(), options)


@lru_cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _after(kind: Kind) -> Callable[[re.Match[str]], str]:
    """For a pattern whose first group stays, and whose rest is the secret."""
    return lambda found: found[1] + redact_value(found[0][len(found[1]) :], kind)


def _url_password(found: re.Match[str]) -> str:
    is_port = re.match(r"\d*[/?,]", found[2]) or found.string.startswith("sha256:", found.end())
    return found[0] if is_port else f"{found[1]}{MASK}@"


def _key_line(found: re.Match[str]) -> str:
    return found[1] + MASK if _is_random(found[0][len(found[1]) :]) else found[0]


def _between(found: re.Match[str]) -> str:
    return found[1] + MASK + found[2]


def _prefixed(found: re.Match[str]) -> str:
    before = found.string[max(found.start() - 3, 0) : found.start()]
    is_inside_word = before[-1:].isalnum() and not re.search(r"%\w\w$|\\[nrt]$", before)
    return found[0] if is_inside_word else _token_mask(found[0])


def _schemed(found: re.Match[str]) -> str:
    is_word = re.fullmatch(r"[A-Za-z][a-z_-]*(\.|=\w+)?", found[2]) and len(found[2]) < _LONG
    return (
        found[0] if is_word else found[1] + (MASK if "basic" in found[1].lower() else _token_mask(found[2]))
    )


def _address(found: re.Match[str]) -> str:
    """One of 256 groups: enough to see that the addresses changed, and far too few to tell whose they are."""
    return f"[{zlib.crc32(found[0].lower().encode()) & 255:02x}]{MASK}{found[1]}"


_PREFIXES = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{12,}", r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w.-]*[\w-]?", r"gh[pousr]_\w{20,}",
    r"github_pat_\w{20,}", r"gl(?:pat|rt|dt|ptt|cbt)-[\w-]{16,}", r"x(?:ox[abeprs]|app)-[\w-]{10,}",
    r"[sr]k_(?:live|test)_\w{10,}", r"whsec_\w{16,}", r"sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{16,}|\w{20,})",
    r"AIza[\w-]{30,}", r"ya29\.[\w.-]{20,}", r"GOCSPX-[\w-]{20,}", r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?:npm|hf|gsk|ntn|sbp|lin_api|sntry[su]|glsa|do[opr]_v1|shp(?:at|ca|pa|ss))_[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{20,}", r"hv[sb]\.[\w-]{20,}",
    r"(?:xai|pplx|NRAK)-[A-Za-z0-9]{27,}", r"sq0(?:atp|csp)-[\w-]{20,}", r"ATATT3[\w=-]{20,}",
    r"dapi[0-9a-f]{32}", r"dckr_pat_[\w-]{20,}", r"AGE-SECRET-KEY-1\w{20,}",
    r"\$(?:2[aby]|argon2i?d?|[56y])\$[\w$./+=,]{20,}",
)  # fmt: skip
_GAP = "(?:[ .+-]|%20|\xa0)"
_GROUPS = rf"(?:{_GAP}\d{{4}}){{2}}{_GAP}\d{{3,4}}|[ -]\d{{6}}[ -]\d{{4,5}}"
_LIKELY_CARD = (
    rf"(?:^[.-]?|[^\w.-]|\W[.-]|%\w\w|%B|\\[nrt])(?:[2-6]\d{{3}}(?:\d{{10,12}}(?:\D|$)|{_GROUPS})|62\d{{17}})"
    r"|(?i:card|cc|pan)(?:[\W_]|number|num|no|%\w\w)*[2-6]\d{3}(?:\d{9}|[ .+%-]\d)"
)
_PASSWORD_OPTION = (
    r"--[\w-]{0,20}(?:password|passwd|pass|secret) +|(?:sshpass|(?:docker|podman|az) login[^\n]{0,80}?) -p ?"
    r"|(?:mysql|mariadb)\w* (?:-[^\n]{0,80}? )?-p|redis-cli (?:-[^\n]{0,80}? )?-a "
)
RULES = (
    Rule(
        r"(?s:(-----BEGIN[A-Z0-9 +%]*PRIVATE(?:[ +]|%20)KEY[A-Z ]*-----)(.*?)(-----END[A-Z0-9 ]*-----|$))",
        lambda found: found[1] + MASK * bool(found[2]) + found[3],
    ),
    # A line of a key's body, where each line is a record of its own.
    Rule(r"(?m:(^|[:\]] )[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?$)", _key_line),
    Rule(r"""(:\\?/\\?/[^\s/:"']*:)([^\s"@]{1,256}(?:@[^\s"'/@,]{1,64})*)@""", _url_password),
    Rule(r"(?i:(%3A%2F%2F[\w.-]*%3A)(?:[\w.~!*-]|%25){1,256}(%40))", _between),
    Rule(r"(https?://)([\w-]{24,})@", lambda found: f"{found[1]}{_token_mask(found[2])}@"),
    Rule(r"(\w:)[^\s:]{1,256}(@tcp\()", _between),
    Rule(r"(jdbc:oracle:\w+:\w+/)[^\s@]{1,256}(@)", _between),
    Rule(
        r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|telegram\.org/bot|office\.com/webhookb2/)[\w/:@-]{16,}",
        _after("token"),
    ),
    Rule(r"([?&](?:key|code|session|sid)=)[\w~-]{0,200}[a-z]\d*[A-Z][\w~-]*", _after("if random")),
    Rule(r"((?:[Bb]earer|BEARER)(?: +|%20|\+))([\w.~+/=-]{8,})", _schemed),
    Rule(r"(Basic )([A-Za-z0-9+/]{6,}={1,2}|(?:[A-Za-z0-9+/]{4})*[a-z][A-Z0-9][A-Za-z0-9+/]{6,})", _schemed),
    Rule(rf"(?i:(?P<name>{_KEY})(?P<sign>{_ASSIGNS}))", None),
    Rule(rf"""((?:{_PASSWORD_OPTION})["']?)[^\s"'-][^\s"']*""", _after("password")),
    Rule(r"""(curl [^\n]{0,200}?(?:-u|--user) ["']?[^\s:]+:)[^\s"']+""", _after("password")),
    Rule(r"""(--[\w-]{0,20}(?:token|api-key|access-key|secret-key) +["']?)[^\s"'-][^\s"']*""", _after("token")),
    Rule(r"""(?i:((?:password|identified by) \\?["'])[^"'\s,:)\]}](?:[^"']*[^"'\\])?)""", _after("password")),
    Rule(r"""(?i:(passw(?:or)?d[ \t](?:is |was )?\[?)[a-z][^\s"',=:\[(*]*\d[^\s"',\]]*)""", _after("password")),
    Rule(
        r"""((?i:token|secret|(?:api|access|secret)[ _-]?key) (?:is )?["']?)[\w+/-]{0,200}[a-z]\d*[A-Z][\w+/=-]*""",
        _after("if random"),
    ),
    Rule("|".join(_PREFIXES), _prefixed),
    Rule(rf"[2-6]\d{{3}}(?:\d{{9,15}}|{_GROUPS})", _card, _LIKELY_CARD),
)  # fmt: skip
_LOCAL, _LABEL = r"\x00-$&(-*,/:-@\[-^`{-\x7f", r"[^\x00-,./:-@\[-`{-\x7f]{1,63}"
ADDRESSES = Rule(
    rf"[^{_LOCAL}'][^{_LOCAL}]{{0,63}}((?:@|%40)(?:(?:{_LABEL}\.)+[A-Za-z]{{2,}}|[\w.-]*(?:…|\.\.\.)))",
    _address,
)
"""E-mail addresses, which are masked only on request."""


def redact(text: str, *, addresses: bool = False) -> str:
    """The text without credentials and card numbers, and on request without e-mail addresses."""
    for rule in (*RULES, ADDRESSES) if addresses else RULES:
        text = rule.apply(text)
    return text


def redact_known(text: str, masks: Mapping[str, str], *, addresses: bool = False) -> str:
    """A sentence that may quote these secrets without their column's name, whole or cut short with "…"."""
    for secret, mask in masks.items():
        if secret[:4] in text and len(secret) >= 4 and not (secret.isdigit() and len(secret) < 13):
            starts = [start for size in range(4, 200) if (start := f"{secret[:size]}…") in text]
            spellings = "|".join(map(re.escape, [secret, repr(secret)[1:-1], *starts]))
            text = re.sub(rf"(?<!\w)(?:{spellings})(?!\w)", mask.replace("\\", r"\\"), text)
    return redact(text, addresses=addresses)
