"""What is released keeps working.

released_interface.txt lists every name, attribute, argument and flag of the last release, and is never
regenerated: at a release, public_interface.txt is copied over it. public_interface.txt lists today's, so that
a change shows in review; run this file with Python to write it again.
"""

import dataclasses
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import typer

import smoothjax as sj
from smoothjax.claims.registry import CLAIMS, claim_parameters
from smoothjax.cli.app import app

PINNED = Path(__file__).with_name("public_interface.txt")
RELEASED = Path(__file__).with_name("released_interface.txt")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self" and p.name[0] != "_"]
    return str(inspect.Signature(bare))


def members(kind):
    """The fields, properties and methods that the package's own classes give to this one."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("smoothjax")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    for name in sorted(name for name in names if not name.startswith(("_", "set_"))):
        member = getattr(kind, name, None)
        yield name + (signature(member) if inspect.isroutine(member) else "")


def interface():
    for name in sorted(sj.__all__):
        public = getattr(sj, name)
        yield name + ("" if public is sj.PrecisionError else signature(public))
        if inspect.isclass(public):
            yield from (f"{name}.{member}" for member in members(public))
    for name, command in typer.main.get_command(app).commands.items():
        yield " ".join(["smoothjax", name, *(flag for option in command.params for flag in option.opts)])
    for name in CLAIMS:
        yield " ".join(["smoothjax verify", name, *(f"--{key}" for key in claim_parameters(name))])


def promises(line):
    """What a caller may rely on: that the name exists, and each argument's name, place and being optional."""
    if line.startswith("smoothjax "):
        command, *flags = line.split(" --")
        return {(command,), *((command, flag) for flag in flags)}
    name, _, arguments = line.removesuffix(")").partition("(")
    found, by_position = {(name,)}, True
    for place, argument in enumerate(re.findall(r"(?:^|, )(\*{0,2}\w*)(=?)", arguments) if arguments else []):
        word, default = argument
        by_position &= not word.startswith("*")
        found |= {(name, word)} if word != "*" else set()
        found |= {(name, word, "at", place)} if by_position else set()
        found |= {(name, word, "optional")} if default or word.startswith("*") else set()
    return found - {(name, "*", "optional")}


def broken(released, current):
    """The promises that were withdrawn, and the arguments that a released call would now lack."""
    old, new = (set().union(*map(promises, lines)) for lines in (released, current))
    calls = {line.partition("(")[0] for line in released if "(" in line}
    added = {promise for promise in new - old if len(promise) == 2 and promise[0] in calls}
    return (old - new) | {promise for promise in added if (*promise, "optional") not in new}


def test_the_public_interface_is_the_pinned_one():
    assert list(interface()) == PINNED.read_text().splitlines()


def test_nothing_that_was_released_is_gone():
    assert broken(RELEASED.read_text().splitlines(), list(interface())) == set()


@pytest.mark.parametrize(
    ("now", "is_break"),
    [
        (["f(a, b=1, d=2, *, c=None, e=0)", "R.x", "R.y"], False),
        (["f(a, b=1, *, c=0)"], True),
        (["f(a, b=1)", "R.x"], True),
        (["f(a, *, b=1, c=0)", "R.x"], True),
        (["f(a, b, *, c=0)", "R.x"], True),
        (["f(a, b=1, *, c=0, d)", "R.x"], True),
    ],
)
def test_a_removal_is_a_break_and_an_addition_is_not(now, is_break):
    assert bool(broken(["f(a, b=1, *, c=0)", "R.x"], now)) == is_break


def classes_in(hint):
    inner = [kind for argument in typing.get_args(hint) for kind in classes_in(argument)]
    return [hint, *inner] if inspect.isclass(hint) else inner


def test_every_type_that_a_public_function_returns_is_exported():
    public = [getattr(sj, name) for name in sj.__all__]
    hints = [inspect.signature(f).return_annotation for f in public if inspect.isfunction(f)]
    for record in filter(dataclasses.is_dataclass, public):
        hints += [field.type for field in dataclasses.fields(record) if not field.name.startswith("_")]
    own = {kind for hint in hints for kind in classes_in(hint) if kind.__module__.startswith("smoothjax")}
    assert len(own) > 5
    assert own - set(public) == set()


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
