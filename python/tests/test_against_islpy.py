"""Random operations give the same in Tilewright and in islpy, which also judges equality."""

import collections
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import islpy as isl
import pytest

import tilewright as tw

SEEDS = 10
OPERATIONS_FOR_EACH_SEED = 100


def constraint(chance, names):
    terms = [f"{chance.randint(-2, 2)}*{name}" for name in chance.sample([*names, "n"], 2)]
    total = " + ".join([*terms, str(chance.randint(-4, 4))])
    return chance.choice([f"{total} >= 0"] * 4 + [f"({total}) mod {chance.randint(2, 3)} = 0"])


def piece(chance, tuples, names):
    box = [f"{chance.randint(-2, 1)} <= {x} <= {chance.choice(['n', 3, 5])}" for x in names]
    more = [constraint(chance, names) for _ in range(chance.randint(0, 2))]
    return f"{tuples} : {' and '.join(box + more)}"


def random_set(chance):
    names = chance.choices("SST", k=chance.randint(1, 2))
    pieces = [piece(chance, f"{name}[i, j]", ["i", "j"]) for name in names]
    return f"[n] -> {{ {'; '.join(pieces)} }}"


def random_map(chance):
    pieces = []
    for _ in range(chance.randint(1, 2)):
        source, sink = chance.choices("SST", k=2)
        row = chance.choice(["i", "i + 1", "j", "i + j", "floor(i/2)"])
        column, free = chance.choice([("j", []), ("j - 1", []), ("i", []), ("k", ["k"])])
        pieces.append(
            piece(chance, f"{source}[i, j] -> {sink}[{row}, {column}]", ["i", "j", *free])
        )
    return f"[n] -> {{ {'; '.join(pieces)} }}"


def at(tuples, n):
    return tuples.intersect_params(isl.Set(f"[n] -> {{ : n = {n} }}")).project_out_all_params()


def listed(tuples):
    points = []
    tuples.foreach_point(points.append)
    coordinates = range(2)
    return sorted(
        tuple(point.get_coordinate_val(isl.dim_type.set, k).to_python() for k in coordinates)
        for point in points
    )


def method(name):
    return lambda first, *others: getattr(first, name)(*others)


