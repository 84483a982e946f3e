// SPDX-License-Identifier: GPL-2.0-only
/* Reads the files of tables/, which describe their own formats. */
#include <stdlib.h>
#include <string.h>

#include "event/vendor_table.h"

/* Embedded as text, which needs no relocations: a run that does not read it pays nothing. */
#define EMBED(name)                                      \
	extern const char name##_txt[];                  \
	__asm__(".pushsection .rodata\n" #name "_txt:\n" \
		".incbin \"user/event/tables/" #name ".txt\"\n.byte 0\n.popsection")

EMBED(processors);
EMBED(events);
EMBED(rules);

/* The words of the line at *@text, which moves on to the next. NULL at the end. */
static GStrv line_take(const char **text)
{
	const char *end = strchrnul(*text, '\n');
	g_autofree char *line = g_strndup(*text, end - *text);

	*text = end + !!*end;
	return *line ? g_strsplit(line, " ", -1) : NULL;
}

static u64 hex(const char *word)
{
	return strtoull(word, NULL, 16);
}

static bool is_within(u32 value, char **bounds)
{
	return value >= hex(bounds[0]) && value <= hex(bounds[1]);
}

const char *vendor_processor_name(const struct core *core)
{
	const char *vendor = core->vendor == PMU_VENDOR_INTEL ? "Intel" : "AMD";

	if (core->vendor != PMU_VENDOR_INTEL && core->vendor != PMU_VENDOR_AMD)
		return NULL;
	for (const char *text = processors_txt; *text;) {
		g_auto(GStrv) words = line_take(&text);

		if (words && *words[0] != '#' && g_str_equal(words[1], vendor) &&
		    hex(words[2]) == core->family && is_within(core->model, words + 3) &&
		    is_within(core->stepping, words + 5))
			return g_intern_string(words[0]);
	}
	return NULL;
}

/* Calls @add for each line of the sections whose heads have @key. */
static void sections_read(const char *text, const char *key, void (*add)(GArray *, char **),
			  GArray *items)
{
	while ((text = strchr(text, '['))) {
		bool is_head = text[-1] == '\n';
		g_autofree char *head = g_strndup(text + 1, strchr(text, ']') - text - 1);
		g_auto(GStrv) keys = g_strsplit(head, " ", -1);
		GStrv words;

		text = strchr(text, '\n') + 1;
		if (!is_head || !g_strv_contains((const char *const *)keys, key))
			continue;
		while ((words = line_take(&text))) {
			add(items, words);
			g_strfreev(words);
		}
	}
}

static void event_add(GArray *events, char **words)
{
	struct vendor_event event = {
		.name = g_intern_string(words[0]),
		.selector = hex(words[1]),
		.counters = g_str_equal(words[2], "*") ? ANY_COUNTER : (u32)hex(words[2]),
	};

	for (char **word = words + 3; *word; word++) {
		if (g_str_equal(*word, "p"))
			event.is_precise = true;
		else
			event.extra = hex(*word);
	}
	g_array_append_val(events, event);
}

static void rule_add(GArray *rules, char **words)
{
	struct code_rule rule = { hex(words[0]), hex(words[1]), hex(words[2]) };

	if (g_str_equal(words[3], "second-register"))
		rule.limit = LIMIT_SECOND_REGISTER;
	else if (g_str_equal(words[3], "sibling"))
		rule.limit = LIMIT_SIBLING;
	else
		rule.counters = (u32)hex(words[3]);
	g_array_append_val(rules, rule);
}

static int event_compare(const void *a, const void *b)
{
	return strcmp(((const struct vendor_event *)a)->name,
		      ((const struct vendor_event *)b)->name);
}

static struct vendor_table *table_read(const struct core *core)
{
	static const char *const suffixes[CORE_KIND_COUNT] = {
		[CORE_EFFICIENT] = "/efficient",
		[CORE_LOW_POWER] = "/low-power",
	};
	const char *name = vendor_processor_name(core);
	g_autofree char *key = name ? g_strconcat(name, suffixes[core->kind], NULL) : NULL;
	g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct vendor_event));
	struct vendor_table *table;

	if (key)
		sections_read(events_txt, key, event_add, events);
	if (!events->len)
		return NULL;
	g_array_sort(events, event_compare);
	table = g_new(struct vendor_table, 1);
	table->name = name;
	table->events = g_steal_pointer(&events);
	table->rules = g_array_new(FALSE, FALSE, sizeof(struct code_rule));
	sections_read(rules_txt, key, rule_add, table->rules);
	return table;
}

const struct vendor_table *vendor_table_find(const struct core *core)
{
	static GHashTable *tables_by_core;
	static GMutex lock;
	g_autoptr(GMutexLocker) locker = NULL;
	g_autofree char *key = NULL;
	gpointer table;

	key = g_strdup_printf("%d %d %u %u %u", core->vendor, core->kind, core->family, core->model,
			      core->stepping);
	locker = g_mutex_locker_new(&lock);
	tables_by_core = tables_by_core ?: g_hash_table_new(g_str_hash, g_str_equal);
	if (!g_hash_table_lookup_extended(tables_by_core, key, NULL, &table)) {
		table = table_read(core);
		g_hash_table_insert(tables_by_core, g_steal_pointer(&key), table);
	}
	return table;
}

const struct vendor_event *vendor_event_find(const struct vendor_table *table, const char *name)
{
	g_autofree char *dotted = g_strdelimit(g_ascii_strup(name, -1), ":", '.');
	const struct vendor_event wanted = { .name = dotted };

	if (!table)
		return NULL;
	return bsearch(&wanted, table->events->data, table->events->len, sizeof(wanted),
		       event_compare);
}
