// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define FIRST_TIME_NAMESPACE_INODE 0xeffffffaU
#define OFFSET_KEY "monotonic"

static s64 offset_read(void)
{
	g_autofree char *text = NULL;
	struct stat status;
	s64 seconds;
	char *at;

	/* timens_offsets is for our children, so it may be set while we are in no namespace. */
	if (stat("/proc/self/ns/time", &status) || status.st_ino == FIRST_TIME_NAMESPACE_INODE ||
	    !file_read_whole("/proc/self/timens_offsets", &text, NULL) ||
	    !g_str_has_prefix(text, OFFSET_KEY))
		return 0;
	seconds = strtoll(text + strlen(OFFSET_KEY), &at, 10);
	return seconds * (s64)NS_PER_S + strtoll(at, NULL, 10);
}

s64 clock_offset_ns(void)
{
	static gsize is_known;
	static s64 offset_ns;

	if (g_once_init_enter(&is_known)) {
		offset_ns = offset_read();
		g_once_init_leave(&is_known, 1);
	}
	return offset_ns;
}
