// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>

#include "cli/completion.h"

static bool word_names(const char *word, const struct option_spec *spec)
{
	if (g_str_has_prefix(word, "--"))
		return g_str_equal(word + 2, spec->name);
	/* The last of several letters, as in -go FILE. */
	return word[0] == '-' && word[1] && word[strlen(word) - 1] == spec->letter;
}

static const struct option_spec *spec_awaiting_value(const struct option_group *groups,
						     const char *word)
{
	for (const struct option_group *group = groups; group->specs; group++)
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			if (spec->value_name && word_names(word, spec))
				return spec;
	return NULL;
}

static void options_print(const struct option_group *groups)
{
	puts("--help\tShow the options, with examples");
	for (const struct option_group *group = groups; group->specs; group++) {
		for (const struct option_spec *spec = group->specs; spec->name; spec++) {
			g_autofree char *help = g_strdelimit(g_strdup(spec->help), "\n", ' ');

			printf("--%s\t%s\n", spec->name, help);
		}
	}
}

static void choices_print(const struct option_spec *spec)
{
	g_auto(GStrv) choices =
		spec->choices_make ? spec->choices_make() : g_strdupv((char **)spec->choices);

	for (char **choice = choices; choice && *choice; choice++)
		puts(*choice);
}

void completion_print(const struct option_group *groups, const char *word)
{
	const struct option_spec *spec = spec_awaiting_value(groups, word);

	puts(spec ? spec->value_name : "");
	if (spec)
		choices_print(spec);
	else
		options_print(groups);
}
