// SPDX-License-Identifier: GPL-2.0-only
#include "capture/advice.h"

/* Defaults for topics that a capture lacks: only advice that holds however it was recorded. */
static const char *const general_texts[ADVICE_TOPIC_COUNT] = {
	[ADVICE_LARGER_RINGS] = "record with a larger --buffer-size",
	[ADVICE_LARGER_MAPPING_RINGS] = "record with a larger --buffer-size",
	[ADVICE_LOWER_RATE] = "sample less often",
	[ADVICE_FASTER_OUTPUT] = "record to a faster disk",
	[ADVICE_LONGER_STACKS] = "record without a limit on the size of stacks",
	[ADVICE_FRAME_POINTERS] = "build with frame pointers and record with --call-graph fp",
	[ADVICE_FILE_IDENTITY] =
		"if it is an ELF file, leave it readable and unchanged at its path while recording",
	[ADVICE_ONE_PRECISE_EVENT] = "make only one event precise (:p) in a recording",
};

static const enum advice_topic *const loss_topics[] = {
	[LOSS_RING_FULL] = TOPICS(ADVICE_LARGER_RINGS, ADVICE_LOWER_RATE, ADVICE_LESS_STACK),
	[LOSS_DISK_SLOW] = TOPICS(ADVICE_FASTER_OUTPUT, ADVICE_LOWER_RATE, ADVICE_SHORTER_STACKS),
	[LOSS_KERNEL_THROTTLE] = TOPICS(ADVICE_LOWER_RATE, ADVICE_KERNEL_RATE_LIMIT),
	[LOSS_BACKED_OFF] = TOPICS(ADVICE_LOWER_RATE, ADVICE_LESS_STACK, ADVICE_MODULE_COST_LIMIT),
	[LOSS_HARDWARE] = TOPICS(ADVICE_ONE_PRECISE_EVENT),
};

static const char *advice_find(const GArray *advice, enum advice_topic topic)
{
	const char *text = general_texts[topic];

	array_for_each(const struct record_advice, each, advice)
		if (each->topic == topic)
			text = each->text;
	return text;
}

char *advice_join(const GArray *advice, const enum advice_topic *topics)
{
	GString *joined = g_string_new(NULL);

	for (; *topics; topics++) {
		const char *text = advice_find(advice, *topics);

		if (text && *text)
			g_string_append_printf(joined, "%s%s", joined->len ? ", or " : "", text);
	}
	return g_string_free(joined, !joined->len);
}

char *advice_for_loss(const GArray *advice, enum loss_cause cause)
{
	return advice_join(advice, loss_topics[cause]);
}

GStrv metric_obstacles_describe(const GArray *metrics)
{
	g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();

	array_for_each(const struct record_metric, metric, metrics) {
		g_autoptr(GString) line = g_string_new(metric->name);

		if (!metric->obstacle || !*metric->obstacle ||
		    !g_hash_table_add(told, (void *)metric->obstacle))
			continue;
		array_for_each(const struct record_metric, other, metrics)
			if (other > metric && !g_strcmp0(other->obstacle, metric->obstacle))
				g_string_append_printf(line, ", %s", other->name);
		g_string_append_printf(line, ": %s", metric->obstacle);
		g_strv_builder_add(lines, line->str);
	}
	return g_strv_builder_end(lines);
}
