"""Schemathesis at length: no 500, no hang, and no answer outside the OpenAPI document."""

import argparse
import json
from tempfile import TemporaryDirectory

from tests.support.fuzzing import fuzz
from tests.support.service import Service


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100, help="for each route")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, Service(folder) as service:
        phases = "--phases=examples,coverage,fuzzing"
        ended = fuzz(service, phases, f"--max-examples={options.examples}", seed=options.seed)
        for line in service.log.read_text().splitlines():
            if '"traceback"' in line:
                print(json.loads(line)["traceback"])
    raise SystemExit(ended.returncode)


if __name__ == "__main__":
    main()
