"""Count the outcomes in the areas named on the command line, or in all."""

import sys
from collections import Counter

from . import areas, outcome

for area, problems in areas().items():
    if area not in (sys.argv[1:] or [area]):
        continue
    counts = Counter()
    for problem in problems:
        try:
            result, evidence = outcome(problem)
        except Exception as error:
            result, evidence = "error", repr(error)
        counts[result] += 1
        if result != "held":
            print(f"{result} {area} {problem.bits} {problem.name}\n    {evidence[:150]}")
    print(f"{area}: {len(problems)} problems, {dict(counts)}")
