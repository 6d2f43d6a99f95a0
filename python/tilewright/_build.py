"""From a source to a loaded kernel, in two steps that are each cached.

`translate` has the compiler write C, and `load` has the C compiler build it. They are apart
because all ranks must run the same C, while each builds it for its own processor.
"""

import dataclasses
import functools
import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from . import _cache, _errors, _native, _options
from ._source import Source

#: With `-ffp-contract=off` a kernel has the bits of its original. The other flags keep the user's
#: names apart from the process's, and drop what the kernel never calls, such as a `main`.
_LIBRARY_FLAGS = (
    "-ffp-contract=off -fPIC -shared -fvisibility=hidden -ffunction-sections -fdata-sections "
    "-Wl,--gc-sections -Wl,-z,defs"
)


@dataclasses.dataclass(frozen=True)
class Translation:
    """A kernel's C, and what goes with it."""

    #: Its bytes as Latin-1, since the user's text need not be UTF-8.
    code: str
    #: What `_native.Function` checks the arguments against.
    interface: dict[str, Any]
    #: The digest of each header that it includes.
    headers: dict[str, str | None]
    warnings: list[str]

    @functools.cached_property
    def digest(self) -> str:
        """A name for the code and its headers."""
        return _cache.digest(self.code, sorted(self.headers.values(), key=str))


def translate(source: Source) -> Translation:
    """The C of a kernel, from the cache if neither the source nor a header has changed."""

    def make() -> bytes:
        code, text = source.stage(_native.kernel_code, source.options.get("function"))
        about = json.loads(text)
        headers = {os.path.abspath(file): _digest_of(file) for file in about["files"]}
        made = Translation(code.decode("latin-1"), about["interface"], headers, about["warnings"])
        return json.dumps(dataclasses.asdict(made)).encode()

    def is_current(stored: bytes) -> bool:
        headers = json.loads(stored)["headers"]
        return all(_digest_of(file) == digest for file, digest in headers.items())

    has_own_headers = re.search(rb"#\s*include\s*[^<\s]", source.text)
    name = _cache.digest(
        _PACKAGE,
        (source.name, source.text, source.folder if has_own_headers else None),
        (sorted(_options.flags(source.options)), source.options.get("distribute")),
        sorted(source.attachments.items()),
        [_digest_of(source.options[key]) for key in _options.FILES if source.options.get(key)],
        # The compiler's macros decide what the source says.
        _toolchain(source),
    )
    _, stored = _cache.entry(f"{name}.json", make, is_current)
    return Translation(**json.loads(stored))


def load(source: Source, translation: Translation) -> _native.Function:
    """Build a translation of the source unless the cache has it, and load it."""

    def make() -> bytes:
        with tempfile.TemporaryDirectory(prefix="tilewright-") as scratch:
            code, library = Path(scratch, "kernel.c"), Path(scratch, "kernel.so")
            code.write_bytes(translation.code.encode("latin-1"))
            files = ["-iquote", source.folder, str(code), "-o", str(library)]
            command = [*_command(source), *files, *_words("LDLIBS", ""), "-lm"]
            done = subprocess.run(command, capture_output=True, check=False)
            if done.returncode != 0:
                raise _errors.ToolError(
                    f"error: `{command[0]}` cannot build the kernel\n"
                    f"{done.stderr.decode(errors='replace').strip()}\n"
                    "  hint: CC, CFLAGS and LDLIBS choose the compiler, its flags and libraries"
                )
            return library.read_bytes()

    name = _cache.digest(translation.digest, _toolchain(source), _words("LDLIBS", ""))
    library, _ = _cache.entry(f"{name}.so", make)
    return _native.Function(library, json.dumps(translation.interface))


def _command(source: Source) -> list[str]:
    """The C compiler with its flags."""
    target = source.options.get("target") or "openmp"
    compiler = _words("MPICC", "mpicc") if target == "mpi" else _words("CC", "cc")
    command = [*compiler, *_words("CFLAGS", "-O3 -march=native"), *_LIBRARY_FLAGS.split()]
    if target != "c":
        command.append("-fopenmp")
    # The generated code is C99, so an older standard is only for reading.
    if source.options.get("std") and not re.search("89|90", source.options["std"]):
        command.append(f"-std={source.options['std']}")
    return command + _options.preprocessor_flags(source.options)


def _toolchain(source: Source) -> tuple[object, ...]:
    """All that decides what the C compiler makes of a text."""
    command = _command(source)
    program = shutil.which(command[0])
    if program is None:
        raise _errors.ToolError(
            f"error: building a kernel needs `{command[0]}`, which is not installed\n"
            "  hint: `tilewright doctor` says how to get it; CC and MPICC name other compilers"
        )
    search_path = [os.environ.get(name) for name in ("CPATH", "C_INCLUDE_PATH")]
    return command, _identity_of(program), search_path, _processor()


def _words(variable: str, default: str) -> list[str]:
    return shlex.split(os.environ.get(variable, "").strip() or default)


def _identity_of(program: str) -> tuple[str, int, int]:
    """What changes when a program is replaced."""
    status = os.stat(program)
    return os.path.realpath(program), status.st_size, status.st_mtime_ns


#: Taken at import, since an upgrade may replace the file while this process runs the old one.
_PACKAGE = _identity_of(_native.__file__)


def _digest_of(file: str) -> str | None:
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except OSError:
        # A header under a false `#if` need not exist.
        return None


@functools.cache
def _processor() -> list[str]:
    """What `-march=native` stands for. The machines of a cluster often share a home folder."""
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    fields = re.findall(
        r"^(?:model name|flags|Features|CPU part)\s*:(.*)", first_core, re.MULTILINE
    )
    return [platform.machine(), *fields]
