"""Exact certificates on finitely many points, and the lone script that checks their files."""

import ast
import contextlib
import copy
import io
import itertools
import json
import math
import pickle
import runpy
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from unittest import mock

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import linprog

import smoothjax as sj
from smoothjax import check_certificate

CHECKER = Path(check_certificate.__file__)
KINDS = [("sup", None), ("l1", None), ("l2", None), ("l1", "above"), ("l1", "below"), ("sup", "above")]


def either(bits):
    return sj.Symmetric(np.arange(bits + 1) > 0)


def majority(bits):
    return sj.Symmetric(np.sign(np.arange(bits + 1) - bits / 2))


def saved(folder, *arguments, **options):
    sj.best_polynomial(*arguments, certify=True, **options).save_certificate(folder / "saved.json")
    return json.loads((folder / "saved.json").read_text())


def verdict(folder, file):
    """What the checker prints, or the cause with which it exits."""
    (folder / "checked.json").write_text(file if isinstance(file, str) else json.dumps(file))
    printed = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["", str(folder / "checked.json")]),
        mock.patch.object(sys, "set_int_max_str_digits"),
        contextlib.redirect_stdout(printed),
    ):
        try:
            runpy.run_path(str(CHECKER), run_name="__main__")
        except SystemExit as stop:
            return stop.code
    return printed.getvalue().splitlines()[-1]


def least_by_highs(points, weights, values, degree, norm, side):
    """From the plain program in all the monomials."""
    axes = range(points.shape[1])
    monomials = [c for k in range(degree + 1) for c in itertools.combinations_with_replacement(axes, k)]
    terms = np.column_stack([points[:, list(c)].prod(axis=1) for c in monomials])
    if norm == "l2":
        roots = np.sqrt(weights)
        return np.linalg.norm(
            roots * (values - terms @ np.linalg.lstsq(roots[:, None] * terms, roots * values)[0])
        )
    slack, costs = (np.eye(len(values)), weights) if norm == "l1" else (np.ones((len(values), 1)), [1.0])
    rows = np.block([[terms, -slack * (side != "below")], [-terms, -slack * (side != "above")]])
    return linprog(
        np.r_[np.zeros(len(monomials)), costs],
        rows,
        np.r_[values, -values],
        bounds=[(None, None)] * len(monomials) + [(0, None)] * len(costs),
    ).fun


def test_or_on_a_thousand_bits_has_the_approximate_degree_21(tmp_path):
    files = [saved(tmp_path, either(1000), degree, sj.Hypercube(1000), "sup") for degree in (20, 21)]
    assert all(verdict(tmp_path, file).startswith("CONFIRMED") for file in files)
    assert Fraction(files[0]["lower"]) > Fraction(1, 3) > Fraction(files[1]["upper"])
    assert float(Fraction(files[1]["lower"])) == pytest.approx(0.330782, abs=5e-7)


@pytest.mark.parametrize(("bits", "degree", "least"), [(8, 2, Fraction(3, 10)), (16, 3, Fraction(7, 24))])
def test_the_bounds_are_equal_and_rounded_outward(bits, degree, least):
    best = pickle.loads(
        pickle.dumps(sj.best_polynomial(either(bits), degree, sj.Hypercube(bits), "sup", certify=True))
    )
    assert best.certificate.lower == best.certificate.upper == least and best.evidence == "certified"
    assert best.lower_bound < least < best.estimate.high == math.nextafter(best.lower_bound, 1)
    values = [sum(c * j**k for (k,), c in best.certificate.polynomial.items()) for j in range(bits + 1)]
    assert max(abs(value - (j > 0)) for j, value in enumerate(values)) == least


def test_flips_are_worked_out_from_the_rate_as_a_fraction(tmp_path):
    file = saved(tmp_path, sj.bit_flip(majority(101), 0.1), 11, sj.Hypercube(101))
    assert file["problem"]["flip_rate"] == "1/10" and set(file["problem"]["values"]) == {"-1", "1"}
    assert float(Fraction(file["lower"])) == pytest.approx(0.00170962982, abs=1e-11)


