"""The model file: one JSON document, with a version and a checksum. See docs/model-file.md."""

import hashlib
import json
import math
import os
import re
from typing import Any, TypeVar, get_args

import numpy as np

from ..core import Estimate, as_count, require
from ..core.files import write_atomically
from ..polynomials import HERMITE, LEGENDRE, Basis
from ..solver import Solution
from .calibration import Calibration
from .features import MAX_DEGREE, Features
from .ramps import Ramps
from .record import Record, Review, frozen_labels
from .scaling import Warp
from .summary import summarise
from .tables.encoder import Column, Encoder, Kind

Loaded = TypeVar("Loaded", bound=Record)
Json = dict[str, Any]

FORMAT = "smoothjax-model"
VERSION = 2
_FAMILIES = {family.name: family for family in (LEGENDRE, HERMITE)}
_LABEL_TYPES = re.compile("str|bytes|object|bool|u?int(8|16|32|64)|float(16|32|64)")
_SINCE_VERSION_2 = ("ramps", "columns", "calibration", "review")
_CERTIFICATE_NUMBERS = ("objective", "lower_bound", "gap")
_ESTIMATE_NUMBERS = ("value", "low", "high", "confidence")


def write_model(model: Record, path: str | os.PathLike[str]) -> None:
    """Write the newest version of the file, in one step."""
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
        absent = dict.fromkeys(_SINCE_VERSION_2 if version == 1 else ())
        model = _decode(document["model"] | absent, kind)
        summarise(model)  # reads every setting
    except KeyError as error:
        raise ValueError(f"{path} is damaged: {error} is missing or unknown") from None
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return model


def _checksum(body: Json) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _encode(model: Record) -> Json:
    features, error = model._features, model.held_out_error
    warp, basis = features.warp, features.basis
    return {
        "classes": _encode_classes(model.classes),
        "feature_names": model.feature_names,
        "dim": model.dim,
        "warp": warp
        and {"knots": warp.knots.tolist(), "levels": warp.levels.tolist()}
        | ({"affine": True} if warp.affine else {}),
        "projection": None if basis.frame is None else basis.frame.tolist(),
        "center": basis.center.tolist(),
        "scale": basis.scale.tolist(),
        "terms": basis.family.name if features.landmarks is None else "kernel",
        "degree": features.degree,
        "landmarks": None if features.landmarks is None else features.landmarks.tolist(),
        "ramps": features.ramps and _as_lists(features.ramps),
        "coef": model._coef.reshape(features.terms, -1).T.tolist(),
        "threshold": float(model.threshold),
        "settings": model.settings,
        "certificates": list(map(_encode_certificate, model._solutions)),
        "training_error": float(model.training_error),
        "held_out_error": error and {name: getattr(error, name) for name in _ESTIMATE_NUMBERS},
        "metadata": model.metadata,
        "columns": model._encoder and [column._asdict() for column in model._encoder.columns],
        "calibration": model._calibration and _as_lists(model._calibration),
        "review": model._review and model._review._asdict(),
    }


def _as_lists(module: Ramps | Calibration) -> Json:
    return {
        name: value if isinstance(value, tuple) else value.tolist() for name, value in vars(module).items()
    }


def _encode_certificate(solution: Solution) -> Json:
    numbers = {name: float(getattr(solution, name)) for name in _CERTIFICATE_NUMBERS}
    finite = {name: number if math.isfinite(number) else None for name, number in numbers.items()}
    return finite | {"status": solution.status, "iterations": int(solution.iterations)}


def _encode_classes(classes: np.ndarray) -> Json:
    kind = {"U": "str", "S": "bytes", "T": "object"}.get(classes.dtype.kind, classes.dtype.name)
    require(_LABEL_TYPES.fullmatch(kind), f"labels of type {kind} are not supported; use numbers or text")
    labels = np.strings.decode(classes, "latin-1") if kind == "bytes" else classes
    values = [label.item() if isinstance(label, np.generic) else label for label in labels]
    for label in values:
        require(type(label) in (str, bool, int, float), f"the label {label!r} is neither a number nor text")
    return {"type": kind, "values": values}


