"""The ways to say that a series gives no result, or a result with limits."""

from dataclasses import dataclass


class NotScored(Exception):
    """A series gives no result. The message is one line that a radiographer can act on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Skipped(NotScored):
    """Nobody expects a score for this series: a localizer, a reformat, another modality."""


class Refused(NotScored):
    """The series is an axial CT stack, but a score from it could be wrong."""


class Unmeasurable(Exception):
    """One measure cannot be taken. It becomes null, with this reason, and the others go on."""


@dataclass(frozen=True)
class Caveat:
    """What limits a valid result."""

    code: str
    message: str