@pytest.mark.parametrize(("norm", "side"), KINDS)
@pytest.mark.parametrize("bias", [0.5, 0.3])
def test_the_reduction_of_a_flipped_junta_keeps_the_optimum_of_the_whole_cube(tmp_path, bias, norm, side):
    f, rate = sj.Halfspace([1.0, -1.0, 0.0, 2.0, 1.0], 0.5), 0.2
    corners = np.array(list(itertools.product([-1.0, 1.0], repeat=5)))
    flips = np.where(corners[:, None] == corners, 1 - rate, rate).prod(axis=-1)
    weights = np.where(corners > 0, bias, 1 - bias).prod(axis=1)
    least = least_by_highs(corners, weights, flips @ np.asarray(f(corners)), 2, norm, side)
    file = saved(tmp_path, sj.bit_flip(f, rate), 2, sj.Hypercube(5, bias), norm, side=side)
    assert file["lower"] == file["upper"] and verdict(tmp_path, file).startswith("CONFIRMED")
    assert float(Fraction(file["lower"])) == pytest.approx(least ** (2 if norm == "l2" else 1), rel=1e-7)
    assert sorted(abs(bit) for block in file["problem"]["blocks"] for bit in block) == [1, 2, 4, 5]


@pytest.mark.parametrize(("norm", "side"), KINDS)
def test_weighted_points_with_repeats_and_a_vanishing_polynomial(norm, side):
    rng = np.random.default_rng(0)
    x = rng.integers(-8, 8, (30, 2)) / 4
    points, weights = np.column_stack([x, x[:, 0] * x[:, 1]]), rng.integers(0, 4, 30)

    def f(x):
        return jnp.abs(x[0]) + jnp.sin(3 * x[1])

    best = sj.best_polynomial(f, 2, sj.Empirical(points, weights), norm, side=side, certify=True)
    used = weights > 0
    least = least_by_highs(
        points[used], weights[used] / weights.sum(), np.asarray(f(points[used].T)), 2, norm, side
    )
    assert best.certificate.lower == best.certificate.upper and best.error == pytest.approx(least, rel=1e-7)
    assert {Fraction(w) * int(weights.sum()) % 1 for w in best.certificate.problem["weights"]} == {0}


def test_an_exact_fit_has_both_bounds_at_zero(tmp_path):
    file = saved(tmp_path, either(4), 4, sj.Hypercube(4), "sup")
    assert file["lower"] == file["upper"] == "0" and verdict(tmp_path, file).startswith("CONFIRMED")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, points = tmp_path_factory.mktemp("files"), sj.Empirical([0, 1, 3, 4, 7], [1, 2, 3, 2, 2])
    return {
        "cube": saved(folder, sj.bit_flip(majority(5), 0.1), 2, sj.Hypercube(5, 0.3)),
        "points": saved(folder, lambda x: x[0] ** 3, 1, points, side="above"),
    }


def leaves(tree, path=()):
    if not isinstance(tree, dict | list):
        yield path, tree
        return
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield from leaves(tree[key], (*path, key))


def changed(file, path, value):
    file = inner = copy.deepcopy(file)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value(inner[path[-1]]) if callable(value) else value
    return file


@pytest.mark.parametrize("kind", ["cube", "points"])
def test_a_change_of_any_single_entry_is_rejected(tmp_path, files, kind):
    file, words = files[kind], {"norm": "sup", "side": "below", "symmetrisation": "It is obvious."}
    assert verdict(tmp_path, file).startswith("CONFIRMED")
    for path, old in leaves(file):
        if path[-1] in words:
            new = words[path[-1]]
        else:
            new = str(Fraction(old) + Fraction(1, 10**30)) if isinstance(old, str) else old - 1 or 2
        assert verdict(tmp_path, changed(file, path, new)).startswith("REJECTED"), path


