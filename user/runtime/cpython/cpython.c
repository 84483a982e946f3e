// SPDX-License-Identifier: GPL-2.0-only
/* The operations of CPython. */
#include "runtime/cpython/frame_walk.h"
#include "runtime/cpython/interleaving.h"
#include "runtime/cpython/perf_option.h"
#include "runtime/runtime.h"

#define MAX_CODES_SIZE (32 * MIB)
#define RETRY_INTERVAL_NS NS_PER_S
#define LOG_PREFIX "py::"

struct python_process {
	const struct runtime_host *host;
	struct cpython_mapping mapping;
	enum cpython_gap unwalked; /* why a sample has no walk */
	struct cpython_codes codes;
	struct cpython_scratch scratch;
	bool knows_options;
	bool has_perf_option;
	u64 retry_ns; /* when code that was not read may be asked for again */
	u32 gap_ids[CPYTHON_GAP_COUNT];
};

static void *image_new(const char *path, struct elf_input file, const struct elf_headers *headers)
{
	struct cpython_interpreter interpreter;

	if (!cpython_interpreter_read(file, headers, &interpreter))
		return NULL;
	return g_memdup2(&interpreter, sizeof(interpreter));
}

/* The walk finds the interpreter's state by itself, so it may run before there is any. */
static enum cpython_gap describe(const struct python_process *process)
{
	const struct cpython_interpreter *interpreter = process->mapping.interpreter;
	const struct runtime_host *host = process->host;
	struct walk_program program;

	if (!interpreter->has_layout)
		return CPYTHON_UNKNOWN_VERSION;
	if (!host->has_module)
		return CPYTHON_NO_MODULE;
	cpython_walk_assemble(&program, &interpreter->layout,
			      interpreter->runtime_addr + host->bias);
	if (host->describe(host, &program) || host->memory->is_gone)
		return CPYTHON_NOT_WALKED;
	return CPYTHON_REFUSED;
}

static void *attach(const void *image, const struct runtime_host *host)
{
	const struct cpython_interpreter *interpreter = image;
	struct python_process *process = g_new(struct python_process, 1);

	*process = (struct python_process){
		.host = host,
		.mapping = { interpreter, host->bias },
		.codes = { &interpreter->layout, host },
	};
	if (host->unwinds)
		process->unwalked = describe(process);
	return process;
}

static void detach(void *state)
{
	struct python_process *process = state;

	cpython_codes_clear(&process->codes);
	cpython_scratch_deinit(&process->scratch);
	g_free(process);
}

static bool output_get(const struct python_process *process, const struct sample *sample,
		       struct walk_output *output)
{
	return process->mapping.interpreter->has_layout && walk_output_get(sample->stack, output) &&
	       output->tag == RUNTIME_CPYTHON;
}

static void absorb(void *state, const struct sample *sample)
{
	struct python_process *process = state;
	struct cpython_code_copy copy;
	struct walk_output output;
	struct cpython_item item;
	struct cursor in;

	if (!output_get(process, sample, &output))
		return;
	/* A program may make code without end. A new walk copies again what is still in use. */
	if (process->codes.size > MAX_CODES_SIZE) {
		cpython_codes_clear(&process->codes);
		describe(process);
	}
	in = cursor_over(output.words, output.count * sizeof(u64));
	while (cpython_item_read(&in, &item, &copy))
		if (item.kind == ITEM_CODE)
			cpython_codes_add(&process->codes, item.value, &copy);
		else if (item.kind == ITEM_MISSED_CODE)
			cpython_codes_fetch(&process->codes, item.value, sample->time_ns);
}

/*
 * The log of an older version is that of a library with a JIT of its own. One that will log has
 * its first samples before it does.
 */
static bool names_its_frames(struct python_process *process)
{
	const struct runtime_host *host = process->host;

	if (!cpython_can_log(process->mapping.interpreter))
		return false;
	if (!process->knows_options)
		process->has_perf_option = cpython_has_perf_option(host->pid);
	process->knows_options = true;
	return process->has_perf_option || host->has_log(host);
}

static void complete(void *state, struct runtime_stack *stack)
{
	struct python_process *process = state;
	const struct runtime_host *host = process->host;
	enum cpython_gap gap = process->unwalked;
	struct walk_output output;

	if (output_get(process, stack->sample, &output))
		gap = cpython_interleave(process->mapping, &process->codes, &output,
					 &process->scratch, stack);
	else if (!cpython_stack_lacks_names(process->mapping, stack) || names_its_frames(process))
		return;
	if (!gap)
		return;
	/* The sample that had the code may have been dropped, or found its name out of reach. */
	if (gap == CPYTHON_UNREAD && stack->sample->time_ns >= process->retry_ns) {
		process->retry_ns = stack->sample->time_ns + RETRY_INTERVAL_NS;
		describe(process);
	}
	if (!process->gap_ids[gap])
		process->gap_ids[gap] = cpython_gap_id(host, process->mapping.interpreter, gap);
	if (process->gap_ids[gap])
		backtrace_add_runtime(stack->backtrace, process->gap_ids[gap]);
}

/* py::NAME:FILE. A path may have a colon, and the name of a function has none. */
static bool name_parse(const char *logged, struct logged_name *name)
{
	const char *function, *colon;

	if (!g_str_has_prefix(logged, LOG_PREFIX))
		return false;
	function = logged + strlen(LOG_PREFIX);
	colon = strchr(function, ':');
	if (!colon || colon == function || colon[1] == ':')
		return false;
	*name = (struct logged_name){ .function = g_strndup(function, colon - function),
				      .file = colon[1] ? g_strdup(colon + 1) : NULL };
	return true;
}

static bool is_binary(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);

	return g_regex_match_simple("^(lib)?python([23]|$)", name, G_REGEX_RAW, 0);
}

static const struct live_runtime_ops live = {
	.image_new = image_new,
	.image_free = g_free,
	.attach = attach,
	.detach = detach,
	.absorb = absorb,
	.complete = complete,
	.wants_sps = true,
};

const struct runtime_ops cpython_runtime = {
	.name = "Python",
	.module = "[python]",
	.live = &live,
	.name_parse = name_parse,
	.is_binary = is_binary,
	.unnamed_remedy = "run Python 3.12 or later with -X perf or PYTHONPERFSUPPORT=1",
};
