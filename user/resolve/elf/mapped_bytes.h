/* SPDX-License-Identifier: GPL-2.0-only */
/* Maps the memory that holds the image of a binary. */
#pragma once

#include "base/types.h"

/* The contents of a regular file, mapped. NULL with errno set. */
GBytes *file_map(const char *path);
GBytes *file_map_fd(int fd);
/* Zeros, of which only the pages that are written take memory. NULL if there is no room. */
GBytes *zeros_map(size_t size);
