// SPDX-License-Identifier: GPL-2.0-only
/* Writes speedscope's JSON, with a profile in the order of time for each thread and event. */
#include "analyze/tracks.h"
#include "output/export/export.h"
#include "output/json/json.h"
#include "output/text/human.h"

static void frames_print(FILE *out, const struct frames *frames)
{
	fputs("\"shared\": {\"frames\": [", out);
	for (u32 id = 0; id < frames->all->len; id++) {
		const struct frame *frame = frame_get(frames, id);

		fputs(id ? ",\n{\"name\": " : "\n{\"name\": ", out);
		json_print_name(out, frame->function);
		fputs(", \"file\": ", out);
		json_print_name(out, module_get(frames, frame->module)->path);
		fputc('}', out);
	}
	fputs("]},\n", out);
}

/* Joins consecutive samples that have the same stack, since each entry spells its stack out. */
static void samples_join(GArray *samples)
{
	struct track_sample *all = (void *)samples->data;
	u32 count = 0;

	array_for_each(const struct track_sample, sample, samples) {
		if (count && all[count - 1].stack == sample->stack)
			all[count - 1].weight += sample->weight;
		else
			all[count++] = *sample;
	}
	g_array_set_size(samples, count);
}

static void stacks_print(FILE *out, const struct stacks *stacks, const GArray *samples)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(u32));

	for (u32 i = 0; i < samples->len; i++) {
		stacks_read(stacks, g_array_index(samples, struct track_sample, i).stack, frames);
		fputs_unlocked(i ? ",\n[" : "\n[", out);
		for (u32 j = frames->len; j--;)
			json_print_count(out, g_array_index(frames, u32, j), j ? "," : "]");
	}
}

static void profile_print(FILE *out, const struct tracks *tracks, const struct track *track)
{
	const struct dataset *data = tracks->data;
	const struct event_summary *event = summary_event(&data->summary, track->event);
	const struct thread_entry *thread = thread_get(&data->threads, track->thread);
	const struct process_entry *process = process_get(&data->threads, thread->process);
	g_autofree char *host = host_describe(process->host_name);
	g_autofree char *name = g_strdup_printf("%s %u/%u%s: %s", thread->name, process->pid,
						thread->tid, host, event->name);
	const GArray *samples = track->samples;

	samples_join(track->samples);
	fputs("{\"type\": \"sampled\", \"name\": ", out);
	json_print_name(out, name);
	fprintf(out,
		", \"unit\": \"%s\", \"startValue\": 0, \"endValue\": %" PRIu64 ", \"samples\": [",
		event_is_time(event) ? "nanoseconds" : "none", track->tally.weight);
	stacks_print(out, &tracks->stacks, samples);
	fputs("],\n\"weights\": [", out);
	for (u32 i = 0; i < samples->len; i++)
		json_print_count(out, g_array_index(samples, struct track_sample, i).weight,
				 i + 1 < samples->len ? "," : "]}");
}

static void *speedscope_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	return tracks_new(data);
}

static void speedscope_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autoptr(Tracks) tracks = aggregator;
	const struct dataset *data = tracks->data;

	fputs("{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\",\n"
	      "\"exporter\": \"blip@" BLIP_VERSION "\", \"name\": ",
	      out);
	json_print_name(out, summary_capture(&data->summary, 0)->setup.target);
	fputs(",\n", out);
	frames_print(out, &data->frames);
	fputs("\"profiles\": [", out);
	for (u32 i = 0; i < tracks->all->len; i++) {
		fputs(i ? ",\n" : "\n", out);
		profile_print(out, tracks, &g_array_index(tracks->all, struct track, i));
	}
	fputs("]}\n", out);
}

const struct exporter speedscope_exporter = { "speedscope", speedscope_begin, speedscope_end };
