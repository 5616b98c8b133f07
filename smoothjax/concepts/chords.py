"""Where lines meet planes and spheres, in float64 on the host."""

import numpy as np

Jumps = tuple[np.ndarray, np.ndarray, np.ndarray]  # start, times, jumps: see Concept.jumps


def plane_times(levels: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """When levels + t rates passes 0. One that stands still counts as rising, at an infinite time."""
    with np.errstate(all="ignore"):
        return np.where(rates == 0, np.where(levels >= 0, -np.inf, np.inf), -levels / rates)


def convex_jumps(levels: np.ndarray, rates: np.ndarray) -> Jumps:
    """The jumps of the set where all of levels + t rates[i] are at least 0."""
    times, rising = plane_times(levels, rates), rates >= 0
    return _between(np.where(rising, times, -np.inf).max(axis=1), np.where(rising, np.inf, times).min(axis=1))


def ball_jumps(center: np.ndarray, radius: float, steps: np.ndarray) -> Jumps:
    """The jumps of a ball along the lines t steps[i]."""
    speed = np.maximum(np.hypot.reduce(steps, axis=1, initial=0), np.finfo(float).tiny)
    headings = steps / speed[:, None]
    middle = headings @ center
    miss = np.minimum(np.hypot.reduce(middle[:, None] * headings - center, axis=1, initial=0) / radius, 1)
    half = radius * np.sqrt((1 - miss) * (1 + miss))
    with np.errstate(over="ignore"):
        return _between((middle - half) / speed, (middle + half) / speed)


def _between(enter: np.ndarray, leave: np.ndarray) -> Jumps:
    return -np.ones(len(enter)), np.stack([enter, leave], axis=1), np.outer(enter < leave, [2.0, -2.0])
