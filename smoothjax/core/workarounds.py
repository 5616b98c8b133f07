"""Every place where we step around a behaviour of JAX, each with its reason."""

from typing import TypeVar

import numpy as np

T = TypeVar("T")


def unshared(value: T) -> T:
    """A fresh view of a NumPy array; any other value as it is.

    While a compiled function holds an array object, JAX converts that object at the precision of that
    function, whatever the current one. A view is another object, and copies nothing.
    """
    return value.view() if isinstance(value, np.ndarray) else value  # type: ignore[return-value]
