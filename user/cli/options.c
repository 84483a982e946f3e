// SPDX-License-Identifier: GPL-2.0-only
#include <float.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/options.h"
#include "output/printer.h"

#define HELP_COLUMN 30
/* getopt_long() returns this plus its index for an option without a letter. */
#define FIRST_LONG_KEY 256

const char *const format_names[] = { [FORMAT_TEXT] = "text",
				     [FORMAT_CSV] = "csv",
				     [FORMAT_JSON] = "json",
				     [FORMAT_HTML] = "html",
				     NULL };
const char *const text_or_json[] = { "text", "json", NULL };

bool option_flag(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	*(bool *)field = true;
	return true;
}

bool option_string(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	if (!*value)
		return fail_usage(error, "%s is empty", spec->value_name);
	*(const char **)field = value;
	return true;
}

bool option_strings(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	GPtrArray **strings = field;
	const char *string = NULL;

	if (!option_string(spec, &string, value, error))
		return false;
	if (!*strings)
		*strings = g_ptr_array_new();
	g_ptr_array_add(*strings, (void *)string);
	return true;
}

static GStrv spec_choices(const struct option_spec *spec)
{
	return spec->choices_make ? spec->choices_make() : g_strdupv((char **)spec->choices);
}

bool option_choice(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	g_auto(GStrv) choices = spec_choices(spec);

	*(int *)field = text_choose(value, (const char *const *)choices, "value", error);
	return *(int *)field >= 0;
}

bool option_format(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	int index = text_choose(value, spec->choices, "value", error);

	if (index >= 0)
		*(enum format *)field =
			text_choose(spec->choices[index], format_names, "format", NULL);
	return index >= 0;
}

bool option_time(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	return time_parse(value, field, error);
}

bool option_count(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	return count_parse(value, field, error);
}

static bool percent_parse(const char *value, double *fraction)
{
	g_autofree char *text = g_strstrip(g_strdup(value));
	char *unit;

	*fraction = g_ascii_strtod(text, &unit) / 100;
	return unit != text && *fraction >= 0 && *fraction <= DBL_MAX &&
	       (!*g_strchug(unit) || g_str_equal(unit, "%"));
}

bool option_percent(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	return (percent_parse(value, field) && *(double *)field <= 1) ||
	       fail_usage(error, "'%s' is not a percentage; write one from 0 to 100, such as 0.5",
			  value);
}

bool option_growth(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	return percent_parse(value, field) ||
	       fail_usage(error, "'%s' is not a percentage; write one from 0 up, such as 10",
			  value);
}

static void spec_print(const struct option_spec *spec)
{
	int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
	g_auto(GStrv) lines = g_strsplit(spec->help, "\n", 0);

	width += printf("--%s %s", spec->name, spec->value_name ?: "");
	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	for (char **line = lines; *line; line++, width = 0)
		printf("%*s%s\n", HELP_COLUMN - width, "", *line);
}

static void indented_print(const char *title, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

	printf("%s:\n", title);
	for (char **line = lines; *line; line++)
		if (**line)
			printf("  %s\n", *line);
}

static void help_print(const struct usage *usage, const struct option_group *groups)
{
	indented_print("Usage", usage->synopsis);
	printf("\n%s\n", usage->description);
	for (const struct option_group *group = groups; group->specs; group++) {
		printf("\n%s:\n", group->title);
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			spec_print(spec);
	}
	if (usage->examples) {
		putchar('\n');
		indented_print("Examples", usage->examples);
	}
}

static bool word_names(const char *word, const struct option_spec *spec)
{
	if (g_str_has_prefix(word, "--"))
		return g_str_equal(word + 2, spec->name);
	/* Of several letters, only the last takes the next word, as in -go FILE. */
	return word[0] == '-' && word[1] && word[strlen(word) - 1] == spec->letter;
}

/* An option, with the field that it sets. */
struct binding {
	int key;
	const struct option_spec *spec;
	void *field;
};

/*
 * Prints what may follow @word. The first line is the name of the value that @word takes, and empty
 * if it takes none. Each further line is a choice, or an option with a tab and its help.
 */
