"""A base class for small pytrees whose constructors check their arguments."""

from typing import Any, ClassVar, Self

import jax
import numpy as np

from .arguments import spelling_hint


class Pytree:
    """Instance attributes are the children, except those named in ``static``, which must be hashable.

    JAX rebuilds pytrees around tracers, gradients and placeholders, so rebuilding skips ``__init__``
    (``jax.tree_util.register_dataclass`` would run it, checks included).
    """

    static: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def _flatten(self) -> tuple[list[tuple[Any, Any]], Any]:
        names = tuple(sorted(name for name in vars(self) if name not in self.static))
        children = [(jax.tree_util.GetAttrKey(name), _unshared(getattr(self, name))) for name in names]
        return children, (names, tuple(getattr(self, name) for name in self.static))

    @classmethod
    def _unflatten(cls, structure: Any, children: Any) -> Self:
        names, static_values = structure
        node = object.__new__(cls)
        vars(node).update(zip(names + cls.static, (*children, *static_values), strict=True))
        return node

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed. The names are checked, the values are not."""
        for name in changes.keys() - vars(self).keys():
            hint, fields = spelling_hint(name, vars(self)), ", ".join(vars(self))
            raise ValueError(f"{type(self).__name__} has no field {name!r}{hint}; it has {fields}")
        node = object.__new__(type(self))
        vars(node).update(vars(self), **changes)
        return node

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_brief(value)}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


def _unshared(value: Any) -> Any:
    """A fresh view of a NumPy array: JAX 0.10 ties an array object to the precision of a cached trace."""
    return value.view() if isinstance(value, np.ndarray) else value


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray | jax.Array) and not isinstance(value, jax.core.Tracer):
        text = np.array2string(np.asarray(value), separator=", ", threshold=12, precision=6)
        return " ".join(text.split())
    return repr(value)
