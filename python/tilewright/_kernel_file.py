"""A program in isl's notation, written as the kernel file that the compiler reads."""

import json
from collections.abc import Iterable, Mapping

from . import _errors
from ._sets import Map, MapLike, Set, SetLike


def kernel_file(
    domain: SetLike,
    reads: MapLike | None,
    writes: MapLike | None,
    order: MapLike | None,
    dependences: MapLike | None,
    bodies: Mapping[str, str] | None,
    arrays: SetLike | None,
    types: Mapping[str, str] | None,
) -> str:
    """The text for the arguments of `Program.from_isl`."""
    instances = Set(domain)
    elements = Set("{ }" if arrays is None else arrays)
    bodies, types = bodies or {}, types or {}
    given = {"reads": reads, "writes": writes}
    accesses = {key: Map(relation) for key, relation in given.items() if relation is not None}
    _require_names(bodies, instances, "statement")
    _require_names(types, elements, "array")
    for relation in accesses.values():
        _require_names(relation.domain().names, instances, "statement")

    lines = []
    for key, pairs in (("order", order), ("dependences", dependences)):
        if pairs is not None:
            lines.append(_entry(key, Map(pairs)))
    for name, extent in zip(elements.names, elements.parts(), strict=True):
        lines += [f"[arrays.{json.dumps(name)}]", _entry("extent", extent)]
        lines.append(_entry("type", types.get(name, "double")))
    for name, part in zip(instances.names, instances.parts(), strict=True):
        lines += ["[[statements]]", _entry("domain", part)]
        lines += [_entry(key, whole[name]) for key, whole in accesses.items() if whole[name]]
        if name in bodies:
            lines.append(_entry("body", bodies[name]))
    return "\n".join(lines) + "\n"


def _entry(key: str, value: object) -> str:
    # A string of JSON is one of TOML too.
    return f"{key} = {json.dumps(str(value), ensure_ascii=False)}"


def _require_names(names: Iterable[str], tuples: Set, noun: str) -> None:
    if noun == "statement" and not tuples:
        raise _errors.invalid("the domain is empty", "give one such as `{ S[i] : 0 <= i < 8 }`")
    for name in names:
        if name not in tuples.names:
            hint = f"there are {', '.join(tuples.names) or 'none'}"
            raise _errors.invalid(f"there is no {noun} named `{name}`", hint)
