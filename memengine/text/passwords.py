"""Credentials with no format of their own, which are known by their place: a URL, a header, a setting, a command.

A match never cuts an escape or takes a closing quote, so JSON stays valid. A scan is bounded, or ends where the next
of its kind could begin, so time is linear in the text.
"""

import re
from collections.abc import Iterator

import regex

from memengine.text.key_formats import WORD_START, Found, is_name
from memengine.text.patterns import lazy_re, lazy_regex

_QUOTE = r"""\\{0,7}+["'`]"""
_ESCAPE = r"""\\++(?:u(?!001[bB]|003[cCeE]|30|[fF]{2})[0-9a-fA-F]{4}|(?![nrtbfux"'\s]))"""
_JSON_STRING_END = r"""(?<!\\)"\s?[,:}\]]"""
_QUOTED = (
    rf"(?P<quote>{_QUOTE})(?![\s,;:}}\]]|\)(?![^\s\\\x22']{{7}}))"
    rf"(?P<value>(?:(?!(?<!\\)(?P=quote)|{_JSON_STRING_END}|\\[nr])[^\n\r])++)(?P=quote)"
)
# In a connection string or a query, a mark ends the value only if another setting follows.
_BARE = (
    rf"""(?P<value>(?:[^\s"'`\\<;&,|\[\x00-\x1f\u3000-\u303f\uff00-\uffef]|\[(?!redacted )|{_ESCAPE}|'(?=\w)"""
    r"""|[;&,|](?![\w .;-]{1,40}=)(?=[;&,|)]{0,3}[\w!@#$%^*?+=.(~-]))++)"""
)
_VALUE = f"(?:{_QUOTED}|(?:{_QUOTE}(?=\\w))?{_BARE})"

