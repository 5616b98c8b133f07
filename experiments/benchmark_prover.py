"""CPU seconds of ``prove`` on each benchmark inequality, beside Coq Interval's ``interval`` tactic.

    python experiments/benchmark_prover.py

Our time is the whole call, tracing included, in a process that has proved something else before. Coq's is
the tactic's own, without its start and without ``Qed``, after a first goal. Coq gets the best of several
hints for each row, and we get none. Each figure is the least of a few runs. Coq is skipped if it is absent.
"""

import gc
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from inequalities import Row, logistic_gap, rows
from wedge import print_table

import smoothjax as sj

RUNS = 3
COQ_SECONDS = 1  # for one hint
COQ_HEAD = """Require Import Reals Interval.Tactic. Open Scope R_scope.
Goal forall x, 0 <= x <= 1 -> 0 <= exp x - x. intros. interval with (i_bisect x, i_taylor x). Qed.
"""


def least_seconds(run: Callable[[], Any]) -> tuple[float, float, Any]:
    """The first time, the least time, and the result."""
    times = []
    for _ in range(RUNS):
        gc.collect()  # so that no expression survives from the run before, with its derivatives
        start = time.process_time()
        result = run()
        times.append(time.process_time() - start)
    return times[0], min(times), result


def hints(names: list[str]) -> list[str]:
    every = ", ".join(f"i_bisect {name}" for name in names)
    if len(names) > 1:
        single = [f"i_bisect {x}{method}" for x in names[:2] for method in ("", f", i_autodiff {x}")]
        return [*single, every]
    methods = ["", f", i_autodiff {names[0]}", *(f", i_taylor {names[0]}, i_degree {n}" for n in (3, 5, 10))]
    return [every + method + bits for method in methods for bits in ("", ", i_prec 70")]


def coq_goals(row: Row) -> list[str]:
    """The statement, and for a bound on an absolute value also the form that Coq Interval prefers."""
    premises = "".join(
        f"{Fraction(low)} <= {x} <= {Fraction(high)} -> " for x, (low, high) in row.box.items()
    )
    bound, found, rest = row.coq.rpartition(" - Rabs ")
    claims = [f"0 <= {row.coq}", *([f"Rabs {rest} <= {bound}"] if found and "x" not in bound else [])]
    return [f"Goal forall {' '.join(row.box)}, {premises}{claim}." for claim in claims]


def coq_seconds(row: Row) -> tuple[float, str] | None:
    """The least time over the hints, with that hint; None if none of them proves the row."""
    attempts = [(goal, hint) for goal in coq_goals(row) for hint in hints(list(row.box))]
    times = run_coq(attempts)
    if not times:
        return None
    best = attempts[min(times, key=times.__getitem__)]
    return min(*times.values(), *run_coq([best] * RUNS).values()), best[1]


def run_coq(attempts: list[tuple[str, str]]) -> dict[int, float]:
    """The CPU seconds of each attempt that succeeds, by its position."""
    script = COQ_HEAD + "".join(
        f"{goal} intros. Time try timeout {COQ_SECONDS} solve [interval with ({hint}, i_depth 40)]. "
        'all: match goal with |- _ => idtac "open" end. Abort.\n'
        for goal, hint in attempts
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.v").write_text(script, encoding="utf-8")
        output = subprocess.run(
            ["coqc", "rows.v"], cwd=folder, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    found = re.findall(r"\(([\d.]+)u,([\d.]+)s\) \(successful\)\s*(open)?", output)
    assert len(found) == len(attempts), output
    return {i: float(user) + float(system) for i, (user, system, is_open) in enumerate(found) if not is_open}


def main() -> None:
    sj.prove(lambda x: x, lambda x: x * x + 1, {"x": (0, 1)})
    table, ratios = [], []
    for row in rows():
        first, seconds, report = least_seconds(partial(sj.prove, row.measured, row.bound, row.box))
        (check,) = report.checks
        assert check.verdict == row.verdict, (row.name, check)
        peer = ["cannot state it" if row.verdict == "holds" else "does not refute", ""]
        if row.coq and not shutil.which("coqc"):
            peer = ["absent", ""]
        elif row.coq:
            coq = coq_seconds(row)
            peer = [f"{coq[0]:.3f}", coq[1]] if coq else ["no proof", ""]
            ratios += [(first / coq[0], seconds / coq[0])] if coq else []
        table.append([row.name, check.verdict, check.proof.boxes, f"{first:.3f}", f"{seconds:.3f}", *peer])
    first, seconds, gap = least_seconds(partial(sj.enclose, logistic_gap, {"x": (-10, 10)}))
    table.append(
        [
            "logistic gap, by enclose",
            f"{gap.high:.10f}",
            "",
            f"{first:.3f}",
            f"{seconds:.3f}",
            "cannot state it",
            "",
        ]
    )
    print_table(
        ["inequality", "verdict", "boxes", "first call", "smoothjax", "Coq Interval", "its hint"], table
    )
    if ratios:
        first, least = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
        print(
            f"Our time over Coq's on {len(ratios)} rows, in geometric mean: {least:.2f} "
            f"({first:.2f} on first calls)"
        )


if __name__ == "__main__":
    main()
