"""Time everything, and print the tables of docs/speed.md.

Usage: run.py [TABLE[:ROW,ROW...]]..., where rows count from 0. By default, every table.
"""

import sys
import warnings

import analyses
import commands
import estimators
import readers
from jobs import summary, time_jobs, time_pairs

JOBS = {
    "estimators": estimators.textbook,
    "analyses": analyses.jobs,
    "readers": readers.jobs,
    "commands": commands.jobs,
    "networks": estimators.networks,
}
PAIRS = {
    "defaults": estimators.defaults,
    "censoring": estimators.censoring,
    "growth": estimators.growth,
}


def main(asked):
    warnings.simplefilter("ignore")
    verdicts = []
    for name, _, rows in (each.partition(":") for each in asked or [*JOBS, *PAIRS]):
        makers = enumerate((JOBS | PAIRS)[name]())
        made = (make() for at, make in makers if not rows or str(at) in rows.split(","))
        if name in JOBS:
            verdicts += time_jobs(name, made)
        else:
            time_pairs(name, made)
    if verdicts:
        print(f"\n{summary(verdicts)}")


if __name__ == "__main__":
    main(sys.argv[1:])
