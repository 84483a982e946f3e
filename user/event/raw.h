/* SPDX-License-Identifier: GPL-2.0-only */
/* Parses events that are given by their codes: r01c2, or terms such as event=0xc2,umask=1. */
#pragma once

#include "event/event.h"

/* Whether @text is an r and a hexadecimal number with a digit in it, unlike "ref". */
bool raw_is_code(const char *text);
/* Whether @text starts with a term. */
bool raw_is_term(const char *text);

bool raw_code_parse(const char *text, struct event *event, GError **error);
/* Terms are separated by commas or colons. */
bool raw_terms_parse(const char *text, struct event *event, GError **error);
