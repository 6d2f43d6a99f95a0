"""The options as keywords, and their spelling as flags of the command line.

The command line's own parser reads those flags, so an option means the same in both:
`tile_size=(32, 8)` is `--tile-size=32,8`.
"""

import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of `Program`, of its stages and of `kernel`.

    Most are a flag of `tilewright compile`, with `_` for `-`. An option of a `Program` holds for
    all of its stages, unless a stage is given another value, or `None` for the default.

    Attributes:
        sizes: Values of the sizes, as `--param` gives them.
        define: Macros, as `-D` gives them. The value `None` defines one without a value.
        include_dirs: Folders with headers, as `-I` gives them.
        std: The standard of C, such as `c11`.
        function: A function in which to look for loops that have no markers.
        auto: Whether to look in every function. It is the default for C without markers.
        keep_going: Whether to leave a region that cannot be compiled as it is.
        time_limit: Seconds of processor time, after which a simpler plan is taken.
        target: What the generated C runs on.
        device: The kind of GPU on which each rank of the target `mpi` computes.
        tiling: How loops are tiled.
        tile_size: The sides of a tile, outermost first. The last one repeats.
        outer_tiles: A second level of tiles, which hold so many of the first along each loop.
        run_time_sizes: Whether the code takes other tile sizes from `TILEWRIGHT_TILE_SIZES`.
        shape: The shape of tiles of the original loops.
        tile_map: `{ instance -> tile }`, as a `Map` or its text, in place of a shape.
        parallelism: How threads share the tiles of tiling by closure.
        cache: One core's first-level and second-level caches, such as `("32K", "1M")`.
        vector_bits: The width of the vectors of register tiles.
        block_size: The threads of a GPU's block along x, y and z.
        tuning: A file that `tilewright tune` wrote.
        reassociate: Whether floating-point reductions may be reordered, which changes their bits.
        verify: Whether to check the final code at small sizes.
        distribute: How arrays are dealt to the ranks, such as `"A[block, *]"`.
        grid: The grid of ranks, such as `"3x2"` or `(3, 2)`.
        ranks: The number of ranks.
        stationary: The array whose owners compute.
        calibration: A file with the network's latency and bandwidth.
    """

    sizes: Mapping[str, int] | None
    define: Mapping[str, object] | None
    include_dirs: Sequence[StrPath] | StrPath | None
    std: str | None
    function: str | None
    auto: bool | None
    keep_going: bool | None
    time_limit: float | None
    target: Literal["c", "openmp", "mpi", "opencl", "cuda"] | None
    device: Literal["opencl", "cuda"] | None
    tiling: (
        Literal["auto", "none", "affine", "diamond", "closure", "cells", "split", "trapezoid"]
        | None
    )
    tile_size: Sequence[int] | int | None
    outer_tiles: Sequence[int] | int | None
    run_time_sizes: bool | None
    shape: Literal["rectangle", "parallelogram", "from-bound"] | None
    tile_map: object
    parallelism: Literal["wavefronts", "free", "slices"] | None
    cache: Sequence[int | str] | None
    vector_bits: int | None
    block_size: Sequence[int] | int | None
    tuning: StrPath | None
    reassociate: bool | None
    verify: bool | None
    distribute: Sequence[str] | str | None
    grid: Sequence[int] | str | None
    ranks: int | None
    stationary: str | None
    calibration: StrPath | None


class View(TypedDict, total=False):
    """The keywords of a picture of points and tiles. Each is a flag of `tilewright plot tiles`.

    Attributes:
        title: Your own title.
        axes: The iterators to draw along. The last runs across.
        slice: Values for the iterators that are no axis.
        colour: What the colours stand for.
        arrows: Which of the dependences that leave a tile are drawn.
        tiles_only: Whether to leave the points and arrows out.
    """

    title: str
    axes: Sequence[str] | str
    slice: Mapping[str, int]
    colour: Literal["tile", "statement", "level", "rank"]
    arrows: Literal["auto", "all", "illegal", "none"]
    tiles_only: bool


#: The options that say how arrays lie on ranks.
FOR_RANKS = ("distribute", "grid", "ranks", "stationary", "calibration")
#: The options that name one file.
FILES = ("tuning", "calibration")

_SWITCHES = ("auto", "keep_going", "run_time_sizes", "reassociate", "verify", "relax", "tiles_only")


def checked(given: Mapping[str, object], kind: type = Options) -> dict[str, Any]:
    """A copy of keywords of this kind that neither the caller nor `os.chdir` can change."""
    options: dict[str, Any] = {}
    for name, value in given.items():
        if name not in kind.__annotations__:
            known = ", ".join(kind.__annotations__)
            raise TypeError(f"there is no option `{name}`; there are {known}")
        options[name] = None if value is None else _copied(name, value)
    return options


def _copied(name: str, value: Any) -> object:
    if name in ("sizes", "slice"):
        return {size: operator.index(number) for size, number in dict(value).items()}
    if name == "define":
        return dict(value)
    if name == "include_dirs":
        return [os.path.abspath(folder) for folder in _listed(value)]
    if name in FILES:
        return os.path.abspath(value)
    if name in _SWITCHES:
        return bool(value)
    if name == "tile_map":
        return str(value)
    return _listed(value) if name == "distribute" or _is_list(value) else value


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _listed(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]


def flags(options: Mapping[str, Any]) -> list[str]:
    """Checked keywords as words of the command line."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or value == []:
            continue
        if name in _SWITCHES:
            words += [flag] if value else []
        elif name == "sizes":
            words += [f"--param={size}={number}" for size, number in value.items()]
        elif name == "slice":
            words += [f"--slice={iterator}={number}" for iterator, number in value.items()]
        elif name in ("define", "include_dirs"):
            words += preprocessor_flags({name: value})
        elif name == "distribute":
            words += [f"--distribute={layout}" for layout in value]
        else:
            separator = "x" if name == "grid" else ","
            words.append(f"{flag}={separator.join(map(str, _listed(value)))}")
    return words


def preprocessor_flags(options: Mapping[str, Any]) -> list[str]:
    """The flags that the C compiler needs too, if it is to read the text that Tilewright read."""
    words = [f"-I{folder}" for folder in options.get("include_dirs") or ()]
    for macro, value in (options.get("define") or {}).items():
        words.append(f"-D{macro}" if value is None else f"-D{macro}={value}")
    return words


def with_keywords(text: str) -> str:
    """A message of the command line, with a keyword in place of each flag that has one."""

    def keyword(flag: re.Match[str]) -> str:
        name = "sizes" if flag[1] == "param" else flag[1].replace("-", "_")
        is_known = name in Options.__annotations__ or name in View.__annotations__
        return f"`{name}=`" if is_known else flag[0]

    def translate(line: str) -> str:
        is_users_text = re.match(r" +\d* \| ", line)
        if is_users_text:
            return line
        return re.sub(r"(?<![\w`-])'?--([a-z][a-z-]*)(?: <[^>]*>')?", keyword, line)

    return "\n".join(map(translate, text.split("\n")))
