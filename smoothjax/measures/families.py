"""The polynomials that are orthonormal for a weight on the line."""

from collections.abc import Callable

import numpy as np

from ..core import require
from ..integrate.mesh.survey import OnLine, resolve
from ..polynomials.families import Family, Recurrence

_FIRST_BLOCK = 32  # steps computed at first; each later block doubles them


class Stieltjes(Family):
    """The family of a weight, by Stieltjes' procedure.

    ``edges(degree, count)`` gives about ``count`` panels that hold the weight's moments up to ``degree``.
    """

    def __init__(self, label: str, log_weight: OnLine, edges: Callable[[int, int], np.ndarray]) -> None:
        self.label, self.log_weight, self.edges = label, log_weight, edges
        self._table = np.empty((2, 0))

    def __getstate__(self) -> dict[str, object]:
        """Pickle may refuse the weight, so it takes only the steps that have been computed."""
        self.recurrence(_FIRST_BLOCK)
        return {"label": self.label, "_table": self._table}

    def __deepcopy__(self, memo: object) -> "Stieltjes":
        return self

    @property
    def name(self) -> str:
        return self.label

    def recurrence(self, count: int) -> Recurrence:
        # Each entry always comes from the same block, so a polynomial does not depend on who asked first.
        while (done := self._table.shape[1]) < count:
            require(hasattr(self, "edges"), f"this family was pickled with only {done} of its polynomials")
            self._table = np.hstack([self._table, self._block(2 * done or _FIRST_BLOCK)[:, done:]])
        return self._table[0, :count], self._table[1, :count]

    def _block(self, count: int) -> np.ndarray:
        panels = resolve(lambda t: np.exp(self.log_weight(t)), self.edges(2 * count, count + 32))
        t = panels.nodes.ravel()
        root_mass = np.exp(self.log_weight(t) / 2) * np.sqrt(panels.weights.ravel())
        table, vectors = np.zeros((2, count)), np.zeros((count + 1, len(t)))
        vectors[0] = root_mass / np.linalg.norm(root_mass)
        for j in range(count):
            following = t * vectors[j]
            table[0, j] = following @ vectors[j]
            for _ in range(2):  # a weight with gaps loses orthogonality quickly otherwise
                following -= (vectors[: j + 1] @ following) @ vectors[: j + 1]
            table[1, j] = np.linalg.norm(following)
            vectors[j + 1] = following / table[1, j]
        return table
