// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/quantity.h"
#include "output/text/figure.h"

G_GNUC_PRINTF(1, 2)
static struct figure figure_make(const char *format, ...)
{
	struct figure figure;
	va_list args;

	va_start(args, format);
	g_vsnprintf(figure.text, sizeof(figure.text), format, args);
	va_end(args);
	return figure;
}

struct figure figure_count(u64 count)
{
	struct figure digits = figure_make("%" PRIu64, count), figure = {};
	size_t left = strlen(digits.text), length = 0;

	for (const char *digit = digits.text; *digit; digit++) {
		figure.text[length++] = *digit;
		if (--left && left % 3 == 0)
			figure.text[length++] = ',';
	}
	return figure;
}

struct figure figure_plural(u64 count, const char *noun)
{
	return figure_make("%s %s%s", figure_count(count).text, noun, count == 1 ? "" : "s");
}

struct figure figure_share(double share)
{
	if (share > 0 && share < 0.00005)
		return figure_make("<0.01%%");
	return figure_make("%.2f%%", 100 * share);
}

/* Three digits always, so that a column of them reads evenly. */
static struct figure figure_scaled(u64 number, const char *const *units)
{
	double value = (double)number;

	if (number < 1000)
		return figure_make("%" PRIu64 "%s", number, *units);
	for (; value >= 999.5 && units[1]; units++)
		value /= 1000;
	return figure_make("%.*f%s", (value < 99.95) + (value < 9.995), value, *units);
}

struct figure figure_time(u64 ns)
{
	g_autofree char *text = time_format(ns);

	return figure_make("%s", text);
}

struct figure figure_moment(u64 ns)
{
	return figure_make("%.3f s", (double)ns / 1e9);
}

struct figure figure_size(u64 bytes)
{
	if (bytes < KIB)
		return figure_plural(bytes, "byte");
	if (bytes < MIB)
		return figure_make("%.1f KiB", share_of(bytes, KIB));
	return bytes < GIB ? figure_make("%.1f MiB", share_of(bytes, MIB)) :
			     figure_make("%.1f GiB", share_of(bytes, GIB));
}

struct figure figure_weight(const struct event_summary *event, u64 weight)
{
	static const char *const times[] = { " ns", " us", " ms", " s", NULL };
	static const char *const counts[] = { "", " k", " M", " G", " T", " P", NULL };

	return figure_scaled(weight, event_is_time(event) ? times : counts);
}
