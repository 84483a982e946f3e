// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <xxhash.h>

#include "base/linker_name.h"

enum suffix_kind {
	SUFFIX_PIECE,
	SUFFIX_COLD,
	SUFFIX_UNIQUE, /* keeps a static function apart from those of other units */
};

/* Each may be followed by a number. OpenMP's ._omp_fn.N is a region in its own right, and stays. */
static const struct suffix {
	const char *text;
	enum suffix_kind kind;
} suffixes[] = {
	{ ".cold", SUFFIX_COLD },	  { ".part", SUFFIX_PIECE },
	{ ".isra", SUFFIX_PIECE },	  { ".constprop", SUFFIX_PIECE },
	{ ".lto_priv", SUFFIX_UNIQUE },	  { ".llvm", SUFFIX_UNIQUE },
	{ ".localalias", SUFFIX_PIECE },  { ".__uniq", SUFFIX_UNIQUE },
	{ ".specialized", SUFFIX_PIECE }, { ".__part", SUFFIX_PIECE },
};

static bool suffix_take(struct linker_name *name)
{
	size_t end = name->stem_length, digits = end;
	const char *text = name->text;

	while (digits && g_ascii_isdigit(text[digits - 1]))
		digits--;
	if (digits && digits < end && text[digits - 1] == '.')
		end = digits - 1;
	for (const struct suffix *suffix = suffixes; suffix < suffixes + G_N_ELEMENTS(suffixes);
	     suffix++) {
		size_t size = strlen(suffix->text), start = end - size;

		if (end <= size || memcmp(text + start, suffix->text, size) != 0)
			continue;
		if (suffix->kind != SUFFIX_UNIQUE)
			name->piece = XXH3_64bits_withSeed(text + start, name->stem_length - start,
							   name->piece);
		name->is_cold |= suffix->kind == SUFFIX_COLD;
		name->was_static |= suffix->kind == SUFFIX_UNIQUE;
		name->stem_length = start;
		return true;
	}
	return false;
}

struct linker_name linker_name_parse(const char *text)
{
	/* '@' starts a symbol version, except at the start of the name, and in Crystal's names. */
	const char *end = strchrnul(*text == '@' ? text + strspn(text, "@") : text, '@');
	struct linker_name name = { text, (size_t)(end - text) };

	if (*text == '*' || *text == '~')
		return (struct linker_name){ text, strlen(text) };
	if (memchr(text, '.', name.stem_length))
		while (suffix_take(&name))
			continue;
	return name;
}

static bool is_mangled(const char *text)
{
	return text[0] == '_' && text[1] == 'Z';
}

/* The L that C++ puts before the name of a static function, after its namespaces; or NULL. */
static const char *static_mark_find(const struct linker_name *name)
{
	const char *at = name->text, *end = at + name->stem_length;

	if (!is_mangled(at))
		return NULL;
	for (at += 2; *at == 'Z' || *at == 'N' || *at == 'K'; at++)
		continue;
	while (at < end && g_ascii_isdigit(*at)) {
		size_t length = 0;

		for (; at < end && g_ascii_isdigit(*at); at++)
			length = 10 * length + (size_t)(*at - '0');
		at += MIN(length, (size_t)(end - at));
	}
	return at < end && *at == 'L' ? at : NULL;
}

bool linker_name_may_be_static(const struct linker_name *name)
{
	if (g_str_has_prefix(name->text, "_R")) /* Rust's names have the whole path */
		return false;
	return !is_mangled(name->text) || static_mark_find(name) ||
	       strstr(name->text, "12_GLOBAL__N_");
}

u64 linker_name_hash(const struct linker_name *name)
{
	const char *mark = static_mark_find(name);
	g_autoptr(GString) unmarked = NULL;

	if (!mark)
		return XXH3_64bits(name->text, name->stem_length);
	unmarked = g_string_new_len(name->text, (gssize)name->stem_length);
	g_string_erase(unmarked, mark - name->text, 1);
	return XXH3_64bits(unmarked->str, unmarked->len);
}
