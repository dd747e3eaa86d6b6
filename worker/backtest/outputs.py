"""Output files that appear whole or not at all, and never in place of an input."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from worker.backtest.cleanup import cleaning_up
from worker.errors import UserError

STANDARD_STREAM = "-"


def check_apart(outputs: Mapping[str, Path], inputs: Sequence[Path]) -> None:
    """`outputs` holds paths by the option that gave them."""
    taken = {_identity(path, "/dev/stdin"): "an input" for path in inputs}
    for option, path in outputs.items():
        identity = _identity(path, "/dev/stdout")
        if identity in taken and path != Path(os.devnull):
            raise UserError(f"{option} {path} would overwrite {taken[identity]}")
        taken[identity] = f"the output of {option}"


def is_standard_output(path: Path) -> bool:
    return str(path) in (STANDARD_STREAM, "/dev/stdout")


@contextmanager
def create(path: Path) -> Iterator[BinaryIO]:
    """The file gets its name only if the block ends without an error."""
    if is_standard_output(path):
        yield sys.stdout.buffer
    elif os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path.exists can raise)
        with _open(path, path) as device:
            yield device
    else:
        target = Path(os.path.realpath(path))
        partial = target.with_name(f"{target.name[:100]}.{os.urandom(4).hex()}.partial")
        file = _open(partial, path)
        with cleaning_up(lambda: partial.unlink(missing_ok=True)):
            with file:
                yield file
            partial.replace(target)


def _open(path: Path, shown: Path) -> BinaryIO:
    try:
        return path.open("wb")
    except OSError as error:
        raise UserError(f"cannot write {shown}: {error.strerror}") from None


def _identity(path: Path, standard_stream: str) -> object:
    """Equal for two names of one file, also through links and redirection."""
    if str(path) == STANDARD_STREAM:
        path = Path(standard_stream)
    with suppress(OSError):
        if path.is_file():
            return path.stat().st_dev, path.stat().st_ino
    return os.path.realpath(path)
