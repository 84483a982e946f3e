// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/waits.h"
#include "output/html/facts.h"
#include "output/text/human.h"
#include "output/text/summary.h"

static void item_take(void *items, enum style style, const char *label, const char *text)
{
	json_t *item = json_add_object(items);

	json_set_text(item, "label", label);
	json_set_text(item, "text", text);
	json_set_text(item, "level",
		      style == STYLE_RED    ? "grave" :
		      style == STYLE_YELLOW ? "notable" :
					      "");
}

struct printer items_open(json_t *object, const char *key)
{
	return (struct printer){
		.has_unicode = true,
		.take_item = item_take,
		.context = json_set_array(object, key),
	};
}

static json_t *list_add(struct payload *payload, const char *key)
{
	return json_add_object(json_object_get(payload->root, key) ?:
				       json_set_array(payload->root, key));
}

static void capture_print(const struct printer *out, const struct capture_summary *capture)
{
	g_autofree char *machine = machine_describe(&capture->machine);
	g_autoptr(GDateTime) start =
		g_date_time_new_from_unix_utc((s64)(capture->setup.start_unix_ns / NS_PER_S));
	g_autofree char *date = g_date_time_format(start, "%F %T UTC");

	print_item(out, STYLE_PLAIN, "Machine", "%s", machine);
	if (*capture->setup.command_line)
		print_item(out, STYLE_PLAIN, "Command", "%s", capture->setup.command_line);
	if (capture->setup.start_unix_ns)
		print_item(out, STYLE_PLAIN, "Started", "%s", date);
	print_item(out, STYLE_PLAIN, "Ended", "%s", end_reason_names(capture->end.reason)->text);
}

void recording_put(struct payload *payload, const struct dataset *data)
{
	const struct capture_summary *first = summary_capture(&data->summary, 0);
	json_t *object = list_add(payload, "recordings");
	struct printer out = items_open(object, "items");

	json_set_name(object, "target", first->setup.target);
	json_set_count(object, "duration_ns", summary_totals(&data->summary).duration_ns);
	recording_print(&out, data);
	if (data->summary.captures->len == 1)
		capture_print(&out, first);
}

static void trust_put(json_t *object, const struct dataset *data, u32 event, u32 needs)
{
	struct printer out = items_open(object, "trust");
	json_t *flaws = json_set_object(object, "flaws");
	struct trust trust;

	trust_init(&trust, data, event, needs);
	trust_items_print(&out, data, event, &trust);
	for (enum flaw_kind kind = 0; kind < FLAW_COUNT; kind++)
		json_set_real(flaws, flaw_kind_names[kind], trust.flaws[kind].share);
	json_set_flag(object, "has_stacks", dataset_has_stacks(data, event));
	json_set_real(object, "exact_share", trust.exact_share);
	trust_deinit(&trust);
}

static void kinds_put(json_t *object)
{
	json_t *kinds = json_set_array(object, "kinds");

	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		json_array_append_new(kinds, json_text(wait_kind_titles[kind]));
}

json_t *series_put(struct payload *payload, const struct dataset *data, u32 event, u32 needs)
{
	const struct event_summary *summary = summary_event(&data->summary, event);
	g_autofree char *description = event_describe(summary);
	json_t *object = list_add(payload, "series");

	json_set_name(object, "name", summary->name);
	json_set_name(object, "description", description);
	json_set_flag(object, "is_time", event_is_time(summary));
	json_set_flag(object, "is_hidden", !dataset_selects(data, event));
	if (data->options.wall && (u32)data->event == event)
		kinds_put(object);
	trust_put(object, data, event, needs);
	return object;
}

void waits_series_put(struct payload *payload, const struct dataset *data)
{
	json_t *object = list_add(payload, "series");
	struct printer out = items_open(object, "trust");
	struct trust trust;

	json_set_text(object, "name", "waits");
	json_set_text(object, "description", "waits: time off the CPU, from context switches");
	json_set_flag(object, "is_time", true);
	json_set_flag(object, "has_stacks", true);
	json_set_flag(object, "is_first",
		      !g_strcmp0(summary_capture(&data->summary, 0)->analysis.view, "waits"));
	kinds_put(object);
	print_item(&out, STYLE_PLAIN, "Waits", "timed, not sampled");
	trust_init(&trust, data, dataset_main_event(data), NEED_SAMPLES | NEED_WAITS);
	caveats_print(&out, &trust);
	trust_deinit(&trust);
}
