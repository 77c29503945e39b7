"""Parsing the addresses that settings and commands take."""

import ipaddress
import re
from urllib.parse import SplitResult, urlsplit

from retention.config.environment import bad_setting


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def split_url(name: str, text: str, *, schemes: tuple[str, ...], advice: str) -> SplitResult:
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna")
        usable = url.scheme in schemes and re.fullmatch(rb"[\w.:%-]+", host) and url.port != 0
    except ValueError:
        raise bad_setting(name, advice) from None
    if not usable or url.path.strip("/") or url.query or url.fragment or len(text.split()) > 1:
        raise bad_setting(name, advice)
    return url


def networks(name: str, text: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        found = [ipaddress.ip_network(part, strict=False) for part in text.replace(",", " ").split()]
    except ValueError:
        raise bad_setting(name, "write addresses or networks, such as 127.0.0.1,10.0.0.0/24.") from None
    if any(network.prefixlen == 0 for network in found):
        raise bad_setting(name, "trusting every address lets anyone forge theirs. Name only your proxies.")
    return found
