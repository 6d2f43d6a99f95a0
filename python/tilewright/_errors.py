"""The exceptions, each made from a message as a compiler would print it.

source.c:3:9: error: this subscript of `A` is not affine
 3 |   A[i * i] = 0;
   |     ^^^^^
  hint: ..
"""

import re
import sys
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path

from ._options import with_keywords

_HEAD = re.compile(
    r"^(?:(?P<file>[^\n]+?)(?::(?P<line>\d+):(?P<column>\d+))?: )??error: (?P<message>.*)$",
    re.MULTILINE,
)
_HINT = re.compile(r"^  hint: (.*)$", re.MULTILINE)


class Error(Exception):
    """Anything that Tilewright refuses or fails at. It prints as a compiler's message.

    Attributes:
        message: What is wrong, in one line.
        hint: A way out, if there is one.
        file: The file at fault, or a name for a text, such as `source.c`.
        line: The line in it, counted from 1.
        column: The column in that line, counted from 1.
    """

    def __init__(self, text: str) -> None:
        """Find the parts of the message in its whole `text`."""
        text = with_keywords(text.rstrip())
        super().__init__(text)
        head = _HEAD.search(text)
        hint = _HINT.search(text)
        self.message: str = head["message"] if head else text
        self.hint: str | None = hint[1] if hint else None
        self.file: str | None = head["file"] if head else None
        self.line: int | None = int(head["line"]) if head and head["line"] else None
        self.column: int | None = int(head["column"]) if head and head["column"] else None


class InvalidError(Error, ValueError):
    """The input or an option is wrong."""


class UnsupportedError(Error):
    """The input may be right, but Tilewright cannot model it, or not within its budget."""


class ToolError(Error):
    """A file could not be read or written, or another program such as the C compiler failed."""


class InternalError(Error):
    """A fault in Tilewright."""


class CompilerWarning(UserWarning):
    """What the command would print as a warning or a note."""


def invalid(message: str, hint: str) -> InvalidError:
    """An error that has no place in a file."""
    return InvalidError(f"error: {message}\n  hint: {hint}")


def warn(texts: Iterable[str]) -> None:
    """Issue warnings at the line of the user's that called into the package."""
    package = Path(__file__).parent
    level = 1
    for depth, (frame, _) in enumerate(traceback.walk_stack(sys._getframe()), start=1):
        if Path(frame.f_code.co_filename).parent == package:
            level = depth + 1
    for text in texts:
        warnings.warn(with_keywords(text), CompilerWarning, stacklevel=level)
