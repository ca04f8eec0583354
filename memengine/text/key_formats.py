"""Keys and tokens that are known by their own format, wherever they stand. docs/privacy.md lists them.

Every pattern either takes what it has scanned or gives up within a fixed distance, so time is linear in the text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memengine.text.patterns import lazy_re, lazy_regex
from memengine.text.rarity import is_english


class Found(NamedTuple):
    """A credential's place in a text, and what its placeholder calls it: letters and spaces only."""

    start: int
    end: int
    label: str


_ALNUM, _URLSAFE, _BASE64 = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[A-Za-z0-9+/=]"
_COLOUR = r"\[[0-9;]{0,40}[mK]"  # what follows a terminal's escape character
WORD_START = rf"(?:^|[^A-Za-z0-9]|\\[nrtbf]|(?:\\u[0-9a-fA-F]{{2}}|\\x|%)[0-9a-fA-F]{{2}}|{_COLOUR})"
"""What stands before a word. An escape of JSON's or a URL's, or a terminal's colour, ends in a letter but is none."""
_END = f"(?!{_ALNUM})"

_WORD = r"(?:(?:[A-Z]?[a-z]{3,24}+){1,8}+|[A-Z]?[a-z]{1,2}+|[A-Z]{1,16}+)\d{0,4}+|\d{1,8}+"
_NAME = rf"[_./-]{{0,3}}+(?:{_WORD})(?:[_./-]{{1,3}}+(?:{_WORD})){{0,30}}+(?![_-]?{_ALNUM})"
_IS_NAME = lazy_re(_NAME)
_NO_NAME = f"(?!{_NAME})"
_RANDOM = rf"{_NO_NAME}(?={_URLSAFE}{{0,120}}?{_ALNUM}{{12}}){_URLSAFE}{{20,}}+"
_DOTTED = rf"{_RANDOM}(?:\.{_URLSAFE}{{2,}}+(?<=[A-Z0-9_-][a-z]{{0,40}})){{0,3}}+"
_ENCODED = f"{_NO_NAME}(?={_BASE64}{{16}})[A-Za-z0-9+/=_-]{{32,}}+"
_HEX = "[0-9a-fA-F]"

# What may stand between the lines of a key: breaks, and the marks of a quotation, a diff, a listing or source code.
_GAP = (
    r"""(?:\\{1,8}[nrt"]|[\s>#*|+,'"→:]|-(?!-{0,4}END)|\d{1,6}(?=[\t→:|]|\\t)|///?(?= )|<br ?/?>|&#1[03];"""
    rf"|(?:\x1b|\\{{1,8}}(?:u001[bB]|x1b)){_COLOUR}){{0,120}}+"
)
_KEY_LINE = rf"""(?!\d++\b)(?:{_BASE64}++|\\/)++(?!"\s?:)"""
_PRIVATE_KEY = lazy_regex(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf'(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\"]{{0,100}}+){{0,4}}+'
    rf"(?:{_GAP}(?=(?:{_BASE64}|\\/){{16}}){_KEY_LINE})++"
    rf"(?:(?:{_GAP}{_KEY_LINE}){{0,2}}+{_GAP}-----END [A-Z0-9 ]{{0,40}}-----)?"
)

