"""Parsing times, and the periods that words such as "last week" name."""

import warnings
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import zip_longest
from typing import Literal, NamedTuple

import regex
from dateutil import parser
from dateutil.relativedelta import relativedelta

from memengine.errors import shown
from memengine.text.patterns import lazy_regex

DateOrder = Literal["dmy", "mdy"]
Match = regex.Match[str]

# "a.m." and "p.m." as phones write them in other languages, and the words that stand for either.
MORNING = (
    r"上午|凌晨|清晨|早上|午前|오전|ÖÖ|vorm\.|vormittags|morgens|pagi|du matin|in the morning"
    r"|da manhã|da madrugada|de la mañana|de la madrugada"
)
AFTERNOON = (
    r"下午|中午|傍晚|晚上|午後|오후|ÖS|nachm\.|nachmittags|mittags|abends|sore|du soir|de l['’]après-midi"
    r"|in the afternoon|in the evening|da tarde|de la tarde"
)
NIGHT = r"nachts|malam|at night|da noite|de la noche"

_AT_NIGHT = lazy_regex(rf"(?P<hour>\d\d?)(?P<rest>[:.][\d:.]+)\s?(?:{NIGHT})")
_OTHER_NOON = lazy_regex(rf"(?:(?P<am>{MORNING})|{AFTERNOON})\s?(?P<clock>\d[\d:.]*)?")
_SPACED_DAY = lazy_regex(r"^(\d{1,4})\. ?(\d\d?)\. ?(\d{1,4})\.?(?=[,\s])")
_AT = lazy_regex(r"\s(?:klo|kl\.|à|um)(?=\s\d)")
_DAY_AND_MONTH = lazy_regex(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_MAX_LENGTH = 200
_NUMBER = lazy_regex(r"-?\d{9,}(?:\.\d+)?")
_YEAR_FIRST = lazy_regex(r"\d{4}\D")
_WEEKDAY_ASIDE = lazy_regex(r"(?i)\((?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\)")
_DOTTED_CLOCK = lazy_regex(r"^([^:]*\d,?[\sT])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?![\d.])")
_SPACED_NOON = lazy_regex(r"(?i)(?<=[ap]\.)\s(?=m\.)")  # "p. m.", as in Spanish
_EPOCH_FROM = 1e8  # 1973; a smaller number is more likely 20240301
_MILLISECONDS_FROM = 1e11  # as seconds this would be the year 5138
_ADVICE = "write it as ISO 8601, like 2026-03-02T09:00:00+01:00"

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
_MAX_ANCHORS = 3
_ONE_DAY = timedelta(days=1)

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(?=\.? ?\d))\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,2}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = r"(?P<unit>day|weekend|week|month|year)"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})"
_CALENDAR = lazy_regex(
    rf"(?ia)\b(?:{_YEAR}-(?P<month>[01]\d)(?:-{_DAY})?"
    rf"|{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?"
    rf"|{_MONTH} {_DAY}(?:,? ?{_YEAR})?"
    rf"|{_MONTH},? (?:of )?{_YEAR}"
    rf"|(?<=\b(?:in|of|and|during|since|last|this|early|late|mid)[ -]){_MONTH}"
    rf"|(?<=\b(?:in|of|during|summer|winter|spring|fall|autumn) ){_YEAR})(?!\w)"
)
_RELATIVE = lazy_regex(
    rf"(?ia)\b(?:(?P<near>{'|'.join(_DAYS_AHEAD)})"
    rf"|(?P<ago>{_COUNT} {_UNIT}s? ago)"
    rf"|(?P<within>(?:the (?:last|past)|past) (?:{_COUNT} )?{_UNIT}s?)(?! of)"
    rf"|(?<!\b(?:the|my|our|his|her|their|to) )(?P<which>last|this|next) {_UNIT}(?! of)"
    rf"|(?<!\bthe )(?P<which>last|next) {_WEEKDAY})\b"
    rf"|(?P<near>{'|'.join(_UNSPACED_DAYS_AHEAD)})"
)
# A bare "May", "Monday", "2024" or "15" is a time only by the words around it.
_TIME = lazy_regex(
    rf"{_CALENDAR.pattern}|(?P<relative>{_RELATIVE.pattern.removeprefix('(?ia)')})"
    rf"|\b(?P<bare>{_MONTH}|(?P<month>{'|'.join(month[:3] for month in _MONTHS)})|{_WEEKDAY}|{_YEAR}|{_DAY}"
    r"|(?P<near>(?<=\b(?:to|and|until|till) )now|(?<=\bthis )(?:afternoon|evening)))(?!\w|[:.]\d)"
)
_LEAD = lazy_regex(
    rf"(?ia)\b(?:(?:{_COUNT}|the) {_UNIT}s? (?P<offset>before|after)"
    r"|(?P<opens>since|after|starting(?: from| on| in)?)|(?P<closes>before|prior to|until|till|up to|through)"
    r"|between|(?P<from>from)|on|for|this|in|during) (?:(?:the )?(?:start|beginning|end) of |the )?$"
)
_LINK = lazy_regex(
    r"(?i) ?[-–—] ?| (?:(?P<and>and)|(?:up )?(?:to|until|till|through|thru)|(?:and |but )?(?P<before>before)) (?:the )?"
)
_ONWARDS = lazy_regex(r"(?i) (?:onwards?|on(?=\W*$))")
_MAX_LEAD = 48  # characters
_UPCOMING = timedelta(days=31)  # "before June 15", asked on June 1, is not about last year
# Each relative time that has an anchor holds one of these, which are much quicker to look for.
_RELATIVE_SIGNS = ("yesterday", "today", "tonight", "tomorrow", "this morning", " ago", "last ", "next ", "天", "日")
_BEFORE_A_SIGN = 24  # characters, as in "a couple of weekends ago"


