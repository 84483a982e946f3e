# SPDX-License-Identifier: GPL-2.0-only
"""Takes from a printed remedy what a user would type."""

import re

OPTION = (r"(?:--[a-z-]+|-[A-Za-z]) "
          r"(?:\d+[A-Za-z]*|fp|driverless|(?:dwarf|raw|unwind),\d+K?|[\w-]+:u)\b")


def alternatives(remedy):
    """The pieces between ", or ", outside parentheses."""
    return re.split(r", or (?![^(]*\))", remedy)


def options(text):
    """The options that come with a value, as arguments."""
    return " ".join(re.findall(OPTION, re.sub(r"\(.*\)|`.*`", "", text))).split()


def alternative_with(remedy, words):
    found, = (each for each in alternatives(remedy) if words in each)
    return found


def command(text):
    """The one in backquotes."""
    found, = re.findall(r"`([^`]+)`", text)
    return found


def flaw(machine, kind, *args, **keywords):
    return machine.report(*args, **keywords)["trust"][kind]


def caveat(machine, kind, *args, **keywords):
    """The texts of that kind, as one."""
    return "\n".join(each["text"] for each in machine.report(*args, **keywords)["trust"]["caveats"]
                     if each["kind"] == kind)
