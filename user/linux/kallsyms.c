// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/linker_name.h"
#include "base/shortage.h"
#include "base/table.h"
#include "linux/kallsyms.h"
#include "linux/kernel_code.h"

/* A piece split off a function, such as NAME.cold, is at most this many symbols away from it. */
#define PIECE_REACH 256

#define GENTLE_READ_SIZE 128

struct symbol {
	u64 addr;
	const char *name;
	const char *module;
	u32 ordinal; /* from 1, among its module's symbols of that spelling; 0 until counted */
	bool is_text;
	bool is_emitted;
};

struct symbols {
	GArray *all; /* sorted by address, with one symbol for each address */
	GStringChunk *names;
	struct table spellings; /* by a hash of the spelling: how many symbols have it so far */
	u32 counted;
};

struct kallsyms {
	const char *path;
	FILE *file; /* at the first line that is not in @core */
	int fd;	    /* behind @file */
	_Atomic bool is_gentle;
	char buffer[16 * KIB];
	char *line;
	size_t capacity;
	struct symbols core;
	bool core_is_whole;

	struct symbols loaded;	/* modules and BPF */
	GArray *loaded_regions; /* as they were when @loaded was read, or NULL */
};

bool kallsyms_shows_addresses(void)
{
	auto_close int fd = fd_checked(open(KALLSYMS_PATH, O_RDONLY | O_CLOEXEC));
	char text[1024] = {};

	if (read(fd, text, sizeof(text) - 1) <= 0)
		return false;
	for (const char *line = strchr(text, '\n'); line; line = strchr(line + 1, '\n'))
		if (strtoull(line, NULL, 16))
			return true;
	return false;
}

static void symbols_init(struct symbols *symbols)
{
	*symbols = (struct symbols){ .all = g_array_new(FALSE, FALSE, sizeof(struct symbol)),
				     .names = g_string_chunk_new(64 * KIB) };
}

static void symbols_deinit(struct symbols *symbols)
{
	g_array_unref(symbols->all);
	table_deinit(&symbols->spellings);
	g_string_chunk_free(symbols->names);
}

struct kallsyms *kallsyms_new(const char *path)
{
	struct kallsyms *kallsyms = g_new0(struct kallsyms, 1);

	kallsyms->path = path;
	symbols_init(&kallsyms->core);
	symbols_init(&kallsyms->loaded);
	return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	g_clear_pointer(&kallsyms->file, fclose);
	g_clear_pointer(&kallsyms->loaded_regions, g_array_unref);
	symbols_deinit(&kallsyms->core);
	symbols_deinit(&kallsyms->loaded);
	free(kallsyms->line);
	g_free(kallsyms);
}

void kallsyms_set_gentle(struct kallsyms *kallsyms, bool is_gentle)
{
	kallsyms->is_gentle = is_gentle;
}

static ssize_t stream_read(void *cookie, char *to, size_t size)
{
	const struct kallsyms *kallsyms = cookie;

	return read(kallsyms->fd, to, kallsyms->is_gentle ? MIN(size, GENTLE_READ_SIZE) : size);
}

static int stream_close(void *cookie)
{
	return close(((struct kallsyms *)cookie)->fd);
}

static bool stream_open(struct kallsyms *kallsyms)
{
	const cookie_io_functions_t functions = { .read = stream_read, .close = stream_close };

	kallsyms->fd = fd_checked(open(kallsyms->path, O_RDONLY | O_CLOEXEC));
	kallsyms->file = kallsyms->fd >= 0 ? fopencookie(kallsyms, "r", functions) : NULL;
	if (kallsyms->file)
		setvbuf(kallsyms->file, kallsyms->buffer, _IOFBF, sizeof(kallsyms->buffer));
	else
		fd_close(&kallsyms->fd);
	return kallsyms->file;
}

/* "ffffffffc0a01000 t name\t[module]\n" */
static struct symbol line_parse(char *line, size_t length)
{
	struct symbol symbol = { .name = "", .module = "" };
	char *end = line + length - 1;
	char *at, *tab;

	symbol.addr = strtoull(line, &at, 16);
	if (end - at <= (ptrdiff_t)strlen(" t "))
		return symbol;
	symbol.is_text = g_ascii_tolower(at[1]) == 't' || g_ascii_tolower(at[1]) == 'w';
	symbol.name = at + strlen(" t ");
	*end = '\0';
	tab = end[-1] == ']' ? strchr(symbol.name, '\t') : NULL;
	if (tab) {
		*tab = end[-1] = '\0';
		symbol.module = tab + strlen("\t[");
	}
	return symbol;
}

