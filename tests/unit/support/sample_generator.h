/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes the same samples from the same seed, so that a test's reading side can make them again. */
#pragma once

#include "capture/types/sample.h"

struct generator;

struct generator *generator_new(u32 seed);
void generator_free(struct generator *generator);

typedef struct generator Generator;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Generator, generator_free)

/* Both samples are valid until the next call. */

/* Any values in any field, with a stack of any form. */
const struct sample *sample_generate(struct generator *generator, u32 stack_percent);
/* The next of a program whose @thread_count threads call and return, with a stack of @form. */
const struct sample *program_sample_generate(struct generator *generator, enum stack_form form,
					     u32 thread_count);

/* The name of the first field in which two samples differ, or "". */
const char *sample_difference(const struct sample *a, const struct sample *b);

#define assert_same_sample(a, b) assert_string_equal(sample_difference(a, b), "")
