/* SPDX-License-Identifier: GPL-2.0-only */
/* Includes cmocka for a unit test. */
#pragma once

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* base/error.h has a function of this name. */
#undef fail
