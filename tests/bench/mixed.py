# SPDX-License-Identifier: GPL-2.0-only
"""mixed.py ROUNDS: work for CPython in json, re, zlib and recursion."""

import json
import random
import re
import sys
import zlib


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def tree(generator, depth):
    if not depth:
        return [generator.random(), f"user{generator.randrange(10**6)}@example.org"]
    return {f"key{i}": tree(generator, depth - 1) for i in range(5)}


def main():
    generator = random.Random(1)
    for _ in range(int(sys.argv[1])):
        text = json.dumps(tree(generator, 5))
        json.loads(text)
        re.findall(r"(\w+)@(\w+)\.org", text)
        zlib.decompress(zlib.compress(text.encode()))
        fibonacci(24)


main()