class AmbiguousDateError(ValueError):
    """Only the order of day and month is in doubt."""


def local_now() -> datetime:
    """In the local zone, so that a turn's day is the user's."""
    return datetime.now().astimezone()


def parse_time(value: object, order: DateOrder | None = None) -> datetime:
    """A datetime, a date, epoch seconds or milliseconds, or text, as a datetime. No zone means UTC."""
    if isinstance(value, str):
        value = float(value) if _NUMBER.fullmatch(value.strip()) else _from_text(value.strip(), order)
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC)
    if isinstance(value, int | float) and not isinstance(value, bool):
        if 0 < abs(value) < _EPOCH_FROM:
            raise ValueError(f"{shown(value)} is too small to be epoch seconds; {_ADVICE}")
        try:
            return datetime.fromtimestamp(value / 1000 if abs(value) >= _MILLISECONDS_FROM else value, UTC)
        except (ValueError, OverflowError, OSError) as error:
            raise ValueError(f"{shown(value)} is not epoch seconds or milliseconds; {_ADVICE}") from error
    raise ValueError(f"{shown(value)} is not a time; {_ADVICE}")


def shown_order(values: Iterable[object]) -> DateOrder | None:
    """The order of day and month that dates such as 25/03/2025 show, if they agree."""
    texts = (_SPACED_DAY.sub(r"\1.\2.\3", value[:_MAX_LENGTH]) for value in values if isinstance(value, str))
    dates = [found for text in texts if (found := _DAY_AND_MONTH.search(text))]
    day_first, month_first = (any(int(found[group]) > 12 for found in dates) for group in (1, 3))
    if day_first == month_first:
        return None
    return "dmy" if day_first else "mdy"