def _decode(body: Json, kind: type[Loaded]) -> Loaded:
    labels = body["classes"]
    values = np.strings.encode(labels["values"], "latin-1") if labels["type"] == "bytes" else labels["values"]
    require(_LABEL_TYPES.fullmatch(labels["type"]), "the type of its classes is unknown")
    classes = np.array(values, labels["type"])
    require(classes.ndim == 1 and len(classes) > 1, "it needs a list of two or more classes")
    outputs = 1 if len(classes) == 2 else len(classes)
    features = _decode_features(body)
    coef = _array(body, "coef", outputs, features.terms)
    names, error = body["feature_names"], body["held_out_error"]
    encoder = None if body["columns"] is None else Encoder(tuple(map(_decode_column, body["columns"])))
    require(encoder is None or len(encoder.feature_names) == body["dim"], "its columns give other features")
    width = body["dim"] if encoder is None else len(encoder.columns)
    require(names is None or len(names) == width, "feature_names has the wrong length")
    require(len(body["certificates"]) == outputs, "certificates has the wrong length")
    require(isinstance(body["metadata"], dict), "metadata is not an object")
    solutions = tuple(map(_decode_certificate, body["certificates"]))
    if error is not None:
        error = Estimate(error["value"], error["low"], error["high"], "statistical", error["confidence"])
    return kind(
        _labels=frozen_labels(classes),
        feature_names=None if names is None else tuple(map(str, names)),
        threshold=float(_array(body, "threshold")),
        solution=solutions[0] if outputs == 1 else solutions,
        settings=body["settings"],
        training_error=float(body["training_error"]),
        held_out_error=error,
        metadata=body["metadata"],
        _features=features,
        _coef=coef[0] if outputs == 1 else np.ascontiguousarray(coef.T),
        _encoder=encoder,
        _calibration=None if body["calibration"] is None else _decode_calibration(body["calibration"]),
        _review=None if body["review"] is None else _decode_review(body["review"], width),
    )


def _decode_column(record: Json) -> Column:
    require(record["kind"] in get_args(Kind), "the kind of a column is unknown")
    parts = tuple(as_count(part, "a column's part") for part in record["parts"])
    fills = _array(record, "fills", len(parts) if record["kind"] in ("number", "date") else 0)
    name, form, categories = str(record["name"]), str(record["form"]), tuple(map(str, record["categories"]))
    return Column(
        name, record["kind"], form, categories, parts, tuple(fills.tolist()), bool(record["marks_gaps"])
    )


def _decode_calibration(record: Json) -> Calibration:
    knot, slopes, floor = _array(record, "knot"), _array(record, "slopes", 4), _array(record, "floor")
    require(knot > 0 and slopes.min() > 0 and 0 <= floor < 1, "its calibration does not increase")
    return Calibration(knot, slopes, floor)


def _decode_review(record: Json, width: int) -> Review:
    rows = tuple(as_count(row, "a doubted row") for row in record["doubted_rows"])
    importances, doubts = _array(record, "importances", width), _array(record, "doubts", len(rows))
    return Review(tuple(importances.tolist()), rows, tuple(doubts.tolist()))


def _decode_ramps(record: Json, dim: int) -> Ramps:
    features = tuple(as_count(feature, "a ramp's feature", most=dim - 1) for feature in record["features"])
    start, end = (_array(record, name, len(features)) for name in ("start", "end"))
    require(start != end, "a ramp has no width")
    places = (
        tuple(as_count(n, "a ramp's place", most=len(start) - 1) for n in own) for own in record["products"]
    )
    return Ramps(features, start, end, tuple(places))


def _decode_certificate(record: Json) -> Solution:
    numbers = {name: float(np.array(record[name], float)) for name in _CERTIFICATE_NUMBERS}  # null is NaN
    status, iterations = str(record["status"]), int(record["iterations"])
    return Solution(coef=np.empty(0), dual=np.empty(0), status=status, iterations=iterations, **numbers)


def _decode_features(body: Json) -> Features:
    dim, degree = as_count(body["dim"], "dim", 1), as_count(body["degree"], "degree", most=MAX_DEGREE)
    warp = None
    if body["warp"] is not None:
        knots = _array(body["warp"], "knots", None, dim)
        require(len(knots) > 1 and np.all(knots[1:] >= knots[:-1]), "the knots do not increase")
        warp = Warp(knots, _array(body["warp"], "levels", *knots.shape), "affine" in body["warp"])
    frame = None if body["projection"] is None else _array(body, "projection", None, dim)
    rank = dim if frame is None else len(frame)
    kernel = body["terms"] == "kernel"
    family = HERMITE if kernel else _FAMILIES[body["terms"]]
    basis = Basis(family, _array(body, "center", rank), _array(body, "scale", rank), frame)
    ramps = None if body["ramps"] is None else _decode_ramps(body["ramps"], dim)
    return Features(
        warp, basis, degree, _array(body, "landmarks", None, rank) if kernel else None, ramps=ramps
    )


def _array(record: Json, name: str, *shape: int | None) -> np.ndarray:
    """A finite array of the given shape, in which None is any length."""
    array = np.array(record[name], np.float64)
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits, f"{name} has the wrong shape")
    require(np.isfinite(array), f"{name} is not finite")
    return array
