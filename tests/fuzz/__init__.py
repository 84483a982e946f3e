# SPDX-License-Identifier: GPL-2.0-only
"""Runs the fuzz targets of this folder on their seeds, and under libFuzzer."""
