"""Check a saved certificate in exact arithmetic: python check_certificate.py file.json

Above: the polynomial's error. Below: the witness y is orthogonal to each q, so sum(y f) = sum(y (f - q)), at
most q's error times the dual norm of y. With a side, only the y that have the sign of f - q count.
"""

import json
import sys
from fractions import Fraction
from itertools import accumulate, combinations_with_replacement, product
from math import comb, prod
from operator import mul
from pathlib import Path
from textwrap import shorten

SYMMETRISATION = """The values go by the counts of +1 bits in the blocks (bit -i is bit i negated), before \
any flips. Averaging a polynomial over the orders of each block, and over all other bits, keeps its side, \
raises neither its degree nor its error, and leaves a polynomial of the counts (Minsky and Papert)."""


def require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def exact(texts: list[str]) -> list:
    require(type(texts) is list and all(type(t) is str for t in texts), 'numbers must be text, such as "1/3"')
    return [x.numerator if x.denominator == 1 else x for x in map(Fraction, texts)]  # integers are faster


def after_flips(values: list, n: int, rate: Fraction) -> list:
    """The means when the first block, of n bits, is flipped. That block becomes the last."""
    flip, keep, rest, means = rate.numerator, rate.denominator - rate.numerator, len(values) // (n + 1), []
    ways = [comb(n, k) * flip**k * keep ** (n - k) for k in range(n + 1)]
    for _ in range(n + 1):  # from the count j to k: z^k in (flip + keep z)^j (keep + flip z)^(n - j)
        means.append([Fraction(sum(map(mul, ways, values[i::rest])), sum(ways)) for i in range(rest)])
        raised = [flip * way + keep * before for way, before in zip(ways, [0, *ways], strict=False)]
        ways = list(accumulate(raised, lambda last, way: (way - flip * last) // keep, initial=0))[1:]
    return [mean for column in zip(*means, strict=True) for mean in column]


def table(problem: dict) -> tuple[list, list, list]:
    """The points, their probabilities, and the function's values."""
    fields, f = set(problem) - {"norm", "side", "degree", "values"}, exact(problem["values"])
    if fields == {"points", "weights"}:
        return [tuple(exact(point)) for point in problem["points"]], exact(problem["weights"]), f
    require(fields == {"bits", "bias", "flip_rate", "blocks", "symmetrisation"}, "missing or unknown fields")
    (bias, rate), sizes = exact([problem["bias"], problem["flip_rate"]]), list(map(len, problem["blocks"]))
    bits, every = [bit for block in problem["blocks"] for bit in block], range(1, problem["bits"] + 1)
    require(len({abs(i) for i in bits if abs(i) in every}) == len(bits), "a bit is repeated or out of range")
    require(0 < bias < 1 and 0 <= rate < 1 and (2 * bias == 1 or min(bits) > 0), "bad bias or flip rate")
    require(problem["symmetrisation"] == SYMMETRISATION, "the symmetrisation step is not the known one")
    require(len(f) == prod(n + 1 for n in sizes), "there must be one value for each choice of the counts")
    for n in sizes if rate else []:
        f = after_flips(f, n, rate)
    laws = [[comb(n, j) * bias**j * (1 - bias) ** (n - j) for j in range(n + 1)] for n in sizes]
    return list(product(*(range(n + 1) for n in sizes))), list(map(prod, product(*laws))), f


def bounds(problem: dict, points: list, w: list, f: list, terms: list, denominator: int, y: list) -> list:
    """What is proved by the witness y, and by the sum of the terms (powers, number) over the denominator."""
    degree, dim, side = problem["degree"], len(points[0]), {None: 0, "above": 1, "below": -1}[problem["side"]]
    require(len(points) == len(w) == len(f) == len(y), "the lists have different lengths")
    require(len(set(points)) == len(points) and {len(x) for x in points} == {dim}, "bad or repeated points")
    require(min(w) > 0 and sum(w) == 1, "the weights must be positive, and sum to 1")
    for ks, _ in terms:
        require(len(ks) == dim and all(type(k) is int and k >= 0 for k in ks), "a term has bad powers")
        require(sum(ks) <= degree, "the polynomial's degree is too high")
    for axes in (c for k in range(degree + 1) for c in combinations_with_replacement(range(dim), k)):
        ks = [axes.count(axis) for axis in range(dim)]
        moment = sum(mass * prod(map(pow, x, ks)) for x, mass in zip(points, y, strict=True) if mass)
        require(moment == 0, f"the witness is not orthogonal to the monomial with the powers {ks}")
    sums = (sum(number * prod(map(pow, x, ks)) for ks, number in terms) for x in points)
    gaps = [total - denominator * value for total, value in zip(sums, f, strict=True)]
    require(denominator > 0 and min(side * gap for gap in gaps) >= 0, "the polynomial is on the wrong side")
    pairing, sizes = max(sum(map(mul, y, f)), 0), [max(-side * mass, 0) if side else abs(mass) for mass in y]
    if problem["norm"] == "sup":
        return [Fraction(pairing, sum(sizes) or 1), Fraction(max(map(abs, gaps)), denominator)]
    power, h = {"l1": 1, "l2": 2}[problem["norm"]], list(map(Fraction, sizes, w))
    dual = max(h) if power == 1 else sum(map(mul, h, sizes))
    mean = sum(weight * abs(gap) ** power for weight, gap in zip(w, gaps, strict=True))
    return [Fraction(pairing**power, dual or 1), Fraction(mean, denominator**power)]


if __name__ == "__main__":
    sys.set_int_max_str_digits(0)
    try:
        file = json.loads(text := Path(sys.argv[1]).read_text())
        require(text.count(":") == len(file["problem"]) + 7, "a field is repeated, missing or unknown")
        denominator, lower, upper = exact([file["denominator"], file["lower"], file["upper"]])
        problem, terms = file["problem"], list(zip(file["powers"], exact(file["numerators"]), strict=True))
        found = bounds(problem, *table(problem), terms, denominator, exact(file["witness"]))
        require(found == [lower, upper], "the stated bounds are not what the witness and polynomial prove")
    except Exception as error:
        sys.exit(f"REJECTED: {error!r}")
    for name, value in (problem | {"lower bound": lower, "upper bound": upper}).items():
        print(shorten(f"{name}: {value}", 400))
    least = "mean squared error" if problem["norm"] == "l2" else "error"
    print(f"CONFIRMED: the least {least} is between those bounds, about {float(lower)} and {float(upper)}")
