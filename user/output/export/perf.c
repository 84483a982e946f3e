// SPDX-License-Identifier: GPL-2.0-only
/* Turns samples into perf's records, with the mappings and names that their addresses need. */
#include <sys/mman.h>

#include "analyze/physical_frames.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/perf_file.h"
#include "resolve/elf/demangle.h"
#include "runtime/runtime.h"

/* perf needs a kernel mapping, so it gets a dummy. Pseudo-frames get unused addresses above it. */
#define NO_KERNEL_ADDR 0xfff0000000000000ULL
#define PSEUDO_ADDR (NO_KERNEL_ADDR + 0x1000)
#define MAX_SYMBOL_SIZE 255

/* Where a physical frame was last found in a process. */
struct last_seen {
	u64 file_offset;
	u64 runtime_addr;
	bool is_known;
};

/* The range of a kernel module's addresses that have names. */
struct module_span {
	char *name;
	u64 addr;
	u64 end_addr;
};

/*
 * Stacks are written as blip has unwound them. A mapping or a thread's name is written when a
 * sample first needs it, but with its own time, since perf sorts the records.
 */
struct perf_export {
	struct aggregator aggregator;
	struct perf_file file;
	struct dataset *data;
	GArray *stack; /* the physical frames of the present sample */
	GArray *seen;  /* struct last_seen, by physical frame */
	GArray *chain;

	/* The members below, but for the last, are of the present capture. */
	u32 capture;
	u64 shift_ns; /* added to times, to follow earlier captures that may have its PIDs */
	u64 start_ns;
	u64 end_ns;
	struct interner written; /* the keys of the names and mappings that have been written */
	GArray *kernel_symbols;	 /* to unregister later; their names are freed by then */
	GArray *named_modules;	 /* struct module_span, of all captures */
};

static bool is_new(struct perf_export *export, u64 first, u64 second, u64 third)
{
	u64 key[] = { first, second, third };
	u32 count = interner_count(&export->written);

	return interner_add(&export->written, key, sizeof(key)) == count;
}

static void sideband_write(struct perf_export *export, u32 type, u16 misc, u64 time_ns)
{
	struct perf_file_trailer trailer = {
		.time_ns = MAX(time_ns + export->shift_ns, export->start_ns),
		.id = perf_file_event_id(dataset_events(export->data).first),
	};

	buffer_append(&export->file.body, &trailer, sizeof(trailer));
	perf_file_record(&export->file, type, misc);
}

static char *symbol_label(struct record_kernel_symbol symbol)
{
	g_autofree char *name = name_readable(symbol.name);
	g_autofree char *tag = g_strdup_printf("#%u", symbol.twin);

	return symbol.twin ? display_name_make(name, tag) : g_strdup(symbol.name);
}

/* A perf.data has no table of kernel symbols, so each is written as a symbol of generated code. */
static void symbol_write(struct perf_export *export, struct record_kernel_symbol symbol, u16 flags)
{
	g_autofree char *label = flags ? NULL : symbol_label(symbol);
	g_autofree char *name = text_printable(label ?: "");
	bool is_bpf = !flags && !g_strcmp0(symbol.module, "bpf");

	name[strnlen(name, MAX_SYMBOL_SIZE)] = '\0';
	perf_file_add(&export->file, symbol.addr);
	perf_file_add_pair(&export->file, (u32)symbol.size,
			   (u32)flags << 16 | (is_bpf ? PERF_RECORD_KSYMBOL_TYPE_BPF :
							PERF_RECORD_KSYMBOL_TYPE_OOL));
	perf_file_add_text(&export->file, name);
	sideband_write(export, PERF_RECORD_KSYMBOL, 0, 0);
}

static void kernel_mapping_write(struct perf_export *export, const char *name, u64 addr, u64 size,
				 u64 time_ns)
{
	perf_file_add_pair(&export->file, UINT32_MAX, 0);
	perf_file_add(&export->file, addr);
	perf_file_add(&export->file, size);
	perf_file_add(&export->file, 0);
	perf_file_add_text(&export->file, name);
	sideband_write(export, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, time_ns);
}

static void module_write(struct perf_export *export, const char *module, u64 addr, u64 size,
			 u64 time_ns)
{
	g_autofree char *printable = text_printable(module);
	g_autofree char *name = g_strdup_printf("[%.*s]", MAX_SYMBOL_SIZE, printable);

	kernel_mapping_write(export, name, addr, size, time_ns);
}

