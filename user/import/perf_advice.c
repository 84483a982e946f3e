// SPDX-License-Identifier: GPL-2.0-only
/* Says what would improve a perf.data, in the terms of perf's options. */
#include "capture/advice.h"
#include "import/perf_advice.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "perf/stack.h"

#define USUAL_STACK_SIZE (8 * KIB)
#define CHAINS "build with frame pointers and give perf --call-graph fp"

static const char *advise(struct translation *translation, enum advice_topic topic,
			  const char *text)
{
	capture_write(translation->writer,
		      &(struct record){ .type = RECORD_ADVICE, .advice = { topic, text } });
	return text;
}

static bool has_frequency(const struct perf_header *header)
{
	pointers_for_each(const struct perf_event, event, header->events)
		if (event->index >= 0 && event->attr.freq)
			return true;
	return false;
}

void perf_advice_write(struct translation *translation, const struct record_setup *setup)
{
	bool is_raw = setup->call_graph == CALL_GRAPH_RAW;

	advise(translation, ADVICE_LARGER_RINGS, "give perf a larger -m");
	advise(translation, ADVICE_LOWER_RATE,
	       has_frequency(&translation->header) ? "give perf a lower -F" :
						     "give perf a larger -c");
	advise(translation, ADVICE_SHORTER_STACKS,
	       setup->stack_size > USUAL_STACK_SIZE ? "give perf --call-graph dwarf,8192" : "");
	advise(translation, ADVICE_LONGER_STACKS,
	       setup->stack_size < PERF_MAX_STACK_SIZE ? "give perf --call-graph dwarf,65528" :
							 CHAINS);
	advise(translation, ADVICE_SOURCE_STACK_LIMIT,
	       is_raw ? CHAINS : "raise kernel.perf_event_max_stack where perf records");
	advise(translation, ADVICE_FRAME_POINTERS, is_raw ? CHAINS : "");
	advise(translation, ADVICE_FILE_IDENTITY, "give perf --buildid-mmap");
}

const char *perf_advise_kernel_names(struct translation *translation)
{
	struct recorded_kernel *kernel = &translation->kernel;
	const char *text = "read it on the recorded machine, as root and under the same kernel";

	if (!kernel->text.file_offset)
		text = "perf did not see where the kernel is, so record as root and with kernel.kptr_restrict below 2";
	else if (kernel_is_running(kernel) && proc_read_setting("kptr_restrict", 0) >= 2)
		text = "set kernel.kptr_restrict to 1, and read it as root";
	else if (kernel_is_running(kernel))
		text = rights_are_root() ? "give blip CAP_SYSLOG" : "read it as root";
	return advise(translation, ADVICE_KERNEL_NAMES, text);
}
