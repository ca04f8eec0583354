"""Keeping users' words out of the log. An error's message may quote them, whichever library logs it."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memengine import errors
from memengine.server.errors import Refusal

_QUOTE_NO_TEXT = (
    errors.StoreError,
    errors.EmbedderError,
    errors.NoLLMError,
    errors.FlushTimeoutError,
    OSError,
    Refusal,
)


@contextmanager
def without_text() -> Iterator[None]:
    """Meanwhile the process logs most errors by their type and place alone."""
    usual = logging.getLogRecordFactory()

    def make(*given: Any, **named: Any) -> logging.LogRecord:
        record = usual(*given, **named)
        if isinstance(record.args, tuple):
            record.args = tuple(_told(each) if isinstance(each, BaseException) else each for each in record.args)
        if record.exc_info and (error := record.exc_info[1]):
            record.exc_info, record.exc_text = None, "".join([*traceback.format_tb(error.__traceback__), _told(error)])
        return record

    logging.setLogRecordFactory(make)
    try:
        yield
    finally:
        logging.setLogRecordFactory(usual)


def _told(error: BaseException) -> str:
    return (str(error) if isinstance(error, _QUOTE_NO_TEXT) else "") or type(error).__name__
