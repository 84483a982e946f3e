# SPDX-License-Identifier: GPL-2.0-only
"""unparse.py ROUNDS: turns a module's syntax tree back into text, in deep and varied stacks."""

import ast
import sys

with open(ast.__file__) as source:
    tree = ast.parse(source.read())
for _ in range(int(sys.argv[1])):
    ast.unparse(tree)
