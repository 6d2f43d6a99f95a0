"""Tilewright in Python: integer sets, loop tiling, distribution over ranks, and fast kernels.

>>> import tilewright as tw
>>> triangle = tw.Set("[n] -> { [i, j] : 0 <= j <= i < n }")
>>> print(triangle.card())
1/2 * n * (n + 1)  if n >= 1

There are three ways in:

* `Set`, `Map`, `Polynomial`, `Schedule` and `loops` are isl's algebra, with counting.
* A `Program` is a loop nest, with its dependences, tiles, distributions and generated code.
* `kernel` makes a function of C that is called on NumPy arrays.
"""

from ._display import Code, Picture, Report
from ._distribution import Distribution, Exchange
from ._errors import (
    CompilerWarning,
    Error,
    InternalError,
    InvalidError,
    ToolError,
    UnsupportedError,
)
from ._kernel import Kernel, kernel
from ._loops import Loop, Statement, loops
from ._native import VERSION
from ._options import Options, View
from ._plan import Plan
from ._polynomial import Polynomial
from ._program import Dependence, Program, Region
from ._schedule import Dataflow, Schedule
from ._sets import Closure, Map, Set
from ._tiles import TileGraph, Tiles
from ._volume import Volume

__version__ = VERSION

__all__ = [
    "Closure",
    "Code",
    "CompilerWarning",
    "Dataflow",
    "Dependence",
    "Distribution",
    "Error",
    "Exchange",
    "InternalError",
    "InvalidError",
    "Kernel",
    "Loop",
    "Map",
    "Options",
    "Picture",
    "Plan",
    "Polynomial",
    "Program",
    "Region",
    "Report",
    "Schedule",
    "Set",
    "Statement",
    "TileGraph",
    "Tiles",
    "ToolError",
    "UnsupportedError",
    "View",
    "Volume",
    "kernel",
    "loops",
]

# A traceback then shows the name under which an exception is caught.
for _exception in (Error, *Error.__subclasses__()):
    _exception.__module__ = __name__
