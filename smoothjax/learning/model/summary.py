"""A model in words."""

from collections.abc import Sequence

import numpy as np

from .record import Record

_HEURISTIC = " (a heuristic, not in the paper)"
_SCALINGS = {
    None: "used as given",
    "range": "each scaled to run from -1 to 1",
    "robust": "put on a common scale, with outliers clipped",
    "mixed": "put on a common scale, with outliers clipped",
    "rank": "each replaced by its rank, and spread out like a normal variable",
}
_PROJECTIONS = {
    None: "",
    "random": ",\nthen reduced to {k} random direction(s)",
    "given": ",\nthen mapped to {k} dimension(s) by your matrix",
    "whitened": ",\nthen combined so that they are uncorrelated",
    "metric": ",\nthen weighted toward the directions that predict the label" + _HEURISTIC,
    "subspace": ",\nthen reduced to the {k} direction(s) that best predict the label" + _HEURISTIC,
}
_MOST_NAMED = 5
_FAINT = 0.02  # of the excess: a bound on opt_sigma that is as good as 0


def summarise(model: Record, row_numbers: Sequence[int] | None = None) -> str:
    """The text of ``Model.summary``. Rows count from 0, unless they have ``row_numbers`` in a file."""
    lines = (f"{name + ':':16}{text}" for name, text in facts_of(model, row_numbers).items())
    return "\n".join(line.replace("\n", "\n" + " " * 16) for line in lines)


def facts_of(model: Record, row_numbers: Sequence[int] | None = None) -> dict[str, str]:
    """The lines of the summary, by their headings."""
    settings, solutions = model.settings, model._solutions
    labels = ", ".join(repr(str(label))[1:-1] for label in model.classes[:10])
    if len(model.classes) > 10:
        labels += f" and {len(model.classes) - 10} more"
    features = model._features
    listed = features.replace(piecewise=None).terms
    size = f"{listed:,} terms" if features.landmarks is None else f"built on {listed - 1:,} reference points"
    if features.piecewise is not None:
        boxes = sum(len(product) > 1 for product in features.piecewise.products)
        size += f", plus {features.terms - listed - boxes:,} piecewise linear terms"
        size += f"\nand {boxes:,} learned boxes, or rules on ranges of features{_HEURISTIC}" if boxes else ""
    penalty = f"a penalty of {settings['penalty']:.3g} on roughness" if settings["penalty"] else "no penalty"
    if settings["penalty"] is None:
        penalty = "a penalty that was set under jit, vmap or grad"
    if settings["penalty"] or features.landmarks is not None:
        penalty += f", at smoothing width {settings['width']:.3g}"
    projection = _PROJECTIONS[settings["projection"]].format(k=features.basis.rank)
    statuses = ", ".join(sorted({solution.status for solution in solutions}))
    objective, gap = sum(s.objective for s in solutions), max(s.gap for s in solutions)
    weighted = "weighted " if settings["weighted"] else ""
    lines = {
        "Classes": labels,
        "Features": f"{model.dim}, {_SCALINGS[settings['scaling']]}{projection}",
        "Polynomial": f"degree {model.degree}, {size}",
        "Objective": f"{settings['loss'].replace('_', ' ').replace('l1', 'L1')} loss with {penalty}",
        "Certificate": f"{statuses}; objective {objective:.10g}, relative gap to the minimum {gap:.1e}",
        "Training error": f"{model.training_error:.2%} on {settings['rows']:,} {weighted}rows",
    }
    if settings.get("flip_rate"):
        lines["Objective"] += f",\nassuming that {settings['flip_rate']:.0%} of the labels are wrong"
        lines["Certificate"] += ",\nwith each row weighted by the chance that its label is right"
    if "repeats" in settings:
        lines["Chosen from"] = f"{settings['repeats']} fits on separate rows, by validation"
    if "degrees" in settings:
        lines["Degrees tried"] = (
            f"{settings['degrees'][0]} to {settings['degrees'][-1]}, compared by validation"
        )
    if settings.get("proved_degree") is not None:
        promise = f"a training error at most {settings['eps']:g} above the best at that sigma or margin"
        lines["Degree limit"] = f"{settings['proved_degree']:,}, which theory proves enough for\n{promise}"
    if "candidates" in settings:
        lines["Chosen from"] = f"{settings['candidates']} candidate models, by cross-validation"
    if "held_out_rows" in settings:
        lines["Held-out error"] = _held_out(model, weighted)
    if "auc" in settings:
        auc = "no AUC" if settings["auc"] is None else f"AUC {settings['auc']:.3f} (1 is best)"
        balanced = f"balanced error {settings['balanced_error']:.2%} (each class counts equally)"
        majority = f"always naming the commonest class errs on {1 - settings['majority_rate']:.2%}"
        lines["On those rows"] = f"{balanced}, {auc};\n{majority}"
    if model.excess is not None:
        lines["Guarantee"] = _guarantee(model, weighted)
    if model._encoder is not None:
        lines |= _findings(model, row_numbers)
    return lines


def _findings(model: Record, row_numbers: Sequence[int] | None) -> dict[str, str]:
    assert model._encoder is not None
    columns, shares, rows = model._encoder.columns, model.feature_importances_, model.doubted_rows
    leading = [j for j in np.argsort(-shares, kind="stable")[:_MOST_NAMED] if shares[j] >= 0.005]
    shown = ", ".join(str(row if row_numbers is None else row_numbers[row]) for row in rows[:_MOST_NAMED])
    lines = {
        "Left out": ", ".join(repr(column.name) for column in columns if column.kind == "unused"),
        "Importances": ", ".join(f"{columns[j].name!r} {shares[j]:.0%}" for j in leading),
        "Doubted rows": shown and f"{shown}{' (counted from 0)' * (row_numbers is None)} may be mislabelled",
    }
    return {name: text for name, text in lines.items() if text}


def _guarantee(model: Record, weighted: str) -> str:
    settings = model.settings
    assert model.excess is not None
    if model.held_out_error is None:
        return "the bound on the test error is empty, since the rows are too few to hold any out"
    sign = "-" if model.excess < 0 else "+"
    text = (
        f"at 95% confidence, the {weighted}test error is at most opt_sigma {sign} {abs(model.excess):.3f} "
        f"at sigma = {settings['sigma']:g},\nwhere opt_sigma is the least error of any classifier "
        "whose inputs get Gaussian noise of that size"
    )
    if model.excess >= 1 - settings["majority_rate"]:
        return f"{text};\nthis bound is empty, since always naming the commonest class meets it"
    if settings["bayes_low"] < _FAINT * model.excess:
        return f"{text};\nit adds nothing to the held-out error, since the noisy classes hardly overlap"
    return text


def _held_out(model: Record, weighted: str) -> str:
    error, settings = model.held_out_error, model.settings
    if error is None:
        return "not measured, since no rows were held out"
    groups = f" in {settings['held_out_groups']:,} groups" if "held_out_groups" in settings else ""
    text = (
        f"{error.value:.2%} ({error.confidence:.0%} interval {error.low:.2%} to {error.high:.2%}) "
        f"on {settings['held_out_rows']:,} {weighted}rows{groups} that took no part in the choice"
    )
    if settings.get("refit"):
        text += ";\nafter this test, the model was fitted again on all rows"
    return text
