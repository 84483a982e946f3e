// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/error.h"
#include "event/raw.h"
#include "event/selector.h"

enum destination {
	TO_SELECTOR,
	TO_EXTRA,
	TO_PERIOD,
	DESTINATION_COUNT,
};

/* As in /sys/bus/event_source/devices/cpu/format. */
static const struct term {
	const char *name;
	enum destination destination;
	u64 field; /* takes the value's bits, lowest first */
	enum pmu_vendor only;
} terms[] = {
#ifdef __aarch64__
	{ "event", TO_SELECTOR, SELECTOR_ARM_EVENT },
#else
	{ "event", TO_SELECTOR, SELECTOR_EVENT | SELECTOR_AMD_EVENT_HIGH },
	{ "umask", TO_SELECTOR, SELECTOR_UMASK },
	{ "cmask", TO_SELECTOR, SELECTOR_CMASK },
	{ "edge", TO_SELECTOR, SELECTOR_EDGE },
	{ "inv", TO_SELECTOR, SELECTOR_INVERT },
	{ "any", TO_SELECTOR, SELECTOR_ANY_THREAD, PMU_VENDOR_INTEL },
	{ "offcore_rsp", TO_EXTRA, UINT64_MAX, PMU_VENDOR_INTEL },
	{ "ldlat", TO_EXTRA, 0xffff, PMU_VENDOR_INTEL },
	{ "frontend", TO_EXTRA, 0xffffff, PMU_VENDOR_INTEL },
#endif
	{ "period", TO_PERIOD, EVENT_MAX_PERIOD - 1 },
	{},
};

static const struct term *term_find(const char *text)
{
	g_autofree char *key = g_strstrip(g_strndup(text, strcspn(text, "=,:")));

	for (const struct term *term = terms; term->name; term++)
		if (!g_ascii_strcasecmp(key, term->name))
			return term;
	return NULL;
}

bool raw_is_term(const char *text)
{
	return term_find(text);
}

static const char *code_digits(const char *text)
{
	return text + (g_ascii_strncasecmp(text, "r0x", 3) ? 1 : 3);
}

bool raw_is_code(const char *text)
{
	const char *digits = g_ascii_tolower(text[0]) == 'r' ? code_digits(text) : "";

	return *digits && strpbrk(text, "0123456789") &&
	       !digits[strspn(digits, "0123456789abcdefABCDEF")];
}

static void event_fill(struct event *event, const char *text, u64 selector, u64 extra)
{
	g_autofree char *name = g_ascii_strdown(text, -1);

	g_strlcpy(event->name, name, sizeof(event->name));
	event->perf_type = PERF_TYPE_RAW;
	event->in_user = event->in_kernel = true;
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
		event->bits[kind] = (struct event_bits){ selector, extra, .exists = true };
}

bool raw_code_parse(const char *text, struct event *event, GError **error)
{
	guint64 code;

	if (!g_ascii_string_to_unsigned(code_digits(text), 16, 0, UINT64_MAX, &code, NULL))
		return fail_usage(error, "the raw code '%s' has more than 64 bits", text);
#ifndef __aarch64__
	code &= ~SELECTOR_X86_CONTROL;
#endif
	*event = (struct event){};
	event_fill(event, text, code, 0);
	return true;
}

/* Spreads @value over the set bits of @field. False if it does not fit. */
static bool field_deposit(u64 field, u64 value, u64 *bits)
{
	for (*bits = 0; field; field &= field - 1, value >>= 1)
		if (value & 1)
			*bits |= field & -field;
	return !value;
}

static bool term_parse(const struct term *term, const char *text, u64 *bits, GError **error)
{
	const char *equals = strchr(text, '=');
	bool is_flag = !(term->field & (term->field - 1));
	u64 value = 1;

	if (!equals && !is_flag)
		return fail_usage(error, "'%s' needs a value, as in %s=0x01", text, term->name);
	if (equals && !count_parse(equals + 1, &value, error)) {
		g_prefix_error(error, "%s: ", term->name);
		return false;
	}
	if (!field_deposit(term->field, value, bits))
		return fail_usage(error, "the value of '%s' has more than %d bits", text,
				  __builtin_popcountll(term->field));
	return true;
}

static bool fail_unknown_term(const char *text, GError **error)
{
	g_autoptr(GString) known = g_string_new(terms[0].name);

	for (const struct term *term = terms + 1; term->name; term++)
		g_string_append_printf(known, ", %s", term->name);
	return fail_usage(error, "unknown term '%s' in a raw event; choose from: %s", text,
			  known->str);
}

bool raw_terms_parse(const char *text, struct event *event, GError **error)
{
	g_auto(GStrv) parts = g_strsplit_set(text, ",:", -1);
	u64 values[DESTINATION_COUNT] = {};
	bool seen[G_N_ELEMENTS(terms)] = {};

	*event = (struct event){};
	for (char **part = parts; *part; part++) {
		const struct term *term = term_find(*part);
		u64 bits = 0;

		if (!term)
			return fail_unknown_term(*part, error);
		if (seen[term - terms])
			return fail_usage(error, "'%s' gives %s twice", text, term->name);
		if (!term_parse(term, *part, &bits, error))
			return false;
		seen[term - terms] = true;
		values[term->destination] |= bits;
		if (bits && term->only)
			event->vendor = term->only;
	}
	if (!seen[0])
		return fail_usage(error, "the raw event '%s' lacks event=CODE", text);
	if (values[TO_SELECTOR] & SELECTOR_AMD_EVENT_HIGH)
		event->vendor = PMU_VENDOR_AMD;
	event->period = values[TO_PERIOD];
	event_fill(event, text, values[TO_SELECTOR], values[TO_EXTRA]);
	return true;
}
