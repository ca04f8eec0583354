"""The times that phones write in other locales, respelled so that the readers of labels and dates know them."""

import unicodedata
from datetime import date, timedelta

import regex

from memengine.errors import FormatError
from memengine.text.dates import AFTERNOON, MORNING, NIGHT

_AM = "ص|صباحًا|ق.ظ.|قبل‌ازظهر|π.μ.|πμ|ДП|дп|пр.об.|SA|PG|fm|f.m.|ap.|dop.|de.|पूर्वाह्न|पू|সকাল|לפנה״צ|ก่อนเที่ยง|முற்பகல்"
_PM = "م|مساءً|ب.ظ.|بعدازظهر|μ.μ.|μμ|ПП|пп|сл.об.|CH|PTG|em|e.m.|ip.|odp.|du.|अपराह्न|अ|বিকাল|אחה״צ|หลังเที่ยง|பிற்பகல்"
_NOON = dict.fromkeys(_AM.split("|"), "am") | dict.fromkeys(_PM.split("|"), "pm")
_UNITS = ("ч.", "น.", "Uhr", "uur", "h", "hs", "hrs", "klo", "kl.", "à", "um", "às", "alle", "о", "в")
_KNOWN = regex.compile(rf"(?i:[ap]\.?\s?m\.?)|{MORNING}|{AFTERNOON}|{NIGHT}")
_DIRECTION = regex.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_GAP = "[\\s\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]{0,4}+"
_WORD = r"\p{L}[\p{L}\p{M}.״\u200c]{0,11}+"
_DAY = rf"(?P<a>\d{{1,4}}){_GAP}(?P<mark>[-/.]){_GAP}(?P<b>\d\d?){_GAP}[-/.]{_GAP}(?P<c>\d{{1,4}})(?:\.|\s[гр]\.)?"
_CLOCK = (
    rf"(?:(?P<word>{_WORD}){_GAP})?(?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:(?:[:.]|\smin\s)(?P<second>\d\d)(?:\ss)?)?"
    rf"(?:{_GAP}(?P<word>{_WORD}(?:\s[mμ]\.)?))?"
)
_BETWEEN = rf"{_GAP}[,،]?{_GAP}"
_MOMENT = regex.compile(rf"{_DAY}(?!\d){_BETWEEN}{_CLOCK}|{_CLOCK}{_BETWEEN}{_DAY}")
_LINE = regex.compile(
    rf"{_GAP}(?:\[{_GAP}(?P<when>{_MOMENT.pattern}){_GAP}\]|(?P<when>{_MOMENT.pattern}){_GAP}[-–](?=\s))"
)
_PLAIN = regex.compile(r"[0-9]{1,4}[-/.] ?[0-9]+[-/.] ?[0-9]+\.?,?\s(?![\s,])\D*[0-9]+[:.][0-9:.]+\D*")
_THAI = regex.compile(r"\p{Thai}")
_BUDDHIST_ERA = 543


def respelled(lines: list[str]) -> list[str]:
    """The lines, with the time that begins a message respelled."""
    stamps = {number: found for number, line in enumerate(lines) if (found := _LINE.match(line))}
    if not stamps:
        return lines
    is_thai = 2 * sum(bool(_THAI.search(lines[number])) for number in stamps) >= len(stamps)
    unknown = [(n, word) for n, found in stamps.items() for word in found.captures("word") if _noon(word) is None]
    if 2 * len(unknown) > max(len(stamps), 2) and all(": " in lines[number] for number, _ in unknown[-2:]):
        raise FormatError(
            f"line {unknown[0][0] + 1} has {unknown[0][1]!r} in its time, which may mean morning or afternoon. "
            "Set the phone to the 24-hour clock, and export the chat again."
        )
    lines = lines.copy()
    for number, found in stamps.items():
        if (when := standard(found["when"], is_thai=is_thai)) != found["when"]:
            opening = "\u200e" if lines[number].startswith("\u200e") else ""
            lines[number] = (
                opening + (f"[{when}]" if found[0].endswith("]") else f"{when} -") + lines[number][found.end() :]
            )
    return lines


def standard(when: str, *, is_thai: bool = False) -> str:
    """A date and a clock in ASCII digits and the Gregorian calendar. What needs no change, or is no time, stays."""
    if not (found := _MOMENT.fullmatch(_DIRECTION.sub("", when).strip())):
        return when
    words = found.captures("word")
    noon = [_noon(word) for word in words]
    written = [_ascii(found[part]) for part in "abc"]
    day = _gregorian(written, is_thai)
    is_known = all(_KNOWN.fullmatch(word) for word in words) and not _DIRECTION.search(when)
    if None in noon or (day == written and is_known and _PLAIN.fullmatch(when)):
        return when
    clock = ":".join(_ascii(found[part]) for part in ("hour", "minute", "second") if found[part])
    mark = "/" if len(day[0]) == 4 else found["mark"]
    return " ".join([f"{mark.join(day)}, {clock}", *filter(None, noon)])


def _noon(word: str) -> str | None:
    """Empty for a word that says nothing of the half of the day."""
    return word if _KNOWN.fullmatch(word) else "" if word in _UNITS else _NOON.get(word)


def _ascii(digits: str) -> str:
    return "".join(str(unicodedata.decimal(digit)) for digit in digits)


def _gregorian(day: list[str], is_thai: bool) -> list[str]:
    """Thai phones count years from 543 BC, and Persian ones from the spring of 622."""
    first, month, last = map(int, day)
    if 1380 <= first < 1425 and 1 <= month <= 12:
        leap_days = (8 * first + 21) // 33 - (8 * 1400 + 21) // 33
        days = 365 * (first - 1400) + leap_days + 30 * (month - 1) + min(month - 1, 6) + last - 1
        return (date(2021, 3, 21) + timedelta(days)).isoformat().split("-")
    year = 2500 + last if is_thai and 52 <= last < 100 else last
    if 2552 <= year < 2700 and len(day[0]) < 3:
        return [str(year - _BUDDHIST_ERA), day[1], day[0]]
    return day
