"""Best polynomials in monomials and thousands of bits, with nothing from the library."""

import itertools
import math

import mpmath
import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpq_poly


def exponents(dim, degree):
    every = itertools.product(range(degree + 1), repeat=dim)
    return sorted((powers for powers in every if sum(powers) <= degree), key=sum)


class OnPoints:
    """The monomials that are independent on the points, by exact fractions; the rest is in ``bits``."""

    def __init__(self, points, weights, values, degree):
        powers = exponents(points.shape[1], degree)
        exact = [[fmpq(*x.as_integer_ratio()) for x in point] for point in points.tolist()]
        rows = [[math.prod(x**n for x, n in zip(point, p, strict=True)) for p in powers] for point in exact]
        kept = range(min(len(powers), len(rows))) if points.shape[1] == 1 else _pivots(fmpq_mat(rows))
        self.rows = [[row[j] for j in kept] for row in rows]
        self.degrees, self.degree = [sum(powers[j]) for j in kept], degree
        self.weights, self.values = weights.tolist(), values.tolist()
        self.bits = 600 + 60 * degree - 3 * int(np.log2(weights.min()))

    def spectrum(self):
        """The squared norm of the part of each degree, and of the rest."""
        with ctx.workprec(self.bits):
            table = [[arb(x) for x in (*row, y)] for row, y in zip(self.rows, self.values, strict=True)]
            weighted = [[w * x for x in row] for w, row in zip(self.weights, table, strict=True)]
            squares = _eliminated((arb_mat(table).transpose() * arb_mat(weighted)).mid().tolist())
        return np.bincount([*self.degrees, self.degree + 1], [max(float(s), 0.0) for s in squares])

    def least_l1(self, sign=0):
        """By Barrodale and Roberts' method. Crossing to the wrong side costs more than any multiplier."""
        with ctx.workprec(self.bits):
            # The slopes of each loss, where the function is below the polynomial and where it is above.
            slopes = [(arb(-2 if sign < 0 else -w), arb(2 if sign > 0 else w)) for w in self.weights]
            rng, tiny = np.random.default_rng(0), arb(2) ** -(self.bits // 2)
            y = [value + tiny * rng.random() for value in self.values]  # so that no vertex is degenerate
            table, basis = arb_mat(self.rows), []
            for j in range(table.ncols()):
                basis.append(max(range(len(y)), key=lambda i: (abs(table[i, j]) * self.weights[i]).mid()))
                table = _pivoted(table, basis[j], j)
            while True:
                fitted = (table * arb_mat([[y[i]] for i in basis])).mid().entries()
                residual = [0 if i in basis else (y[i] - fitted[i]).mid() for i in range(len(y))]
                dual = [0 if i in basis else slopes[i][r > 0] for i, r in enumerate(residual)]
                own = (-arb_mat([dual]) * table).mid().entries()
                excess = [
                    max((u - slopes[i][1]).mid(), (slopes[i][0] - u).mid())
                    for u, i in zip(own, basis, strict=True)
                ]
                j = max(range(len(basis)), key=excess.__getitem__)
                if excess[j] < tiny:
                    return float(sum(u * r for u, r in zip(dual, residual, strict=True)))
                gain, way = excess[j], -1 if own[j] > 0 else 1
                moves = [
                    (r / (way * table[i, j]), i)
                    for i, r in enumerate(residual)
                    if r != 0 and table[i, j] != 0
                ]
                for _, i in sorted((time.mid(), i) for time, i in moves if time > 0):
                    gain -= abs(table[i, j]) * (slopes[i][1] - slopes[i][0])
                    if gain.mid() < tiny:
                        break
                table, basis[j] = _pivoted(table, i, j), i


def _pivots(matrix):
    reduced, rank = matrix.rref()
    return [next(j for j, entry in enumerate(row) if entry != 0) for row in reduced.tolist()[:rank]]


def _pivoted(table, i, j):
    """The same span, with row i made the j-th unit vector."""
    column = arb_mat([[table[k, j]] for k in range(table.nrows())])
    row = arb_mat([[(table[i, k] - (k == j)) / table[i, j] for k in range(table.ncols())]])
    return (table - column * row).mid()


def _eliminated(gram):
    """From the Gram matrix of terms and a function: its squared part along each in turn, and the rest."""
    squares = []
    while len(gram) > 1:
        first, *others = gram
        squares.append(first[-1] ** 2 / first[0])
        gram = [
            [x - row[0] / first[0] * y for x, y in zip(row[1:], first[1:], strict=True)] for row in others
        ]
        gram = [[x.mid() if isinstance(x, arb) else x for x in row] for row in gram]
    return [*squares, gram[0][0]]


class OnLine:
    """A function that is one polynomial before ``cut`` and another from it on, under a law on the line.

    ``below(k, x)`` is the integral of t^k up to x, and ``support`` lists intervals. Use it in many digits.
    """

    def __init__(self, below, support, cut, before, after):
        self.below, self.support = below, support
        self.cut, self.pieces = mpmath.mpf(cut), [np.array(list(map(mpmath.mpf, p))) for p in (before, after)]

    def integral(self, powers, low, high):
        return sum(c * (self.below(k, high) - self.below(k, low)) for k, c in enumerate(powers))

    def residuals(self, p, cuts=()):
        """The powers of f - p, and the ends, on each stretch between the cuts."""
        ends = sorted({-mpmath.inf, self.cut, mpmath.inf, *map(mpmath.mpf, cuts)})
        for low, high in itertools.pairwise(ends):
            yield np.polynomial.polynomial.polysub(self.pieces[low >= self.cut], p), low, high

    def at(self, x, p=(0,)):
        x = mpmath.mpf(x)
        return np.polyval(self.pieces[x >= self.cut][::-1], x) - np.polyval(p[::-1], x)

    def error(self, p, norm):
        if norm == "sup":
            return max(map(abs, self.extremes(p)))
        if norm == "l2":
            return mpmath.sqrt(sum(self.integral(np.convolve(r, r), *ends) for r, *ends in self.residuals(p)))
        roots = [x for r, *_ in self.residuals(p) for x in _real_roots(r)]
        return sum(abs(self.integral(*part)) for part in self.residuals(p, roots))

    def extremes(self, p):
        """The residual's values at the ends of its pieces on the support, and where it turns."""
        for (r, start, stop), (low, high) in itertools.product(self.residuals(p), self.support):
            low, high = max(low, start, -1e30), min(high, stop, 1e30)
            turns = _real_roots(r[1:] * np.arange(1, len(r)))
            yield from (np.polyval(r[::-1], x) for x in (low, high, *turns) if low <= x <= high)

    def moment(self, k):
        return self.below(k, mpmath.inf) - self.below(k, -mpmath.inf)

    def spectrum(self, degree):
        moments = [self.moment(k) for k in range(2 * degree + 1)]
        with_f = [
            sum(self.integral([0] * k + list(r), *ends) for r, *ends in self.residuals([0]))
            for k in range(degree + 1)
        ]
        gram = [[*moments[k : k + degree + 1], with_f[k]] for k in range(degree + 1)]
        return np.maximum(np.array(_eliminated([*gram, [*with_f, self.error([0], "l2") ** 2]]), float), 0)

    def length(self, moments):
        """The L2 norm of the polynomial with these moments."""
        count = len(moments)
        gram = [[*(self.moment(k + j) for j in range(count)), moments[k]] for k in range(count)]
        return mpmath.sqrt(abs(_eliminated([*gram, [*moments, 0]])[-1]))


def _real_roots(powers):
    """By flint, on exact fractions."""
    exact = fmpq_poly([fmpq(*mpmath.libmp.to_rational(mpmath.mpf(c)._mpf_)) for c in powers])
    with ctx.workprec(200):
        roots = (
            [root.real.mid() for root, _ in exact.complex_roots() if root.imag == 0]
            if exact.degree() > 0
            else []
        )
    return [mpmath.ldexp(*map(int, root.man_exp())) for root in roots]
