"""Units, as people write them after a number or in a header, and as fields have them in their names."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, lru_cache
from math import prod
from typing import Any

# For pint. Its own registry is slow to build, knows case where people do not, and takes kW-month for energy.
_DEFINITIONS = """
kilo- = 1e3 = k-
mega- = 1e6 = m-
giga- = 1e9 = g-
tera- = 1e12 = t-
peta- = 1e15 = p-
watt = [power] = w = we
watthour = [energy] = wh
bps = [bit_rate]
bit = [bits]
byte = [bytes] = b
hertz = [frequency] = hz
meter = [length] = m = metre
foot = 0.3048 * meter = ft = feet = footage
mile = 5280 * foot = mi = mileage
sqm = [area] = m2
sqft = 0.3048 ** 2 * sqm = sf = ft2
acre = 43560 * sqft
hectare = 1e4 * sqm = ha
liter = [volume] = l = litre
m3 = 1000 * liter
gallon = 3.785411784 * liter = gal
gram = [mass] = g
tonne = 1e6 * gram = t
lb = 453.59237 * gram
second = [time] = s = sec
ms = second / 1e3 = msec = millisecond
us = second / 1e6 = μs = microsecond
ns = second / 1e9
minute = 60 * second = min
hour = 60 * minute = h = hr
day = 24 * hour = d
week = 7 * day
year = 365 * day = y = yr = annum
month = year / 12 = mo
gbd = [baud] = gbaud
db = [decibels]
dbm = [dBm]
request = [requests] = req
usd = [money] = dollar
cent = usd / 100
share = [share]
percent = share / 100 = pct
"""
# Any other prefix would misread words, and mm and mg as mega.
_ANY_PREFIX = ("watt", "watthour", "bps", "bit", "byte", "hertz")
_KILO_ONLY = ("meter", "foot", "gram")
_MULTIPLES = {
    **dict.fromkeys(("k", "000", "000s", "thousand", "thousands"), 10**3),
    **dict.fromkeys(("m", "mm", "mn", "mio", "million", "millions"), 10**6),
    **dict.fromkeys(("b", "bn", "billion", "billions"), 10**9),
}
# In order. Only the case of the B tells bits from bytes.
_SPELLINGS = [
    (re.compile(pattern), written)
    for pattern, written in (
        (r"\b([kKMGTP])B(?:ps|/s)\b", r"\1B per s"),
        (r"(?i)\b([kmgtp]?)b(?:its?)?/s(?:ec)?\b", r"\1bps"),
        (r"\b([KMGTP])b\b", r"\1bit"),
        (r"(?i)(?:\bUS ?)?\$", " usd "),
        (r"(?i)\b([km])usd\b", r"\1 usd"),
        (r"(?i)\bp\.a\.|\bp/a\b|\bpa\b|/a\b", " per year"),
        (r"(?i)\bpcm\b", " per month"),
        (r"(?i)¢|\b(?:c|ct)(?=/)", " cent "),
        (r"(?i)\bsq\.? ?(ft|m)\b", r"sq\1"),
        (r"(?i)\bkms\b", "km"),
        (r"(?i)\brps\b", "requests per s"),
        (r"(?i)co2(?:-?eq?)?|\^", ""),
        ("%", " percent "),
        ("/", " per "),
    )
]
_SIGNS = {
    **{"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₦": "NGN"},
    **{"₱": "PHP", "฿": "THB", "zł": "PLN", "kč": "CZK", "euro": "EUR", "euros": "EUR", "rmb": "CNY"},
    **{"c$": "CAD", "ca$": "CAD", "a$": "AUD", "au$": "AUD", "r$": "BRL", "s$": "SGD", "hk$": "HKD"},
    **{"nz$": "NZD", "mx$": "MXN", "nt$": "TWD"},
}
SHARED_SIGNS = {"¥": ("JPY", "CNY"), "KR": ("SEK", "NOK", "DKK", "ISK")}
DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "BRL", "XXX")
"""The currencies that a bare $ may mean. XXX is the code for one that is not known."""
_FOREIGN = re.compile(
    r"[€£¥₹₩₽₺₪₦₱฿]|\b(?!US)[A-Z]{1,2}\$|(?<![^\W\d])(?:zł|Kč|kr|TRY|RUB|PHP|RON|BGN|ARS|COP|EGP|VND|XXX)\b"
    r"|(?<=\b[kM])(?:EUR|GBP|SEK|NOK|DKK|CHF)\b"
    r"|(?i:(?<![a-z])(?:euros?|eur|gbp|jpy|cny|rmb|chf|cad|aud|inr|brl|sek|nok|dkk|zar|mxn|sgd"
    r"|aed|pln|czk|huf|isk|krw|hkd|twd|nzd|myr|idr|thb|ils|sar|qar|clp|ngn|kes)(?![a-z]))"
)
_HUNDREDTHS = {
    "GBP": r"(?i:pence)|GBp|p(?= ?(?:/|per[ _]) ?(?i:kWh))",
    "EUR": r"(?i:euro ?cents?|c€)",
    "kr": r"(?i:[öø]re)",
}
_STRANDS = ("strand", "fiber", "fibre")
_LONGEST = 60


@dataclass(frozen=True)
class Unit:
    """So much of one kind of thing, for each of some others: USD per km and year."""

    kind: str
    size: Fraction = Fraction(1)
    per: tuple[str, ...] = ()
    per_size: Fraction = Fraction(1)
    currency: str | None = field(default=None, compare=False)
    """As `currency_in` gives it."""

    def times(self, factor: Fraction | int) -> "Unit":
        return replace(self, size=self.size * factor)

    def fits(self, other: "Unit") -> bool:
        return (self.kind, self.per) == (other.kind, other.per)

    def convert(self, figure: float, other: "Unit") -> float:
        """In decimal arithmetic, so that 1.1 GW is the very number that 1100 MW is."""
        if self == other or not 1e-100 < abs(figure) < 1e100:
            return figure
        return float(Fraction(repr(figure)) * self.size / self.per_size * other.per_size / other.size)

    def meant_as(self, usual: "Unit") -> "Unit | None":
        """This unit in full, where it can measure the same as `usual`. `$4M` leaves out "a year"."""
        if self.fits(usual):
            return self
        is_dollars = self.kind == "money" and min(self.size, usual.size) >= 1
        if self.per or self.kind != usual.kind or not (is_dollars or self.size == usual.size):
            return None
        return replace(usual, size=self.size, currency=self.currency)


COUNT = Unit("count")
FRACTION, PERCENT = Unit("share"), Unit("share", Fraction(1, 100))
LONGITUDE, LATITUDE = Unit("longitude"), Unit("latitude")
WEST, SOUTH = Unit("longitude", Fraction(-1)), Unit("latitude", Fraction(-1))


@cache
def _registry() -> Any:
    import pint  # Slow to import, and not needed for a file that has only the fields' own names and units.

    return pint.UnitRegistry(_DEFINITIONS.splitlines(), non_int_type=Fraction)


@lru_cache(maxsize=4096)
def _atom(word: str) -> tuple[str, Fraction] | None:
    """The kind and the size of a unit of one word, in lower case."""
    for prefix, name, _ in _registry().parse_unit_name(word) if word.isalnum() else ():
        is_usual = not prefix or name in _ANY_PREFIX or (prefix == "kilo" and name in _KILO_ONLY)
        if is_usual and word not in ("b", "share", "shares"):
            size, root = _registry().get_root_units(prefix + name)
            return str(root.dimensionality).strip("[]").replace("_", " "), Fraction(size)
    return None


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> Unit | None:
    if len(text) > _LONGEST:
        return None
    currency = currency_in(text)
    text = _FOREIGN.sub(" usd ", _in_cents(unicodedata.normalize("NFKC", text)).replace("_", " "))
    for pattern, written in _SPELLINGS:
        text = pattern.sub(written, text)
    words = re.findall(r"[^\s.·*'()\[\]-]+", text.casefold())
    if (
        words[:1] == ["usd"]
        and words[1:]
        and words[1] not in (*_MULTIPLES, "usd", "cent", "cents")
        and _atom(words[1])
    ):
        words.insert(1, "per")  # As in usd_mwh.
    at = words.index("per") if "per" in words else len(words)
    top = _numerator(words[:at])
    under = [_atom(word) for word in words[at:] if word not in ("per", "pair", "it", "unit", *_STRANDS)]
    known = [atom for atom in under if atom]
    if not top or len(known) < len(under):
        return None
    half = "pair" not in words and not set(words[at:]).isdisjoint(_STRANDS)
    per_size = Fraction(prod(size for _, size in known), 2 if half else 1)
    return Unit(*top, tuple(sorted(kind for kind, _ in known)), per_size, currency)


@lru_cache(maxsize=4096)
def _in_cents(text: str) -> str:
    for currency, names in _HUNDREDTHS.items():
        text = re.sub(rf"(?<![^\W\d])(?:{names})(?![^\W_])", f" {currency} cent ", text)
    return text


def _numerator(words: list[str]) -> tuple[str, Fraction] | None:
    others = [word for word in words if word != "usd"]
    if "usd" in words and not others:
        return _atom("usd")
    if others in (["cent"], ["cents"]):
        return _atom("cent")
    if len(others) == 1 and others[0] in _MULTIPLES and ("usd" in words or len(others[0]) > 2):
        return "money", Fraction(_MULTIPLES[others[0]])
    return _atom(words[0]) if len(words) == 1 else None


@cache
def split_name(name: str) -> tuple[str, Unit | None]:
    """A field's name as what it measures and its unit: `energy` and USD per MWh."""
    words = name.removesuffix("_at").split("_")
    for at in range(words.index("per") if "per" in words else len(words)):
        if unit := parse_unit("_".join(words[at:])):
            return "_".join(words[:at]), replace(unit, currency=None)
    return name, None


def foreign_money(text: str) -> str | None:
    """The sign or the code of a currency other than USD."""
    found = _FOREIGN.search(_in_cents(text))
    return found[0] if found else None


def currency_in(text: str) -> str | None:
    """The ISO code of the currency that a text names, or its sign where several share that."""
    if sign := foreign_money(text):
        return _SIGNS.get(sign.casefold(), sign.upper())
    return "USD" if re.search(r"(?i)usd|us ?\$|us dollar", text) else "$" if "$" in text else None
