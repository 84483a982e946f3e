/* SPDX-License-Identifier: GPL-2.0-only */
/* A stdio stream that compresses what is written to it. */
#pragma once

#include <stdio.h>

/* Closing it ends the data, and leaves @out open. */
FILE *gzip_open(FILE *out);
