// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/shortage.h"
#include "linux/tracepoint.h"

static int format_read(const char *event, char **format)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	int errnum = mounts ? ENOENT : errno;

	shortage_note(errnum);
	for (const struct mntent *mount; mounts && errnum && (mount = getmntent(mounts));) {
		g_autofree char *path =
			g_build_filename(mount->mnt_dir, "events", event, "format", NULL);

		if (g_str_equal(mount->mnt_type, "tracefs"))
			errnum = file_read_whole(path, format, NULL) ? 0 : errno;
	}
	if (mounts)
		endmntent(mounts);
	return errnum;
}

int tracepoint_field_find(struct tracepoint_field *field, const char *event, const char *name)
{
	static const char id_key[] = "\nID:";
	g_autofree char *field_key = g_strdup_printf(" %s;\toffset:", name);
	g_autofree char *format = NULL;
	int errnum = format_read(event, &format);
	const char *id_line, *field_line;

	if (errnum)
		return errnum;
	id_line = strstr(format, id_key);
	field_line = strstr(format, field_key);
	if (!id_line || !field_line)
		return ENOENT;
	field->id = strtoull(id_line + strlen(id_key), NULL, 10);
	field->offset = (u32)strtoul(field_line + strlen(field_key), NULL, 10);
	return 0;
}
