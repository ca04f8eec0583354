"""The inspector: one page that holds its own script and style, and no data. It asks the REST routes for that."""

import base64
import hashlib
from functools import cache
from pathlib import Path

from starlette.responses import HTMLResponse

_SCRIPTS = ("dom", "api", "overview", "facts", "sessions", "ask", "main")
"""They are joined into one module, and so share their names."""


def page(*, is_signed_in: bool) -> HTMLResponse:
    """A browser sends no key for the page itself, so it gets it as the body of a 401, and signs in from there."""
    html, policy = _assembled()
    headers = {"Content-Security-Policy": policy} | ({} if is_signed_in else {"WWW-Authenticate": "Bearer"})
    return HTMLResponse(html, 200 if is_signed_in else 401, headers)


@cache
def _assembled() -> tuple[str, str]:
    script, style = "\n".join(_read(f"{name}.js") for name in _SCRIPTS), _read("style.css")
    html = _read("page.html").replace("<style></style>", f"<style>{style}</style>")
    html = html.replace("<script></script>", f'<script type="module">{script}</script>')
    return html, (
        f"default-src 'none'; script-src {_source(script)}; style-src {_source(style)}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    )


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
