"""A random-walk Metropolis sampler whose step size is tuned by Gainkeeper.

Kill it, or the service, at any moment and run it again: it ends as an unbroken run would.

    python examples/metropolis.py --start 1e6
"""

import argparse
import json
import math
import random
from pathlib import Path

from gainkeeper import Client

TARGET_ACCEPTANCE = 0.44


def log_density(x):
    return -x * x / 2


def save(path, state):
    # Renaming is atomic, so a kill never leaves half a save.
    path.with_suffix(".partial").write_text(json.dumps(state))
    path.with_suffix(".partial").replace(path)


def main():
    parser = argparse.ArgumentParser(description="Sample a standard normal.")
    parser.add_argument("--name", default="metropolis", help="of the run, and of its save file")
    parser.add_argument("--start", type=float, default=1e6, help="the first step size")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--save-every", type=int, default=5_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    operator = {"id": "walk", "value": options.start, "target_acceptance": TARGET_ACCEPTANCE}
    config = {"schedule": {"gain_exponent": 0.6}, "operators": [operator]}
    path = Path(f"{options.name}.save.json")
    rng = random.Random(options.seed)
    state = {"step": 0, "x": 0.0, "late_accepted": 0, "checkpoint": None}
    if path.exists():
        state = json.loads(path.read_text())
        version, words, spare = state["rng"]
        rng.setstate((version, tuple(words), spare))

    with (
        Client() as client,
        client.open_run(options.name, config, checkpoint=state["checkpoint"]) as run,
    ):
        walk = run.operators["walk"]
        x, late_accepted = state["x"], state["late_accepted"]
        for step in range(state["step"], options.steps):
            if step % options.save_every == 0:
                sampler = {"step": step, "x": x, "late_accepted": late_accepted}
                save(path, sampler | {"rng": rng.getstate(), "checkpoint": run.checkpoint()})
            proposal = x + walk.value * rng.gauss()
            log_alpha = log_density(proposal) - log_density(x)
            accepted = rng.random() < math.exp(min(log_alpha, 0))
            if accepted:
                x = proposal
                late_accepted += step >= options.steps // 2
            walk.record(log_alpha, accepted)

    acceptance = late_accepted / (options.steps - options.steps // 2)
    result = {"x": x, "step_size": walk.value, "late_acceptance": acceptance, "calls": run.calls}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
