# SPDX-License-Identifier: GPL-2.0-only
"""QEMU guests that run blip and its module: the code behind scripts/vm and the guest tests."""
