# SPDX-License-Identifier: GPL-2.0-only
"""Writes measured rows as Markdown and as JSON, and updates the tables of a page with them."""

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
    """Replaces each row's line in the table that has it. New rows get a table at the end."""
    text = path.read_text()
    new = []
    for fresh in map(line, rows):
        measure = re.escape(fresh.split("|")[1])
        text, count = re.subn(rf"(?m)^\|{measure}\|.*", lambda _: fresh, text)
        new += [] if count else [fresh]
    path.write_text(text + ("\n".join(["", HEADER, *new, ""]) if new else ""))
