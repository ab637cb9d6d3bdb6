"""Masking credentials and card numbers in a piece of text. ``tables.redaction`` does it for whole columns.

A password becomes ``***``. A long token keeps its last four characters, and a card number its first six and
last four digits, so that they can still be told apart. Masking a masked text changes nothing.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

MASK = "***"
Kind = Literal["password", "token", "if long", "card"]
_LONG = 16
"""From this length, four characters of a machine-made token give nothing away."""

# What a name ends in. The short words count only as words of their own, as "spin" is no PIN.
_ENDINGS: dict[Kind, tuple[str, str]] = {
    "password": (
        "pass_?(?:word|wd|phrase|code)|secret|private_?key|security_?(?:code|answer)",
        "passwords|secrets|pass|pwd?|psk|pin|pin_code|cv[vc]|t?otp|credentials?",
    ),
    "token": (
        "token|authorization|cookies?|(?:api|access|secret|account|auth|app|license|master|signing|encryption"
        "|subscription|shared)_?key|secret_?key_?base|(?:j|php)sess(?:ion)?id",
        "jwt|bearer|api_keys",
    ),
    "if long": ("signature", "sig|auth|hmac"),
    "card": ("(?:card|cc)_?(?:number|num|no)|credit_?card", "card|pan|cc"),
}
_QUALIFIER = r"(?:_?(?:hash|value|string|plain|text|raw|confirm|confirmation|old|new))?_?\d?"
_NAMES = {
    kind: re.compile(rf"(?:{glued}|(?:^|_)(?:{alone})){_QUALIFIER}$")
    for kind, (glued, alone) in _ENDINGS.items()
}
_ABOUT_A_SECRET = re.compile(
    r"(?:^|_)(?:is|has|have|needs?|uses?|using|requires?|n|num|count|distinct|per|first|max|min|len|length)_"
)
_GROUP_OF_SECRETS = re.compile(r"(?i)(?:^|\.)(?:secret|password|credential)s?\.")
_IDENTIFIER = re.compile(
    r"(?:^|_)(?:(?:g?u|uu|order|trace|span|tx|request|user)?id|order|invoice|trace|span|tracking|serial|seq|offset|ts|time|timestamp|bytes|hash|imei)"
    r"(?:_(?:number|num|no))?$"
)
_NO_SECRET = re.compile(
    r"(?i)|-|0|<[*#]>|null|nil|none|nan|undefined|true|false|yes|no|ok|pass(?:ed)?|fail(?:ed)?|approved|declined"
    r"|(?:(?:bearer|basic|token) )?(?:<[*#]>|\*+|\*\*\*\w{4}|\W?(?:redacted|filtered|hidden)\W?)"
)
_PLAIN_WORDS = ("token", "secret", "secrets", "credential", "credentials", "cookie", "cookies", "pass", "pin")
_SCHEME = "(?:bearer|basic|digest|token|negotiate|ntlm|apikey|oauth|bot|splunk|ssws|aws4-hmac-sha256)"


def _words(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


@lru_cache(maxsize=2**14)
def kind_of_name(name: str) -> Kind | None:
    """What a column, key or parameter of this name holds, if it is a secret."""
    words = _words(name)
    if _ABOUT_A_SECRET.search(_words(name.rpartition(".")[2])):
        return None
    kind = next((kind for kind, ending in _NAMES.items() if ending.search(words)), None)
    return kind or ("password" if _GROUP_OF_SECRETS.search(name) else None)


def names_an_identifier(name: str) -> bool:
    """Its long numbers are no cards, although one in ten has a card's check digit."""
    return bool(_IDENTIFIER.search(words := _words(name))) and "card" not in words


