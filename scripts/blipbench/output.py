# SPDX-License-Identifier: GPL-2.0-only
"""Rows as a Markdown table and as JSON."""

import json
import re
from pathlib import Path
from typing import Sequence

from .rows import Row, Target

HEADER = "| Measure | blip | Peers | Target | Met |\n|---|---|---|---|---|"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _figure(row: Row, tool: str) -> str:
    spread = f" ±{row.spread(tool):.0%}" if len(row.figures[tool]) > 1 else ""
    return _number(row.median(tool)) + spread


def _target(target: Target) -> str:
    peers = ", ".join(target.peers)
    return f"{target.factor:.2g} × {f'min({peers})' if len(target.peers) > 1 else peers}"


def line(row: Row) -> str:
    ours, *peers = row.figures
    limit = row.limit()
    reasons = "; ".join(_target(target) for target in row.targets if target.peers)
    cells = (f"{row.measure} ({row.unit})", _figure(row, ours),
             "; ".join(f"{peer} {_figure(row, peer)}" for peer in peers),
             "" if limit is None else f"≤ {_number(limit)}" + (f" ({reasons})" if reasons else ""),
             {None: "", True: "yes", False: "**no**"}[row.is_met()])
    return f"| {' | '.join(cells)} |"


def write_json(rows: Sequence[Row], path: Path) -> None:
    path.write_text(json.dumps({"rows": [{
        "measure": row.measure,
        "unit": row.unit,
        "figures": {tool: {"median": row.median(tool), "spread": row.spread(tool),
                           "values": list(values)} for tool, values in row.figures.items()},
        "limit": row.limit(),
        "met": row.is_met(),
    } for row in rows]}, indent=2) + "\n")


def update_page(rows: Sequence[Row], path: Path) -> None:
    """Replaces the lines of these rows in the page's table, and appends those that it lacks."""
    def update(table: "re.Match[str]") -> str:
        old, new = ({text.split("|")[1]: text for text in lines}
                    for lines in (table[1].splitlines(), [line(row) for row in rows]))
        return "\n".join([HEADER, *(new if old.keys() <= new.keys() else old | new).values(), ""])

    path.write_text(re.sub(re.escape(HEADER) + r"\n((?:\|.*\n)*)", update, path.read_text()))