/* At the end it closes the file, to begin again next time. */
static bool line_read(struct kallsyms *kallsyms, struct symbol *symbol)
{
	ssize_t length;

	if (!kallsyms->file && !stream_open(kallsyms))
		return false;
	length = getline(&kallsyms->line, &kallsyms->capacity, kallsyms->file);
	if (length > 0)
		*symbol = line_parse(kallsyms->line, (size_t)length);
	else
		g_clear_pointer(&kallsyms->file, fclose);
	return length > 0;
}

/* Of several names for one address, that of the lowest rank is the one that people know. */
static size_t name_rank(const char *name)
{
	bool is_marker =
		*name == '_' && (g_str_has_suffix(name, "_start") ||
				 g_str_has_suffix(name, "_end") || g_str_has_suffix(name, "text"));

	return is_marker ? SIZE_MAX : strspn(name, "_");
}

static struct symbol *symbols_last(const struct symbols *symbols)
{
	return symbols->all->len ?
		       &g_array_index(symbols->all, struct symbol, symbols->all->len - 1) :
		       NULL;
}

static void symbols_add(struct symbols *symbols, struct symbol symbol)
{
	struct symbol *last = symbols_last(symbols);

	if (last && last->addr == symbol.addr) {
		if (name_rank(symbol.name) <= name_rank(last->name))
			last->name = g_string_chunk_insert(symbols->names, symbol.name);
		return;
	}
	symbol.name = g_string_chunk_insert(symbols->names, symbol.name);
	symbol.module =
		*symbol.module ? g_string_chunk_insert_const(symbols->names, symbol.module) : "";
	g_array_append_val(symbols->all, symbol);
}

