# SPDX-License-Identifier: GPL-2.0-only
"""Runs libFuzzer on each target in turn, and prints how far its coverage came."""

import argparse
import sys

from .campaign import fuzz
from .seeds import SEEDS

parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", help=f"default: {' '.join(SEEDS)}")
parser.add_argument("--seconds", type=int, default=60, help="for each; default: %(default)s")
parser.add_argument("--runs", type=int, help="for each, instead")
args = parser.parse_args()
if unknown := set(args.targets) - set(SEEDS):
    parser.error(f"no target {', '.join(unknown)}; there are {', '.join(SEEDS)}")

has_fault = False
for target in args.targets or SEEDS:
    result = fuzz(target, f"-runs={args.runs}" if args.runs else f"-max_total_time={args.seconds}")
    print(result, flush=True)
    has_fault |= bool(result.fault)
sys.exit(has_fault)
