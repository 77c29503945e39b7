"""Sizes as people write them. A kilobyte is 1,024 bytes, as in SQL Server and on our pages."""

import re
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

_UNITS = ("B", "KB", "MB", "GB", "TB")
_IN_RUSSIAN = ("\N{CYRILLIC CAPITAL LETTER BE}", "КБ", "МБ", "ГБ", "ТБ")
_FACTORS = {
    name.upper(): 1024**power
    for power, unit in enumerate(_UNITS)
    for name in (unit, _IN_RUSSIAN[power], *([f"{unit[0]}iB", unit[0]] if power else []))
}
# With two decimals at most, nobody's "1,500 MB" is read as one and a half.
_SIZE = re.compile(r"([0-9]{1,16}(?:[.,][0-9]{1,2})?)\s*(\w+)")
_MOST = 1000 * 1024**4


def parse_size(given: object) -> int:
    """Text with a unit, or a whole number of bytes."""
    match = _SIZE.fullmatch(given.strip().upper()) if isinstance(given, str) else None
    size = _in_bytes(match[1], match[2]) if match and match[2] in _FACTORS else given
    if type(size) is not int or not 0 < size <= _MOST:
        raise ValidationError(
            _("Write a size with its unit, such as 500 MB, 50 GB or 1.5 TB, up to 1000 TB.")
        )
    return size


def spell_size(size: int) -> str:
    """In the largest unit that `parse_size` reads back exactly."""
    for unit in reversed(_UNITS[1:]):
        number = f"{size / _FACTORS[unit]:.2f}".rstrip("0").rstrip(".")
        if size >= _FACTORS[unit] and _in_bytes(number, unit) == size:
            return f"{number} {unit}"
    return f"{size} B"


def _in_bytes(number: str, unit: str) -> int:
    return round(Decimal(number.replace(",", ".")) * _FACTORS[unit])
