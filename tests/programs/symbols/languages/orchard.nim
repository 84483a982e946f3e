# SPDX-License-Identifier: GPL-2.0-only
# Spends its time in an operator.
proc `*!`(start: uint64, turns: int): uint64 {.noinline.} =
  result = start
  for turn in 1 .. turns:
    result = result * result + 1

echo 3'u64 *! 50_000_000
