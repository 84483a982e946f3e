// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "output/export/hide_arguments.h"

#define SHORTENED "..."

/* The options of `perf record`. A long one may also have its value after an equals sign. */
#define PERF_FLAGS "abBdginNPqRsTvW"
#define PERF_WITH_JOINED_VALUE "ISz"
#define PERF_WITH_VALUE "cCDeFGjkmoprtu"
static const char *const perf_long_with_value[] = {
	"--branch-filter", "--call-graph", "--cgroup",	 "--clockid", "--count",    "--cpu",
	"--delay",	   "--event",	   "--filter",	 "--freq",    "--max-size", "--mmap-pages",
	"--output",	   "--pid",	   "--realtime", "--tid",     "--uid",	    NULL,
};

/* The length of the first word of a line that is quoted as for a shell, and may be cut off. */
static size_t word_length(const char *line)
{
	bool is_quoted = false;
	const char *at = line;

	for (; *at && (is_quoted || *at != ' '); at++) {
		if (*at == '\'')
			is_quoted = !is_quoted;
		else if (*at == '\\' && !is_quoted && at[1])
			at++;
	}
	return (size_t)(at - line);
}

static const char *word_after(const char *line)
{
	line += word_length(line);
	return line + (*line == ' ');
}

enum follower {
	FOLLOWS_OTHER,
	FOLLOWS_VALUE,
	FOLLOWS_EITHER,
};

/* Whether the word after @option of perf is that option's value. */
static enum follower perf_follower(const char *option)
{
	const char *letter = option + 1 + strspn(option + 1, PERF_FLAGS);

	if (option[1] == '-' && strchr(option, '='))
		return FOLLOWS_OTHER;
	if (option[1] == '-')
		return g_strv_contains(perf_long_with_value, option) ? FOLLOWS_VALUE :
								       FOLLOWS_EITHER;
	if (!*letter || strchr(PERF_WITH_JOINED_VALUE, *letter))
		return FOLLOWS_OTHER;
	if (!strchr(PERF_WITH_VALUE, *letter))
		return FOLLOWS_EITHER;
	return letter[1] ? FOLLOWS_OTHER : FOLLOWS_VALUE;
}

/* The command that perf ran, within perf's @line. Empty if in doubt, lest an argument be shown. */
static const char *perf_command(const char *line)
{
	const char *at = word_after(line);

	/* In a perf.data that blip has exported, the line is the program alone. */
	if (!*at)
		return strchr(line, ' ') ? "" : line;
	if (!g_str_has_prefix(at, "record "))
		return "";
	for (at = word_after(at); *at == '-' || g_str_has_prefix(at, "'-");) {
		g_autofree char *word = g_strndup(at, word_length(at));
		enum follower follower = perf_follower(word + (*word == '\''));

		at = word_after(at);
		if (g_str_equal(word, "--"))
			break;
		if (follower == FOLLOWS_VALUE)
			at = word_after(at);
		else if (follower == FOLLOWS_EITHER && *at != '-')
			return "";
	}
	return at;
}

/* Whether the target is a text like "process 12". A command of that name would end blip's line. */
static bool is_description(const struct record_setup *setup)
{
	g_autofree char *as_command = g_strconcat(" ", setup->target, NULL);

	if (g_str_has_suffix(setup->command_line, as_command))
		return false;
	return g_regex_match_simple("^(the whole system|process(es)?( [0-9]+)+ ?(\\.\\.\\.)?)$",
				    setup->target, G_REGEX_RAW, 0) ||
	       (g_str_has_prefix(setup->target, "cgroup ") &&
		!g_str_has_suffix(setup->command_line, SHORTENED));
}

void command_lines_hide(struct summary *summary)
{
	pointers_for_each(struct capture_summary, capture, summary->captures) {
		struct record_setup *setup = &capture->setup;
		bool is_perf = g_str_equal(setup->source, SOURCE_PERF_DATA);
		const char *command = is_perf		    ? perf_command(setup->command_line) :
				      is_description(setup) ? "" :
							      setup->target;

		setup->command_line = g_string_chunk_insert_len(summary->storage, command,
								(gssize)word_length(command));
		if (*command)
			setup->target = setup->command_line;
		else if (is_perf)
			setup->target = TARGET_OF_PERF;
	}
}
