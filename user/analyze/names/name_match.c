// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/names/name_match.h"

#include <string.h>

#include "base/text.h"

/* V8's marks of a tier, as in LazyCompile:*fib. */
#define TIER_MARKS "*~^+'"
#define LEAST_PART_LENGTH 3
/* A name that holds the typed one ranks with a typo of so many edits. */
#define PART_DISTANCE 2

/* Whether a function's name may end before @rest: parameters, a tag or a copy's number follow. */
static bool is_stem_end(const char *rest)
{
	return !*rest || strchr("(<[", *rest) || g_str_has_prefix(rest, " [") ||
	       (*rest == '.' && (g_ascii_isdigit(rest[1]) || g_str_has_prefix(rest, "._omp_")));
}

static bool is_stem(const char *typed, const char *name)
{
	return g_str_has_prefix(name, typed) && is_stem_end(name + strlen(typed));
}

/* Where a JIT's log goes on with the source file: "py::fib:/app/f.py", "JS:*fib /app/f.js:1:9". */
static bool is_place(const char *at)
{
	return (*at == ' ' || *at == ':') && (at[1] == '/' || g_str_has_prefix(at + 1, "file:") ||
					      g_str_has_prefix(at + 1, "node:"));
}

static bool is_inner_end(const char *rest)
{
	return is_stem_end(rest) || *rest == ' ' || *rest == ']' ||
	       (*rest == ':' && rest[1] != ':');
}

static bool is_inner_stem(const char *typed, const char *name)
{
	size_t length = strlen(typed);
	int nesting = 0;

	for (const char *at = name; *at && !is_place(at); at++) {
		const char *start = at + 1 + (*at == ':' ? strspn(at + 1, TIER_MARKS) : 0);

		nesting += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
		if (g_str_has_prefix(at, " ["))
			at = strchr(at, ']') ?: at;
		else if (nesting <= 0 && strchr(": ./#", *at) && g_str_has_prefix(start, typed) &&
			 is_inner_end(start + length))
			return true;
	}
	return false;
}

/* Steps over "py::", or over a tag of V8's with its tier. */
static const char *log_prefix_skip(const char *name)
{
	static const char *const tags[] = {
		"py::", "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Builtin:"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
		if (g_str_has_prefix(name, tags[i]))
			return name + strlen(tags[i]) + strspn(name + strlen(tags[i]), TIER_MARKS);
	return name;
}

/* After the bracket that closes the one at @at; or NULL, as for operator<. */
static const char *brackets_skip(const char *at)
{
	int nesting = 0;

	for (; *at; at++) {
		nesting += (strchr("(<[", *at) != NULL) - (strchr(")>]", *at) != NULL);
		if (!nesting)
			return at + 1;
	}
	return NULL;
}

static void dot_put(GString *plain)
{
	if (plain->len && plain->str[plain->len - 1] != '.')
		g_string_append_c(plain, '.');
}

/*
 * The scopes and the name alone, between dots: main.T.run for Go's main.(*T).run, and
 * std.vector.size for std::vector<int>::size() const.
 */
static char *plain_name(const char *name)
{
	GString *plain = g_string_new(NULL);
	const char *at = log_prefix_skip(name), *after;
	bool has_colons = (*at == '-' || *at == '+') && at[1] == '['; /* Objective-C */

	for (at += has_colons ? 2 : 0; *at && !is_place(at) && !g_str_has_prefix(at, " [");) {
		bool is_start = !plain->len || plain->str[plain->len - 1] == '.';

		if (g_str_has_prefix(at, "(*") || (is_start && g_str_has_prefix(at, "$w"))) {
			at += 2; /* Go's receiver; GHC's worker of a function */
		} else if (is_start && *at == '<' && (after = strstr(at, " as "))) {
			at++; /* Rust's <Type as Trait> */
		} else if (g_str_has_prefix(at, " as ") && (after = strstr(at, ">::"))) {
			at = after + 1;
		} else if (strchr("(<[", *at) && (after = brackets_skip(at))) {
			at = after;
			if (*at == ' ')
				break;
		} else if (strchr(".#$/; ", *at) || (*at == ':' && !has_colons)) {
			dot_put(plain);
			at++;
		} else {
			g_string_append_len(plain, at, *at != ')' && *at != ']');
			at++;
		}
	}
	return g_string_free(plain, FALSE);
}

/* The last @count parts of a plain name, or all that it has. */
static const char *last_parts(const char *plain, size_t count)
{
	for (const char *at = plain + strlen(plain); at > plain; at--)
		if (at[-1] == '.' && !--count)
			return at;
	return plain;
}

static size_t parts_count(const char *plain)
{
	size_t count = 1;

	for (; *plain; plain++)
		count += *plain == '.';
	return count;
}

/* Who types parameters or a tag means them. */
static bool is_plainly(const char *typed, const char *name,
		       int (*compare)(const char *, const char *))
{
	g_autofree char *wanted = plain_name(typed), *plain = NULL;

	if (!*wanted || g_str_has_suffix(typed, ")") || strstr(typed, " [") || strchr(typed, '<'))
		return false;
	plain = plain_name(name);
	return !compare(wanted, last_parts(plain, parts_count(wanted)));
}

static bool is_glob(const char *typed, const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);

	return g_pattern_match_simple(typed, valid);
}

