// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decodes the names of D, without their types: _D7orchard4Tree4growMxFiZi. libiberty's decoder
 * cannot be stopped, and a short name keeps it busy for ever. This one reads each character once.
 */
#include "resolve/mangling/scheme.h"

#define MAX_DEPTH 256
#define MAX_NUMBER 1000000

struct parser {
	const char *start;
	const char *end;
	const char *at;
	u32 depth;
};

static bool type_skip(struct parser *parser);
static bool qualified_read(struct parser *parser, GString *out);

static bool one_of(struct parser *parser, const char *characters)
{
	bool is_there = *parser->at && strchr(characters, *parser->at);

	parser->at += is_there;
	return is_there;
}

static bool number_read(struct parser *parser, u64 *number)
{
	const char *first = parser->at;

	for (*number = 0; g_ascii_isdigit(*parser->at); parser->at++)
		*number = MIN(*number * 10 + (u64)(*parser->at - '0'), MAX_NUMBER);
	return parser->at > first;
}

static bool characters_skip(struct parser *parser, u64 count)
{
	if (count > (u64)(parser->end - parser->at))
		return false;
	parser->at += count;
	return true;
}

/* Q and a distance in base 26, whose last digit is a small letter. NULL if there is none. */
static const char *reference_read(struct parser *parser)
{
	const char *mark = parser->at;
	u64 distance = 0;

	if (!one_of(parser, "Q"))
		return NULL;
	while (g_ascii_isupper(*parser->at) && distance < MAX_NUMBER)
		distance = distance * 26 + (u64)(*parser->at++ - 'A');
	if (!g_ascii_islower(*parser->at))
		return NULL;
	distance = distance * 26 + (u64)(*parser->at++ - 'a');
	return distance && distance <= (u64)(mark - parser->start) ? mark - distance : NULL;
}

static bool is_at_template(const struct parser *parser)
{
	return g_str_has_prefix(parser->at, "__T") || g_str_has_prefix(parser->at, "__U");
}

static bool is_at_name(struct parser parser)
{
	const char *target;

	if (g_ascii_isdigit(*parser.at) || is_at_template(&parser))
		return true;
	target = reference_read(&parser);
	return target && g_ascii_isdigit(*target);
}

static void modifiers_skip(struct parser *parser)
{
	while (one_of(parser, "xyO") || text_take(&parser->at, "Ng"))
		continue;
}

/* From after the calling convention to before the type of the result. */
static bool parameters_skip(struct parser *parser)
{
	while (*parser->at == 'N' && parser->at[1] && strchr("abcdefijlm", parser->at[1]))
		parser->at += 2;
	while (!one_of(parser, "XYZ")) {
		while (one_of(parser, "IJKLM") || text_take(&parser->at, "Nk"))
			continue;
		if (!type_skip(parser))
			return false;
	}
	return true;
}

static bool nested_type_skip(struct parser *parser)
{
	u64 count;

	modifiers_skip(parser);
	if (*parser->at == 'Q')
		return reference_read(parser);
	if (one_of(parser, "APD") || text_take(&parser->at, "Nh"))
		return type_skip(parser);
	if (one_of(parser, "G"))
		return number_read(parser, &count) && type_skip(parser);
	if (one_of(parser, "CSET"))
		return qualified_read(parser, NULL);
	if (one_of(parser, "FUWRY"))
		return parameters_skip(parser) && type_skip(parser);
	if (one_of(parser, "H"))
		count = 2;
	else if (!one_of(parser, "B") || !number_read(parser, &count))
		return text_take(&parser->at, "Nn") ||
		       (one_of(parser, "z") ? one_of(parser, "ik") : one_of(parser, LOWER));
	while (count && type_skip(parser))
		count--;
	return !count;
}

static bool type_skip(struct parser *parser)
{
	bool is_read = ++parser->depth < MAX_DEPTH && nested_type_skip(parser);

	parser->depth--;
	return is_read;
}

static bool symbol_read(struct parser *parser, GString *out)
{
	return text_take(&parser->at, "_D") && qualified_read(parser, out) &&
	       (one_of(parser, "Z") || (one_of(parser, "M"), type_skip(parser)));
}