@pytest.mark.parametrize(
    ("kind", "path", "value", "cause"),
    [
        ("cube", ["witness"], [], "different lengths"),
        ("cube", ["witness"], ["0"] * 6, "stated bounds"),
        ("cube", ["witness"], ["1", "-1", "0", "0", "0", "0"], "not orthogonal"),
        ("cube", ["problem", "degree"], 1, "degree is too high"),
        ("cube", ["problem", "degree"], 3, "not orthogonal"),
        ("cube", ["powers", 1], [-1], "bad powers"),
        ("cube", ["powers", 1], [1.0], "bad powers"),
        ("cube", ["numerators"], lambda old: old[1:], "shorter"),
        ("cube", ["denominator"], "0", "wrong side"),
        ("cube", ["problem", "values"], lambda old: old[1:], "one value for each"),
        ("cube", ["problem", "values", 0], -1.0, "must be text"),
        ("cube", ["problem", "values", 0], math.nan, "must be text"),
        ("cube", ["problem", "values", 0], "nan", "Invalid literal"),
        ("cube", ["problem", "bias"], "3/2", "bad bias"),
        ("cube", ["problem", "blocks", 0, 0], -1, "bad bias"),
        ("cube", ["problem", "blocks", 0, 0], 2, "repeated"),
        ("cube", ["problem"], lambda old: old | {"weights": []}, "unknown fields"),
        ("points", ["problem", "weights"], ["-1/10", "2/5", "3/10", "1/5", "1/5"], "positive"),
        ("points", ["problem", "weights"], ["1", "2", "3", "2", "2"], "sum to 1"),
        ("points", ["problem", "points", 1], ["0"], "repeated points"),
        ("points", ["problem", "points", 1], ["1", "0"], "bad or repeated"),
        ("points", ["problem", "points"], lambda old: old[1:], "different lengths"),
        ("points", ["problem", "side"], "below", "wrong side"),
    ],
)
def test_the_cause_of_a_rejection_is_named(tmp_path, files, kind, path, value, cause):
    found = verdict(tmp_path, changed(files[kind], path, value))
    assert found.startswith("REJECTED") and cause in found


@pytest.mark.parametrize(
    ("field", "before"), [('"degree":', '"degree": 5, '), ('"lower":', '"claim": "1", ')]
)
def test_a_file_cannot_say_more_than_is_checked(tmp_path, files, field, before):
    assert "repeated, missing or unknown" in verdict(
        tmp_path, json.dumps(files["cube"]).replace(field, before + field)
    )


def test_a_point_whose_weight_underflows_is_not_left_out():
    with pytest.raises(ValueError, match="underflows"):
        sj.best_polynomial(jnp.abs, 0, sj.Empirical([0.0, 1, 5], [1e200, 1e200, 1e-200]), "sup", certify=True)


def test_the_checker_is_short_and_runs_alone_without_assertions(tmp_path, files):
    source = CHECKER.read_text()
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert len(source.splitlines()) < 100
    assert {getattr(node, "module", node.names[0].name) for node in imports} <= sys.stdlib_module_names
    lone, path = shutil.copy(CHECKER, tmp_path), tmp_path / "file.json"
    for file, code in [(files["cube"], 0), (changed(files["cube"], ["lower"], "1"), 1)]:
        path.write_text(json.dumps(file))
        for start in (["-O", "-I", "-S", lone], ["-m", "smoothjax.check_certificate"]):
            run = subprocess.run([sys.executable, *start, path], capture_output=True, text=True, check=False)
            assert run.returncode == code and (
                "stated bounds" in run.stderr if code else "bias: 3/10" in run.stdout
            )


def test_what_has_no_certificate_says_so(tmp_path):
    with pytest.raises(ValueError, match="only certify=True on finitely many points"):
        sj.best_polynomial(either(4), 2, sj.Hypercube(4)).save_certificate(tmp_path / "none.json")
    with pytest.raises(ValueError, match="points x terms"):
        sj.best_polynomial(jnp.sum, 4, sj.Hypercube(12), certify=True)
