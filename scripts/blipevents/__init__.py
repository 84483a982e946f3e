# SPDX-License-Identifier: GPL-2.0-only
"""Makes blip's tables of x86 events from the vendors' tables in Debian's kernel source."""
