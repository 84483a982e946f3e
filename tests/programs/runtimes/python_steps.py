# SPDX-License-Identifier: GPL-2.0-only
"""python_steps.py stop|trace: enters and leaves frames in every way, once that is specialised.

`stop` does so between two SIGSTOPs. `trace` prints what the interpreter itself says its stack is
before each instruction, as JSON.
"""

import os
import signal
import sys


def leaf(x):
    return x + 1


def wide(x, *rest, key=None):
    a = b = c = leaf(x)
    return a + b + c


def outer():
    return middle()


def middle():
    return leaf(0)


def covering(size):
    """Has a frame as large as those two for one of the sizes, and leaves their remains alone."""
    code = middle.__code__
    return type(leaf)(code.replace(co_stacksize=code.co_stacksize + size), globals())


def closure(x):
    def inner():
        return leaf(x)
    return inner()


def numbers():
    yield leaf(0)
    yield 1


def delegating():
    yield from numbers()


def catching():
    try:
        yield
    except KeyError:
        yield leaf(0)


def passing():
    yield from catching()


async def awaited():
    return leaf(0)


async def awaiting():
    return await awaited()


def failing():
    raise KeyError


class Thing:
    def __init__(self):
        self.x = leaf(0)

    @property
    def value(self):
        return leaf(1)

    def __getitem__(self, index):
        return index

    def __del__(self):
        leaf(2)


def größe(x):
    return 長さ(x)


def 長さ(x):
    return x


def 𠀀(x):
    return x


def reborn(number):
    """A code object like the last, and mostly at its addresses, with another name and file."""
    code = leaf.__code__.replace(co_name="born%d" % number, co_filename="file%d" % number,
                                 **{"co_qualname": "born%d" % number} if HAS_QUALNAMES else {})
    type(leaf)(code, {})(0)


def scene():
    leaf(0)
    wide(0, 1, key=2)
    closure(0)
    for cover in COVERS:
        outer()
        cover()
    sorted((1, 2), key=leaf)
    # Calls from C at one depth find each other's remains on the stack.
    for each in map(leaf, (1,)), numbers(), map(wide, (1,)), numbers(), map(größe, (1,)):
        list(each)
    # In one line, since 3.12 leaves a loop by way of its last one.
    for _ in delegating(): pass  # noqa: E701
    thrown = passing()
    next(thrown)
    thrown.throw(KeyError())
    next(thrown, None)
    try:
        awaiting().send(None)
    except StopIteration:
        pass
    try:
        failing()
    except KeyError:
        𠀀(0)
    Thing().value
    Thing()[0]
    for number in range(3):
        reborn(number)


def stack_of(frame):
    stack = []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename,
                      frame.f_lineno or 0])
        frame = frame.f_back
    return stack


def trace(frame, event, argument):
    frame.f_trace_opcodes = True
    stacks.append(stack_of(frame))
    if event == "return":
        stacks.append(stack_of(frame.f_back))
    return trace


def main(is_traced):
    pid = os.getpid()
    for _ in range(100):
        scene()
    sys._getframe().f_trace_opcodes = is_traced
    sys.settrace(trace) if is_traced else os.kill(pid, signal.SIGSTOP)
    scene()
    sys.settrace(None) if is_traced else os.kill(pid, signal.SIGSTOP)


HAS_QUALNAMES = sys.version_info >= (3, 11)
COVERS = [covering(size) for size in range(10, 14)]
stacks = []
main(sys.argv[1] == "trace")
print(__import__("json").dumps(stacks))
