/* SPDX-License-Identifier: GPL-2.0-only */
/* A stdio stream that compresses what is written to it. */
#pragma once

#include <stdio.h>

/* Closing the stream ends the compressed data, and leaves @out open. */
FILE *gzip_open(FILE *out);
