# SPDX-License-Identifier: GPL-2.0-only
"""python_shares.py SCENE ROUNDS: works 1:3 in light() and heavy(), reached as SCENE says."""

import os
import sys
import time


def light(rounds):
    for _ in range(rounds): sum(range(300))  # noqa: E701


def heavy(rounds):
    for _ in range(rounds): sum(range(300))  # noqa: E701


def work(rounds):
    for _ in range(rounds):
        light(10)
        heavy(30)


def through_c(rounds):
    sorted([rounds], key=work)


def generator(rounds):
    yield work(rounds)


def generators(rounds):
    for _ in generator(rounds):
        pass


async def coroutine(rounds):
    work(rounds)


async def awaiting(rounds):
    await coroutine(rounds)


def coroutines(rounds):
    next(awaiting(rounds).__await__(), None)


def größe_長さ(rounds):
    work(rounds)


def recurse(depth, rounds):
    return recurse(depth - 1, rounds) if depth else work(rounds)


def deep(rounds):
    recurse(899, rounds)


def too_deep(rounds):
    sys.setrecursionlimit(30000)
    recurse(20000, rounds)


def child(rounds):
    pid = os.fork()
    if pid:
        os.waitpid(pid, 0)
    else:
        work(rounds)
        os._exit(0)


def compress(rounds):
    import zlib
    data = os.urandom(100000)
    for _ in range(rounds // 20):
        zlib.compress(data)  # without the GIL


def threads(rounds):
    import threading
    started = [threading.Thread(target=target, args=(rounds,)) for target in (work, compress)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def nap():
    time.sleep(0.01)


def naps(rounds):
    for _ in range(rounds):
        nap()


def reborn(rounds):
    """Each new function takes the addresses of the last, which is of the other kind."""
    for number in range(rounds):
        name, amount = ("light", 40) if number % 2 else ("heavy", 120)
        scope = {}
        exec(compile(f"def {name}_(f): f({amount})", f"{name}.py", "exec"), scope)
        scope.pop(f"{name}_")(globals()[name])


def forever(rounds):
    print("ready", flush=True)
    while True:
        work(rounds)


for scene in sys.argv[1].split(","):
    globals()[scene](int(sys.argv[2]))