def redact_value(value: str, kind: Kind | None) -> str:
    """The value of something whose name is of this kind."""
    if kind == "card" and re.fullmatch(r"\d(?:[ .-]?\d){12,18}", value.strip()):
        return _card_mask(re.sub(r"\D", "", value))
    if kind in (None, "card") or (kind == "if long" and not re.fullmatch(rf"\S{{{_LONG},}}|\w+:\S+", value)):
        return redact(value)
    if _NO_SECRET.fullmatch(value):
        return value
    if kind == "password":
        return MASK
    if scheme := re.match(r"(?i)(?:bearer|token|(basic)) ", value):
        return scheme[0] + (MASK if scheme[1] else _token_mask(value[scheme.end() :]))
    return MASK if re.search("[ :]", value) else _token_mask(value)


def _token_mask(token: str) -> str:
    tail = re.sub(r"[\W_]", "", token)[-4:]
    return MASK + tail if len(token) >= _LONG and len(tail) == 4 else MASK


def _card_mask(digits: str) -> str:
    return digits[:6] + MASK + digits[-4:]


ISSUERS = (
    (16, 2200, 2720), (16, 3528, 3589), (16, 4000, 5599), (16, 6011, 6011), (16, 6200, 6299), (16, 6440, 6599),
    (15, 3400, 3499), (15, 3700, 3799), (14, 3000, 3059), (14, 3600, 3699), (14, 3800, 3899),
)  # fmt: skip
"""The length of a network's card numbers, and the range of their first four digits."""


