/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a page as one file: the viewer's markup, styles and script, and the payload. */
#pragma once

#include "output/html/payload.h"

/* Text from a capture appears only in the encoded payload. */
void document_write(FILE *out, const struct payload *payload);
