/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

#define RECIPE_MAX_ENTRIES 1000
#define RECIPE_BY_MODEL "by model"

/* The sections of an analysis file. Those from RECIPE_EVENTS on may name models. */
enum recipe_section {
	RECIPE_ANALYSIS,
	RECIPE_MODELS,
	RECIPE_EVENTS,
	RECIPE_TERMS,
	RECIPE_METRICS,
};

struct recipe_entry {
	enum recipe_section section;
	GStrv models;	 /* empty if it holds for all */
	char *name;	 /* in [analysis], spelled like the option */
	bool is_percent; /* the key ended in % */
	char *value;
	u32 line;
};

/* An analysis file whose form is right. What it means here is for plan.h to find. */
struct recipe {
	char *origin; /* for messages */
	GArray *entries;
};

struct recipe *recipe_parse(const char *origin, const void *bytes, size_t size, GError **error);
void recipe_free(struct recipe *recipe);

typedef struct recipe Recipe;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipe, recipe_free)

/* The key of [analysis], or NULL. */
const struct recipe_entry *recipe_setting(const struct recipe *recipe, const char *name);
/* The words of a list with commas or spaces. */
GStrv recipe_words(const char *list);
/* Puts the entry's place before @error. Returns false. */
bool recipe_blame(const struct recipe *recipe, const struct recipe_entry *entry, GError **error);
