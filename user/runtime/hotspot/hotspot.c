// SPDX-License-Identifier: GPL-2.0-only
/* The operations of HotSpot, OpenJDK's virtual machine, and why Java frames may be missing. */
#include "base/clock.h"
#include "runtime/hotspot/java_frames.h"
#include "runtime/runtime.h"

/* The tables may be asked for before the JVM has filled them in. */
#define LAYOUT_RETRY_NS (100 * NS_PER_MS)
#define MAX_LAYOUT_TRIES 8
#define SMALLEST_BLOCK_SIZE 64

enum java_gap {
	GAP_DENIED,
	GAP_GONE,
	GAP_UNKNOWN_VERSION,
	GAP_HALF_BUILT,
	GAP_REPLACED,
	GAP_ON_HEAP,
	GAP_TOO_COSTLY,
	GAP_NOT_REACHED,
	JAVA_GAP_COUNT,
};

static const struct record_runtime_gap gaps[JAVA_GAP_COUNT] = {
	[GAP_DENIED] = { .key = "denied",
			 .cause = "blip may not read the JVM's memory",
			 .remedy = "record as root, or have blip launch the JVM" },
	[GAP_GONE] = { .key = "gone",
		       .cause = "the JVM had ended before its methods could be read",
		       .remedy = "give the program more work, so that it runs for longer" },
	[GAP_UNKNOWN_VERSION] = { .key = "unknown_version",
				  .cause = "blip does not know this version of the JVM",
				  .remedy =
					  "use OpenJDK 17 to 25, or run java with -XX:+PreserveFramePointer and have it write a perf map" },
	[GAP_HALF_BUILT] = { .key = "half_built",
			     .cause = "the JVM was building or rewriting a frame",
			     .remedy = "" },
	[GAP_REPLACED] = { .key = "replaced",
			   .cause = "the JVM had unloaded their code before it could be read",
			   .remedy = "run java with -Xnoclassgc -XX:-UseCodeCacheFlushing" },
	[GAP_ON_HEAP] = { .key = "on_heap",
			  .cause = "a virtual thread's outer frames were still on the heap",
			  .remedy = "" },
	[GAP_TOO_COSTLY] = { .key = "too_costly",
			     .cause = "the JVM's code changed faster than blip may read it",
			     .remedy = "sample less often" },
	[GAP_NOT_REACHED] = { .key = "not_reached",
			      .cause =
				      "the native code that they called could not be unwound while recording",
			      .remedy =
				      "record again, which starts with the unwind rules that were saved" },
};

struct hotspot {
	struct jvm jvm;
	struct code_namer namer;
	struct code_cache *cache;
	struct reuse_watch unloading;
	bool has_layout;
	u32 layout_tries;
	u64 layout_due_ns;
	u32 gap_ids[JAVA_GAP_COUNT];
};

static bool is_binary(const char *path)
{
	return g_str_has_suffix(path, "/libjvm.so");
}

/* A perf map has one name for all that is interpreted. */
static bool name_parse(const char *logged, struct logged_name *name)
{
	*name = (struct logged_name){};
	return g_str_equal(logged, "Interpreter");
}

static void *image_new(const char *path, struct elf_input file, const struct elf_headers *headers)
{
	struct jvm_image image;

	if (!strstr(path, "libjvm") || !jvm_image_init(&image, file, headers))
		return NULL;
	return g_memdup2(&image, sizeof(image));
}

static const struct machine *machine_of(u16 elf_machine)
{
	if (elf_machine == EM_AARCH64)
		return &hotspot_arm64;
	return elf_machine == EM_X86_64 ? &hotspot_x86_64 : NULL;
}

static void *attach(const void *image, const struct runtime_host *host)
{
	struct hotspot *hotspot = g_new0(struct hotspot, 1);
	struct jvm *jvm = &hotspot->jvm;

	jvm_init(jvm, image, host);
	hotspot->namer =
		(struct code_namer){ jvm, method_cache_new(jvm, &hotspot->unloading),
				     &hotspot->unloading, machine_of(jvm->image->elf_machine) };
	hotspot->cache = code_cache_new(jvm, &hotspot->unloading);
	return hotspot;
}

static void detach(void *state)
{
	struct hotspot *hotspot = state;

	code_cache_free(hotspot->cache);
	method_cache_free(hotspot->namer.methods);
	g_free(hotspot);
}

static bool is_readable(struct hotspot *hotspot)
{
	struct jvm *jvm = &hotspot->jvm;

	if (hotspot->has_layout || !hotspot->namer.machine ||
	    hotspot->layout_tries == MAX_LAYOUT_TRIES || monotonic_ns() < hotspot->layout_due_ns)
		return hotspot->has_layout;
	hotspot->has_layout =
		jvm_layout_read(&jvm->layout, jvm->image, jvm->host->bias, &jvm->memory);
	hotspot->layout_due_ns = monotonic_ns() + (LAYOUT_RETRY_NS << hotspot->layout_tries++);
	return hotspot->has_layout;
}

