// SPDX-License-Identifier: GPL-2.0-only
/* `blip info` as JSON. */
#include "output/json/summary.h"
#include "output/text/human.h"
#include "output/writers.h"

/* What merged captures may or may not have in common. */
static json_t *facts_json(const struct capture_summary *capture)
{
	json_t *object = json_object();

	json_set_text(object, "target", capture->setup.target);
	json_set_text(object, "command_line", capture->setup.command_line);
	json_set_text(object, "call_graph", call_graph_names(capture->setup.call_graph)->key);
	json_set_count(object, "stack_size", capture->setup.stack_size);
	json_set_count(object, "start_ns", capture->capture_events.start_ns);
	json_set_count(object, "start_unix_ns", capture->setup.start_unix_ns);
	json_set_text(object, "end_reason", end_reason_names(capture->end.reason)->key);
	json_set_flag(object, "wrapped", capture->state.wrapped);
	json_set_text(object, "host", capture->machine.host_name);
	json_set_text(object, "architecture", architecture_name(capture->machine.elf_machine));
	json_set_text(object, "kernel", capture->machine.kernel_release);
	json_set_text(object, "cpu_model", capture->machine.cpu_model);
	json_set_count(object, "cpus", capture->machine.cpu_count);
	json_set_text(object, "blip_version", capture->machine.blip_version);
	json_set_count(object, "format_version", capture->state.version);
	return object;
}

/* What adds up over merged captures. */
static json_t *counts_json(const struct capture_summary *capture)
{
	json_t *object = json_object();

	json_set_count(object, "size", capture->state.file_size);
	json_set_count(object, "runs", capture->capture_events.runs);
	json_set_count(object, "damaged_blocks", capture->state.damaged_blocks);
	json_set_count(object, "damaged_samples", capture->state.damaged_samples);
	json_set_count(object, "paused_samples", capture->state.paused_samples);
	json_set_count(object, "pruned_stacks", capture->pruned_stacks);
	json_set_count(object, "mark_count", capture->capture_events.mark_count);
	json_set_count(object, "pause_count", capture->capture_events.pause_count);
	return object;
}

static void capture_merge(json_t *root, json_t *facts, json_t *counts)
{
	const char *key;
	json_t *value;

	json_object_update_missing(root, facts);
	json_object_foreach(facts, key, value)
		if (!json_equal(value, json_object_get(root, key)))
			json_set_text(root, key, NULL);
	json_object_foreach(counts, key, value)
		json_set_count(root, key,
			       (u64)json_integer_value(json_object_get(root, key)) +
				       (u64)json_integer_value(value));
}

static void capture_add(json_t *root, json_t *captures, const struct capture_summary *capture)
{
	json_auto_t *facts = facts_json(capture);
	json_auto_t *counts = counts_json(capture);
	json_t *object = json_add_object(captures);

	json_set_text(object, "path", capture->path);
	json_set_text(object, "source", capture->setup.source);
	json_set_count(object, "samples", capture->samples);
	json_set_count(object, "lost", capture->lost);
	json_set_count(object, "throttled", capture->throttled);
	json_set_count(object, "duration_ns", capture_duration_ns(capture));
	json_set_flag(object, "complete", capture_is_complete(capture));
	json_object_update(object, facts);
	json_object_update(object, counts);
	capture_merge(root, facts, counts);
}

static void marks_add(json_t *marks, const struct capture_events *capture_events, u32 capture)
{
	array_for_each(struct mark, mark, capture_events->marks) {
		json_t *object = json_add_object(marks);

		json_set_count(object, "capture", capture);
		json_set_count(object, "time_ns", mark->time_ns);
		json_set_text(object, "name", mark->name);
	}
}

static void pauses_add(json_t *pauses, const struct capture_events *capture_events, u32 capture)
{
	array_for_each(struct pause_span, pause, capture_events->pauses) {
		json_t *object = json_add_object(pauses);

		json_set_count(object, "capture", capture);
		json_set_count(object, "from_ns", pause->from_ns);
		json_set_count(object, "until_ns", pause->until_ns);
		json_set_count_if(object, "pid", pause->pid, pause->pid);
	}
}

static void lists_set(json_t *root, const struct dataset *data)
{
	const struct summary *summary = &data->summary;
	json_t *events = json_set_array(root, "events");
	json_t *marks = json_set_array(root, "marks");
	json_t *pauses = json_set_array(root, "pauses");
	json_t *notes = json_set_array(root, "notes");

	array_for_each(struct event_summary, event, summary->events)
		event_json_add(events, data, event);
	for (u32 i = 0; i < summary->captures->len; i++) {
		const struct capture_summary *capture = summary_capture(summary, i);

		marks_add(marks, &capture->capture_events, i);
		pauses_add(pauses, &capture->capture_events, i);
		json_add_texts(notes, capture->notes);
	}
	losses_json_set(root, summary);
}

void info_write_json(const struct printer *out, const struct dataset *data)
{
	json_auto_t *root = json_object();
	json_t *captures = json_array();

	summary_json_set(root, &data->summary);
	switches_json_set(root, &data->summary);
	pointers_for_each(struct capture_summary, capture, data->summary.captures)
		capture_add(root, captures, capture);
	lists_set(root, data);
	json_object_set_new(root, "captures", captures);
	json_print_document(out->file, root);
}
