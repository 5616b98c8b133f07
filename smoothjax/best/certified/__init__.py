"""For certify=True: ball arithmetic for a density, and exact fractions for finitely many points."""