_LABEL_END = r"pass(?:w(?:or)?d|phrase)?|pwd|secret|token|key(?:_base)?|_auth|sig(?:nature)?"
_SEPARATOR = (
    rf"(?:{_QUOTE}\]?|\*\*)?[ \t]{{0,40}}+(?:: ?(?:str|string|String) =|:=|=>|=(?!=[ =])|:(?!:)|：)"
    r"(?:\*\*)?[ \t]{0,40}+"
    # A pair of a name and a value, as in a container's variables or in .NET's settings.
    rf"""|(?:\\n|[\s\\"',]){{1,40}}+value(?:{_QUOTE})? ?[:=] ?"""
    rf"|(?<=<[\w:.-]{{1,60}})>(?=[^<\s]{{1,4000}}+<\\?/)"
    r"|(?<=(?:^|\s)--[\w-]{1,60}|aws_\w{1,30}|(?-i:\bENV) \w{1,60}) (?!-)"
    r"""|(?<=define\( ?\\?["']\w{1,60})\\?["'], ?"""  # PHP
)
# As in DB_PASSWORD_PROD, but not where it says that the value is something about the credential.
_SUFFIX = (
    r"_?\d{1,2}|(?-i:(?:_(?!(?:KEY|ACCESS|SHA\d*|FILE|PATH|DIR|UR[IL]|ENDPOINT|NAME|IDS?|ARN|TYPE|ALGO\w*|HASHERS?"
    r"|HEADER|FIELD|PARAM|ENV|VAR|PREFIX|REGEX|PATTERN|FORMAT|VERSION|EXPIR\w*|TTL|LIFETIME|PROMPT)"
    r"(?![A-Z]))[A-Z0-9]{1,20}+){1,2})"
)
_SETTING = lazy_regex(rf"(?P<suffix>{_SUFFIX})?(?P<separator>{_SEPARATOR}){_VALUE}", regex.IGNORECASE)
_LABEL_ENDS = lazy_re(_LABEL_END)
_LABEL = lazy_regex(rf"(?r)(?<={WORD_START})(?<!\\)(?:[A-Za-z]{{1,10}} ){{0,2}}[A-Za-z0-9_.-]{{1,80}}\Z")
_LABEL_WORDS = lazy_re(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ASCII_LOWER = bytes(range(256)).lower()

_AWS_SECRET = lazy_re(r"(?:secret ?access|aws secret) ?key$")
_PASSWORD = lazy_re(r"(?:passw(?:or)?d|pass ?phrase|(?:^| )(?:pass|pwd))$")
_SECRET = lazy_re(
    r"secret(?: ?key(?: base)?)?$|\bauth$"
    r"|(?:api|access|account|private|master|signing|encryption|subscription|auth|app|license) ?key$"
)
_GENERATED = lazy_re(r"token$|\w key$|^sig$|(?:amz|goog) signature$")
# An agent needs these to go on with its work, and they open nothing.
_HARMLESS = lazy_re(
    r"\b(?:next|prev|previous|page|pagination|continuation|cursor|sync|resume|idempotency|public|publishable|pub|site"
    r"|cache|primary|foreign|partition|sort|row|object|s3|ssh|host|gpg|dedup|routing|has|is|max|min)"
    r"\b[a-z ]*(?:token|key)$"
    r"|\b(?:first|second|third|last|next|one|two|single|multi|forward|backward|render|proxy|fastcgi|uwsgi) pass$"
)
# After another word, "pass" is a ticket, unless that word is something that one logs in to.
_TICKET = lazy_regex(r"(?i)(?<!\b(?:db|database|wi-?fi|admin|root|user|login|s?ftp|ssh|smtp|vpn|my|the|and|new)) pass$")
_STAND_IN = lazy_re(
    r"(?i)\[redacted |\$(?:[{(]|[a-z_]+$|(?-i:[A-Z_][A-Z0-9_]*$)|\d$|env:)|%(?:s$|\(|\w+%$)|[#@]?\{|<|\[\w[\w -]*\]$"
    r"|\+.*\+$|(?:your|insert|enter|replace)(?:[\W_]|pass|secret|api|token)|(?:op|vault|arn):|.*(?:\.\.\.|…)$"
    r"|[\W_x]*$|(?:my|the|new|old|db|user)?[_ -]?(?:pass(?:w(?:or)?d)?|pwd|secret|(?:api[_ -]?)?key|token|value)$"
    r"|(?-i:[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD)$)|x-api-key$"  # the name of the place that has it
    r"|(?:null|none|nil|undefined|true|false|yes|no|on|off|empty|unset|redacted|hidden|required|optional|n/a"
    r"|str|string|text|bytes|any|bool|boolean|int|number|secretstr|varchar)\W*$"
)
# A call or a look-up, or the start of one. Its name is made of words: a generated password may have brackets too.
_EXPRESSION = lazy_re(
    r"[(\[!&*]*+(?=[\w$.?:>-]{0,80}?(?:[a-z]{5}|[A-Z]{5})|[a-zA-Z_.]{1,80}[(\[](?:[a-z_'$]*+[)\]]?$|'))"
    r"[A-Za-z_$][\w$.?:>-]*+[(\[][\w$.,:=*/'(){}\[\]-]*+$"
    r"|(?:Get|Read|New|ConvertTo|ConvertFrom)-[A-Z][A-Za-z]+$"  # PowerShell
)
_TYPE_NAME = lazy_re(r"(?:[A-Z]{1,5}[a-z]{2,}+){3,}+")
_MEMBER = lazy_re(r"[A-Za-z_$]+(?:\??\.[A-Za-z_$][A-Za-z_$]*)+!?$")
_ABOUT_A_CREDENTIAL = lazy_re(r"(?i)pass|pwd|secret|key|token|hash|credential")
_PATH = lazy_re(r"(?:~|\.{0,2})/[\w.-]+(?:/|$)(?![^.]*[+=])|[A-Za-z]:\\|https?://")
_LINE_END = lazy_re(r"""[ \t]{0,40}(?:$|[\r\n"'`<]|\\+[nr"]|\s#)""")
_PAST_AMPERSAND = lazy_re(r"""&[^\s"'`\\<]{1,100}+""")
_CODE_GOES_ON = lazy_re(r"[,)]")
_MIN_PASSWORD_LENGTH, _MIN_SECRET_LENGTH, _MIN_GENERATED_LENGTH = 3, 6, 16

_IN_URL = r"""(?:[^\s"`<>\\/@]|\\\\)"""
_PLACES = [
    (cue, label, lazy_regex(pattern))
    for cue, label, pattern in (
        (
            "://",
            "password",
            rf"""://[^\s"'`<>\\/:\[]{{0,128}}+:(?!\d{{1,5}}[/?#,;)'])"""
            rf"(?P<value>(?:{_IN_URL}|@){{1,256}}|(?:{_IN_URL}|/(?!/)){{1,256}}+)@(?=[\w\[/$<{{%])",
        ),
        ("://", "token", r"://(?P<value>(?=[a-zA-Z_-]{0,256}\d)[A-Za-z0-9_-]{32,256}+)(?::x-oauth-basic|:)?@"),
        (":\\/\\/", "password", rf":\\/\\/[\w.%-]{{0,128}}+:(?P<value>(?:{_IN_URL}){{1,256}}+)@"),
        ("jdbc:oracle:", "password", rf"jdbc:oracle:\w{{1,8}}:\w{{1,128}}/(?P<value>(?:{_IN_URL}){{1,128}}+)@"),
        ("@tcp(", "password", rf"\w:(?P<value>(?:(?!:){_IN_URL}){{1,128}}+)@tcp\("),
        (
            "curl",
            "password",
            rf"curl (?:(?!curl )[^|]){{0,1000}}?(?<=\s)(?:-u ?|--user[ =])(?:{_QUOTE})?[\w.@+$-]{{0,128}}+:{_BARE}",
        ),
        ("mysql", "password", rf"mysql(?:dump|admin)? (?:(?!mysql )[^|;&\n]){{0,200}}?(?<= )-p(?![\d:]++\b){_VALUE}"),
        ("sshpass", "password", rf"sshpass -p ?{_VALUE}"),
        ("docker login", "password", rf"docker login [^|;&\n]{{0,200}}?(?<= )-p {_VALUE}"),
        ("redis-cli", "password", rf"redis-cli [^|;&\n]{{0,200}}?(?<= )-a {_VALUE}"),
        (
            "identified ",
            "password",
            rf"(?i)identified (?<=\b(?:user|grant|role) [^;]{{1,200}})(?:with \w{{1,40}} )?by (?!`){_QUOTED}",
        ),
        ("password '", "password", rf"(?:PASSWORD|(?:with|encrypted|login) password) {_QUOTED}"),
        ("machine ", "password", rf"machine \S{{1,128}}(?:\s|\\n){{1,9}}login \S{{1,128}}\s{{1,9}}password {_BARE}"),
    )
]
_SCHEME = r"(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|dpop|splunk)"
_TOKEN = r"(?P<value>(?:[A-Za-z0-9_~+/=|-]|[.:](?=\w)|\\/)++)"
_HEADER = lazy_regex(
    rf"(?i)authorization(?:(?:{_QUOTE}\]?)? ?(?:=>|[:=,]) ?(?:{_QUOTE})?(?P<scheme>{_SCHEME} ++)?){_TOKEN}"
    rf"|bearer {_TOKEN}"
)
_COOKIES = lazy_regex(rf"""(?i)cookie(?:{_QUOTE})?: ?(?:{_QUOTE})?(?P<value>[\w.-]{{1,80}}=[^\r\n"'`\\]++)""")
_COOKIE = lazy_regex(r"=(?P<value>[^\s;]++)")


def in_places(text: str) -> Iterator[Found]:
    """They come in no order, and may overlap."""
    # One character for each of the text's, which `str.lower` does not promise.
    lower = text.encode("ascii", "replace").translate(_ASCII_LOWER).decode()
    yield from _settings(text, lower)
    for cue, label, pattern in _PLACES:
        for found in pattern.finditer(text) if cue in lower else ():
            if not _STAND_IN.match(found["value"]):
                yield Found(*found.span("value"), label)
    for found in _HEADER.finditer(text) if "authorization" in lower or "bearer " in lower else ():
        value = found["value"]
        if _is_generated(value) or (found["scheme"] and _is_chosen(value) and not _STAND_IN.match(value)):
            yield Found(*found.span("value"), "token")
    for header in _COOKIES.finditer(text) if "cookie" in lower else ():
        cookies = _COOKIE.finditer(text, *header.span("value"))
        yield from (Found(*each.span("value"), "cookie") for each in cookies if _is_generated(each["value"]))


def in_field(name: str, value: str) -> Iterator[Found]:
    """A field's name is the label of its value."""
    if name.lower().endswith(("authorization", "cookie")):
        header = f"{name}: "
        shifted = (
            Found(start - len(header), end - len(header), label) for start, end, label in in_places(header + value)
        )
        yield from (found for found in shifted if found.start >= 0)
    elif _LABEL_ENDS.search(name.lower()) and (label := _label(name[-80:], value, is_literal=True)):
        yield Found(0, len(value), label)


def _settings(text: str, lower: str) -> Iterator[Found]:
    read = 0
    for word in _LABEL_ENDS.finditer(lower):
        if word.start() < read or not (found := _SETTING.match(text, word.end())):
            continue
        name = _LABEL.search(text[max(0, word.end() - 100) : word.end()])
        start, end = found.span("value")
        separator, is_literal = found["separator"], found["quote"] is not None
        if not is_literal:
            is_in_query = separator == "=" and not text[word.start() : word.end()].isupper()
            rest = None if is_in_query else _PAST_AMPERSAND.match(text, end)
            end = start + len(_without_closers(found["value"] + (rest[0] if rest else "")))
        # A value that is no credential may hold a setting of its own, but a long one is not read twice.
        read = end if end - start > 200 else read
        if not name or (not is_literal and separator.strip().endswith('":') and _is_json_value(text[start:end])):
            continue
        if name[0].split()[-1] == "PASS" and separator.startswith(":"):  # a test's outcome
            continue
        if found["suffix"] and (not _is_chosen(text[start:end]) or text[start:end].isdigit()):
            continue
        is_literal = is_literal or _is_setting(name[0], separator, text[start:end], text[end : end + 50])
        if label := _label(name[0], text[start:end], is_literal=is_literal):
            read = end
            yield Found(start, end, label)


def _without_closers(value: str) -> str:
    """Without the end of the sentence or of the brackets that it stands in."""
    bare = value.rstrip(".:)]}")
    closes = sum(map(bare.count, "([{")) > sum(map(bare.count, ")]}"))
    return value.rstrip(".:") if closes else bare.removesuffix("**")


def _is_json_value(value: str) -> bool:
    """A placeholder with no quotes in its place would leave the JSON invalid."""
    return value[:1] in "-0123456789[{"


def _is_setting(name: str, separator: str, value: str, after: str) -> bool:
    """Whether a value with no quotes is meant as it stands, as in a .env or YAML file, and is no variable or prose."""
    if _CODE_GOES_ON.match(after) or name.split()[-1].startswith(("self.", "this.")):
        return False
    if _EXPRESSION.match(value) and (value[-1] in "()[]{}" or after[:1].strip("\r\n")):  # no line ends amid a call
        return False
    is_assigned = separator in ("=", ">")
    if name.split()[-1].isupper() and (is_assigned or (separator == ": " and "_" in name and _LINE_END.match(after))):
        return not (_MEMBER.match(value) and _ABOUT_A_CREDENTIAL.search(value))
    is_variable = _MEMBER.match(value) or (_ABOUT_A_CREDENTIAL.search(value) and not value.islower()) or "_" in value
    return not is_variable and (is_assigned or _LINE_END.match(after) is not None)


def _label(name: str, value: str, *, is_literal: bool) -> str | None:
    """What the placeholder calls `value`, if under this name it is a credential."""
    words = " ".join(_LABEL_WORDS.findall(name)).lower()
    if _HARMLESS.search(words) or _TICKET.search(name) or _STAND_IN.match(value) or "[redacted " in value:
        return None
    if _AWS_SECRET.search(words) and _is_generated(value):
        return "AWS secret"
    if not is_literal and _is_code(value):
        return None
    is_value = _is_chosen(value) or (is_literal and not _is_prose(value))
    if _PASSWORD.search(words):
        is_weak_label = name.split()[-1].lower() in ("pass", "pwd") and not _is_chosen(value)
        is_password = is_value and len(value) >= _MIN_PASSWORD_LENGTH and not is_weak_label
        return "password" if is_password and not _PATH.match(value) else None
    if _SECRET.search(words):
        is_weak_label = name.split()[-1] in ("secret", "Secret", "key", "Key") and not _is_chosen(value)
        is_secret = is_value and len(value) >= _MIN_SECRET_LENGTH and not is_weak_label and not _PATH.match(value)
        return "secret" if is_secret or _is_generated(value) else None
    if _GENERATED.search(words) and _is_generated(value) and (words.endswith("token") or " " not in name.strip()[-4:]):
        return "token" if words.endswith("token") else "secret"
    return None


def _is_code(value: str) -> bool:
    return bool(_EXPRESSION.match(value) or _MEMBER.match(value))


def _is_generated(value: str) -> bool:
    is_plain = value.isascii() and " " not in value and not (is_name(value) or _TYPE_NAME.fullmatch(value))
    is_mixed = not value.isdigit() and (any(map(str.isdigit, value)) or value not in (value.lower(), value.upper()))
    return len(value) >= _MIN_GENERATED_LENGTH and is_plain and is_mixed and not _is_code(value) and "://" not in value


def _is_chosen(value: str) -> bool:
    """Whether it could hardly be a word or a variable."""
    has_mark = re.search(r"\d|[!@#$%^&*+=~].|[!#=]$", value) is not None
    return (
        len(value) >= _MIN_SECRET_LENGTH
        and " " not in value
        and (has_mark or (value.isalpha() and _is_generated(value)))
    )


def _is_prose(value: str) -> bool:
    """A form's message or a field's description, rather than a passphrase."""
    return " " in value and bool(_ABOUT_A_CREDENTIAL.search(value) or value[0].isupper() or value[-1] in ".:?")
