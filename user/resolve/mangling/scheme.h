/* SPDX-License-Identifier: GPL-2.0-only */
/* The ways in which compilers other than C++'s and Rust's spell the names of functions. */
#pragma once

#include <string.h>

#include "base/types.h"

/* A longer name is cut, and one that demangles to a longer one stays as it is. */
#define NAME_MAX_LENGTH 65536

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

enum language {
	LANGUAGE_ADA,
	LANGUAGE_COBOL,
	LANGUAGE_CRYSTAL,
	LANGUAGE_D,
	LANGUAGE_FORTRAN,
	LANGUAGE_GO,
	LANGUAGE_HASKELL,
	LANGUAGE_MODULA_2,
	LANGUAGE_NIM,
	LANGUAGE_OBJECTIVE_C,
	LANGUAGE_OCAML,
	LANGUAGE_PASCAL,
	LANGUAGE_COUNT,
};

/*
 * What the binary around a name shows. Many schemes make names that C could have too, as Ada's
 * uv__run, and one binary may hold both languages.
 */
struct name_clues {
	u32 languages; /* a bit for each whose runtime it uses */
	/* Also of data and source files. NULL if the name is known to be of those languages. */
	bool (*has_symbol)(void *context, const char *name);
	void *context;
};

static inline bool clues_show(const struct name_clues *clues, enum language language)
{
	return clues->languages >> language & 1;
}

/* Whether there is a symbol of @prefix, @length bytes of @stem, and @suffix. */
static inline bool clues_have(const struct name_clues *clues, const char *prefix, const char *stem,
			      size_t length, const char *suffix)
{
	g_autofree char *name = g_strdup_printf("%s%.*s%s", prefix, (int)length, stem, suffix);

	return !clues->has_symbol || clues->has_symbol(clues->context, name);
}

/* Steps over @text if @*at starts with it. */
static inline bool text_take(const char **at, const char *text)
{
	bool is_there = g_str_has_prefix(*at, text);

	*at += is_there ? strlen(text) : 0;
	return is_there;
}

/* Where the @characters at the end of @name begin. */
static inline const char *tail_of(const char *name, const char *characters)
{
	const char *at = name + strlen(name);

	while (at > name && strchr(characters, at[-1]))
		at--;
	return at;
}

/* The byte that two hexadecimal digits spell; 0 if they are none. */
static inline char hex_byte(const char *at)
{
	if (!g_ascii_isxdigit(at[0]) || !g_ascii_isxdigit(at[1]))
		return 0;
	return (char)(g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1]));
}

/* Appends the readable name to @out. False if @name is not in that scheme; @out is then spoilt. */
typedef bool name_decoder(const char *name, const struct name_clues *clues, GString *out);

name_decoder ada_decode, cobol_decode, crystal_decode, d_decode, fortran_decode, gccgo_decode,
	haskell_decode, modula_2_decode, nim_decode, objective_c_decode, ocaml_decode,
	pascal_decode;