static bool value_skip(struct parser *parser, bool is_map)
{
	u64 count;

	if (one_of(parser, "iN"))
		return number_read(parser, &count);
	if (one_of(parser, "ec")) {
		parser->at += strspn(parser->at, DIGITS "ABCDEFINP");
		return true;
	}
	if (one_of(parser, "awd"))
		return number_read(parser, &count) && one_of(parser, "_") &&
		       characters_skip(parser, 2 * count);
	if (one_of(parser, "f"))
		return symbol_read(parser, NULL);
	if (!one_of(parser, "AS"))
		return one_of(parser, "n");
	if (!number_read(parser, &count) || ++parser->depth >= MAX_DEPTH)
		return false;
	for (count *= is_map ? 2 : 1; count && value_skip(parser, false);)
		count--;
	parser->depth--;
	return !count;
}

static bool argument_skip(struct parser *parser)
{
	u64 count;

	one_of(parser, "H");
	if (one_of(parser, "T"))
		return type_skip(parser);
	if (one_of(parser, "S"))
		return g_str_has_prefix(parser->at, "_D") ? symbol_read(parser, NULL) :
							    qualified_read(parser, NULL);
	if (one_of(parser, "V")) {
		const char *type =
			reference_read(&(struct parser){ parser->start, parser->end, parser->at }) ?:
				parser->at;

		return type_skip(parser) && value_skip(parser, *type == 'H');
	}
	return one_of(parser, "X") && number_read(parser, &count) && characters_skip(parser, count);
}

/* A template and the function that it makes have one name, which is shown once. */
static void identifier_put(const char *text, size_t length, bool follows_template, GString *out)
{
	const char *dot = follows_template ? strrchr(out->str, '.') : NULL;

	if (!length || (dot && strlen(dot + 1) == length && !memcmp(dot + 1, text, length)))
		return;
	g_string_append(out, out->len ? "." : "");
	g_string_append_len(out, text, (gssize)length);
}

static bool identifier_read(struct parser *parser, bool follows_template, GString *out)
{
	struct parser earlier = *parser;
	u64 length = 0;

	if (*parser->at == 'Q') {
		earlier.at = reference_read(parser);
		parser = &earlier;
	}
	if (!parser->at || (!one_of(parser, "0") && !number_read(parser, &length)) ||
	    !characters_skip(parser, length))
		return false;
	if (out)
		identifier_put(parser->at - length, length, follows_template, out);
	return !out || out->len <= NAME_MAX_LENGTH;
}

/* An outer function's parameters are part of the name. M alone marks the next parameter. */
static bool signature_skip(struct parser *parser)
{
	struct parser next = *parser;

	if (one_of(&next, "M"))
		modifiers_skip(&next);
	if (!one_of(&next, "FUWR"))
		return true;
	*parser = next;
	return parameters_skip(parser);
}

static bool qualified_read(struct parser *parser, GString *out)
{
	bool follows_template = false;

	if (++parser->depth >= MAX_DEPTH)
		return false;
	do {
		bool is_template = is_at_template(parser) && characters_skip(parser, strlen("__T"));

		if (!identifier_read(parser, follows_template && !is_template, out))
			return false;
		while (is_template && !one_of(parser, "Z"))
			if (!argument_skip(parser))
				return false;
		if (!signature_skip(parser))
			return false;
		follows_template = is_template;
	} while (is_at_name(*parser));
	parser->depth--;
	return true;
}

bool d_decode(const char *name, const struct name_clues *clues, GString *out)
{
	struct parser parser = { name, name + strlen(name), name };

	if (g_str_equal(name, "_Dmain"))
		return g_string_append(out, "D main");
	/* A thunk adjusts the object's address: gdc's _DTi16_D..., and ldc's _DThn16_... */
	if (text_take(&parser.at, "_DThn") || text_take(&parser.at, "_DTi")) {
		parser.at += strspn(parser.at, DIGITS);
		text_take(&parser.at, g_str_has_prefix(parser.at, "_D") ? "_D" : "_");
		return qualified_read(&parser, out) && g_string_append(out, " (thunk)");
	}
	return g_str_has_prefix(name, "_D") && g_ascii_isdigit(name[2]) &&
	       symbol_read(&parser, out) && !*parser.at && out->len;
}
