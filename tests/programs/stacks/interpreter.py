# SPDX-License-Identifier: GPL-2.0-only
"""Keeps CPython busy in its C modules and in recursion, for the given number of rounds."""

import json
import re
import sys
import zlib


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


for _ in range(int(sys.argv[1])):
    text = json.dumps([{"id": i, "root": i ** 0.5, "tags": [str(i)] * 3} for i in range(5000)])
    sorted(json.loads(text), key=lambda row: -row["root"])
    re.findall(r'"(\w+)": (\d+)', text)
    zlib.decompress(zlib.compress(text.encode()))
    fibonacci(24)
