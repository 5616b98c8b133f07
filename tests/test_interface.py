"""The public interface changes only on purpose.

public_interface.txt lists every name, attribute, argument and flag, so that a change shows in review. Run
this file with Python to write it again.
"""

import dataclasses
import inspect
import subprocess
import sys
import typing
from pathlib import Path

import typer

import smoothjax as sj
from smoothjax.cli.app import app
from smoothjax.concepts.real import EmbeddedFunction, PlainFunction
from smoothjax.paper.registry import CLAIMS, claim_parameters

PINNED = Path(__file__).with_name("public_interface.txt")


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


def test_the_public_interface_is_the_pinned_one():
    assert list(interface()) == PINNED.read_text().splitlines()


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
    plain = {kind for kind in own if typing.is_typeddict(kind)} | {
        PlainFunction,
        EmbeddedFunction,
    }  # used as dicts, or called
    assert own - plain - set(public) == set()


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
