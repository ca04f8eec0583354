"""What to say when an extra's library is not there."""

from collections.abc import Iterator
from contextlib import contextmanager

from memengine.errors import MemengineError


class MissingExtraError(MemengineError, ImportError):
    """An extra's library is absent, or of a version that does not fit."""


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the extra {extra!r} ({error}). In a clone of memengine, run: pip install '.[{extra}]'",
            name=error.name,
        ) from error
