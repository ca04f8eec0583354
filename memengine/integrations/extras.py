"""What to say when an integration's library is not there."""

from collections.abc import Iterator
from contextlib import contextmanager

from memengine.errors import MemengineError


class MissingExtraError(MemengineError, ImportError):
    """An integration's library is absent, or of a version that does not fit."""


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the extra {extra!r} ({error}). Install it: pip install 'memengine-recall[{extra}]'",
            name=error.name,
        ) from error
