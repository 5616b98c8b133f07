"""A model in words."""

from .record import Record

_SCALINGS = {
    None: "as given",
    "range": "scaled to their range",
    "robust": "standardised with extremes clipped",
    "rank": "mapped to normal scores",
}
_PROJECTIONS = {
    None: "",
    "random": ", then projected at random to {k} dimension(s)",
    "given": ", then mapped to {k} dimension(s) by a given matrix",
    "whitened": ", then decorrelated",
    "metric": ", then stretched by a learned metric (a heuristic, outside the theorem)",
    "subspace": ", then projected to {k} learned direction(s) (a heuristic, outside the theorem)",
}


def summarise(model: Record) -> str:
    """The text of ``Model.summary``."""
    settings, solutions = model.settings, model._solutions
    labels = ", ".join(repr(str(label))[1:-1] for label in model.classes[:10])
    if len(model.classes) > 10:
        labels += f" and {len(model.classes) - 10} more"
    features = model._features
    size = f"{features.terms:,} terms" if features.landmarks is None else f"{features.terms - 1:,} landmarks"
    penalty = f"penalty {settings['penalty']:.3g}" if settings["penalty"] else "no penalty"
    if settings["penalty"] is None:
        penalty = "a traced penalty"
    if settings["penalty"] or features.landmarks is not None:
        penalty += f", width {settings['width']:.3g}"
    projection = _PROJECTIONS[settings["projection"]].format(k=features.basis.rank)
    statuses = ", ".join(sorted({solution.status for solution in solutions}))
    objective, gap = sum(s.objective for s in solutions), max(s.gap for s in solutions)
    weighted = "weighted " if settings["weighted"] else ""
    lines = {
        "Classes": labels,
        "Features": f"{model.dim}, {_SCALINGS[settings['scaling']]}{projection}",
        "Polynomial": f"degree {model.degree}, {size}; {settings['loss']} loss, {penalty}",
        "Certificate": f"{statuses}; objective {objective:.10g}, relative gap {gap:.1e}",
        "Training error": f"{model.training_error:.2%} on {settings['rows']:,} {weighted}rows",
    }
    if "repeats" in settings:
        lines["Chosen from"] = f"{settings['repeats']} fits on separate rows, by validation"
    if "candidates" in settings:
        lines["Chosen from"] = f"{settings['candidates']} candidates, by cross-validation"
        lines["Held-out error"] = _held_out(model, weighted)
    return "\n".join(f"{name + ':':16}{text}" for name, text in lines.items())


def _held_out(model: Record, weighted: str) -> str:
    error, settings = model.held_out_error, model.settings
    if error is None:
        return "not measured, since no rows were held out"
    text = (
        f"{error.value:.2%} ({error.confidence:.0%} interval {error.low:.2%} to {error.high:.2%}) "
        f"on {settings['held_out_rows']:,} {weighted}rows that took no part in the choice"
    )
    if settings["refit"]:
        text += f"\n{'':16}It measures the same settings fitted without those rows; this model uses all rows."
    return text
