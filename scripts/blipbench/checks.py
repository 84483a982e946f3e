# SPDX-License-Identifier: GPL-2.0-only
"""Checks that a measured run has all its samples, and that two tools' profiles agree."""

import math
from typing import Mapping

from .rows import CheckError

Profile = Mapping[str, int]

STANDARD_ERRORS = 4


def check_count(what: str, count: int, fewest: float, most: float) -> None:
    if not fewest <= count <= most:
        raise CheckError(f"{what} has {count} samples where {fewest:.0f} to {most:.0f} were due")


def check_agreement(what: str, ours: Profile, theirs: Profile, drift: float = 0) -> None:
    """Each name's share may differ by sampling error, and by the drift between two runs."""
    our_total, their_total = sum(ours.values()), sum(theirs.values())
    for name in {*ours, *theirs}:
        our_share, their_share = ours.get(name, 0) / our_total, theirs.get(name, 0) / their_total
        share = (our_share + their_share) / 2
        error = math.sqrt(share * (1 - share) * (1 / our_total + 1 / their_total))
        if abs(our_share - their_share) > STANDARD_ERRORS * error + drift:
            raise CheckError(f"{what}: blip gives {name} {our_share:.1%} of the samples and "
                             f"its peer {their_share:.1%}")