def _from_text(text: str, order: DateOrder | None) -> datetime:
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"{text!r:.60} is not a time; {_ADVICE}")
    text = _AT.sub("", _SPACED_DAY.sub(r"\1.\2.\3", text))
    text = _AT_NIGHT.sub(lambda at: f"{at['hour']}{at['rest']} {'am' if int(at['hour']) % 12 < 6 else 'pm'}", text)
    text = _OTHER_NOON.sub(lambda found: f"{found['clock'] or ''} {'am' if found['am'] else 'pm'}", text)
    # Both parsers would take the minutes of 14.30 for a fraction.
    text = _DOTTED_CLOCK.sub(lambda found: f"{found[1]}{found[2]}:{found[3]}:{found[4] or '00'}", text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_other_spelling(_WEEKDAY_ASIDE.sub("", _SPACED_NOON.sub("", text)), order)


def _from_other_spelling(text: str, order: DateOrder | None) -> datetime:
    # dateutil guesses the order of day and month, and fills in what is missing. Reading the text twice,
    # with different guesses, shows whether it had to.
    guesses = (order == "dmy", order != "mdy") if not _YEAR_FIRST.match(text) else (False, False)
    try:
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            one = parser.parse(text, default=datetime(2000, 1, 1, tzinfo=UTC), dayfirst=guesses[0])
            other = parser.parse(text, default=datetime(2004, 3, 3, tzinfo=UTC), dayfirst=guesses[1])
        one.utcoffset()  # raises for an offset of a day or more
    except parser.UnknownTimezoneWarning as error:
        raise ValueError(f"{text!r} names its zone by letters, which are ambiguous; {_ADVICE}") from error
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"{text!r} is not a time; {_ADVICE}") from error
    if one != other:
        if not _DAY_AND_MONTH.search(text):
            raise ValueError(f"{text!r} lacks its year, month or day; {_ADVICE}")
        raise AmbiguousDateError(f"{text!r} could be {one.date()} or {other.date()}; {_ADVICE}")
    return one


class Period(NamedTuple):
    start: datetime
    end: datetime

    def __str__(self) -> str:
        """A day, a month or a year if it is one; else its first and last day."""
        first, last = self.start.date(), (self.end - _ONE_DAY).date()
        if first.day == 1 and self.end.day == 1:
            return f"{first:%Y-%m}" if first.month == last.month else str(first.year)
        return str(first) if first == last else f"{first} to {last:%m-%d}"


def named_periods(text: str, now: datetime, *, loose: bool = False) -> list[Period]:
    """What a question names. A month with no year is that month of any year up to `now`.

    `loose` also takes "on Monday" for the last one, which it seldom is in a question that has a topic.
    """
    found = list(_expressions(text, _midnight(now), loose))
    # In "last Friday, as of 3 May", the calendar date is the anchor rather than `now`.
    calendar = [each for each in found if not each.is_relative]
    return [period for each in calendar or found for period in each.periods]


def without_periods(text: str, now: datetime) -> str:
    """`text` without its "in May" and "between Monday and yesterday"."""
    cuts = [0, *(at for each in _expressions(text, _midnight(now), loose=True) for at in each.span), len(text)]
    return " ".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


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
    return dict(list(found.items())[:_MAX_ANCHORS])


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


class _Expression(NamedTuple):
    span: tuple[int, int]
    periods: list[Period]
    is_relative: bool


def _expressions(text: str, today: datetime, loose: bool) -> Iterator[_Expression]:
    """Each time or range of times, with the words that lead into it."""
    times, done = list(_TIME.finditer(text)) if 1000 < today.year < 9000 else [], 0
    for found, following in zip_longest(times, times[1:]):
        if found.start() < done:
            continue
        lead = _LEAD.search(text, max(done, found.start() - _MAX_LEAD), found.start())
        if following and (periods := _range(lead, found, following, today, loose)):
            done = following.end()
        elif not found["bare"] or (lead and _is_time(found, loose) and (loose or lead["opens"] or lead["closes"])):
            periods, done = _periods(found, today), found.end()
            periods = _led_by(lead, found, periods, today) if lead and periods else periods
        else:
            continue
        yield _Expression(((lead or found).start(), done), periods, bool(found["relative"] or found["weekday"]))


def _is_time(found: Match, loose: bool) -> bool:
    """Whether it can be one with no month beside it."""
    return bool(not found["bare"] or found["month"] or found["year"] or (loose and not found["bare"].isdigit()))


def _range(lead: Match | None, first: Match, last: Match, today: datetime, loose: bool) -> list[Period]:
    """Empty if the two are not the ends of one. Both belong to it, unless "after" or "before" says otherwise."""
    word, link = lead[0].lower() if lead else "", _LINK.fullmatch(first.string, first.end(), last.start())
    if not link or (link["and"] and not word.startswith("between")):
        return []
    if first["day"] and last["day"] and bool(first["month"]) != bool(last["month"]):  # "10 to 15 June"
        month, year = first["month"] or last["month"], first["year"] or last["year"]
        days = (_calendar(year, month, end["day"], today) for end in (first, last))
        return [Period(one.start, other.end) for one, other in zip(*days, strict=False) if one < other]
    if not _is_time(first, loose) or not (_is_time(last, loose) or last["near"]):
        return []
    starts, ends = _periods(first, today), _periods(last, today, ahead=1)
    if len(ends) == 1:
        pairs = [(start, ends[0]) for start in starts if start.start < ends[0].end][-1:]
    else:  # each start has the next end, which may lie in the next year
        pairs = [(start, end) for start in starts for end in [each for each in ends if each.end > start.start][:1]]
    return [
        Period(start.end if word.startswith("after") else start.start, end.start if link["before"] else end.end)
        for start, end in (pairs if first["month"] and last["month"] else pairs[-1:])
    ]


