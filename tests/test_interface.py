"""What is released keeps working: the public signatures and flags are pinned in public_interface.txt.

After adding to the interface, run this file with Python to list it again. A line may grow, never shrink.
"""

import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import typer

import smoothjax as sj
from smoothjax.approximation import approximant, best, curves, degrees, subexponential
from smoothjax.claims.registry import CLAIMS, load_claim
from smoothjax.cli.app import app
from smoothjax.smoothing.optimum import SmoothedOptimum

PINNED = Path(__file__).with_name("public_interface.txt")
RESULTS = [  # returned by public functions, and not exported
    approximant.Approximant,
    best.BestPolynomial,
    curves.ErrorCurve,
    degrees.DegreeBound,
    degrees.Route,
    subexponential.Construction,
    SmoothedOptimum,
]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self" and p.name[0] != "_"]
    return str(inspect.Signature(bare))


def members(kind):
    """What the package's own classes give to this one."""
    own = [vars(base) for base in kind.__mro__ if base.__module__.startswith("smoothjax")]
    names = {name for attributes in own for name in attributes if not name.startswith(("_", "set_"))}
    names |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    for name in sorted(name for name in names - {"static"} if name[0] != "_"):
        member = getattr(kind, name, None)
        yield name + (signature(member) if inspect.isroutine(member) else "")


def interface():
    for name in sorted(sj.__all__):
        public = getattr(sj, name)
        yield name + ("" if public is sj.PrecisionError else signature(public))
        if inspect.isclass(public):
            yield from (f"{name}.{member}" for member in members(public))
    yield from (f"{kind.__name__}.{member}" for kind in RESULTS for member in members(kind))
    for name, command in typer.main.get_command(app).commands.items():
        yield " ".join(["smoothjax", name, *(flag for option in command.params for flag in option.opts)])
    for name in CLAIMS:
        yield " ".join(["smoothjax verify", name, *(f"--{key}" for key in load_claim(name).parameters)])


def test_the_public_interface_is_the_pinned_one():
    assert list(interface()) == PINNED.read_text().splitlines()


def test_importing_changes_no_setting_and_loads_no_plotting_or_scikit_learn():
    script = """
import sys, jax, numpy, smoothjax as sj
flags, options = dict(jax.config.values), numpy.get_printoptions()
for name in set(sj.__all__) - {"SmoothedClassifier"}:
    getattr(sj, name)
assert flags.items() <= jax.config.values.items() and options == numpy.get_printoptions()
assert not {"matplotlib", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in interface()))
