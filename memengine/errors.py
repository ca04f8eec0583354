"""Every error that memengine raises. A message names the value, the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager


class MemengineError(Exception):
    """The base of all of them."""


class InvalidInputError(MemengineError, ValueError):
    """A message or an argument is malformed. Nothing was written."""


class SettingsError(InvalidInputError):
    """A setting is unknown or has a value that cannot be used."""


class FormatError(InvalidInputError):
    """A file cannot be read as a transcript."""


class ConflictError(InvalidInputError):
    """A message id is already taken, in its session, by other content; or a fork's name is."""


class NotFoundError(MemengineError, LookupError):
    """A stamp, an id or a session's name names nothing in this namespace."""


class StoreError(MemengineError):
    """The store cannot be opened, read or written."""


class EmbedderError(MemengineError):
    """The embedding model cannot be loaded or run, or its device is absent."""


class EmbedderMismatchError(EmbedderError):
    """The store's vectors come from another model."""


class SummaryError(MemengineError):
    """A summariser failed or its summary was rejected. The block stays pending."""


class BudgetTooSmallError(InvalidInputError):
    """A window's budget cannot hold the system prompt, the current request and the latest turn."""


class LLMError(MemengineError):
    """No LLM is configured, its server failed, its replies were unusable, or the spending cap is reached."""


class NoLLMError(LLMError):
    """None is configured."""


class ClusterError(MemengineError):
    """The Ray cluster cannot be reached, or its work failed. That work stays pending."""


class HookError(MemengineError):
    """A coding agent's hook cannot be set up, or cannot do its work. Its message quotes no transcript."""


class FlushTimeoutError(MemengineError, TimeoutError):
    """`flush` gave up waiting. The work goes on."""


def closed_early() -> StoreError:
    return StoreError("The memory was closed before its work was done. Open it again and flush.")


def shown(value: object) -> str:
    """A value, as an error quotes it."""
    try:
        return f"{value!r:.60}"
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a number with too many digits" if isinstance(value, int) else "a value with a number that is too long"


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
