// SPDX-License-Identifier: GPL-2.0-only
#include "cli/message.h"
#include "cli/view.h"
#include "output/waits.h"

/* A CSV has no place for them. */
static void caveats_tell(const struct trust *trust, enum format format)
{
	array_for_each(const struct caveat, caveat, trust->caveats)
		if (format == FORMAT_CSV &&
		    (caveat->kind <= CAVEAT_DAMAGED || caveat->kind == CAVEAT_SWITCHES))
			message("%s", caveat->text);
}

bool waits_show(struct scan *scan, const struct view_request *request, GError **error)
{
	static typeof(waits_write_text) *const writers[] = {
		[FORMAT_TEXT] = waits_write_text,
		[FORMAT_CSV] = waits_write_csv,
		[FORMAT_JSON] = waits_write_json,
	};
	g_autoptr(Waits) waits = waits_new(scan, error);

	if (!waits)
		return false;
	caveats_tell(&waits->trust, request->format);
	writers[request->format](&request->page, waits, &request->options);
	return true;
}

bool concurrency_show(struct scan *scan, const struct view_request *request, GError **error)
{
	static typeof(concurrency_write_text) *const writers[] = {
		[FORMAT_TEXT] = concurrency_write_text,
		[FORMAT_CSV] = concurrency_write_csv,
		[FORMAT_JSON] = concurrency_write_json,
	};
	g_autoptr(Concurrency) concurrency = concurrency_new(scan, request->options.by, error);

	if (!concurrency)
		return false;
	caveats_tell(&concurrency->trust, request->format);
	writers[request->format](&request->page, concurrency, &request->options);
	return true;
}