/*
 * perf moves a symbol that lies in a mapping to the mapping's start. So only kernel modules without
 * names are mapped at once, and the others are noted, to be mapped after the last sample.
 */
static void modules_note(struct perf_export *export, const GArray *symbols)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
	GArray *spans = export->named_modules;

	array_for_each(const struct record_kernel_symbol, symbol, symbols) {
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, symbol->module));
		struct module_span *span;

		if (!*symbol->name || !*symbol->module || g_str_equal(symbol->module, "bpf"))
			continue;
		if (!number) {
			struct module_span fresh = { g_strdup(symbol->module), UINT64_MAX };

			number = g_array_append_val(spans, fresh)->len;
			g_hash_table_insert(numbers, fresh.name, GUINT_TO_POINTER(number));
		}
		span = &g_array_index(spans, struct module_span, number - 1);
		span->addr = MIN(span->addr, symbol->addr);
		span->end_addr = MAX(span->end_addr, symbol->addr + symbol->size);
	}
	array_for_each(const struct record_kernel_symbol, symbol, symbols)
		if (!*symbol->name && !g_hash_table_contains(numbers, symbol->module))
			module_write(export, symbol->module, symbol->addr, symbol->size, 0);
}

static void named_modules_write(struct perf_export *export)
{
	array_for_each(struct module_span, span, export->named_modules) {
		module_write(export, span->name, span->addr, span->end_addr - span->addr,
			     export->end_ns - export->shift_ns + 1);
		g_free(span->name);
	}
}