/* The last symbol at or below @addr, or NULL. */
static struct symbol *symbols_find(const struct symbols *symbols, u64 addr)
{
	struct symbol *all = (struct symbol *)(void *)symbols->all->data;
	guint low = 0, high = symbols->all->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (all[middle].addr <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &all[low - 1] : NULL;
}

/* The kernel proper comes first and in order. What follows _etext is data, or freed after boot. */
static void core_read_past(struct kallsyms *kallsyms, u64 addr)
{
	const struct symbol *last;
	struct symbol symbol;

	while (!kallsyms->core_is_whole &&
	       (!(last = symbols_last(&kallsyms->core)) || last->addr <= addr)) {
		kallsyms->core_is_whole = !line_read(kallsyms, &symbol) || *symbol.module;
		if (kallsyms->core_is_whole)
			return;
		kallsyms->core_is_whole = !strcmp(symbol.name, "_etext");
		if (symbol.is_text || kallsyms->core_is_whole)
			symbols_add(&kallsyms->core, symbol);
	}
}

static int symbol_compare(const void *a, const void *b)
{
	return COMPARE(((const struct symbol *)a)->addr, ((const struct symbol *)b)->addr);
}

static void loaded_read(struct kallsyms *kallsyms, GArray *regions)
{
	GArray *known = kallsyms->loaded_regions;
	struct symbol symbol;

	if (known && known->len == regions->len &&
	    !memcmp(known->data, regions->data, known->len * sizeof(struct kernel_region)))
		return;
	g_clear_pointer(&kallsyms->loaded_regions, g_array_unref);
	kallsyms->loaded_regions = g_array_ref(regions);
	symbols_deinit(&kallsyms->loaded);
	symbols_init(&kallsyms->loaded);
	core_read_past(kallsyms, UINT64_MAX);
	while (line_read(kallsyms, &symbol))
		if (*symbol.module && *symbol.name != '$')
			symbols_add(&kallsyms->loaded, symbol);
	g_array_sort(kallsyms->loaded.all, symbol_compare);
}

/* kallsyms has no sizes. A symbol ends at the next, but a module's last with its page at most. */
static u64 loaded_symbol_end(const struct kallsyms *kallsyms, const struct symbol *symbol)
{
	const struct symbol *next = symbol < symbols_last(&kallsyms->loaded) ? symbol + 1 : NULL;
	u64 page_end = (symbol->addr | ((u64)getpagesize() - 1)) + 1;
	bool is_in_module = false;

	array_for_each(const struct kernel_region, region, kallsyms->loaded_regions) {
		if (region->is_bpf && region->addr == symbol->addr)
			return region->addr + region->size;
		is_in_module |= !region->is_bpf && region->tag == g_str_hash(symbol->module) &&
				symbol->addr - region->addr < region->size;
	}
	if (!is_in_module || !symbol->is_text)
		return symbol->addr;
	if (next && next->is_text && next->module == symbol->module)
		return next->addr;
	return next ? MIN(next->addr, page_end) : page_end;
}

static bool regions_hold(const GArray *regions, u64 addr)
{
	array_for_each(const struct kernel_region, region, regions)
		if (addr - region->addr < region->size)
			return true;
	return false;
}

static struct symbol *symbol_find(struct kallsyms *kallsyms, u64 addr, GArray **regions,
				  u64 *end_addr)
{
	struct symbol *symbol;

	core_read_past(kallsyms, addr);
	symbol = symbols_find(&kallsyms->core, addr);
	if (symbol && symbol < symbols_last(&kallsyms->core)) {
		*end_addr = symbol[1].addr;
		return symbol;
	}
	if (!*regions)
		*regions = kernel_regions_list();
	if (!regions_hold(*regions, addr))
		return NULL;
	loaded_read(kallsyms, *regions);
	symbol = symbols_find(&kallsyms->loaded, addr);
	*end_addr = symbol ? loaded_symbol_end(kallsyms, symbol) : 0;
	return addr < *end_addr ? symbol : NULL;
}

static struct symbol *symbols_get(const struct symbols *symbols, u32 index)
{
	return &g_array_index(symbols->all, struct symbol, index);
}

static void ordinals_count(struct symbols *symbols, u32 end)
{
	for (; symbols->counted < end; symbols->counted++) {
		struct symbol *symbol = symbols_get(symbols, symbols->counted);
		struct linker_name name = linker_name_parse(symbol->name);
		u64 key =
			linker_name_hash(&name) ^ name.piece ^ hash_u64(g_str_hash(symbol->module));

		if (!symbol->is_text)
			continue;
		symbol->ordinal = (u32)table_get(&symbols->spellings, key) + 1;
		table_put(&symbols->spellings, key, symbol->ordinal);
	}
}

static bool is_whole_of(const struct symbol *whole, const struct symbol *piece, size_t stem_length)
{
	return whole->is_text && whole->module == piece->module &&
	       !strncmp(whole->name, piece->name, stem_length) && !whole->name[stem_length];
}

/* A piece has the ordinal of the nearest whole function of its name, if one is within reach. */
static u32 ordinal_find(struct symbols *symbols, u32 index)
{
	const struct symbol *symbol = symbols_get(symbols, index);
	struct linker_name name = linker_name_parse(symbol->name);
	u32 end = MIN(index + PIECE_REACH + 1, symbols->all->len);

	ordinals_count(symbols, end);
	for (u32 step = 1; name.piece && step <= PIECE_REACH; step++) {
		if (step <= index && is_whole_of(symbol - step, symbol, name.stem_length))
			return (symbol - step)->ordinal;
		if (index + step < end && is_whole_of(symbol + step, symbol, name.stem_length))
			return (symbol + step)->ordinal;
	}
	return symbol->ordinal;
}

/*
 * The list names no files, so functions of one name are numbered. The first keeps the plain name,
 * and so a number is the same however far the list has been read, and in every boot.
 */
static u32 twin_number(struct kallsyms *kallsyms, const struct symbol *symbol)
{
	struct symbols *symbols = *symbol->module ? &kallsyms->loaded : &kallsyms->core;
	u32 index = (u32)(symbol - symbols_get(symbols, 0)), ordinal;

	/* Two BPF programs of one name and tag are the same code. */
	if (g_str_equal(symbol->module, "bpf"))
		return 0;
	/* Read beyond PIECE_REACH, since the last symbol read may yet get a better name. */
	while (!kallsyms->core_is_whole && kallsyms->core.all->len <= index + PIECE_REACH + 1)
		core_read_past(kallsyms, symbols_last(&kallsyms->core)->addr);
	ordinal = ordinal_find(symbols, index);
	return ordinal > 1 ? ordinal : 0;
}

void kallsyms_name(struct kallsyms *kallsyms, const GArray *addrs, record_emitter *emit,
		   void *context)
{
	g_autoptr(GArray) regions = NULL;

	array_for_each(const u64, addr, addrs) {
		u64 end_addr;
		struct symbol *symbol = symbol_find(kallsyms, *addr, &regions, &end_addr);
		struct record record = { .type = RECORD_KERNEL_SYMBOL };

		if (!symbol || symbol->is_emitted)
			continue;
		symbol->is_emitted = true;
		record.kernel_symbol =
			(struct record_kernel_symbol){ symbol->addr, end_addr - symbol->addr,
						       symbol->name, symbol->module };
		record.kernel_symbol.twin = twin_number(kallsyms, symbol);
		emit(context, &record);
	}
}
