"""The model file: one JSON document, with a version and a checksum. See docs/model-file.md."""

import dataclasses
import hashlib
import json
import math
import os
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict

from ..core import Estimate, require
from ..core.files import write_atomically
from ..polynomials import HERMITE, LEGENDRE, Basis
from ..solver import Solution
from .calibration import Calibration
from .features import MAX_DEGREE, Features
from .ramps import Ramps
from .record import Record, Review, frozen_labels
from .scaling import Warp
from .summary import summarise
from .support import Support
from .tables.column import Column
from .tables.encoder import Encoder
from .tables.numbers import Notation

Loaded = TypeVar("Loaded", bound=Record)

FORMAT = "smoothjax-model"
VERSION = 3
_Place = Annotated[int, Meta(ge=0)]


class _Classes(Struct):
    type: Annotated[str, Meta(pattern="^(str|bytes|object|bool|u?int(8|16|32|64)|float(16|32|64))$")]
    values: Annotated[list[str | bool | int | float], Meta(min_length=2)]


class _Warp(Struct, omit_defaults=True):
    knots: np.ndarray
    levels: np.ndarray
    affine: bool = False


class _Ramps(Struct):
    features: tuple[_Place, ...]
    start: np.ndarray
    end: np.ndarray
    products: tuple[tuple[_Place, ...], ...]


class _Calibration(Struct):
    knot: np.ndarray
    slopes: np.ndarray
    floor: np.ndarray


class _Support(Struct):
    low: np.ndarray
    high: np.ndarray
    steepness: np.ndarray
    scales: np.ndarray
    anchors: np.ndarray
    radius: np.ndarray
    line: np.ndarray | None


class _Error(Struct):
    value: float
    low: float
    high: float
    confidence: float


class _Certificate(Struct):
    objective: float | None  # null if it is not finite
    lower_bound: float | None
    gap: float | None
    status: str
    iterations: int


class _Body(Struct):
    """The fields of ``model``. Those with a default came after version 1."""

    classes: _Classes
    feature_names: tuple[str, ...] | None
    dim: Annotated[int, Meta(ge=1)]
    warp: _Warp | None
    projection: np.ndarray | None
    center: np.ndarray
    scale: np.ndarray
    terms: Literal["legendre", "hermite", "kernel"]
    degree: Annotated[int, Meta(ge=0, le=MAX_DEGREE)]
    landmarks: np.ndarray | None
    coef: np.ndarray
    threshold: float
    settings: dict[str, Any]
    certificates: list[_Certificate]
    training_error: float
    held_out_error: _Error | None
    metadata: dict[str, Any]
    ramps: _Ramps | None = None
    columns: tuple[Column, ...] | None = None
    calibration: _Calibration | None = None
    review: Review | None = None
    notation: Notation | None = None
    support: _Support | None = None


def write_model(model: Record, path: str | os.PathLike[str]) -> None:
    """Write the newest version of the file, in one step."""
    model._check_fitted()
    try:
        body = json.loads(json.dumps(_encode(model), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"the model's labels or metadata cannot be written as JSON: {error}") from None
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(body), "model": body}
    write_atomically(path, json.dumps(document) + "\n")


