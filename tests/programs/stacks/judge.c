// SPDX-License-Identifier: GPL-2.0-only
/* Compares blip's user stacks with the true ones that the stepper stored, or with libdwfl's. */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <gelf.h>
#include <stdio.h>

#include "base/file.h"
#include "resolve/resolver.h"
#include "unwind/isa_list.h"
#include "unwind/snapshot.h"

#define PAGE_MASK 0xfff

struct peer {
	const char *sysroot;
	Dwfl *dwfl;
	u64 process_serial;
	u32 mapping_count;
	const struct sample_stack *stack;
	GArray *pcs;
};

static pid_t next_thread(Dwfl *dwfl, void *peer, void **thread)
{
	if (*thread)
		return 0;
	*thread = peer;
	return 1;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr addr, Dwarf_Word *value, void *peer)
{
	struct snapshot snapshot = snapshot_of(((struct peer *)peer)->stack);

	return snapshot_read(&snapshot, addr, sizeof(*value), value);
}

static bool set_registers(Dwfl_Thread *thread, void *peer)
{
	const struct sample_stack *stack = ((struct peer *)peer)->stack;
	const struct isa *isa = isa_of_registers(stack->register_set);

	dwfl_thread_state_register_pc(thread, stack->registers[isa->pc]);
	return dwfl_thread_state_registers(thread, 0, isa->register_count - isa_has_link(isa),
					   stack->registers);
}

static int add_frame(Dwfl_Frame *frame, void *peer)
{
	GArray *pcs = ((struct peer *)peer)->pcs;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, NULL) || pcs->len > 10000)
		return DWARF_CB_ABORT;
	g_array_append_val(pcs, pc);
	return DWARF_CB_OK;
}

static void report_mapping(struct peer *peer, const struct mapping *mapping)
{
	g_autofree char *path = g_strconcat(peer->sysroot, mapping->file->path, NULL);
	auto_close int fd = file_open_regular(path, NULL);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	GElf_Phdr header;

	for (int i = 0; elf && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
		    (header.p_offset & ~PAGE_MASK) == mapping->file_offset)
			dwfl_report_elf(peer->dwfl, path, path, -1,
					mapping->addr - (header.p_vaddr & ~PAGE_MASK), true);
	elf_end(elf);
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			      const char *file, const char *link, GElf_Word crc, char **found)
{
	return -1;
}

static void attach(struct peer *peer, const struct process *process)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = find_no_debug_file };
	static const Dwfl_Thread_Callbacks threads = {
		.next_thread = next_thread,
		.memory_read = read_memory,
		.set_initial_registers = set_registers,
	};
	g_autoptr(GPtrArray) mappings = address_space_list(&process->space);

	if (peer->process_serial == process->serial && peer->mapping_count == mappings->len)
		return;
	peer->process_serial = process->serial;
	peer->mapping_count = mappings->len;
	dwfl_end(peer->dwfl);
	peer->dwfl = dwfl_begin(&files);
	mappings_for_each(mapping, process->space.current)
		report_mapping(peer, mapping);
	dwfl_report_end(peer->dwfl, NULL, NULL);
	dwfl_attach_state(peer->dwfl, NULL, 1, &threads, peer);
}

/* False if libdwfl gave up on the way. */
static bool ask_peer(struct peer *peer, const struct sample *sample,
		     const struct sample_context *context)
{
	attach(peer, context->process);
	peer->stack = sample->stack;
	g_array_set_size(peer->pcs, 0);
	return !dwfl_getthread_frames(peer->dwfl, 1, add_frame, peer);
}

/* Binaries are loaded at page boundaries, and a caller is looked up a byte early. */
static bool is_at(struct resolver *resolver, u32 id, u64 pc)
{
	return ((pc - resolver_location(resolver, id, DETAIL_FUNCTION)->addr) & PAGE_MASK) <= 1;
}

static const char *compare(struct resolver *resolver, struct call_stack stack, const u64 *callers,
			   u32 count)
{
	for (u32 i = 0; i < count; i++) {
		if (i + 1 == stack.depth)
			return "short";
		if (!is_at(resolver, stack.locations[i + 1], callers[i]))
			return "wrong";
	}
	return count + 1 == stack.depth ? "same" : "longer";
}

static const char *judge(struct resolver *resolver, struct peer *peer, const struct sample *sample,
			 const struct sample_context *context, struct call_stack stack)
{
	if (!peer)
		return compare(resolver, stack, sample->stack->user_chain,
			       sample->stack->user_chain_length);
	if (!ask_peer(peer, sample, context) || peer->pcs->len < 2)
		return "peer-failed";
	return compare(resolver, stack, &g_array_index(peer->pcs, u64, 1), peer->pcs->len - 1);
}

static void print_frames(struct resolver *resolver, struct call_stack stack)
{
	for (u32 i = 0; i < stack.depth; i++) {
		const struct location *location =
			resolver_location(resolver, stack.locations[i], DETAIL_FUNCTION);

		printf("\t%s %s+%#" PRIx64, location->function, location->module, location->addr);
	}
	putchar('\n');
}

/*
 * judge chain|libdwfl CAPTURE [SYSROOT] prints a line for each sample: the verdict, why blip's walk
 * ended, and its frames from the leaf.
 */
int main(int argc, char **argv)
{
	struct peer peer = { argv[3] ?: "", .pcs = g_array_new(false, false, sizeof(u64)) };
	bool by_peer = g_str_equal(argv[1], "libdwfl");
	g_autoptr(GError) error = NULL;
	g_autoptr(Resolver) resolver = NULL;
	g_autoptr(CaptureReader) reader = NULL;
	const struct record *record;
	struct sample_context context;

	elf_version(EV_CURRENT);
	resolver = resolver_new(&(struct resolver_options){ argv[3] }, &error);
	reader = resolver ? resolver_open(resolver, argv[2], &error) : NULL;
	if (!reader)
		errx(1, "%s", error->message);
	resolver_begin(resolver, reader);
	while ((record = capture_next(reader, &context))) {
		const struct sample *sample = &record->sample;
		struct call_stack stack;

		if (record->type != RECORD_SAMPLE || sample->mode != MODE_USER || !sample->stack ||
		    !context.process)
			continue;
		stack = resolver_stack(resolver, sample, &context);
		printf("%s\t%s", judge(resolver, by_peer ? &peer : NULL, sample, &context, stack),
		       stack_end_text(stack.end)->key);
		print_frames(resolver, stack);
	}
	return 0;
}
