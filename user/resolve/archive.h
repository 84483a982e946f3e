/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/reader.h"

/* Like capture_open(), but @path may also be an archive. What every reading command calls. */
struct capture_reader *archive_open_capture(const char *path, GError **error);
