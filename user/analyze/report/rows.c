// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/report/rows.h"

static const char *name_keep(struct report *report, char *name)
{
	const char *kept = g_string_chunk_insert(report->storage, name);

	g_free(name);
	return kept;
}

static const char *line_name(struct report *report, const struct frame *frame)
{
	const char *slash, *file;

	if (!frame->file)
		return frame->function;
	slash = strrchr(frame->file, '/');
	file = slash ? slash + 1 : frame->file;
	return name_keep(report, frame->line ? g_strdup_printf("%s:%u", file, frame->line) :
					       g_strdup_printf("%s:?", file));
}

const char *row_name(struct report *report, u32 key)
{
	const struct dataset *data = report->data;

	switch (report->options.by) {
	case BY_FUNCTION:
		return frame_get(&data->frames, key)->function;
	case BY_LINE:
		return line_name(report, frame_get(&data->frames, key));
	case BY_MODULE:
		return module_get(&data->frames, key)->name;
	default:
		return label_value_name(data, row_kind_labels[report->options.by], key) ?:
			       name_keep(report, g_strdup_printf("%u", key));
	}
}

int row_compare_names(const struct row *a, const struct row *b)
{
	return strverscmp(a->name, b->name) ?: COMPARE(a->key, b->key);
}

void row_clear(void *row)
{
	g_free(((struct row *)row)->events);
	g_free(((struct row *)row)->spread);
}