static void completion_print(const GArray *bindings, const char *word)
{
	array_for_each(struct binding, binding, bindings) {
		if (binding->spec->value_name && word_names(word, binding->spec)) {
			g_auto(GStrv) choices = spec_choices(binding->spec);

			puts(binding->spec->value_name);
			for (char **choice = choices; choice && *choice; choice++)
				puts(*choice);
			return;
		}
	}
	puts("\n--help\tShow the options, with examples");
	array_for_each(struct binding, binding, bindings) {
		g_autofree char *help = g_strdelimit(g_strdup(binding->spec->help), "\n", ' ');

		printf("--%s\t%s\n", binding->spec->name, help);
	}
}

/* The groups' options in the forms that getopt_long() takes. */
struct parser {
	const char *command;
	GArray *bindings;
	GArray *long_options;
	GString *letters;
};

static void parser_add(struct parser *parser, const struct option_spec *spec, void *settings)
{
	int key = spec->letter ?: FIRST_LONG_KEY + (int)parser->bindings->len;
	struct binding binding = { key, spec, (char *)settings + spec->offset };
	struct option option = { spec->name, spec->value_name ? required_argument : no_argument,
				 .val = key };

	g_array_append_val(parser->bindings, binding);
	g_array_append_val(parser->long_options, option);
	if (spec->letter)
		g_string_append_printf(parser->letters, "%c%s", spec->letter,
				       spec->value_name ? ":" : "");
}

static const struct binding *parser_find(const struct parser *parser, int key)
{
	array_for_each(struct binding, binding, parser->bindings)
		if (binding->key == key)
			return binding;
	return NULL;
}

static bool fail_unknown_name(const struct parser *parser, const char *argument, GError **error)
{
	g_autofree char *name = g_strndup(argument + 2, strcspn(argument + 2, "="));
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	array_for_each(struct binding, binding, parser->bindings) {
		size_t distance = text_distance(name, binding->spec->name);

		if (distance < least) {
			least = distance;
			nearest = binding->spec->name;
		}
	}
	if (nearest && text_is_near(name, least))
		return fail_usage(error, "unknown option '--%s'; did you mean '--%s'?", name,
				  nearest);
	return fail_usage(error, "unknown option '--%s'; see 'blip %s --help'", name,
			  parser->command);
}

/* Explains the ':' or '?' that getopt_long() returned after reading @argument. */
static bool fail_option(const struct parser *parser, const char *argument, GError **error)
{
	const struct binding *binding = parser_find(parser, optopt);

	if (!optopt)
		return fail_unknown_name(parser, argument, error);
	if (!binding)
		return fail_usage(error, "unknown option '-%c'; see 'blip %s --help'", optopt,
				  parser->command);
	if (binding->spec->value_name)
		return fail_usage(error, "--%s needs a value: --%s %s", binding->spec->name,
				  binding->spec->name, binding->spec->value_name);
	return fail_usage(error, "--%s takes no value", binding->spec->name);
}

char **options_parse(char **argv, const struct usage *usage, const struct option_group *groups,
		     GError **error)
{
	static const struct option help = { .name = "help", .val = 'h' };
	g_autoptr(GArray) bindings = g_array_new(FALSE, FALSE, sizeof(struct binding));
	g_autoptr(GArray) long_options = g_array_new(TRUE, FALSE, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new(usage->takes_command ? "+:h" : ":h");
	struct parser parser = { argv[0], bindings, long_options, letters };
	int argc = (int)g_strv_length(argv);

	g_array_append_vals(long_options, &help, 1);
	for (const struct option_group *group = groups; group->specs; group++)
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			parser_add(&parser, spec, group->settings);
	if (argc == 3 && g_str_equal(argv[1], COMPLETION_OPTION)) {
		completion_print(bindings, argv[2]);
		exit(EXIT_SUCCESS);
	}
	optind = 0;
	for (;;) {
		int key = getopt_long(argc, argv, letters->str, (void *)long_options->data, NULL);
		const struct binding *binding = parser_find(&parser, key);

		if (key == -1)
			return argv + optind;
		if (key == 'h') {
			help_print(usage, groups);
			exit(EXIT_SUCCESS);
		}
		if (!binding) {
			fail_option(&parser, argv[optind - 1], error);
			return NULL;
		}
		if (!binding->spec->set(binding->spec, binding->field, optarg, error)) {
			g_prefix_error(error, "--%s: ", binding->spec->name);
			return NULL;
		}
	}
}
