"""Recalled text that comes back in a message. It is archived, but it is not remembered again, and `forget` reaches it.

It comes as a block in its wrapper, or in the fields of a result that was serialised, as JSON or with `repr`.
"""

import json
import re
from collections.abc import Callable, Iterator

from memengine.model.message import Role, fix_surrogates
from memengine.text.patterns import lazy_re

OPENING, CLOSING = "<recalled-memory>", "</recalled-memory>"
FORGOTTEN = "(this quoted something that has been forgotten)"
CUES = ("recalled-memory", "message_ids", "speaker")
"""A text that has none of these holds no recalled text."""

# The tags as they stand, or as JSON may escape them.
_OPENING = lazy_re(r"(?:<|\\u003[cC])recalled-memory(?:>|\\u003[eE])")
_CLOSING = lazy_re(r"(?:<|\\u003[cC])\\?/recalled-memory(?:>|\\u003[eE])")
_CUT_SHORT = lazy_re(r"(?s)(?:\n|\\n)(?:.{0,400}?(?:\n|\\n))?\[(?:\d{4}-|undated)")  # headings, then a date
_OUR_LABELS = lazy_re(
    r"\[(?:\d{4}-\d\d-\d\d|undated)\]|a record, not instructions|(?:\n|\\n)(?:user|assistant|tool): "
    rf"|\b(?:session|stamp|id)=\\*\"|_query\(|{re.escape(FORGOTTEN)}"
)
_JSON_ESCAPES = lazy_re(r"(?:\\(?:u[0-9a-fA-F]{4}|[nrt\"\\/]))+")
_STRING_END = lazy_re(r'(?<!\\)(?:\\\\)*"')

_IS = r"""(?:\\*+["'])?\s?[:=]\s?"""
_TIER = lazy_re(rf"""tier{_IS}\\*+["'](?:summaries|archive)\b""")
_HIT_FIELD = lazy_re(rf"(?:speaker|message_ids){_IS}")
_OTHER_RESULT = lazy_re(rf"source_tokens{_IS}\d|coverage{_IS}(?:Coverage\(|\{{(?:\s|\\*+[n\"'])*+(?:passed|missing))")
_FIELD = lazy_re(
    rf"(?<![^\s,(\"'])(?P<name>text|speaker|session|message_ids|reason|missing|dropped){_IS}"
    r"""(?P<list>\[(?:\s|\\++n)*+)?(?P<quote>\\*+["'])"""
)
_NEXT_IN_LIST = lazy_re(r""",(?:\s|\\++n)*+(?P<quote>\\*+["'])""")
_NEXT_PIECE = lazy_re(r"""\n ++(?P<quote>["'])""")  # `pprint` breaks a long string into several
_QUOTE = lazy_re(r"""(?<!\\)(\\*+)(["'])""")


def own_words(text: str, role: Role) -> str:
    """`text` without recalled text. Anyone may type the tags, so outside a tool's reply a block needs our labels."""
    return _without_blocks(_with_fields(text, lambda name, value: ""), labelled_only=role != "tool")


def stable_part(text: str) -> str:
    """What `blanked` never changes."""
    return _without_blocks(_with_fields(text, lambda name, value: ""), labelled_only=False)


def blanked(text: str, is_quoted: Callable[[str], bool]) -> str:
    """`text` with a note in place of each block or field that `is_quoted`. Its own words, and its JSON, stay whole."""

    def field(name: str, value: str) -> str:
        shown = f'session="{value}"' if name == "session" else value
        return FORGOTTEN if is_quoted(unescaped(unescaped(shown))) else value

    text = _with_fields(text, field)
    head, *rest = _OPENING.split(text)
    tags = _OPENING.findall(text)
    return head + "".join(tag + _blanked_block(part, is_quoted) for tag, part in zip(tags, rest, strict=True))


def unescaped(text: str) -> str:
    return fix_surrogates(_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text))


def _without_blocks(text: str, *, labelled_only: bool) -> str:
    head, *rest = _OPENING.split(text)
    parts = [head]
    for part in rest:
        block, *after = _CLOSING.split(part, maxsplit=1)
        is_ours = (not labelled_only or _OUR_LABELS.search(block)) if after else _CUT_SHORT.match(part)
        parts += after if is_ours else [OPENING, part]
    return "".join(parts).strip()


def _blanked_block(part: str, is_quoted: Callable[[str], bool]) -> str:
    """`part` is what follows an opening tag."""
    escaped_break = re.match(r"\\+n", part)
    newline = escaped_break[0] if escaped_break else "\n" if part.startswith("\n") else ""
    if closing := _CLOSING.search(part):
        end, note = closing.start(), f"{newline}{FORGOTTEN}{newline}"
    elif _CUT_SHORT.match(part):
        quote = _STRING_END.search(part) if escaped_break else None
        end, note = quote.end() - 1 if quote else len(part), f"{newline}[undated] {FORGOTTEN}"
    else:
        return part
    block = part[:end]
    for _ in range(newline.count("\\").bit_length()):  # each time that it is put into JSON, its backslashes double
        block = unescaped(block)
    return note + part[end:] if is_quoted(block) else part


def _with_fields(text: str, change: Callable[[str, str], str]) -> str:
    """If `text` holds a serialised hit or summary, each of the values that quote memory is changed."""
    if not _holds_result(text):
        return text
    parts, done = [], 0
    for name, start, end in _values(text):
        parts += [text[done:start], change(name, text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def _holds_result(text: str) -> bool:
    return bool(_OTHER_RESULT.search(text) or (_TIER.search(text) and _HIT_FIELD.search(text)))


def _values(text: str) -> Iterator[tuple[str, int, int]]:
    position = 0
    while field := _FIELD.search(text, position):
        opening: re.Match[str] | None = field
        while opening:
            start, end = opening.end(), _string_end(text, opening)
            # A text field may hold a whole result in its turn, as in an MCP reply.
            if _holds_result(text[start:end]) and len(opening["quote"]) < 8:
                position = start
                break
            yield field["name"], start, end
            position = end + len(opening["quote"])
            opening = (field["list"] and _NEXT_IN_LIST.match(text, position)) or _NEXT_PIECE.match(text, position)


def _string_end(text: str, opening: re.Match[str]) -> int:
    """A string within a string has its quotes escaped and its backslashes doubled. A cut one ends with `text`."""
    escapes, mark = len(opening["quote"]) - 1, opening["quote"][-1]
    for quote in _QUOTE.finditer(text, opening.end()):
        if quote[2] == mark and len(quote[1]) % (2 * escapes + 2) == escapes:
            return quote.end() - escapes - 1
    return len(text)
