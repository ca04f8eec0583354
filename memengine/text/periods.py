"""The stretches of time that a text names: "on 3 May 2023", "in March", "last week"."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import regex
from dateutil.relativedelta import relativedelta

_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
_COUNTS = {"a": 1, "a couple of": 2, "a few": 3} | {word: number for number, word in enumerate(_NUMBERS, start=1)}
_DAYS_AHEAD = {
    "the day before yesterday": -2, "yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "this morning": 0,
    "the day after tomorrow": 2, "tomorrow": 1,
}  # fmt: skip
_UNSPACED_DAYS_AHEAD = {"前天": -2, "昨天": -1, "昨日": -1, "今天": 0, "今日": 0, "明天": 1, "明日": 1, "后天": 2}
_STEPS = {"last": -1, "this": 0, "next": 1}
_YEARS_BACK = 30  # how far a month or day with no year is looked for
_MOST_ANCHORS = 3
_ONE_DAY = timedelta(days=1)

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(?=\.? ?\d))\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,2}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = r"(?P<unit>day|weekend|week|month|year)"
_CALENDAR = regex.compile(
    rf"(?ia)\b(?:{_YEAR}-(?P<month>[01]\d)(?:-{_DAY})?"
    rf"|{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?"
    rf"|{_MONTH} {_DAY}(?:,? ?{_YEAR})?"
    rf"|{_MONTH},? (?:of )?{_YEAR}"
    rf"|(?<=\b(?:in|of|and|during|since|last|this|early|late|mid)[ -]){_MONTH}"
    rf"|(?<=\b(?:in|of|during|summer|winter|spring|fall|autumn) ){_YEAR})(?!\w)"
)
_RELATIVE = regex.compile(
    rf"(?ia)\b(?:(?P<near>{'|'.join(_DAYS_AHEAD)})"
    rf"|(?P<ago>{_COUNT} {_UNIT}s? ago)"
    rf"|(?P<within>(?:the (?:last|past)|past) (?:{_COUNT} )?{_UNIT}s?)(?! of)"
    rf"|(?<!\b(?:the|my|our|his|her|their|to) )(?P<which>last|this|next) {_UNIT}(?! of)"
    rf"|(?<!\bthe )(?P<which>last|next) (?P<weekday>{'|'.join(_WEEKDAYS)}))\b"
    rf"|(?P<near>{'|'.join(_UNSPACED_DAYS_AHEAD)})"
)
# Each relative time that has an anchor holds one of these, which are much quicker to look for.
_RELATIVE_SIGNS = ("yesterday", "today", "tonight", "tomorrow", "this morning", " ago", "last ", "next ", "天", "日")
_BEFORE_A_SIGN = 24  # characters, as in "a couple of weekends ago"


class Period(NamedTuple):
    start: datetime
    end: datetime

    def __str__(self) -> str:
        """A day, a month or a year if it is one; else its first and last day."""
        first, last = self.start.date(), (self.end - _ONE_DAY).date()
        if first.day == 1 and self.end.day == 1:
            return f"{first:%Y-%m}" if first.month == last.month else str(first.year)
        return str(first) if first == last else f"{first} to {last:%m-%d}"


def named_periods(text: str, now: datetime) -> list[Period]:
    """What a question names. A month with no year is that month of any year up to `now`."""
    calendar = [period for found in _CALENDAR.finditer(text) for period in _calendar(found, _midnight(now))]
    # In "last Friday, as of 3 May", the calendar date is the anchor rather than `now`.
    return calendar or [period for found in _RELATIVE.finditer(text) for period in _relative(found, _midnight(now))]


def without_relative(text: str) -> str:
    """`text` without its "last week" and "three days ago"."""
    return _RELATIVE.sub(" ", text)


def anchors(text: str, said_at: datetime) -> dict[str, Period]:
    """What a message's "yesterday" and "last week" refer to, on its speaker's own clock."""
    lowered = text.lower()
    if not (signs := [lowered.find(sign) for sign in _RELATIVE_SIGNS if sign in lowered]):
        return {}
    today, start = _midnight(said_at), max(0, min(signs) - _BEFORE_A_SIGN) if len(lowered) == len(text) else 0
    found = {
        each[0].lower(): period
        for each in _RELATIVE.finditer(text, start)
        for period in _relative(each, today)
        if each["near"] or each["which"] not in (None, "this", "This") or (each["ago"] and each["count"] != "a few")
    }
    return dict(list(found.items())[:_MOST_ANCHORS])


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def _calendar(found: regex.Match[str], today: datetime) -> Iterator[Period]:
    name, day = (found["month"] or "1").lower(), int(found["day"] or 1)
    month = int(name) if name.isdigit() else [each[:3] for each in _MONTHS].index(name[:3]) + 1
    length = relativedelta(days=1) if found["day"] else relativedelta(months=1 if found["month"] else 12)
    years = [int(found["year"])] if found["year"] else range(max(2, today.year - _YEARS_BACK), today.year + 1)
    for year in years:
        if 1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1] and year < 9999:
            start = today.replace(year=year, month=month, day=day)
            yield Period(start, start + length)


def _relative(found: regex.Match[str], today: datetime) -> Iterator[Period]:
    if not 1000 < today.year < 9000:
        return
    direction = _STEPS.get((found["which"] or "").lower(), 0)
    if found["near"]:
        start = today + (_DAYS_AHEAD | _UNSPACED_DAYS_AHEAD)[found["near"].lower()] * _ONE_DAY
        yield Period(start, start + _ONE_DAY)
        return
    if found["weekday"]:
        apart = (direction * (_WEEKDAYS.index(found["weekday"].lower()) - today.weekday()) - 1) % 7 + 1
        yield Period(today + direction * apart * _ONE_DAY, today + (direction * apart + 1) * _ONE_DAY)
        return
    unit, said = found["unit"].lower(), (found["count"] or "a").lower()
    count = _COUNTS.get(said) or int(said)
    step = relativedelta(**{"weeks" if unit == "weekend" else f"{unit}s": 1})  # type: ignore[arg-type]
    if found["within"]:
        yield Period(today - step * count, today + _ONE_DAY)
    elif found["ago"] and unit == "week":
        yield Period(today - step * count - 2 * _ONE_DAY, today - step * count + 3 * _ONE_DAY)
    else:
        starts = {"day": today, "month": today.replace(day=1), "year": today.replace(month=1, day=1)}
        start = starts.get(unit, today - today.weekday() * _ONE_DAY) + step * (-count if found["ago"] else direction)
        yield Period(start + 5 * _ONE_DAY if unit == "weekend" else start, start + step)