def read_model(path: str | os.PathLike[str], kind: type[Loaded]) -> Loaded:
    """The model in a file, or an error that says how the file is wrong."""
    with open(os.fspath(path), "rb") as file:
        opening = file.read(4096)
        require(opening.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{", f"{path} is not a smoothjax model file")
        content = opening + file.read()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        problem = "damaged or cut short" if FORMAT.encode() in opening else "not a smoothjax model file"
        raise ValueError(f"{path} is {problem}") from None
    require(document.get("format") == FORMAT, f"{path} is not a smoothjax model file")
    version = document.get("version")
    require(type(version) is int and version > 0, f"{path} is damaged: it has no version number")
    require(version <= VERSION, f"{path} is a newer model file (version {version}); upgrade smoothjax")
    try:
        require(document["sha256"] == _checksum(document["model"]), "its checksum does not match")
        body = msgspec.convert(document["model"], _Body, dec_hook=_array)
        model = _decode(_from_version_2(body) if version == 2 else body, kind)
        summarise(model)  # reads every setting
    except KeyError as error:
        raise ValueError(f"{path} is damaged: {error} is missing or unknown") from None
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return model


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _array(_: type, numbers: Any) -> np.ndarray:
    array = np.array(numbers, np.float64)
    require(np.isfinite(array), "a number is not finite")
    return array


def _from_version_2(body: _Body) -> _Body:
    """It did not record a date's century, nor that a percentage needs its sign."""
    columns = list(body.columns or ())
    for j, (column, span) in enumerate(zip(columns, Encoder(tuple(columns)).spans, strict=True)):
        if column.kind == "date" and body.warp:
            middle_year = 1970 + body.warp.knots[[0, -1], span.start].mean() / 365.25
            columns[j] = dataclasses.replace(column, century=round(middle_year) - 50)
        elif column.form == "%":
            columns[j] = dataclasses.replace(column, needs_unit=True)
    return msgspec.structs.replace(body, columns=body.columns and tuple(columns))


def _encode(model: Record) -> dict[str, Any]:
    features, basis, classes = model._features, model._features.basis, model.classes
    kind = {"U": "str", "S": "bytes", "T": "object"}.get(classes.dtype.kind, classes.dtype.name)
    labels = frozen_labels(np.strings.decode(classes, "latin-1") if kind == "bytes" else classes)[0]
    for label in labels:
        require(type(label) in (str, bool, int, float), f"the label {label!r} is neither a number nor text")
    fields = {
        "classes": {"type": kind, "values": labels},
        "feature_names": model.feature_names,
        "dim": model.dim,
        "warp": features.warp,
        "projection": basis.frame,
        "center": basis.center,
        "scale": basis.scale,
        "terms": basis.family.name if features.landmarks is None else "kernel",
        "degree": features.degree,
        "landmarks": features.landmarks,
        "ramps": features.ramps,
        "coef": model._coef.reshape(features.terms, -1).T,
        "threshold": float(model.threshold),
        "certificates": list(map(_certificate, model._solutions)),
        "training_error": float(model.training_error),
        "held_out_error": model.held_out_error,
        "columns": model._encoder and model._encoder.columns,
        "notation": model._encoder and model._encoder.notation,
        "calibration": model._calibration,
        "review": model._review,
        "support": model._support,
    }
    own = {"settings": model.settings, "metadata": model.metadata}  # only json may judge these
    empty: dict[str, Any] = {name: {} for name in own}
    body = msgspec.convert(fields | empty, _Body, from_attributes=True, dec_hook=_array)
    return msgspec.to_builtins(body, enc_hook=np.ndarray.tolist) | own


def _certificate(solution: Solution) -> _Certificate:
    numbers = map(float, (solution.objective, solution.lower_bound, solution.gap))
    objective, lower_bound, gap = (number if math.isfinite(number) else None for number in numbers)
    return _Certificate(objective, lower_bound, gap, str(solution.status), int(solution.iterations))


def _decode(body: _Body, kind: type[Loaded]) -> Loaded:
    labels, link, support = body.classes, body.calibration, body.support
    values: Any = labels.values
    classes = np.array(
        np.strings.encode(values, "latin-1") if labels.type == "bytes" else values, labels.type
    )
    outputs = 1 if len(classes) == 2 else len(classes)
    family = LEGENDRE if body.terms == "legendre" else HERMITE
    features = Features(
        body.warp and Warp(**asdict(body.warp)),
        Basis(family, body.center, body.scale, body.projection),
        body.degree,
        body.landmarks if body.terms == "kernel" else None,
        ramps=body.ramps and Ramps(**asdict(body.ramps)),
    )
    encoder = None if body.columns is None else Encoder(body.columns, body.notation)
    require(body.coef.shape == (outputs, features.terms), "coef has the wrong shape")
    require(len(body.certificates) == outputs, "certificates has the wrong length")
    require(features.basis.dim == body.dim, "center or projection has the wrong shape")
    _check(body, encoder)
    solutions = tuple(
        Solution(np.empty(0), np.empty(0), **{k: math.nan if v is None else v for k, v in asdict(c).items()})
        for c in body.certificates
    )
    return kind(
        feature_names=body.feature_names,
        threshold=body.threshold,
        solution=solutions[0] if outputs == 1 else solutions,
        settings=body.settings,
        training_error=body.training_error,
        held_out_error=body.held_out_error
        and Estimate(**asdict(body.held_out_error), evidence="statistical"),
        metadata=body.metadata,
        _labels=frozen_labels(classes),
        _features=features,
        _coef=body.coef[0] if outputs == 1 else np.ascontiguousarray(body.coef.T),
        _encoder=encoder,
        _calibration=link and Calibration(**asdict(link)),
        _support=support and Support(**asdict(support)),
        _review=body.review,
    )


def _check(body: _Body, encoder: Encoder | None) -> None:
    """What the types cannot say: that the parts fit together."""
    dim, width = body.dim, len(encoder.columns) if encoder else body.dim
    require(math.isfinite(body.threshold), "threshold is not finite")
    require(encoder is None or len(encoder.feature_names) == dim, "its columns give other features")
    require(
        body.feature_names is None or len(body.feature_names) == width, "feature_names has the wrong length"
    )
    require(
        body.terms != "kernel" or np.asarray(body.landmarks).shape[1:] == body.center.shape, "bad landmarks"
    )
    for column in body.columns or ():
        fills = len(column.parts) if column.kind in ("number", "date") else 0
        require(
            len(column.fills) == fills and np.isfinite(column.fills).all(), "a column has the wrong fills"
        )
    if warp := body.warp:
        require(
            warp.knots.shape == warp.levels.shape == (max(len(warp.knots), 2), dim),
            "warp has the wrong shape",
        )
        require(np.diff(warp.knots, axis=0) >= 0, "the knots do not increase")
    if ramps := body.ramps:
        sides = len(ramps.features)
        require(ramps.start.shape == ramps.end.shape == (sides,), "ramps has the wrong shape")
        require(ramps.start != ramps.end, "a ramp has no width")
        require(np.array(ramps.features) < dim, "a ramp's feature does not exist")
        require(all(side < sides for own in ramps.products for side in own), "a ramp's side does not exist")
    if link := body.calibration:
        increases = link.slopes.shape == (4,) and link.slopes.min() > 0 and float(link.knot) > 0
        require(increases and 0 <= float(link.floor) < 1, "its calibration does not increase")
    if box := body.support:
        shapes = {
            box.low.shape,
            box.high.shape,
            box.steepness.shape,
            box.scales.shape,
            *map(np.shape, box.anchors),
        }
        require(shapes == {(dim,)} and box.radius.ndim == 0, "support has the wrong shape")
        require(
            box.line is None or box.line.shape == (dim + 1, len(body.classes.values)),
            "line has the wrong shape",
        )
    require(body.review is None or len(body.review.importances) == width, "review has the wrong length")