def _has_check_digit(digits: str) -> bool:
    doubled = digits[-2::-2].translate(str.maketrans("0123456789", "0246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def _card(found: re.Match[str]) -> str:
    digits, text = re.sub(r"%20|\D", "", found[0]), found.string
    before, after = text[max(found.start() - 40, 0) : found.start()], text[found.end() : found.end() + 2]
    name = re.split(r"[^\w.-]", re.sub(r"(?:%\w\w|\W)+$", "", before))[-1]
    if not _has_check_digit(digits) or re.match(r"[^\W_]|[.-]\d", after):
        return found[0]
    is_issued = any(len(digits) == n and low <= int(digits[:4]) <= high for n, low, high in ISSUERS)
    is_part = re.search(r"\w[.-]?$", re.sub(r"%\w\w$|\\[nrt]$", " ", before))
    is_card = kind_of_name(name) == "card" or (is_issued and not is_part and not names_an_identifier(name))
    return _card_mask(digits) if is_card else found[0]


_KEY = "(?:{}){}".format(
    "|".join(words for kind, pair in _ENDINGS.items() if kind != "card" for words in pair), _QUALIFIER
).replace("_", "[_.-]?").replace("??", "?")  # fmt: skip
_ASSIGNS = (
    r"""\\*",\s*\\*"value\\*":\s*(?:\{"stringValue":\s*)?|"""
    r"""(?:\\*["'`\]]|%22|%5D)?(?:\s*=>\s*|\s+==?\s+|=|%3D|%3A|\s*:[ \t]*|>)"""
)
_NAME_BEFORE = re.compile(r"[\w.-]*$")
_QUOTED = re.compile(
    r"""(?s)(?:\[|[bue](?=['"]))?(?:\\+"(.*?)(?:\\+"|$)|"((?:\\.|[^"\\])*)|'((?:\\.|''|[^'\\])*)|%22(.*?)%22)"""
)
_IN_QUERY = re.compile(r"""(?:(?!%26)[^\s&"',])*""")
_BARE = re.compile(
    rf"""(?i)(?:{_SCHEME} +(?:\w+=(?:"[^"]*"|[^\s,]*),? ?)*)?"""
    r"""(?:(?![,;&][\w. -]{1,40}[=:]|[,;.')\]}]+(?:[\s"]|$)|</|\\+["n])[^\s"])*"""
)
_COOKIES = re.compile(r"""[^\s"';]*(?:; ?[^\s"';=]+=[^\s"';]*)*""")


def _assigned(text: str, key: re.Match[str]) -> tuple[int, int, str] | None:
    """Where the value after a key lies, and its mask. None if the key names no secret."""
    before = text[max(key.start() - 60, 0) : key.start()]
    lead = _NAME_BEFORE.findall(re.sub(r"%\w\w|\\[nrt]", "&", before))[0]
    name, sign, opener = lead + key["name"], key["sign"].strip(), before.removesuffix(lead)[-1:]
    kind, quoted = kind_of_name(name), _QUOTED.match(text, key.end())
    is_path_or_pam = sign == ":" and (opener == "/" or re.search(r"pam_\w+\(\w*$", before))
    if kind is None or (sign == ">" and opener != "<") or is_path_or_pam:
        return None
    if quoted:
        start, end = quoted.span(quoted.lastindex or 0)
        return start, end, redact_value(text[start:end], kind)
    is_query = opener in ("?", "&") or "%" in sign
    pattern = _IN_QUERY if is_query else _COOKIES if "cookie" in name.lower() else _BARE
    value = found[0] if (found := pattern.match(text, key.end())) else ""
    # As in "invalid token: expired", "pass=2" and the working directory. An object has keys of its own.
    is_prose = sign == ":" and name.lower() in _PLAIN_WORDS and re.fullmatch(r"[A-Za-z][a-z]{0,11}:?", value)
    is_other = re.match(r"(?i)(pass|pin|token)=\d\d?$|(old)?pwd=/", f"{name}={value}") or re.match(
        r"(\w*Token)?{", value
    )
    if is_prose or is_other or re.match(r"\*\*\*(\w{4})?(\W|$)|<[*#]>", value):
        return None
    return key.end(), key.end() + len(value), redact_value(value, kind)


class Rule(NamedTuple):
    pattern: str
    """Valid in Python and in RE2, which finds the few values that Python must see."""
    mask: Callable[[re.Match[str]], str] | None
    """None for keys, whose values lie beyond the match."""
    narrower: str = ""
    """For RE2, if the pattern fits much that is no secret."""

    def apply(self, text: str) -> str:
        pattern = _compiled(self.pattern)
        if self.mask:
            return pattern.sub(self.mask, text)
        parts, done = [], 0
        for key in pattern.finditer(text):
            if key.start() >= done and (found := _assigned(text, key)):
                parts += [text[done : found[0]], found[2]]
                done = found[1]
        return "".join(parts) + text[done:]


@lru_cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _after(kind: Kind) -> Callable[[re.Match[str]], str]:
    """For a pattern whose first group stays, and whose rest is the secret."""
    return lambda found: found[1] + redact_value(found[0][len(found[1]) :], kind)


def _url_password(found: re.Match[str]) -> str:
    is_port = re.match(r"\d*[/?,]", found[2])
    return found[0] if is_port else f"{found[1]}{MASK}@"


def _prefixed(found: re.Match[str]) -> str:
    before = found.string[max(found.start() - 3, 0) : found.start()]
    is_inside_word = before[-1:].isalnum() and not re.search(r"%\w\w$|\\[nrt]$", before)
    return found[0] if is_inside_word else _token_mask(found[0])


def _schemed(found: re.Match[str]) -> str:
    is_word = re.fullmatch(r"[A-Za-z][a-z-]*\.?", found[2]) and len(found[2]) < _LONG
    return (
        found[0] if is_word else found[1] + (MASK if "basic" in found[1].lower() else _token_mask(found[2]))
    )


def _address(found: re.Match[str]) -> str:
    """One of 256 groups: enough to see that the addresses changed, and far too few to tell whose they are."""
    return f"[{zlib.crc32(found[0].lower().encode()) & 255:02x}]{MASK}{found[1]}"


_PREFIXES = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{12,}", r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w.-]*[\w-]?", r"gh[pousr]_\w{20,}",
    r"github_pat_\w{20,}", r"gl(?:pat|rt|dt|ptt|cbt)-[\w-]{16,}", r"x(?:ox[abeprs]|app)-[\w-]{10,}",
    r"[sr]k_(?:live|test)_\w{10,}", r"whsec_\w{16,}", r"sk-(?:(?:proj|ant|svcacct)-[\w-]{16,}|\w{20,})",
    r"AIza[\w-]{30,}", r"ya29\.[\w.-]{20,}", r"GOCSPX-[\w-]{20,}", r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?:npm|hf|glsa|do[opr]_v1|shp(?:at|ca|pa|ss))_[A-Za-z0-9]{30,}", r"pypi-AgE[\w-]{20,}", r"hv[sb]\.[\w-]{20,}",
    r"dapi[0-9a-f]{32}", r"dckr_pat_[\w-]{20,}", r"AGE-SECRET-KEY-1\w{20,}",
    r"\$(?:2[aby]|argon2i?d?|[56y])\$[\w$./+=,]{20,}",
)  # fmt: skip
_LIKELY_CARD = (
    r"(?:^[.-]?|[^\w.-]|\W[.-]|%\w\w|\\[nrt])[2-6]\d{3}"
    r"(?:\d{10,12}(?:\D|$)|(?:(?:[ +-]|%20)\d{4}){3}|[ -]\d{6}[ -]\d{4})"
    r"|(?i:card|cc|pan)(?:[\W_]|number|num|no|%\w\w)*[2-6]\d{3}(?:\d{9}|[ +%-]\d)"
)
RULES = (
    Rule(
        r"(?s:(-----BEGIN[A-Z0-9 ]* PRIVATE KEY[A-Z ]*-----)(.*?)(-----END[A-Z0-9 ]*-----|$))",
        lambda found: found[1] + MASK * bool(found[2]) + found[3],
    ),
    Rule(r"""(://[^\s/:@"']*:)([^\s"@]{1,256}(?:@[^\s"'/@,]{1,64})*)@""", _url_password),
    Rule(r"(https?://)([\w-]{24,})@", lambda found: f"{found[1]}{_token_mask(found[2])}@"),
    Rule(r"(\w:)[^\s:]{1,256}(@tcp\()", lambda found: found[1] + MASK + found[2]),
    Rule(r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|telegram\.org/bot)[\w/:-]{16,}", _after("token")),
    Rule(r"((?:[Bb]earer|BEARER)(?: +|%20|\+))([\w.~+/=-]{8,})", _schemed),
    Rule(r"(Basic )([A-Za-z0-9+/]{6,}={1,2}|(?:[A-Za-z0-9+/]{4})*[a-z][A-Z0-9][A-Za-z0-9+/]{6,})", _schemed),
    Rule(rf"(?i:(?P<name>{_KEY})(?P<sign>{_ASSIGNS}))", None),
    Rule(r"""(--[\w-]{0,20}(?:password|passwd|pass|secret) +)[^\s"'-][^\s"']*""", _after("password")),
    Rule(r"""(curl [^\n]{0,200}?(?:-u|--user) ["']?[^\s:]+:)[^\s"']+""", _after("password")),
    Rule(r"""(--[\w-]{0,20}(?:token|api-key|access-key|secret-key) +)[^\s"'-][^\s"']*""", _after("token")),
    Rule(r"(?i:((?:password|identified by) ')[^'\s][^']*)", _after("password")),
    Rule(r"""(?i:(password (?:is )?)[a-z][^\s"',=:\[(*]*\d[^\s"',]*)""", _after("password")),
    Rule("|".join(_PREFIXES), _prefixed),
    Rule(r"[2-6]\d{3}(?:\d{9,15}|(?:(?:[ +-]|%20)\d{4}){3}|[ -]\d{6}[ -]\d{4,5})", _card, _LIKELY_CARD),
)  # fmt: skip
ADDRESSES = Rule(
    r"[^\x00-$&(-*,/:-@\[-^`{-\x7f]{1,64}((?:@|%40)(?:[^\x00-,./:-@\[-`{-\x7f]{1,63}\.)+[A-Za-z]{2,})",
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
