// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/safe_path.h"
#include "capture/store.h"
#include "import/kernel.h"
#include "linux/kernel/modules.h"
#include "linux/kernel/symbols.h"

#define MAX_ADDRS (1U << 22)
#define MAX_MODULES 4096

void kernel_init(struct recorded_kernel *kernel, const struct perf_info *info)
{
	*kernel = (struct recorded_kernel){
		.info = info,
		.modules = g_array_new(FALSE, FALSE, sizeof(struct record_mapping)),
		.storage = g_string_chunk_new(KIB),
		.is_running = -1,
	};
}

void kernel_deinit(struct recorded_kernel *kernel)
{
	g_array_unref(kernel->modules);
	table_deinit(&kernel->addrs);
	g_string_chunk_free(kernel->storage);
}

/* Parts of the kernel proper have mappings too, such as its entry trampoline. */
static bool is_module(const char *path)
{
	return *path == '[' ? !g_str_has_prefix(path, "[kernel") : strstr(path, ".ko") != NULL;
}

void kernel_map(struct recorded_kernel *kernel, struct record_mapping mapping)
{
	bool is_text = g_str_has_prefix(mapping.path, PERF_DATA_KERNEL);

	if (is_text ? kernel->text.path != NULL :
		      !is_module(mapping.path) || kernel->modules->len == MAX_MODULES)
		return;
	mapping.path = g_string_chunk_insert(
		kernel->storage, mapping.path + (is_text ? strlen(PERF_DATA_KERNEL) : 0));
	if (is_text)
		kernel->text = mapping;
	else
		g_array_append_val(kernel->modules, mapping);
}

static void addr_add(struct recorded_kernel *kernel, u64 addr)
{
	if (!table_get(&kernel->addrs, addr) && kernel->addrs.count < MAX_ADDRS)
		table_put(&kernel->addrs, addr, 1);
}

void kernel_note_sample(struct recorded_kernel *kernel, const struct sample *sample)
{
	addr_add(kernel, sample->ip);
	for (u32 i = 0; sample->stack && i < sample->stack->kernel_chain_length; i++)
		addr_add(kernel, sample->stack->kernel_chain[i] - 1);
}

/* The build ID among the ELF notes that the running kernel shows in @path. */
static struct file_id notes_read_id(const char *path)
{
	g_autofree char *text = NULL;
	gsize size = 0;

	file_read_whole(path, &text, &size);
	return file_id_in_notes(cursor_over(text, size), sizeof(u32));
}

/* 0 if the list in @path lacks the symbol, or hides its address. */
static u64 symbol_addr_find(const char *path, const char *name)
{
	g_autofree char *ending = g_strdup_printf(" %s\n", name), *line = NULL;
	FILE *file = file_open_stream(path);
	size_t capacity = 0;
	bool is_found = false;

	while (file && !is_found && getline(&line, &capacity, file) > 0)
		is_found = g_str_has_suffix(line, ending);
	g_clear_pointer(&file, fclose);
	return is_found ? strtoull(line, NULL, 16) : 0;
}

static struct file_id recorded_id(const struct recorded_kernel *kernel)
{
	return kernel->text.id.kind ? kernel->text.id :
				      perf_info_build_id(kernel->info, PERF_DATA_KERNEL);
}

/*
 * For a stream, which has no build IDs: whether the running kernel has the recorded release, start
 * and end. Another build would hardly begin and end at the very same bytes.
 */
static bool has_running_extent(const struct recorded_kernel *kernel)
{
	const struct record_mapping *text = &kernel->text;
	struct utsname system;

	return text->path && text->file_offset && perf_info_is_local(kernel->info) &&
	       !uname(&system) &&
	       !g_strcmp0(kernel->info->machine.kernel_release, system.release) &&
	       symbol_addr_find(KALLSYMS_PATH, text->path) == text->file_offset &&
	       (symbol_addr_find(KALLSYMS_PATH, "_etext") == text->addr + text->size ||
		symbol_addr_find(KALLSYMS_PATH, "_edata") == text->addr + text->size);
}

bool kernel_is_running(struct recorded_kernel *kernel)
{
	if (kernel->is_running < 0) {
		struct file_id id = recorded_id(kernel);
		struct file_id running = notes_read_id("/sys/kernel/notes");

		kernel->is_running =
			id.kind ? file_id_equal(&id, &running) : has_running_extent(kernel);
	}
	return kernel->is_running;
}

struct naming {
	const struct recorded_kernel *kernel;
	struct capture_writer *writer;
	u64 shift;	 /* from the recorded addresses to those of the list */
	GArray *modules; /* that are loaded now */
};

