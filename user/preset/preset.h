/* SPDX-License-Identifier: GPL-2.0-only */
/* Parses and checks a preset: the analysis file of --analysis, with its options and metrics. */
#pragma once

#include "base/types.h"

#define PRESET_MAX_SIZE (64 * KIB)
#define PRESET_MAX_ENTRIES 1000
#define PRESET_BY_MODEL "by model"

/* The sections of an analysis file. Those from PRESET_EVENTS on may name models. */
enum preset_section {
	PRESET_ANALYSIS,
	PRESET_MODELS,
	PRESET_EVENTS,
	PRESET_TERMS,
	PRESET_METRICS,
};

struct preset_entry {
	enum preset_section section;
	GStrv models;	 /* empty if it holds for all */
	char *name;	 /* in [analysis], spelled like the option */
	bool is_percent; /* the key ended in % */
	char *value;
	u32 line;
};

/* An analysis file with valid syntax. metric_plan.h works out what it means on a processor. */
struct preset {
	char *origin; /* for messages */
	GArray *entries;
};

struct preset *preset_parse(const char *origin, const void *bytes, size_t size, GError **error);
void preset_free(struct preset *preset);

typedef struct preset Preset;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Preset, preset_free)

/* The entry of [analysis] with that key; NULL if it is absent or empty. */
const struct preset_entry *preset_setting(const struct preset *preset, const char *name);
/* The words of a list with commas or spaces. */
GStrv preset_words(const char *list);
/* Puts the file and line of @entry before @error. Returns false. */
bool preset_blame(const struct preset *preset, const struct preset_entry *entry, GError **error);
