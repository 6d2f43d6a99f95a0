"""A program as a function on NumPy arrays."""

from __future__ import annotations

import functools
import inspect
import keyword
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _build, _errors, _native, _options
from ._display import Code
from ._ranks import OnRanks
from ._source import Source

if TYPE_CHECKING:
    import numpy
    from mpi4py.MPI import Intracomm
    from numpy.typing import NDArray
    from typing_extensions import Unpack


def kernel(source: _options.StrPath, **options: Unpack[_options.Options]) -> Kernel:
    """Tile a C function or a kernel file, build it, and return it as a function on NumPy arrays.

    >>> import numpy as np
    >>> scale = kernel('''
    ... void scale(int n, double factor, double A[n]) {
    ...   for (int i = 0; i < n; i++)
    ...     A[i] *= factor;
    ... }''')
    >>> values = np.arange(4.0)
    >>> scale(2, values)
    >>> values
    array([0., 2., 4., 6.])

    The build is kept on disk, so the next process has it at once.

    Args:
        source: A text, or the `pathlib.Path` of a file, as for a `Program`.
        options: `function` chooses among several functions of C.
    """
    return Kernel(Source.of(source, options))


class Kernel:
    """A compiled function on NumPy arrays. `kernel` and `Program.kernel` make one.

    It takes the parameters of the C function in their order, without the sizes that follow from
    the shapes. Those may be given by name. `help` and `inspect.signature` show the parameters.
    """

    def __init__(self, source: Source) -> None:
        """Build a source for one process, unless its options are for ranks."""
        self._source = source
        self._on_ranks = OnRanks(source)
        has_layout = any(source.options.get(name) for name in _options.FOR_RANKS)
        self._is_for_ranks = has_layout or source.options.get("target") == "mpi"
        if not self._is_for_ranks:
            self.__signature__ = _signature(self._function)

    def __call__(self, /, *arguments: Any, comm: Intracomm | None = None, **named: Any) -> Any:
        """Run the kernel on the arrays themselves, and return what the C function returns.

        Other threads of Python run meanwhile. Ctrl-C takes effect once the kernel has returned.

        Args:
            arguments: Numbers, and arrays in C order of exactly the declared types.
            comm: A communicator of mpi4py. All of its ranks then call, each with its own blocks.
            named: The same by their names.

        Raises:
            TypeError: An argument is missing, or has the wrong type.
            ValueError: An array has the wrong shape or strides, is read-only, or overlaps another.
        """
        if comm is None:
            return self._function.call(arguments, named)
        return self._on_ranks.call(comm, arguments, named)

    def owned(
        self, array: str, comm: Intracomm, /, **sizes: int
    ) -> tuple[NDArray[numpy.intp], ...]:
        """The subscripts of this rank's block of an array. All ranks call this.

        The result is that of `numpy.ix_`, so `whole[kernel.owned("A", comm, n=100)]` is the block.

        Args:
            array: Its name.
            comm: The communicator on which the kernel will be called.
            sizes: The value of each integer that the kernel takes.
        """
        import numpy

        subscripts = self._on_ranks.function(comm).owned(array, list(sizes.items()), comm.py2f())
        return numpy.ix_(*[numpy.array(along, dtype=numpy.intp) for along in subscripts])

    @property
    def code(self) -> Code:
        """The C that runs in one process."""
        return Code(self._translation.code.encode("latin-1").decode(errors="replace"))

    @functools.cached_property
    def _in_one_process(self) -> Source:
        source = self._source.with_options(dict.fromkeys(_options.FOR_RANKS))
        if source.options.get("target") == "mpi":
            return source.with_options({"target": None})
        return source

    @functools.cached_property
    def _translation(self) -> _build.Translation:
        return _build.translate(self._in_one_process)

    @functools.cached_property
    def _function(self) -> _native.Function:
        _errors.warn(self._translation.warnings)
        return _build.load(self._in_one_process, self._translation)

    def __repr__(self) -> str:
        if self._is_for_ranks:
            return f"<Kernel of {Path(self._source.name).name} for ranks>"
        return f"<Kernel {self._function.usage()}>"

    def __reduce__(self) -> tuple[type[Kernel], tuple[Source]]:
        return Kernel, (self._source,)


def _signature(function: _native.Function) -> inspect.Signature:
    """As in `(A: 'float64[:, :]', *, n: 'int32' = Ellipsis)`."""
    required, optional = [], []
    for name, element, dimensions, is_required in function.parameters():
        if keyword.iskeyword(name):
            name += "_"
        if not name.isidentifier():
            continue
        kind = element if dimensions is None else f"{element}[{', '.join(':' * dimensions)}]"
        parameter = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind)
        if is_required:
            required.append(parameter.replace(kind=inspect.Parameter.POSITIONAL_OR_KEYWORD))
        else:
            optional.append(parameter.replace(default=...))
    return inspect.Signature(required + optional)