# The kinds of the operands and of the result, and the operation in Tilewright and in islpy. A
# result of the kind `s` or `m` may be a later operand.
OPERATIONS = [
    *((f"{x}{x}", x, lambda a, b: a | b, method("union")) for x in "sm"),
    *((f"{x}{x}", x, lambda a, b: a & b, method("intersect")) for x in "sm"),
    *((f"{x}{x}", x, lambda a, b: a - b, method("subtract")) for x in "sm"),
    *((f"{x}{x}", "=", lambda a, b: a == b, method("is_equal")) for x in "sm"),
    *((f"{x}{x}", "=", lambda a, b: a <= b, method("is_subset")) for x in "sm"),
    *((f"{x}{x}", "=", lambda a, b: a & b < a, lambda a, b: not a.is_subset(b)) for x in "sm"),
    *((x, "=", lambda a: not a, method("is_empty")) for x in "sm"),
    *((x, x, method(name), method(name)) for x in "sm" for name in ("lexmin", "lexmax")),
    *((x, x, method("coalesce"), lambda a: a) for x in "sm"),
    *((f"{x}{x}", x, lambda a, b: a.gist(b) & b, method("intersect")) for x in "sm"),
    ("ss", "s", lambda a, b: a ^ b, lambda a, b: a.subtract(b).union(b.subtract(a))),
    ("ss", "other", lambda a, b: a * b, method("product")),
    ("s", "m", method("identity"), method("identity")),
    ("s", "other", method("params"), lambda a: isl.UnionSet.from_set(a.params())),
    ("s", "other", lambda a: a.at(n=4), lambda a: at(a, 4)),
    ("s", "=", lambda a: a.count(n=4), lambda a: len(listed(at(a, 4)))),
    ("s", "=", lambda a: a.card()(n=7), lambda a: len(listed(at(a, 7)))),
    (
        "s",
        "=",
        lambda a: a["S"].points(n=3),
        lambda a: listed(at(a, 3).intersect(isl.UnionSet("{ S[i, j] }"))),
    ),
    ("ms", "s", lambda r, s: r(s), lambda r, s: s.apply(r)),
    ("ms", "m", method("intersect_domain"), method("intersect_domain_union_set")),
    ("ms", "m", method("intersect_range"), method("intersect_range_union_set")),
    ("mm", "m", lambda r, q: r >> q, method("apply_range")),
    ("mm", "m", lambda r, q: r @ q, lambda r, q: q.apply_range(r)),
    ("mm", "m", method("apply_domain"), method("apply_domain")),
    ("mm", "m", method("lex_lt"), method("lex_lt_union_map")),
    ("m", "m", lambda r: r**-1, method("reverse")),
    ("m", "m", lambda r: r**3, lambda r: r.apply_range(r).apply_range(r)),
    *(("m", "s", method(name), method(name)) for name in ("domain", "range", "deltas")),
    *(("m", "=", method(name), method(name)) for name in ("is_single_valued", "is_injective")),
    *(("m", "other", method(name), method(name)) for name in ("wrap", "domain_map", "range_map")),
    *(("mm", "other", method(name), method(name)) for name in ("range_product", "product")),
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_operations_agree(seed):
    chance = random.Random(seed)
    results = collections.defaultdict(list)

    def operand(kind):
        if results[kind] and chance.random() < 0.4:
            return chance.choice(results[kind])
        if kind == "s":
            text = random_set(chance)
            return tw.Set(text), isl.UnionSet(text)
        text = random_map(chance)
        return tw.Map(text), isl.UnionMap(text)

    # Another thread has seen none of the operands, and so must read them from their texts.
    with ThreadPoolExecutor(1) as other_thread:
        for number in range(OPERATIONS_FOR_EACH_SEED):
            kinds, result_kind, ours, theirs = OPERATIONS[(seed + number) % len(OPERATIONS)]
            our_operands, their_operands = zip(*map(operand, kinds), strict=True)
            if chance.random() < 0.3:
                result = other_thread.submit(ours, *our_operands).result()
            else:
                result = ours(*our_operands)
            expected = theirs(*their_operands)
            if result_kind == "=":
                assert result == expected, (number, our_operands)
                continue
            assert result.to_islpy(union=True).is_equal(expected), (number, our_operands)
            assert pickle.loads(pickle.dumps(result)) == type(result)(expected)
            if result and len(str(result)) < 250:
                results[result_kind].append((result, expected))


def test_closures_agree_or_are_tighter():
    chance = random.Random(0)
    exact = 0
    for _ in range(30):
        steps = [(chance.randint(0, 2), chance.randint(-1, 2)) for _ in range(chance.randint(1, 2))]
        pieces = [f"[i, j] -> [i + {a}, j + {b}] : 0 <= i, j < 6" for a, b in steps]
        text = f"{{ {'; '.join(pieces)} }}"
        theirs, is_theirs_exact = isl.Map(text).transitive_closure()
        ours, is_exact = tw.Map(text).closure()
        assert ours == theirs if is_theirs_exact else ours <= theirs
        if is_exact:
            exact += 1
            assert ours == tw.Map.unite(tw.Map(text) ** k for k in range(1, 20))
    assert exact >= 20


def test_each_kind_of_object_converts_both_ways():
    assert isinstance(tw.Set(isl.BasicSet("{ [i] : 0 <= i < 3 }")).to_islpy(), isl.Set)
    assert isinstance(tw.Set("{ A[0]; B[0] }").to_islpy(), isl.UnionSet)
    assert tw.Map(isl.PwAff("{ [i] -> [(2i)] }")) == "{ [i] -> [2i] }"
    assert tw.Set("{ [0:5] }") & isl.Set("{ [3:9] }") == isl.Set("{ [3:5] }")

    count = tw.Set("[n] -> { [i, j] : 0 <= j <= i < n }").card()
    assert count.to_islpy().eval_with_dict({"n": 10}) == 55
    assert tw.Polynomial(count.to_islpy()) == count

    tree = tw.Schedule.from_map("{ S[i, j] -> [j, -i] : 0 <= i, j < 3 }")
    assert tw.Schedule(tree.to_islpy()) == tree
    loops = isl.AstBuild.from_context(isl.Set("{ : }")).node_from_schedule(tree.to_islpy())
    assert tw.loops(tree.to_islpy()) == loops.to_C_str()
