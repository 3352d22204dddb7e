"""What the commands share: exit statuses, settings and plain output."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from emphysema_node.config import Settings

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", envvar="EMPHYSEMA_CONFIG", help="The settings file. The environment overrides its keys."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


class Exit(IntEnum):
    DONE = 0
    OTHER = 1
    USAGE = 2
    REFUSED = 3


def printable(text: object) -> str:
    """Text from a file or a peer must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in str(text))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def fail(message: str, status: Exit) -> NoReturn:
    say(message)
    sys.exit(status)


@contextmanager
def settings_from(path: Path | None) -> Iterator[Settings]:
    """A fault in the settings ends the command, whether it shows on loading them or on using them."""
    from emphysema_node.config import BadSettings, load_settings

    try:
        yield load_settings(path)
    except BadSettings as error:
        fail(f"Wrong settings: {error}", Exit.USAGE)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns are never wrapped or cut, so a UID can be copied whole."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
