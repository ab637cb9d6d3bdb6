"""Which IP addresses lie in which CIDR ranges."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.types import Mask

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
_OCTETS = r"\.".join(rf"(?P<{name}>\d{{1,3}})" for name in "abcd")
# As logs write them: with a port, or mapped into IPv6.
_IPV4 = rf"(?i)^\s*\[?(?:::ffff:)?{_OCTETS}\]?(?::\d+)?\s*$"


def as_network(text: str) -> Network | None:
    """None for text that is not written as a CIDR range."""
    if not re.fullmatch(r"[\da-fA-F:.]+/[\d.]+", text):
        return None
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        if re.fullmatch(rf"{_OCTETS}/\d+", text):
            raise InputError(f"{text!r} is not a range of addresses. Write it like 10.1.0.0/16.") from None
        return None


def in_networks(texts: pa.Array, networks: Sequence[Network]) -> Mask:
    """Text that is not an address lies in none."""
    fields = pc.extract_regex(texts, _IPV4).flatten()
    octets = np.array([field.fill_null("999").cast(pa.int64()).to_numpy() for field in fields])
    numbers = np.where((octets < 256).all(axis=0), 256 ** np.arange(3, -1, -1) @ octets, -1)
    inside = np.zeros(len(texts), dtype=bool)
    for network in networks:
        if network.version == 4:
            inside |= (int(network.network_address) <= numbers) & (numbers <= int(network.broadcast_address))
    if wide := [network for network in networks if network.version == 6]:
        has_colons = pc.greater(pc.count_substring(texts, ":"), 1).fill_null(False)
        for i in np.flatnonzero(has_colons.to_numpy(zero_copy_only=False)):
            with suppress(ValueError):
                address = ipaddress.IPv6Address(texts[i].as_py().strip().lstrip("[").partition("]")[0])
                inside[i] |= any(address in network for network in wide)
    return inside