bool function_name_matches(enum name_match strictness, const char *typed, const char *name)
{
	switch (strictness) {
	case MATCH_SAME:
		return g_str_equal(typed, name);
	case MATCH_STEM:
		return is_stem(typed, name);
	case MATCH_INNER_STEM:
		return *typed && is_inner_stem(typed, name);
	case MATCH_PLAIN:
		return is_plainly(typed, name, strcmp);
	case MATCH_GLOB:
		return is_glob(typed, name);
	default:
		return !g_ascii_strcasecmp(typed, name) ||
		       is_plainly(typed, name, g_ascii_strcasecmp);
	}
}

/* The typed name is compared with as many parts of @name as it has itself. */
static struct near_name nearness_of(const char *typed, const char *name)
{
	g_autofree char *wanted = plain_name(typed), *plain = plain_name(name);
	size_t distance = MIN(text_distance(typed, name),
			      text_distance(wanted, last_parts(plain, parts_count(wanted))));
	/* The function may be right, and only its scope wrong. */
	size_t by_last = text_distance(last_parts(wanted, 1), last_parts(plain, 1));
	bool is_near = text_is_near(wanted, distance) && distance < strlen(wanted);

	if (!is_near &&
	    (!by_last || (strlen(wanted) >= LEAST_PART_LENGTH && strcasestr(plain, wanted))))
		return (struct near_name){ name, PART_DISTANCE, true };
	return (struct near_name){ name, distance, is_near };
}

static bool is_nearer(struct near_name a, struct near_name b)
{
	if (!b.name || a.is_near != b.is_near)
		return !b.name || a.is_near;
	return a.distance != b.distance ? a.distance < b.distance : strlen(a.name) < strlen(b.name);
}

void nearest_names_offer(struct nearest_names *nearest, const char *name)
{
	struct near_name offered = nearness_of(nearest->typed, name);

	for (size_t i = 0; i < NEAREST_COUNT; i++)
		if (!g_strcmp0(nearest->best[i].name, name))
			return;
	for (size_t i = 0; i < NEAREST_COUNT && offered.name; i++) {
		struct near_name other = nearest->best[i];

		if (is_nearer(offered, other)) {
			nearest->best[i] = offered;
			offered = other;
		}
	}
}

static void names_put(GString *text, const struct near_name *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		g_string_append_printf(text, "%s'%s'",
				       !i	     ? "" :
				       i + 1 < count ? ", " :
						       " or ",
				       names[i].name);
}

char *nearest_names_list(const struct nearest_names *nearest)
{
	const struct near_name *best = nearest->best;
	GString *text = g_string_new(NULL);
	size_t count = 0, tied = 0;

	for (; count < NEAREST_COUNT && best[count].name && best[count].is_near == best->is_near;
	     count++)
		tied += !best->is_near || best[count].distance == best->distance;
	names_put(text, best, tied);
	g_string_append(text, best->is_near ? "?" : "");
	if (tied < count) {
		names_put(g_string_append(text, " Or else "), best + tied, count - tied);
		g_string_append_c(text, '?');
	}
	return g_string_free(text, !count);
}
