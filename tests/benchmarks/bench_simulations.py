"""Each simulation, small and ten times as large, in a process of its own. They have no peer."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys, hepnb, timing
name, n = sys.argv[1], int(sys.argv[2])
hepnb.simulate(name, 50)
small, large = (timing.timed(lambda: hepnb.simulate(name, k * n))[1] for k in (1, 10))
print(f"{name} | {n:,} | {small:.2g} s | {large:.2g} s | {timing.peak_gb():.2f} GB")
"""
SIZES = {"deap": 10_000, "showers": 20_000, "rich": 50_000, "alice": 250_000, "cbm": 400}

for name, n in SIZES.items():
    subprocess.run(
        [sys.executable, "-c", SCRIPT, name, str(n)], check=True, cwd=Path(__file__).parent
    )
