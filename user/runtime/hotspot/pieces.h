/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the stubs that share a blob, and the codelets that make up the interpreter. */
#pragma once

#include "runtime/hotspot/code_blob.h"

/* Such a blob lasts as long as the JVM. */
bool blob_has_pieces(const struct code_blob *blob);
/* The pieces of @blob, or NULL if it is of a kind that has none. */
GArray *blob_pieces_read(struct jvm *jvm, const struct code_blob *blob);
