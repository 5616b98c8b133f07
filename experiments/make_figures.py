"""Remake every picture in figures/, seeded: python experiments/make_figures.py [NAME ...]."""

import argparse
import time
from pathlib import Path

import figures_approximation as approximation
import figures_exponents as exponents
import figures_learning as learning
import jax
from cycler import cycler
from matplotlib import pyplot

from smoothjax.plots.style import COLOURS

FIGURES = {
    "degree-error": approximation.degree_error,
    "lemma14": approximation.lemma14,
    "lemma12": approximation.lemma12,
    "proposals": approximation.proposals,
    "tails": approximation.tails,
    "degree-sigma": approximation.degree_sigma,
    "sign-tails": exponents.sign_tails,
    "gaussian-degrees": exponents.gaussian_degrees,
    "appendix": exponents.appendix,
    "error-grid": approximation.error_grid,
    "learning-curves": learning.learning_curves,
    "boundaries": learning.boundaries,
    "sample-weights": learning.sample_weights,
}
STYLE = {  # for a column of 3.4 inches
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "axes.prop_cycle": cycler(color=COLOURS),
    "figure.constrained_layout.use": True,
    "savefig.dpi": 200,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(FIGURES)}")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "figures")
    parser.add_argument("--format", default="png", choices=["png", "pdf", "svg"])
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(FIGURES):
        parser.error(f"no figure named {', '.join(sorted(unknown))}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    jax.config.update("jax_enable_x64", True)
    for name in arguments.names or FIGURES:
        start, path = time.perf_counter(), arguments.out / f"{name}.{arguments.format}"
        with pyplot.style.context(STYLE):
            FIGURES[name]().savefig(path)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
