"""Derivatives, and the normal form in which an exact cancellation shows.

The derivatives are those of the expression itself. JAX's are not used: a ``custom_jvp`` rule or a
``stop_gradient`` may say anything.
"""

from .expressions import (
    ONE,
    ZERO,
    Function,
    Node,
    Weighted,
    factors,
    parts_of,
    product,
    rebuilt,
    terms,
    total,
)
from .functions import COS, SIN

MOST_PRODUCTS = 2000  # that multiplying out one product may take; a larger one is left as it is
MOST_DENOMINATORS = 8  # that are cleared in the test for zero


def partials(node: Node) -> list[Node]:
    """The derivative of a function's node in each of its arguments."""
    if "partials" not in node.memo:
        assert isinstance(node.op, Function)
        node.memo["partials"] = node.op.partials(*node.args)
    return node.memo["partials"]


def derivative(node: Node, axis: int) -> Node:
    """The derivative in one variable. It is right almost everywhere on a box where the node is continuous."""
    if axis not in node.axes:
        return ZERO
    if axis not in node.memo:
        for part in parts_of(node):
            if axis in part.axes and axis not in part.memo:
                part.memo[axis] = _chain_rule(part, [derivative(arg, axis) for arg in part.args])
    return node.memo[axis]


def _chain_rule(node: Node, slopes: list[Node]) -> Node:
    if node.op == "variable":
        return ONE
    if node.op == "sum":
        return total(zip(slopes, node.weights, strict=True))
    if node.op == "product":
        parts = factors(node)
        return total(
            (product([*parts[:i], (base, exponent - 1), *parts[i + 1 :], (slopes[i], 1)]), exponent)
            for i, (base, exponent) in enumerate(parts)
            if slopes[i] is not ZERO
        )
    return total((outer * slope, 1) for outer, slope in zip(partials(node), slopes, strict=True))


def simplified(node: Node) -> Node:
    """An equal expression in which like terms have met: ZERO, if we can show that it vanishes."""
    if "simplified" not in node.memo:
        expansion = _expanded(node)
        node.memo["simplified"] = ZERO if _numerator(expansion) is ZERO else _by_monomial(expansion)
    return node.memo["simplified"]


def _expanded(node: Node) -> Node:
    """A sum of products of powers of things that cannot be multiplied out."""
    for part in parts_of(node):
        if "expanded" not in part.memo:
            new = rebuilt(part, [arg.memo["expanded"] for arg in part.args])
            if isinstance(new.op, Function) and new.op.expanded:
                new = new.op.expanded(*new.args) or new
            part.memo["expanded"] = _multiplied_out(new)
    return node.memo["expanded"]


def _multiplied_out(node: Node) -> Node:
    return total((_one_product(term), weight) for term, weight in terms(node))


def _one_product(node: Node) -> Node:
    sums: list[Node] = []
    rest = []
    count = 1
    for base, exponent in factors(node):
        times = max(int(exponent.floor()), 0) if base.op == "sum" and len(base.args) > 1 else 0
        if base.op is COS and exponent >= 2:
            times, copy = int((exponent / 2).floor()), 1 - SIN(*base.args) ** 2
            rest.append((base, exponent - 2 * times))
        else:
            copy = base
            rest.append((base, exponent - times))
        count += times
        if count * count > MOST_PRODUCTS:
            return node
        sums += [copy] * times
    result = product(rest)
    for factor in sums:
        if len(terms(result)) * len(factor.args) > MOST_PRODUCTS:
            return node
        result = total((a * b, v * w) for a, v in terms(result) for b, w in terms(factor))
    return _multiplied_out(result) if sums else node


def _numerator(expansion: Node) -> Node:
    """The expansion times its denominators, which are not zero where it is defined."""
    for _ in range(MOST_DENOMINATORS):
        below = [(b, e) for term, _ in terms(expansion) for b, e in factors(term) if e < 0 and b.op == "sum"]
        below = [(base, exponent) for base, exponent in below if len(base.args) > 1]
        if not below or len(expansion.args) ** 2 > MOST_PRODUCTS:
            break
        base, exponent = min(below, key=lambda factor: factor[1])
        cleared = ((product([(term, 1), (base, -int(exponent.floor()))]), w) for term, w in terms(expansion))
        expansion = _multiplied_out(total(cleared))
    return expansion


def _by_monomial(expansion: Node) -> Node:
    """Terms that differ in a constant factor become one, so that their constants are subtracted first."""
    constants: dict[Node, list[Weighted]] = {}
    for term, weight in terms(expansion):
        varying = product((base, exponent) for base, exponent in factors(term) if base.axes)
        fixed = product((base, exponent) for base, exponent in factors(term) if not base.axes)
        constants.setdefault(varying, []).append((fixed, weight))
    return total((total(parts) * varying, 1) for varying, parts in constants.items())
