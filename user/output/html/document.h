/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "output/html/payload.h"

/* The whole page. Nothing from a capture is in it but the encoded payload. */
void document_write(FILE *out, const struct payload *payload);
