"""The stretches of time that a question names: "on 3 May 2023", "in March", "last week"."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import regex
from dateutil.relativedelta import relativedelta

_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "a few": 3} | {
    word: number
    for number, word in enumerate("one two three four five six seven eight nine ten eleven twelve".split(), start=1)
}
_YEARS_BACK = 30  # how far a month or day with no year is looked for

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(?=\.? ?\d))\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = r"(?P<unit>day|weekend|week|month|year)"
_CALENDAR = regex.compile(
    rf"(?i)\b(?:{_YEAR}-(?P<month>[01]\d)(?:-{_DAY})?"
    rf"|{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?"
    rf"|{_MONTH} {_DAY}(?:,? ?{_YEAR})?"
    rf"|{_MONTH},? (?:of )?{_YEAR}"
    rf"|(?<=\b(?:in|of|during|since|last|this|early|late|mid)[ -]){_MONTH}"
    rf"|(?<=\b(?:in|of|during|summer|winter|spring|fall|autumn) ){_YEAR})(?!\w)"
)
_RELATIVE = regex.compile(
    rf"(?i)\b(?:(?P<near>today|this morning|yesterday|last night)"
    rf"|(?P<ago>{_COUNT} {_UNIT}s? ago)"
    rf"|(?P<within>(?:the (?:last|past)|past) (?:{_COUNT} )?{_UNIT}s?)(?! of)"
    rf"|(?<!the )(?P<which>last|this) {_UNIT}"
    rf"|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)}))\b"
)


class Period(NamedTuple):
    start: datetime
    end: datetime


def named_periods(text: str, now: datetime) -> list[Period]:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    calendar = [period for found in _CALENDAR.finditer(text) for period in _calendar(found, today)]
    # In "last Friday, as of 3 May", the calendar date is the anchor rather than `now`.
    return calendar or [period for found in _RELATIVE.finditer(text) for period in _relative(found, today)]


def _calendar(found: regex.Match[str], today: datetime) -> Iterator[Period]:
    name, day = (found["month"] or "1").lower(), int(found["day"] or 1)
    month = int(name) if name.isdigit() else [each[:3] for each in _MONTHS].index(name[:3]) + 1
    length = relativedelta(days=1) if found["day"] else relativedelta(months=1 if found["month"] else 12)
    years = [int(found["year"])] if found["year"] else range(max(1, today.year - _YEARS_BACK), today.year + 1)
    for year in years:
        if 1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1] and year < 9999:
            start = today.replace(year=year, month=month, day=day)
            yield Period(start, start + length)


def _relative(found: regex.Match[str], today: datetime) -> Iterator[Period]:
    day = timedelta(days=1)
    if not 1000 < today.year < 9999:
        return
    if found["near"] or found["weekday"]:
        if found["weekday"]:
            back = (today.weekday() - _WEEKDAYS.index(found["weekday"].lower()) - 1) % 7 + 1
        else:
            back = found["near"].lower() in ("yesterday", "last night")
        yield Period(today - back * day, today - back * day + day)
        return
    unit, said = found["unit"].lower(), (found["count"] or "a").lower()
    count = _COUNTS.get(said) or int(said)
    step = relativedelta(**{"weeks" if unit == "weekend" else f"{unit}s": 1})  # type: ignore[arg-type]
    if found["within"]:
        yield Period(today - step * count, today + day)
    elif found["ago"]:
        then = today - step * count
        slack = (then + step - then) / 4
        yield Period(then - slack, then + day + slack)
    else:
        monday = today - today.weekday() * day
        starts = {"day": today, "month": today.replace(day=1), "year": today.replace(month=1, day=1)}
        start = starts.get(unit, monday) - step * (found["which"].lower() == "last")
        yield Period(start + 5 * day if unit == "weekend" else start, start + step)
