"""A text file, plain or gzipped, as blocks of whole lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from worker.errors import UserError

BLOCK_CHARACTERS = 4 * 2**20
MAX_LINE_CHARACTERS = 64 * 2**20


class Text:
    """Every kind of line end reads as a newline. Undecodable bytes survive, as surrogates."""

    def __init__(self, file: io.BufferedReader, encoding: str) -> None:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        try:
            self._text = io.TextIOWrapper(stream, encoding, "surrogateescape")
        except LookupError:
            raise UserError(f"--encoding {encoding} is not a known text encoding") from None

    def block(self) -> str:
        """The next few megabytes, up to a line end; empty at the end of the file."""
        with _reading():
            return self._text.read(BLOCK_CHARACTERS) + self.line()

    def line(self) -> str:
        with _reading():
            line = self._text.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            raise UserError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters")
        return line


def to_utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise UserError(
            "not UTF-8 text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"the gzip data is damaged or cut short ({error})") from None
    except UnicodeError as error:
        raise UserError(f"not in the encoding given by --encoding ({error})") from None
    except OSError as error:
        raise UserError(f"cannot be read: {error.strerror}") from None