def _led_by(lead: Match, found: Match, periods: list[Period], today: datetime) -> list[Period]:
    """What "since", "before" or "the week after" makes of a time. An open range counts from its latest date."""
    word = (lead["offset"] or lead["opens"] or lead["closes"] or "").lower()
    periods = periods if found["month"] else periods[-1:]
    if lead["offset"]:
        step, count = _step(lead)
        starts = (start - step * count if word == "before" else end + step * (count - 1) for start, end in periods)
        return [Period(start, start + step) for start in starts]
    if not word and not (lead["from"] and _ONWARDS.match(found.string, found.end())):
        return periods
    latest = today + _UPCOMING if lead["closes"] else today
    start, end = ([each for each in periods if each.start <= latest] or periods)[-1]
    if lead["closes"]:
        return [Period(today.replace(year=1000, month=1, day=1), start if word in ("before", "prior to") else end)]
    start = end if word == "after" else start
    return [Period(start, today + _ONE_DAY if start <= today else start + relativedelta(years=1))]


def _periods(found: Match, today: datetime, ahead: int = 0) -> list[Period]:
    """What one time may stand for, oldest first: up to now, and so many years, months or weeks `ahead`."""
    if found["relative"]:
        return list(_relative(found, today))
    if found["month"] or found["year"]:
        return list(_calendar(found["year"], found["month"], found["day"], today + relativedelta(years=ahead)))
    days = [today]
    if weekday := found["weekday"]:
        recent = (today + n * _ONE_DAY for n in range(-13, 7 * ahead + 1))
        days = [day for day in recent if _WEEKDAYS[day.weekday()] == weekday.lower()]
    elif found["day"]:
        days = [day for n in range(-61, 31 * ahead + 1) if (day := today + n * _ONE_DAY).day == int(found["day"])]
    return [Period(day, day + _ONE_DAY) for day in days]


def _calendar(
    named_year: str | None, named_month: str | None, named_day: str | None, today: datetime
) -> Iterator[Period]:
    name, day = (named_month or "1").lower(), int(named_day or 1)
    month = int(name) if name.isdigit() else [each[:3] for each in _MONTHS].index(name[:3]) + 1
    length = relativedelta(days=1) if named_day else relativedelta(months=1 if named_month else 12)
    years = [int(named_year)] if named_year else range(max(2, today.year - _YEARS_BACK), today.year + 1)
    for year in years:
        if 1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1] and year < 9999:
            start = today.replace(year=year, month=month, day=day)
            yield Period(start, start + length)


def _relative(found: Match, today: datetime) -> Iterator[Period]:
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
    unit, (step, count) = found["unit"].lower(), _step(found)
    if found["within"]:
        yield Period(today - step * count, today + _ONE_DAY)
    elif found["ago"] and unit == "week":
        yield Period(today - step * count - 2 * _ONE_DAY, today - step * count + 3 * _ONE_DAY)
    else:
        starts = {"day": today, "month": today.replace(day=1), "year": today.replace(month=1, day=1)}
        start = starts.get(unit, today - today.weekday() * _ONE_DAY) + step * (-count if found["ago"] else direction)
        yield Period(start + 5 * _ONE_DAY if unit == "weekend" else start, start + step)


def _step(found: Match) -> tuple[relativedelta, int]:
    """The unit and the count of "three weeks"."""
    unit, said = found["unit"].lower(), (found["count"] or "a").lower()
    step = relativedelta(**{"weeks" if unit == "weekend" else f"{unit}s": 1})  # type: ignore[arg-type]
    return step, _COUNTS.get(said) or int(said)