/* Once in a stack is enough. */
static void gap_add(struct hotspot *hotspot, struct backtrace *backtrace, enum java_gap gap)
{
	const struct runtime_host *host = hotspot->jvm.host;
	u32 *id = &hotspot->gap_ids[gap];

	*id = *id ?: host->gap_id(host, gaps[gap]);
	for (u32 i = 1; i < backtrace->depth; i++)
		if (backtrace->addrs[i] == (CHAIN_RUNTIME | *id))
			return;
	backtrace_add_runtime(backtrace, *id);
}

/* Where nothing can be read, that is the cause of whatever else has gone wrong. */
static enum java_gap cause_of(const struct hotspot *hotspot, enum java_gap otherwise)
{
	const struct process_memory *memory = hotspot->jvm.host->memory;

	if (memory->is_denied)
		return GAP_DENIED;
	if (memory->is_gone)
		return GAP_GONE;
	return hotspot->jvm.credit <= 0 ? GAP_TOO_COSTLY : otherwise;
}

static enum generated_step leave_generated(void *state, const struct sample *sample,
					   struct generated_frame *generated)
{
	struct hotspot *hotspot = state;
	struct backtrace *backtrace = generated->backtrace;
	const struct unwind_frame *frame = generated->frame;
	enum java_step step;

	if (!is_readable(hotspot) || frame->isa != hotspot->namer.machine->isa) {
		gap_add(hotspot, backtrace, cause_of(hotspot, GAP_UNKNOWN_VERSION));
		return GENERATED_UNKNOWN;
	}
	if (!code_cache_holds(hotspot->cache, frame->registers[frame->isa->pc]) &&
	    !hotspot->jvm.host->memory->is_gone)
		return GENERATED_UNKNOWN;
	code_cache_tidy(hotspot->cache);
	step = java_frame_leave(&hotspot->namer, hotspot->cache, generated, sample->time_ns);
	switch (step) {
	case JAVA_LEFT:
		return GENERATED_LEFT;
	case JAVA_LEFT_UNNAMED:
		gap_add(hotspot, backtrace, cause_of(hotspot, GAP_REPLACED));
		return GENERATED_LEFT;
	case JAVA_LEFT_HEAP_FRAMES:
		gap_add(hotspot, backtrace, GAP_ON_HEAP);
		return GENERATED_LEFT;
	case JAVA_NOT_COPIED:
		generated->end = STACK_END_ABSENT_PAGE;
		return GENERATED_STOPPED;
	default:
		gap_add(hotspot, backtrace,
			cause_of(hotspot, step == JAVA_NO_CODE ? GAP_REPLACED : GAP_HALF_BUILT));
		if (step == JAVA_NO_CODE && hotspot->jvm.keeps_fp)
			return GENERATED_UNKNOWN;
		generated->end = STACK_END_JIT_FRAME;
		return GENERATED_STOPPED;
	}
}

/* All Java code is called by the call stub. */
static bool has_java_frames(struct jvm *jvm, const struct sample_stack *stack)
{
	u64 call_stub_addr = memory_word(&jvm->memory, jvm->layout.call_stub_return_addr);

	for (u32 i = 0; call_stub_addr && i < stack->extent_count; i++) {
		struct cursor words = cursor_over(stack->extents[i].bytes, stack->extents[i].size);

		while (cursor_left(&words))
			if (cursor_u64(&words) == call_stub_addr)
				return true;
	}
	return false;
}

/* A walk that is left for the reader will have no JVM to ask. */
static void complete(void *state, struct runtime_stack *stack)
{
	struct hotspot *hotspot = state;

	if (stack->end == STACK_END_NO_BINARY && hotspot->has_layout &&
	    has_java_frames(&hotspot->jvm, stack->sample->stack))
		gap_add(hotspot, stack->backtrace, GAP_NOT_REACHED);
}

/* The interpreter stays unnamed, since only a stack tells which method it runs. */
static void sampled(void *state, u64 addr, u64 size)
{
	struct hotspot *hotspot = state;

	if (hotspot->jvm.host->unwinds || !is_readable(hotspot))
		return;
	for (u64 at = addr; at - addr < size && code_cache_holds(hotspot->cache, at);) {
		struct code_blob *blob = code_cache_find(hotspot->cache, at, UINT64_MAX);

		if (blob && blob->kind != BLOB_INTERPRETER)
			code_blob_name(&hotspot->namer, blob);
		at = blob ? blob->end_addr : at + SMALLEST_BLOCK_SIZE;
		code_cache_tidy(hotspot->cache);
	}
}

static const struct live_runtime_ops live_ops = {
	.image_new = image_new,
	.image_free = g_free,
	.attach = attach,
	.detach = detach,
	.sampled = sampled,
	.leave_generated = leave_generated,
	.complete = complete,
	.reads_memory = true,
};

const struct runtime_ops hotspot_runtime = {
	.name = "Java",
	.module = "[java]",
	.live = &live_ops,
	.name_parse = name_parse,
	.is_binary = is_binary,
	.unnamed_remedy = "record with -g, on OpenJDK 17 or later, as a user who may read the JVM",
};
