/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdio.h>

/* A stream that compresses into @out. Closing it ends the data, and leaves @out open. */
FILE *gzip_open(FILE *out);
