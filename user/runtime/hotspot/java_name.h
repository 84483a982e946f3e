/* SPDX-License-Identifier: GPL-2.0-only */
/* Spells the JVM's names of classes and methods as Java programmers write them. */
#pragma once

#include "base/types.h"

/*
 * "java.util.HashMap.put", for g_free(). @overloads has the descriptors of the class's other
 * methods of that name. The parameters follow only if they are needed to tell it from those.
 */
char *java_method_name(const char *class_name, const char *name, const char *descriptor,
		       const GPtrArray *overloads);

/* "java/util/HashMap.java", for g_free(): where @file lies in a tree of sources. */
char *java_source_path(const char *class_name, const char *file);