static void capture_begin(struct perf_export *export, u32 index,
			  const struct capture_reader *reader)
{
	const struct capture_summary *capture = summary_capture(&export->data->summary, index);
	const GArray *symbols = capture_facts(reader)->kernel_symbols;

	export->capture = index;
	export->start_ns = MAX(capture->state.first_ns, export->end_ns + 1);
	export->shift_ns = export->start_ns - capture->state.first_ns;
	export->end_ns = capture->state.last_ns + export->shift_ns;
	interner_deinit(&export->written);
	array_for_each(const struct record_kernel_symbol, symbol, export->kernel_symbols)
		symbol_write(export, *symbol, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
	g_array_set_size(export->kernel_symbols, 0);
	array_for_each(const struct record_kernel_symbol, symbol, symbols) {
		if (!*symbol->name || !is_new(export, 0, symbol->addr, 0))
			continue;
		symbol_write(export, *symbol, 0);
		g_array_append_val(export->kernel_symbols, *symbol);
	}
	modules_note(export, symbols);
}

static void name_announce(struct perf_export *export, const struct resolved_sample *resolved)
{
	const struct process *process = resolved->context.process;
	const struct sample *sample = resolved->sample;
	const struct thread *thread = process ? process_thread(process, sample->tid) : NULL;
	u64 since_ns = thread ? history_at(&thread->name, sample->time_ns)->since_ns : 0;
	g_autofree char *name = NULL;

	if (!is_new(export, process ? process->serial : UINT64_MAX, sample->tid, since_ns))
		return;
	name = text_printable(context_thread_name(&resolved->context));
	perf_file_add_pair(&export->file, sample->pid, sample->tid);
	perf_file_add_text(&export->file, name);
	sideband_write(export, PERF_RECORD_COMM, PERF_RECORD_MISC_USER,
		       MAX(since_ns, process ? process->since_ns : 0));
}

static void mapping_announce(struct perf_export *export, const struct process *process,
			     const struct mapping *mapping)
{
	const struct file_id *id = &mapping->file->id;
	bool has_id = id->kind == FILE_ID_BUILD && id->size <= PERF_DATA_ID_ROOM;
	u8 identity[sizeof(u32) + PERF_DATA_ID_ROOM] = {};
	struct perf_file *file = &export->file;

	if (!is_new(export, process->serial, mapping->addr ^ mapping->end_addr << 20,
		    ~mapping->since_ns))
		return;
	if (has_id) {
		identity[0] = id->size;
		memcpy(identity + sizeof(u32), id->bytes, id->size);
	}
	perf_file_add_pair(file, process->pid, process->pid);
	perf_file_add(file, mapping->addr);
	perf_file_add(file, mapping->end_addr - mapping->addr);
	perf_file_add(file, mapping->file_offset);
	buffer_append(&file->body, identity, sizeof(identity));
	perf_file_add_pair(file, PROT_READ | PROT_EXEC, MAP_PRIVATE);
	perf_file_add_text(file, *mapping->file->path ? mapping->file->path : "//anon");
	sideband_write(export, PERF_RECORD_MMAP2,
		       PERF_RECORD_MISC_USER | (has_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
		       MAX(mapping->since_ns, process->since_ns));
}

static bool mapping_holds(const struct mapping *mapping, const struct location *location,
			  u64 file_offset)
{
	return file_offset - mapping->file_offset < mapping->end_addr - mapping->addr &&
	       file_id_equal(&mapping->file->id, location->file_id) &&
	       (location->file_id->kind || g_str_equal(mapping->file->path, location->path));
}

/* Finds the mapping of @location, which knows its binary but not where that was mapped. */
static const struct mapping *mapping_find(const struct resolved_sample *resolved,
					  const struct location *location,
					  const struct last_seen *seen)
{
	const struct address_space *space = &resolved->context.process->space;
	u64 time_ns = resolved->sample->time_ns;
	const struct mapping *last = address_space_find(space, seen->runtime_addr, time_ns);

	if (last && mapping_holds(last, location, seen->file_offset))
		return last;
	mappings_for_each(mapping, address_space_at(space, time_ns))
		if (mapping->since_ns <= time_ns &&
		    mapping_holds(mapping, location, seen->file_offset))
			return mapping;
	return NULL;
}

static u64 binary_addr_announce(struct perf_export *export, const struct resolved_sample *resolved,
				u32 physical, const struct location *location)
{
	const struct mapping *mapping;
	struct last_seen *seen = array_reach(export->seen, struct last_seen, physical);

	if (!seen->is_known)
		*seen = (struct last_seen){ location_file_offset(export->data->resolver, location),
					    0, true };
	mapping = mapping_find(resolved, location, seen);
	if (!mapping)
		return 0;
	mapping_announce(export, resolved->context.process, mapping);
	return seen->runtime_addr = mapping->addr + seen->file_offset - mapping->file_offset;
}

/* The location of @physical, or NULL for a frame whose name perf could not find by an address. */
static const struct location *code_location(struct perf_export *export,
					    const struct resolved_sample *resolved, u32 physical)
{
	const struct location *location = physical_frame_location(&export->data->frames, physical);

	if (!location || location->unnamed)
		return location;
	/* [not sampled] and [unknown callers] are no code, and no log has what a runtime
	 * has told. */
	return location->kind == LOCATION_UNKNOWN || runtime_get(location->runtime)->live ?
		       NULL :
		       location;
}

/* Returns the address for perf, after writing the mapping or the symbol that it needs. */
static u64 addr_announce(struct perf_export *export, const struct resolved_sample *resolved,
			 u32 physical, const struct location *location)
{
	const struct mapping *mapping;

	if (!location) {
		struct record_kernel_symbol pseudo = {
			PSEUDO_ADDR + physical, 1,
			physical_frame_get(&export->data->frames, physical, 0)->function
		};

		if (is_new(export, 0, pseudo.addr, 0))
			symbol_write(export, pseudo, 0);
		return pseudo.addr;
	}
	if (location->kind == LOCATION_BINARY)
		return binary_addr_announce(export, resolved, physical, location);
	if (location->kind != LOCATION_JIT)
		return location->addr;
	mapping = address_space_find(&resolved->context.process->space, location->addr,
				     resolved->sample->time_ns);
	if (!mapping || mapping->file->id.kind)
		return 0;
	mapping_announce(export, resolved->context.process, mapping);
	return location->addr;
}

static void chain_make(struct perf_export *export, const struct resolved_sample *resolved)
{
	u64 context = 0;

	g_array_set_size(export->chain, 0);
	physical_frames_list(&export->data->frames, resolved, export->stack);
	array_for_each(const u32, physical, export->stack) {
		bool is_last = export->chain->len + 2 >= PERF_FILE_MAX_CHAIN;
		u32 shown = is_last ? PHYSICAL_TRUNCATED : *physical;
		const struct location *location = code_location(export, resolved, shown);
		u64 addr = addr_announce(export, resolved, shown, location);
		u64 needed = !location || location->kind == LOCATION_KERNEL ? PERF_CONTEXT_KERNEL :
									      PERF_CONTEXT_USER;

		if (needed != context)
			g_array_append_val(export->chain, needed);
		context = needed;
		g_array_append_val(export->chain, addr);
		if (is_last)
			break;
	}
}

static void perf_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct perf_export *export = aggregator;
	const struct sample *sample = resolved->sample;
	struct perf_file *file = &export->file;
	const u64 *chain;

	if (resolved->capture != export->capture)
		capture_begin(export, resolved->capture, resolved->reader);
	name_announce(export, resolved);
	chain_make(export, resolved);
	chain = (const u64 *)(void *)export->chain->data;
	perf_file_add(file, perf_file_event_id(resolved->event));
	perf_file_add(file, chain[1]);
	perf_file_add_pair(file, sample->pid, sample->tid);
	perf_file_add(file, MAX(sample->time_ns + export->shift_ns, export->start_ns));
	perf_file_add(file, sample->cpu);
	perf_file_add(file, resolved->weight);
	if (file->has_chains) {
		perf_file_add(file, export->chain->len);
		buffer_append(&file->body, chain, export->chain->len * sizeof(u64));
	}
	perf_file_record(file, PERF_RECORD_SAMPLE,
			 (chain[0] == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL :
							    PERF_RECORD_MISC_USER) |
				 (sample->exact ? PERF_RECORD_MISC_EXACT_IP : 0));
	if (ferror(file->out))
		export->aggregator.needs = 0;
}

/* perf reads a loss with a time as a drop by the hardware, and one without as a full ring's. */
static void loss_write(struct perf_export *export, u32 event, u64 count, bool is_drop)
{
	struct perf_file_trailer trailer = {
		.time_ns = is_drop ? export->end_ns : 0,
		.id = perf_file_event_id(event),
	};

	if (!count)
		return;
	perf_file_add(&export->file, count);
	buffer_append(&export->file.body, &trailer, sizeof(trailer));
	perf_file_record(&export->file, PERF_RECORD_LOST_SAMPLES, 0);
}

/* Shares out the lost samples: each event gets what its totals count, and the first the rest. */
static void losses_write(struct perf_export *export)
{
	const struct summary *summary = &export->data->summary;
	struct event_range events = dataset_events(export->data);
	u64 left = summary_totals(summary).lost, drops_left = 0;

	pointers_for_each(const struct capture_summary, capture, summary->captures)
		drops_left += capture->capture_events.missing[LOSS_HARDWARE];
	for (u32 i = events.first + events.count; i-- > events.first;) {
		const struct event_summary *event = summary_event(summary, i);
		u64 count = i == events.first ? left : MIN(left, event->totals.lost);
		u64 drops = event->record.flags & EVENT_IS_PRECISE ? MIN(count, drops_left) : 0;

		loss_write(export, i, drops, true);
		loss_write(export, i, count - drops, false);
		left -= count;
		drops_left -= drops;
	}
}

static void *perf_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	struct perf_export *export = g_new(struct perf_export, 1);

	*export = (struct perf_export){
		{ NEED_SAMPLES, perf_add },
		.data = data,
		.stack = g_array_new(FALSE, FALSE, sizeof(u32)),
		.seen = g_array_new(FALSE, TRUE, sizeof(struct last_seen)),
		.chain = g_array_new(FALSE, FALSE, sizeof(u64)),
		.capture = UINT32_MAX,
		.kernel_symbols = g_array_new(FALSE, FALSE, sizeof(struct record_kernel_symbol)),
		.named_modules = g_array_new(FALSE, FALSE, sizeof(struct module_span)),
	};
	perf_file_begin(&export->file, out, data);
	kernel_mapping_write(export, PERF_DATA_KERNEL, NO_KERNEL_ADDR, 1, 0);
	return export;
}

static void perf_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autofree struct perf_export *export = aggregator;

	named_modules_write(export);
	losses_write(export);
	perf_file_end(&export->file);
	interner_deinit(&export->written);
	g_array_unref(export->stack);
	g_array_unref(export->seen);
	g_array_unref(export->chain);
	g_array_unref(export->kernel_symbols);
	g_array_unref(export->named_modules);
}

const struct exporter perf_exporter = { "perf", perf_begin, perf_end, GRAIN_FUNCTION,
					EXPORTS_BINARY };
