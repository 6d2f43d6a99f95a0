"""Files that take long to make, kept on disk under a digest of all that they depend on.

Many processes may share the folder, as the ranks of one job do:

* An entry is written under another name and then renamed, so nobody sees a part of one.
* Whoever makes an entry holds its lock, so the others wait for it and do not make it too. The
  system releases a lock when its holder dies.
* An entry ends in a checksum. One that a full disk or a crash has damaged is made again.
"""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import _errors

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    """`TILEWRIGHT_CACHE`, or else `tilewright` in the user's folder for caches."""
    chosen = os.environ.get("TILEWRIGHT_CACHE")
    if chosen:
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewright"


def digest(*parts: object) -> str:
    """A name for some plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


def entry(
    name: str,
    make: Callable[[], bytes],
    is_current: Callable[[bytes], bool] = lambda _: True,
) -> tuple[Path, bytes]:
    """The file of this name and its contents. `make` is called unless a current one is there."""
    file = folder() / name
    try:
        contents = _read(file)
        if contents is not None and is_current(contents):
            return file, contents
        # Whoever can write here chooses the code that runs.
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(file.with_name(f"{name}.lock"), "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                contents = _read(file)
                if contents is None or not is_current(contents):
                    contents = make()
                    _write(file, contents)
            finally:
                # Closing would not do, if a child of fork has the file open too.
                fcntl.flock(lock, fcntl.LOCK_UN)
        return file, contents
    except OSError as error:
        raise _errors.ToolError(
            f"error: cannot keep a kernel in {file.parent}: {error}\n"
            "  hint: name a folder that you can write in TILEWRIGHT_CACHE"
        ) from error


def _read(file: Path) -> bytes | None:
    try:
        stored = file.read_bytes()
    except FileNotFoundError:
        return None
    contents, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
    return contents if hashlib.sha256(contents).digest() == checksum else None


def _write(file: Path, contents: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch) / file.name
        # The loader of shared libraries ignores what follows their last section.
        draft.write_bytes(contents + hashlib.sha256(contents).digest())
        draft.replace(file)
