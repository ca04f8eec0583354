"""PDF, HTML and DOCX, which MarkItDown and its PDF parser turn into Markdown."""

import io
import re
import unicodedata
from collections.abc import Iterator

from memengine.errors import FormatError, MissingExtraError, from_extra
from memengine.ingest import limits
from memengine.ingest.conversation import Found
from memengine.ingest.formats import document
from memengine.ingest.sources import Source
from memengine.ingest.text_file import TextFile

_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_HTML_START = re.compile(
    rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*<(?:!doctype\s+html|html[\s>])"
)
_DECLARED = re.compile(rb"(?i)<meta[^>]+charset\s*=\s*[\"']?(?!utf|iso-8859-1\b|windows-1252|us-ascii)([\w-]+)")
_INLINE_PICTURE = re.compile(r"!\[([^\]\n]*)\]\(data:[^)\n]*\)")
_AS_WRITTEN = {"sup_symbol": "^", "sub_symbol": "~", "escape_underscores": False, "escape_asterisks": False}
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_ADVICE = {
    "PDF": "If it has a password, save a copy without; else fetch it again.",
    "DOCX": "Open it in a word processor, and save it again.",
    "HTML": "Save its text as a .txt or .md file.",
}


def kind_of(source: Source) -> str | None:
    start = _start(source)
    if start.startswith(b"%PDF-") or (source.suffix == ".pdf" and b"%PDF-" in start):
        return "PDF"
    if start.startswith(b"PK\x03\x04"):  # every other zip has been unpacked or refused
        return "DOCX"
    is_html = source.suffix in _HTML_SUFFIXES or (source.suffix in ("", ".xml") and _HTML_START.match(start))
    return "HTML" if is_html else None


def read(source: Source, kind: str) -> Iterator[Found]:
    with source.open() as stream:
        data = stream.read(limits.DOCUMENT_BYTES + 1)
    if len(data) > limits.DOCUMENT_BYTES:
        raise FormatError(f"it has more than {limits.DOCUMENT_BYTES // 2**20} MB. Split it, or save it as text.")
    declared = _DECLARED.search(_start(source)) if kind == "HTML" else None
    if kind == "HTML" and not declared:
        data = TextFile(source).whole.encode()
    text = _markdown(data, kind, declared[1].decode() if declared else "utf-8")
    if not text.strip():
        cause = "If it is a scan, run OCR on it first." if kind == "PDF" else "Check that it was saved whole."
        raise FormatError(f"it is a document ({kind}) with no text. {cause}")
    yield document.of_pages(
        source, _INLINE_PICTURE.sub(r"[image: \1]", text).replace("[image: ]", "[image]").split("\f")
    )


def _markdown(data: bytes, kind: str, charset: str) -> str:
    """By its converters alone: `MarkItDown` itself would also fetch URLs, and load a model to guess the type."""
    try:
        with from_extra("documents"):
            import mammoth  # noqa: F401 - without it, the converter would call a file faulty
            from markitdown import StreamInfo, converters
            from pdfminer.high_level import extract_text
    except MissingExtraError as error:
        raise FormatError(f"it is a document ({kind}). {error}") from error
    try:
        if kind == "PDF":  # MarkItDown's own way with tables takes justified prose for them, and drops its spaces
            return unicodedata.normalize("NFC", extract_text(io.BytesIO(data))).translate(_LIGATURES)
        converter = converters.DocxConverter if kind == "DOCX" else converters.HtmlConverter
        return str(converter().convert(io.BytesIO(data), StreamInfo(charset=charset), **_AS_WRITTEN).markdown)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise FormatError(f"it cannot be read as {kind} ({cause:.120}). {_ADVICE[kind]}") from error


def _start(source: Source) -> bytes:
    with source.open() as stream:
        return stream.read(1024)