_AWS_KEY = "AWS key"
# The label, the prefixes and the pattern of the rest. Where several formats fit, the first counts.
_FORMATS = (
    ("JSON web token", "eyJ", rf"{_URLSAFE}{{8,}}+(*SKIP)\.eyJ{_URLSAFE}{{8,}}+\.{_URLSAFE}{{16,}}+"),
    ("Anthropic key", "sk-ant-", _RANDOM),
    ("API key", "sk-proj- sk-svcacct- sk-admin- sk-None- sk-or- sk-lf- sk-live- sk-test- sk-api-", _RANDOM),
    ("API key", "sk-", f"{_NO_NAME}{_ALNUM}{{20}}{_URLSAFE}*+"),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_", f"{_NO_NAME}{_ALNUM}{{16,}}+"),
    ("Stripe key", "whsec_", f"{_BASE64}{{32,}}+"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", f"{_ALNUM}{{30,}}+"),
    ("GitHub token", "github_pat_", _RANDOM),
    (
        "GitLab token",
        "glpat- glrt- gldt- glptt- glcbt- glft- glimt- gloas- glsoat- glagent-",
        rf"{_NO_NAME}{_URLSAFE}{{20,}}+(?:\.[0-9a-z]{{2}}\.?[0-9a-z]{{7,9}}{_END})?",
    ),
    (_AWS_KEY, "AKIA ASIA", f"[A-Z0-9]{{16}}{_END}"),
    ("AWS token", "ABSK bedrock-api-key- IQoJb3JpZ2lu FwoGZXIvYXdz", f"{_BASE64}{{100,}}+"),
    ("Google key", "AIza", f"{_URLSAFE}{{35}}{_END}"),
    ("Google key", "GOCSPX- AQ.Ab8", f"{_URLSAFE}{{24,}}+"),
    ("Google token", "ya29. 1//0", f"{_NO_NAME}{_URLSAFE}{{30}}[A-Za-z0-9_.-]*+"),
    ("Slack token", "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", rf"\d{_URLSAFE}{{16,}}+"),
    ("Slack webhook", "hooks.slack.com/services/", r"\KT[A-Za-z0-9/]{30,}+"),
    ("Discord webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", rf"\d{{10,24}}/\K{_RANDOM}"),
    ("Telegram token", "api.telegram.org/bot", rf"\K\d{{6,12}}:{_URLSAFE}{{30,}}+"),
    ("Hugging Face token", "hf_ api_org_", f"{_ALNUM}{{34,}}+"),
    ("memengine key", "memk_", f"{_HEX}{{72}}{_END}"),
    ("Groq key", "gsk_", f"{_ALNUM}{{40,}}+"),
    ("xAI key", "xai-", f"{_ALNUM}{{60,}}+"),
    ("npm token", "npm_", f"{_ALNUM}{{36,}}+"),
    ("PyPI token", "pypi-AgE", f"{_URLSAFE}{{50,}}+"),
    ("SendGrid key", "SG.", rf"{_URLSAFE}{{22}}\.{_URLSAFE}{{43}}{_END}"),
    ("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", f"{_ALNUM}{{32,}}+"),
    ("Shopify token", "shpat_ shpca_ shppa_ shpss_", f"{_ALNUM}{{32,}}+"),
    ("Vault token", "hvs. hvb. hvr.", f"{_NO_NAME}{_URLSAFE}{{24,}}+"),
    ("Databricks token", "dapi", rf"{_HEX}{{32}}(?:-\d)?{_END}"),
    ("Docker token", "dckr_pat_ dckr_oat_ SWMTKN-1-", f"{_NO_NAME}{_URLSAFE}{{24,}}+"),
    ("Doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", rf"(?:[a-z0-9_-]{{1,35}}\.)?{_ALNUM}{{40,}}+"),
    ("Atlassian token", "ATATT ATCTT BBDC-", "[A-Za-z0-9+/=_-]{40,}+"),
    ("private key", "AGE-SECRET-KEY-1", f"{_ALNUM}{{58}}"),
    ("API key", "glc_ sntrys_ ops_eyJ essu_ fm2_", _ENCODED),
    ("API key", "pscale_tkn_ pscale_pw_ pscale_oauth_ dt0c01.", _DOTTED),
    (
        "API key",
        "pplx- nvapi- csk- llx- r8_ tgp_v1_ tvly- lsv2_pt_ lsv2_sk_ wandb_v1_ pcsk_ apify_api_ lin_api_ ntn_ figd_ "
        "sbp_ sb_secret_ napi_ mdb_sa_sk_ glsa_ sntryu_ PMAK- NRAK- HRKU- CCIPAT_ CCIPRJ_ bkua_ rubygems_ AKCp "
        "tskey-api- tskey-auth- tskey-client- sq0atp- sq0csp- xkeysib- nfp_ vcp_ vck_ sgp_ phx_ pnu_ cfut_ cfat_",
        _RANDOM,
    ),
    ("API key", "pul-", f"{_HEX}{{40}}{_END}"),
    ("API key", "secret_", f"{_ALNUM}{{43}}{_END}"),
)
_ANY_PREFIX = lazy_re("|".join(re.escape(prefix) for _, prefixes, _ in _FORMATS for prefix in prefixes.split()))
_LONG_RUN = lazy_re(r"[A-Za-z0-9_./+=:-]{20,}")
_ANY_FORMAT = lazy_regex(
    f"(?<={WORD_START})(?:"
    + "|".join(f"(?:{'|'.join(map(re.escape, prefixes.split()))}){rest}()" for _, prefixes, rest in _FORMATS)
    + ")"
)


def private_keys(text: str) -> Iterator[Found]:
    for found in _PRIVATE_KEY.finditer(text) if "-----BEGIN " in text else ():
        yield Found(*found.span(), "private key")


def prefixed(text: str) -> Iterator[Found]:
    for run in _LONG_RUN.finditer(text):
        if _ANY_PREFIX.search(run[0]):
            before = text[max(0, run.start() - 50) : run.start()]  # enough for a terminal's colour
            shift = run.start() - len(before)
            for found in _ANY_FORMAT.finditer(before + run[0], len(before)):
                label = _FORMATS[(found.lastindex or 0) - 1][0]
                if label != _AWS_KEY or not _is_spelt_out(found[0]):
                    yield Found(shift + found.start(), shift + found.end(), label)


def is_name(value: str) -> bool:
    """Whether it is words and small numbers, such as `feature-flag-2` or `accessToken`, and so not generated."""
    return _IS_NAME.fullmatch(value) is not None


def _is_spelt_out(key: str) -> bool:
    """Whether words of four letters or more make up three quarters of its letters, as in ASIAMARKETREPORT2024."""
    covered = [0] * (len(key) + 1)
    for end in range(1, len(key) + 1):
        words = (covered[start] + end - start for start in range(end - 3) if is_english(key[start:end]))
        covered[end] = max([covered[end - 1], *words])
    return covered[-1] >= max(9, 0.75 * sum(map(str.isalpha, key)))
