"""A place for input that must be read again. It is not redacted yet, so it may reach the disk only encrypted."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from memengine.errors import FormatError
from memengine.formats import limits

_BLOCK_BYTES = algorithms.AES.block_size // 8


def spool() -> IO[bytes]:
    """An empty file, whose key goes when it does. Write each place once: twice would weaken the cipher."""
    return io.BufferedRandom(_Encrypted())


class _Encrypted(io.RawIOBase):
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(limits.SPOOL_BYTES)  # noqa: SIM115 - closed with this one
        self._cipher = Cipher(algorithms.AES(os.urandom(32)), modes.CTR(bytes(_BLOCK_BYTES))).encryptor()

    def write(self, data: Any) -> int:
        with _explained():
            size = self._file.write(self._ciphered(self._file.tell(), data))
            self._file.flush()  # so that a full disk shows here, and not at the next read
        return size

    def readinto(self, buffer: Any) -> int:
        data = self._ciphered(self._file.tell(), self._file.read(len(buffer)))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        try:
            with _explained():
                self._file.close()
        finally:
            super().close()

    def readable(self) -> bool:
        return True

    writable = seekable = readable

    def _ciphered(self, place: int, data: bytes) -> bytes:
        """Counter mode can start anywhere, and decrypts as it encrypts."""
        block, inside = divmod(place, _BLOCK_BYTES)
        self._cipher.reset_nonce(block.to_bytes(_BLOCK_BYTES))
        self._cipher.update(bytes(inside))
        return self._cipher.update(data)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FormatError(
            f"there is no room for its temporary copy ({error.strerror}). Free some, or set TMPDIR to another folder."
        ) from error
