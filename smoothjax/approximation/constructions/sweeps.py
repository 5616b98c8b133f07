"""A polynomial p_z at every degree at once, from one compilation."""

from typing import Any

import jax

from ...concepts import Concept
from ...core import Estimate, as_count, as_points
from ...smoothing.common import in_working_precision
from .bounds import Method, check_method
from .translates import chebyshev_polynomial, hermite_polynomial, is_sampled, taylor_polynomial


def degree_sweep(
    method: Method,
    f: Concept,
    z: Any,
    rho: Any,
    x: Any,
    max_degree: int,
    *,
    radius: Any = None,
    **options: Any,
) -> Estimate:
    """p_z(x) at the degrees 0, ..., ``max_degree``, of shape (..., max_degree + 1).

    An odd degree of Eq. (3) repeats the even one below it. Nothing is refused: lost values have a large or
    NaN error. Chebyshev's needs ``radius``; ``options`` are ``samples`` and ``seed``.
    """
    check_method(method)
    degree = as_count(max_degree, "max_degree")
    options = options if is_sampled(f, method) else {}
    p: Any
    if method == "taylor":
        p = taylor_polynomial(f, z, rho, degree // 2 + 1, **options).replace(degree=degree)
    elif method == "hermite":
        p = hermite_polynomial(f, z, rho, degree, **options)
    else:
        p = chebyshev_polynomial(f, z, rho, degree, radius, **options)
    return _sweep(p, as_points(x, f.dim))


@jax.jit
def _sweep(p: Any, x: jax.Array) -> Estimate:
    p, x = in_working_precision(p, x)
    return p.sweep(x)