/* perf calls a module "[name]", or by its file, in whose name a dash stands for an underscore. */
static char *module_name(const char *path)
{
	const char *base = *path == '[' ? path + 1 : basename(path);

	return g_strdelimit(g_strndup(base, strcspn(base, ".]")), "-", '_');
}

void kernel_write_modules(const struct recorded_kernel *kernel, struct capture_writer *writer)
{
	u64 text_addr = kernel->text.file_offset;

	array_for_each(const struct record_mapping, module, kernel->modules) {
		g_autofree char *name = module_name(module->path);
		/* Its size includes data that may lie elsewhere, so end it at the kernel. */
		u64 room = (module->addr < text_addr ? text_addr : UINT64_MAX) - module->addr;

		capture_write(writer,
			      &(struct record){
				      .type = RECORD_KERNEL_SYMBOL,
				      .kernel_symbol = { module->addr, MIN(module->size, room), "",
							 name },
			      });
	}
}

static bool module_is_loaded_at(const struct naming *naming, const char *name, u64 addr)
{
	array_for_each(const struct kernel_module, module, naming->modules)
		if (module->addr == addr && g_str_equal(module->name, name))
			return true;
	return false;
}

/* Whether the module that is loaded as @name was there, unchanged, during the recording. */
static bool module_was_recorded(const struct naming *naming, const char *name)
{
	g_autofree char *notes = g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", name);

	array_for_each(const struct record_mapping, module, naming->kernel->modules) {
		g_autofree char *recorded_name = module_name(module->path);
		struct file_id id, loaded;

		if (!g_str_equal(recorded_name, name))
			continue;
		id = module->id.kind ? module->id :
				       perf_info_build_id(naming->kernel->info, module->path);
		loaded = notes_read_id(notes);
		return module_is_loaded_at(naming, name, module->addr) &&
		       (!id.kind || file_id_equal(&id, &loaded));
	}
	return false;
}

static void symbol_write(void *context, const struct record *record)
{
	const struct naming *naming = context;
	struct record moved = *record;
	const char *module = record->kernel_symbol.module;

	moved.kernel_symbol.addr -= naming->shift;
	if (!*module || (!naming->shift && module_was_recorded(naming, module)))
		capture_write(naming->writer, &moved);
}

/* @path lists the symbols of the recorded build, perhaps at the addresses of another boot. */
static bool symbols_write_from(const struct recorded_kernel *kernel, const char *path,
			       struct capture_writer *writer)
{
	u64 anchor_addr = symbol_addr_find(path, kernel->text.path);
	g_autoptr(GArray) addrs = g_array_new(FALSE, FALSE, sizeof(u64));
	g_autoptr(GArray) modules = kernel_modules_list();
	struct naming naming = { kernel, writer, anchor_addr - kernel->text.file_offset, modules };
	struct kernel_symbols *symbols = anchor_addr ? kernel_symbols_new(path) : NULL;

	if (!symbols)
		return false;
	for (size_t i = 0; i < kernel->addrs.capacity; i++) {
		u64 addr = kernel->addrs.slots[i].key + naming.shift;

		/* addr_add() got return addresses less 1, but an interrupted address is exact. */
		if (kernel->addrs.slots[i].value)
			g_array_append_vals(addrs, (u64[]){ addr, addr + 1 }, 2);
	}
	kernel_symbols_update(symbols, NULL);
	kernel_symbols_name(symbols, addrs, symbol_write, &naming);
	kernel_symbols_free(symbols);
	return true;
}

/*
 * Whether a sample is in the kernel proper; other code may be named by the records. If the kernel's
 * address was hidden, and so is 0, any sample counts.
 */
static bool text_has_samples(const struct recorded_kernel *kernel)
{
	for (size_t i = 0; i < kernel->addrs.capacity; i++)
		if (kernel->addrs.slots[i].value &&
		    (!kernel->text.addr ||
		     kernel->addrs.slots[i].key - kernel->text.addr < kernel->text.size))
			return true;
	return false;
}

static bool is_own_file(const char *path)
{
	struct stat status;
	auto_close int fd = path ? file_open_unplanted(path, &status) : -1;

	return fd >= 0 && !file_claimant(&status);
}

bool kernel_write_symbols(struct recorded_kernel *kernel, struct capture_writer *writer)
{
	struct file_id id = recorded_id(kernel);
	g_autofree char *copy = perf_cache_path(&id, "kallsyms");

	if (!kernel->addrs.count || !kernel->text.file_offset)
		return !text_has_samples(kernel);
	return (kernel_is_running(kernel) && symbols_write_from(kernel, KALLSYMS_PATH, writer)) ||
	       (is_own_file(copy) && symbols_write_from(kernel, copy, writer));
}
