// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/address_counts.h"
#include "analyze/annotate/annotation.h"
#include "base/error.h"

#define annotation_note(annotation, ...) \
	g_ptr_array_add((annotation)->notes, g_strdup_printf(__VA_ARGS__))

static int range_compare(const void *a, const void *b)
{
	const struct cost *left = &((const struct code_range *)a)->cost;
	const struct cost *right = &((const struct code_range *)b)->cost;

	return tally_compare(right->self, left->self) ?: tally_compare(right->calls, left->calls);
}

static void ranges_sum(struct annotation *annotation)
{
	array_for_each(struct code_range, range, annotation->code.ranges) {
		code_range_analyze(range, event_is_time(annotation_event(annotation)));
		cost_add(&annotation->cost, &range->cost);
		array_for_each(struct insn, insn, range->insns)
			if (insn->frame_count && !insn->frames->file)
				tally_add(&annotation->lineless, insn->cost.self);
	}
	g_array_sort(annotation->code.ranges, range_compare);
}

static void notes_add(struct annotation *annotation)
{
	const struct code_range *first =
		&g_array_index(annotation->code.ranges, struct code_range, 0);
	const char *module = annotation->code.module.name;
	bool has_unknown = false;

	if (annotation->choice.hotter)
		annotation_note(annotation, "%s is hotter, but has no code to show",
				annotation->choice.hotter);
	if (annotation->code.kernel_note)
		annotation_note(annotation, "%s", annotation->code.kernel_note);
	if (annotation->code.has_only_outline)
		annotation_note(
			annotation,
			"the recorded build of %s is gone but for its names and unwind rules, so these are offsets into the function; name the directory of that build with --debug-dir",
			module);
	else if (annotation->code.module.file_id && !first->has_code)
		annotation_note(
			annotation,
			"the code of %s cannot be shown: it is not for x86 or arm64, or the file is damaged",
			module);
	if (annotation->code.frame.unnamed)
		annotation_note(
			annotation, "this code has no symbol; %s",
			first->has_entry ?
				"call-frame information says where its function begins and ends" :
				"where its function begins is unknown, so it is shown from the sampled address on");
	if (first->has_code && !annotation->excerpts->len && annotation->code.module.is_runtime)
		annotation_note(annotation,
				"its runtime has given no source lines; a jitdump may have them");
	else if (first->has_code && !annotation->excerpts->len)
		annotation_note(
			annotation,
			"%s has no source lines for it; build with -g, install its debug symbols, or use --debug-dir or DEBUGINFOD_URLS",
			module);
	array_for_each(struct code_range, range, annotation->code.ranges)
		array_for_each(struct insn, insn, range->insns)
			has_unknown |= insn->frame_count && (insn->disasm.traits & INSN_IS_UNKNOWN);
	if (has_unknown)
		annotation_note(
			annotation,
			".byte stands for data, or for an instruction that this version of Capstone does not know");
}

static const char *emptiness_explain(const struct dataset *data)
{
	const struct capture_summary *capture = summary_capture(&data->summary, 0);

	if (filter_is_set(data->options.filter))
		return "no samples pass the filters, so there is nothing to annotate";
	if (capture->capture_events.pause_count)
		return "there are no samples to annotate, and the recording was paused; resume it while the program works";
	if (capture->state.is_running)
		return "there are no samples to annotate yet; try again later";
	return "there are no samples to annotate; record for longer or at a higher rate";
}

struct annotation *annotation_new(const struct address_profile *profile,
				  const struct annotation_options *options, GError **error)
{
	const GArray *all_counts = profile->counts;
	struct dataset *data = profile->data;
	g_autoptr(Annotation) annotation = g_new0(struct annotation, 1);
	struct code_request request = { data, all_counts, .vmlinux = options->vmlinux,
					.in_intel_syntax = options->in_intel_syntax };

	annotation->options = *options;
	annotation->data = data;
	annotation->event = dataset_main_event(data);
	annotation->notes = g_ptr_array_new_with_free_func(g_free);
	trust_init(&annotation->trust, data, annotation->event, NEED_SAMPLES);
	if (!all_counts->len) {
		fail(error, "%s", emptiness_explain(data));
		return NULL;
	}
	if (!function_choose(&annotation->choice, data, all_counts, options->function, error))
		return NULL;
	request.frame = annotation->choice.frame;
	if (!function_code_init(&annotation->code, &request, error))
		return NULL;
	ranges_sum(annotation);
	annotation->excerpts = excerpts_new(&annotation->code, options->sources);
	notes_add(annotation);
	return g_steal_pointer(&annotation);
}

void annotation_free(struct annotation *annotation)
{
	trust_deinit(&annotation->trust);
	function_code_deinit(&annotation->code);
	g_clear_pointer(&annotation->choice.other_matches, g_array_unref);
	g_clear_pointer(&annotation->excerpts, g_array_unref);
	g_ptr_array_unref(annotation->notes);
	g_free(annotation);
}
