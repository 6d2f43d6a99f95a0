"""A program's text with its options, and the two ways to have the compiler work on it.

A *stage* is a function of `_native`, and runs in this process. A *command* is one of the command
line, such as `plot`, and runs in a process of its own, because it writes files and may end that.
"""

import contextlib
import dataclasses
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from . import _errors, _options

Result = TypeVar("Result")


class Request(NamedTuple):
    """What a stage takes."""

    name: str
    text: bytes
    flags: list[str]


@dataclasses.dataclass(frozen=True)
class Source:
    """All that the compiler's results depend on, headers aside."""

    #: An absolute path, or a bare name for a text that is in no file.
    name: str
    text: bytes
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: The contents of the files that flags name, such as that of `--script`.
    attachments: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, source: _options.StrPath, options: Mapping[str, object]) -> "Source":
        """A text, or the file at a path that is no `str`."""
        if isinstance(source, os.PathLike):
            name, text = os.path.abspath(source), Path(source).read_bytes()
        elif not isinstance(source, str):
            raise TypeError(f"a program is a text or a path, and no `{type(source).__name__}`")
        elif re.fullmatch(r"[^\n;{]+\.\w+", source):
            raise _errors.invalid(
                f"`{source}` is taken for the text of a program, and looks like a file's name",
                f"give `pathlib.Path({source!r})`",
            )
        else:
            name = "source.toml" if "[[statements]]" in source else "source.c"
            text = source.encode()
        is_unmarked = not re.search(rb"pragma\W+scop", text) and not options.get("function")
        defaults = {"auto": True} if is_unmarked and name.endswith(".c") else {}
        return cls(name, text, defaults | _options.checked(options))

    @property
    def folder(self) -> str:
        """Where `#include "name"` looks first."""
        return os.path.dirname(os.path.abspath(self.name))

    def with_options(self, options: Mapping[str, object], **unchecked: object) -> "Source":
        """The source with further options. Sizes and macros are added to those that it has."""
        changes = _options.checked(options)
        for name in ("sizes", "define"):
            if changes.get(name) and self.options.get(name):
                changes[name] = self.options[name] | changes[name]
        return dataclasses.replace(self, options={**self.options, **changes, **unchecked})

    def stage(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Run a function of `_native` on this source."""
        with self._scratch() as (folder, flags):
            try:
                return _run_stage(function, Request(self.name, self.text, flags), *arguments)
            except _errors.Error as error:
                raise type(error)(str(error).replace(f"{folder}/", "")) from None

    def command(self, *words: str, output: str | None = None, warns: bool = True) -> bytes:
        """Run a command on this source. Return the file `output`, or else what it prints."""
        source = self.with_options({"verify": None})
        with source._scratch() as (folder, flags):
            # A copy, since the file may have changed, and a text is in none.
            copy = folder / "input" / os.path.basename(self.name)
            copy.parent.mkdir()
            copy.write_bytes(self.text)
            arguments = [*words, str(copy), f"-I{self.folder}", *flags]
            if output is not None:
                arguments.append(f"--output={folder / output}")
            done = _run_python("from tilewright.__main__ import main; main()", *arguments)
            messages = done.stderr.decode(errors="replace").strip()
            messages = messages.replace(str(copy), self.name).replace(f"{folder}/", "")
            if done.returncode == 2:
                raise _errors.InvalidError(messages.split("\n\n")[0])
            if done.returncode != 0:
                raise _errors.Error(messages)
            _errors.warn([messages] if messages and warns else [])
            return done.stdout if output is None else (folder / output).read_bytes()

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[tuple[Path, list[str]]]:
        """A temporary folder that holds the attachments, and all flags."""
        with tempfile.TemporaryDirectory(prefix="tilewright-") as name:
            folder = Path(name)
            flags = _options.flags(self.options)
            for flag, contents in self.attachments.items():
                (folder / flag).write_text(contents, encoding="utf-8")
                flags.append(f"--{flag}={folder / flag}")
            yield folder, flags


#: The process in which the compiler has started its threads, if any has.
_compiling_process: int | None = None


def _run_stage(function: Callable[..., Result], *arguments: object) -> Result:
    global _compiling_process
    if _compiling_process in (None, os.getpid()):
        _compiling_process = os.getpid()
        return function(*arguments)
    # A child of fork has the planner's pool without its threads, and would wait for them for ever.
    task = pickle.dumps((function, arguments))
    done = _run_python("from tilewright._source import serve; serve()", standard_input=task)
    if done.returncode != 0:
        raise _errors.InternalError(done.stderr.decode(errors="replace"))
    outcome: Result | _errors.Error = pickle.loads(done.stdout)
    if isinstance(outcome, _errors.Error):
        raise outcome
    return outcome


def serve() -> None:
    """Run the stage that a child of fork has sent on standard input, and print its outcome."""
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = function(*arguments)
    except _errors.Error as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


def _run_python(
    code: str, *arguments: str, standard_input: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Run a new interpreter that sees this very package, and otherwise only its own library."""
    home = str(Path(__file__).parent.parent)
    code = f"import sys; sys.path.append({home!r}); {code}"
    command = [sys.executable, "-I", "-S", "-c", code, *arguments]
    return subprocess.run(command, input=standard_input, capture_output=True, check=False)
