// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/elf/alias.h"
#include "resolve/elf/frame_extents.h"
#include "resolve/elf/labels.h"
#include "resolve/elf/symbol_names.h"
#include "resolve/elf/symtab.h"
#include "resolve/elf/twins.h"

#define VERSYM_HIDDEN 0x8000
#define PREFETCH_DISTANCE 16
/* A bound on the work, since any number of symbols can share one address and one long name. */
#define ALIASES_MAX_SIZE (16 * MIB)

struct entry {
	const char *linker_name;
	struct elf_symbol *symbol; /* made on first use */
	u32 unit;		   /* an index of the symtab's units */
	u8 info;
	bool is_local; /* and not merely hidden */
	bool is_dynamic;
	bool is_obsolete;
};

struct symtab {
	const struct elf_file *file;
	GArray *entries;
	struct ranges sized;   /* their values are indexes of entries */
	struct ranges unsized; /* each reaches to its section's end */
	struct ranges starts;  /* those of @unsized that are no labels; made on first use */
	GPtrArray *symbols;
	GStringChunk *names;
	struct symbol_names readable;
	GPtrArray *units;    /* the names of source files, after a "" for the unknown one */
	struct twins *twins; /* made on first use */
	bool has_statics;
	bool has_locals;  /* if only labels, which show as well that nothing was stripped */
	bool has_globals; /* in .symtab, so that .dynsym only repeats them */
	bool is_sorted;
	bool has_starts;
	bool is_go; /* where dots and at signs belong to the name */
};

static Elf_Data *versions_of(const struct elf_file *file, const struct elf_section *table)
{
	sections_for_each(section, file) {
		if (section.header.sh_type == SHT_GNU_versym &&
		    section.header.sh_link == elf_ndxscn(table->handle))
			return elf_getdata(section.handle, NULL);
	}
	return NULL;
}

/* For a file whose sections are not those that its symbols refer to. */
static u64 segment_end_addr(const struct elf_file *file, const GElf_Sym *symbol)
{
	GElf_Phdr segment;

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return 0;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    symbol->st_value - segment.p_vaddr < segment.p_memsz)
			return segment.p_vaddr + segment.p_memsz;
	return 0;
}

/* The end of the code section that holds @symbol, or 0. */
static u64 code_end_addr(const struct elf_file *file, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (file->original)
		return segment_end_addr(file, symbol);
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - header.sh_addr >= header.sh_size)
		return 0;
	return header.sh_addr + header.sh_size;
}

/*
 * Arm's mapping symbols, an assembler's labels and annobin's notes name no function. YASM's local
 * symbols have no names, but still show where a function ends.
 */
static bool name_is_marker(const char *name, u8 type)
{
	return !name || (type == STT_NOTYPE ? name[0] == '$' || name[0] == '.' : !name[0]);
}

static void symbol_add(struct symtab *symtab, const struct elf_file *file, const GElf_Sym *symbol,
		       const struct entry *entry, u64 section_end_addr)
{
	bool is_function = GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE;
	u64 addr = symbol->st_value;

	if (file->header.e_machine == EM_ARM)
		addr &= ~(u64)1; /* the Thumb bit */
	if (symbol->st_size && *entry->linker_name)
		ranges_add(&symtab->sized, addr,
			   addr + MIN(symbol->st_size, section_end_addr - addr),
			   symtab->entries->len);
	else
		ranges_add(&symtab->unsized, addr, section_end_addr, symtab->entries->len);
	g_array_append_vals(symtab->entries, entry, 1);
	symtab->has_globals |= !entry->is_dynamic && GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
	symtab->has_statics |= is_function && entry->is_local;
	symtab->has_locals |= entry->is_local && *entry->linker_name;
}

/* Linkers make hidden symbols local, and stripping may leave those. */
static bool is_local(const GElf_Sym *symbol)
{
	return GELF_ST_BIND(symbol->st_info) == STB_LOCAL &&
	       GELF_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
}

/* Unit 0 is for files without a real name, as the linker and link-time optimization make them. */
static u32 unit_add(struct symtab *symtab, const char *name)
{
	if (!name || !*name || *name == '<')
		return 0;
	g_ptr_array_add(symtab->units, (void *)name);
	return symtab->units->len - 1;
}

static void table_add(struct symtab *symtab, const struct elf_file *file,
		      const struct elf_section *table)
{
	Elf_Data *data = elf_getdata(table->handle, NULL), *versions = versions_of(file, table);
	GElf_Sym symbol;
	u32 unit = 0;

	for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
		struct entry entry = { .info = symbol.st_info, .is_local = is_local(&symbol) };
		u8 type = GELF_ST_TYPE(symbol.st_info);
		GElf_Versym version;
		u64 end_addr;

		if (type == STT_FILE)
			unit = unit_add(symtab, elf_strptr(file->elf, table->header.sh_link,
							   symbol.st_name));
		/* GHC's runtime calls some of its code data. */
		if (type == STT_OBJECT && symbol.st_size) {
			type = STT_NOTYPE;
			symbol.st_info = entry.info = GELF_ST_INFO(GELF_ST_BIND(entry.info), type);
			if (!code_end_addr(file, &symbol))
				continue;
		}
		if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
			continue;
		end_addr = code_end_addr(file, &symbol);
		entry.linker_name = elf_strptr(file->elf, table->header.sh_link, symbol.st_name);
		if (entry.linker_name)
			symbol_names_note(&symtab->readable, entry.linker_name);
		if (!end_addr || name_is_marker(entry.linker_name, type))
			continue;
		entry.is_dynamic = table->header.sh_type == SHT_DYNSYM;
		entry.unit = entry.is_local ? unit : 0;
		entry.is_obsolete =
			gelf_getversym(versions, i, &version) && (version & VERSYM_HIDDEN);
		symbol_add(symtab, file, &symbol, &entry, end_addr);
	}
}

void symtab_add(struct symtab *symtab, const struct elf_file *file)
{
	symbol_names_add_file(&symtab->readable, file);
	sections_for_each(section, file) {
		if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM)
			table_add(symtab, file, &section);
	}
}

struct symtab *symtab_new(const struct elf_file *file)
{
	struct symtab *symtab = g_new0(struct symtab, 1);

	symtab->file = file;
	symtab->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	symtab->symbols = g_ptr_array_new_with_free_func(g_free);
	symtab->names = g_string_chunk_new(4 * KIB);
	symtab->units = g_ptr_array_new();
	g_ptr_array_add(symtab->units, "");
	symtab->is_go = elf_file_has_section(file, ".go.buildinfo");
	symtab_add(symtab, file);
	return symtab;
}

void symtab_free(struct symtab *symtab)
{
	g_array_unref(symtab->entries);
	ranges_deinit(&symtab->sized);
	ranges_deinit(&symtab->unsized);
	ranges_deinit(&symtab->starts);
	g_ptr_array_unref(symtab->symbols);
	g_string_chunk_free(symtab->names);
	symbol_names_deinit(&symtab->readable);
	g_ptr_array_unref(symtab->units);
	g_clear_pointer(&symtab->twins, twins_free);
	g_free(symtab);
}

bool symtab_has_statics(const struct symtab *symtab)
{
	return symtab->has_statics;
}

static struct entry *entry_of(const struct symtab *symtab, const struct addr_range *range)
{
	return &g_array_index(symtab->entries, struct entry, range->value);
}

char *symtab_readable_name(struct symtab *symtab, const char *linker_name)
{
	/* Only what cgo has linked in can be mangled, and that starts with an underscore. */
	if (symtab->is_go && *linker_name != '_')
		return g_strndup(linker_name, NAME_MAX_LENGTH);
	return symbol_names_read(&symtab->readable, linker_name);
}

static struct alias alias_of(struct symtab *symtab, const struct entry *entry)
{
	const char *name = entry->linker_name, *version = strchr(name, '@');

	return (struct alias){
		.linker_name = name,
		.name = symtab_readable_name(symtab, name),
		.binding = GELF_ST_BIND(entry->info),
		.is_obsolete = entry->is_obsolete || (version && version[1] != '@'),
	};
}

/* Names @symbol after the symbols of @type at one address; @last is the last of them in @ranges. */
static void symbol_name(struct symtab *symtab, struct elf_symbol *symbol,
			const struct ranges *ranges, const struct addr_range *last, u8 type)
{
	g_autoptr(GArray) group = g_array_new(FALSE, FALSE, sizeof(struct alias));
	g_autofree char *name = NULL;
	struct alias *aliases, alias;
	size_t size = 0, count;

	for (size_t i = (size_t)(last - ranges->items) + 1;
	     i-- && ranges->items[i].addr == last->addr && size < ALIASES_MAX_SIZE;) {
		const struct entry *entry = entry_of(symtab, &ranges->items[i]);

		if (GELF_ST_TYPE(entry->info) != type || !*entry->linker_name)
			continue;
		alias = alias_of(symtab, entry);
		size += strlen(alias.name);
		g_array_append_val(group, alias);
	}
	if (!group->len)
		return;
	aliases = &g_array_index(group, struct alias, 0);
	count = aliases_reduce(aliases, group->len);
	name = aliases_join(aliases, count);
	symbol->name = g_string_chunk_insert(symtab->names, name);
	symbol->linker_name = aliases[0].linker_name;
	symbol->is_folded = count > 1;
	for (u32 i = 0; i < group->len; i++)
		g_free(aliases[i].name);
}

static const struct elf_symbol *symbol_make(struct symtab *symtab, const struct ranges *ranges,
					    const struct addr_range *range, u64 end_addr)
{
	static const u8 types_by_preference[] = { STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE };
	struct elf_symbol *symbol = g_new(struct elf_symbol, 1);

	*symbol = (struct elf_symbol){ range->addr, end_addr };
	for (size_t i = 0; i < G_N_ELEMENTS(types_by_preference) && !symbol->name; i++)
		symbol_name(symtab, symbol, ranges, range, types_by_preference[i]);
	g_ptr_array_add(symtab->symbols, symbol);
	return entry_of(symtab, range)->symbol = symbol;
}

static u64 next_start_addr(const struct ranges *ranges, u64 addr)
{
	size_t rank = ranges_rank(ranges, addr);

	return rank < ranges->count ? ranges->items[rank].addr : UINT64_MAX;
}

/*
 * Code whose name was stripped may follow a symbol without a size. So such a symbol covers only
 * what its call-frame information does or, if nothing was stripped, all up to the next function.
 */
static u64 unsized_end_addr(const struct symtab *symtab, const struct addr_range *range)
{
	struct frame_extents table = frame_extents_read(symtab->file);
	struct frame_extent extent = frame_extents_find(&table, range->addr);
	u64 end_addr = MIN(range->end_addr, next_start_addr(&symtab->starts, range->addr));

	if (ranges_find(&symtab->sized, range->addr))
		return range->addr;
	end_addr = MIN(end_addr, next_start_addr(&symtab->sized, range->addr));
	if (extent.end_addr && extent.addr == range->addr)
		return MIN(end_addr, extent.end_addr);
	if (!symtab->has_locals && elf_file_has_section(symtab->file, ".dynsym"))
		return range->addr;
	return MIN(end_addr, extent.next_addr);
}

static void starts_find(struct symtab *symtab)
{
	const struct ranges *all = &symtab->unsized;
	g_autofree struct unsized_symbol *symbols = g_new(struct unsized_symbol, all->count);
	struct frame_extents table = frame_extents_read(symtab->file);

	for (size_t i = 0; i < all->count; i++) {
		const struct addr_range *range = &all->items[i];
		const struct entry *entry = entry_of(symtab, range);
		u64 limit_addr = MIN(next_start_addr(&symtab->sized, range->addr),
				     frame_extents_find(&table, range->addr).next_addr);

		if (ranges_find(&symtab->sized, range->addr))
			limit_addr = range->addr;
		symbols[i] = (struct unsized_symbol){ entry->linker_name, range->addr,
						      MIN(limit_addr, range->end_addr),
						      GELF_ST_TYPE(entry->info) != STT_NOTYPE,
						      entry->is_local };
	}
	labels_mark(symtab->file, symbols, all->count);
	for (size_t i = 0; i < all->count; i++)
		if (!symbols[i].is_label)
			ranges_add(&symtab->starts, all->items[i].addr, all->items[i].end_addr,
				   all->items[i].value);
	ranges_sort(&symtab->starts);
	symtab->has_starts = true;
}

static const struct elf_symbol *unsized_find(struct symtab *symtab, u64 elf_addr)
{
	const struct addr_range *range;
	const struct elf_symbol *symbol;

	if (!symtab->has_starts)
		starts_find(symtab);
	range = ranges_find(&symtab->starts, elf_addr);
	if (!range)
		return NULL;
	symbol = entry_of(symtab, range)->symbol;
	if (!symbol)
		symbol = symbol_make(symtab, &symtab->starts, range,
				     unsized_end_addr(symtab, range));
	return symbol->name && elf_addr < symbol->end_addr ? symbol : NULL;
}

static const struct addr_range *sized_find(struct symtab *symtab, u64 elf_addr)
{
	if (!symtab->is_sorted) {
		ranges_sort(&symtab->sized);
		ranges_sort(&symtab->unsized);
		symtab->is_sorted = true;
	}
	return ranges_find(&symtab->sized, elf_addr);
}

const struct elf_symbol *symtab_find(struct symtab *symtab, u64 elf_addr)
{
	const struct addr_range *range = sized_find(symtab, elf_addr);

	if (!range)
		return unsized_find(symtab, elf_addr);
	return entry_of(symtab, range)->symbol ?:
		       symbol_make(symtab, &symtab->sized, range, range->end_addr);
}

static void twins_fill(struct symtab *symtab, bool are_local, const u64 *addrs)
{
	const struct entry *entries = (void *)symtab->entries->data;

	for (u32 i = 0, count = symtab->entries->len; i < count; i++) {
		const struct entry *entry = &entries[i];
		struct twin_symbol symbol = { entry->linker_name, addrs[i], i, entry->unit,
					      entry->is_local };

		if (entry->is_local != are_local || GELF_ST_TYPE(entry->info) == STT_NOTYPE ||
		    (entry->is_dynamic && symtab->has_globals))
			continue;
		__builtin_prefetch(entries[MIN(i + PREFETCH_DISTANCE, count - 1)].linker_name);
		twins_add(symtab->twins, symbol);
	}
}

static void twins_index(struct symtab *symtab)
{
	const struct ranges *both[] = { &symtab->sized, &symtab->unsized };
	g_autofree u64 *addrs = g_new0(u64, symtab->entries->len);

	for (size_t kind = 0; kind < G_N_ELEMENTS(both); kind++)
		for (size_t i = 0; i < both[kind]->count; i++)
			addrs[both[kind]->items[i].value] = both[kind]->items[i].addr;
	symtab->twins = twins_new();
	twins_fill(symtab, true, addrs);
	twins_fill(symtab, false, addrs);
}

static struct symtab_twin twin_describe(const struct symtab *symtab, const GArray *all, u32 index)
{
	const struct twin_function *own = &g_array_index(all, struct twin_function, index);
	const char *file = symtab->units->pdata[own->unit];
	u32 number = 0, count = 0;

	if (own->is_global)
		return (struct symtab_twin){ own->addr };
	array_for_each(const struct twin_function, twin, all) {
		count += !twin->is_global && g_str_equal(symtab->units->pdata[twin->unit], file);
		number = twin == own ? count : number;
	}
	return (struct symtab_twin){ own->addr, *file && count == 1 ?
							g_strdup(file) :
							g_strdup_printf("%s#%u", file, number) };
}

bool symtab_twin(struct symtab *symtab, const struct elf_symbol *symbol, u32 number,
		 struct symtab_twin *twin)
{
	const GArray *all;
	u32 own;

	if (symtab->is_go || !symtab->has_statics || symbol->is_plt || symbol->is_folded)
		return false;
	if (!symtab->twins)
		twins_index(symtab);
	all = twins_find(symtab->twins, symbol->linker_name, symbol->addr, &own);
	if (!all || number >= all->len)
		return false;
	*twin = twin_describe(symtab, all, number ? number - (number <= own) : own);
	return true;
}

const char *symtab_ifunc_name(struct symtab *symtab, u64 elf_addr)
{
	const struct addr_range *range = sized_find(symtab, elf_addr);
	struct elf_symbol symbol = {};

	if (range && range->addr == elf_addr)
		symbol_name(symtab, &symbol, &symtab->sized, range, STT_GNU_IFUNC);
	return symbol.name;
}

void symtab_visit(const struct symtab *symtab, symtab_visitor *visit, void *context)
{
	const struct ranges *both[] = { &symtab->sized, &symtab->unsized };

	for (size_t kind = 0; kind < G_N_ELEMENTS(both); kind++) {
		for (size_t i = 0; i < both[kind]->count; i++) {
			const struct addr_range *range = &both[kind]->items[i];
			const struct entry *entry = entry_of(symtab, range);

			if (GELF_ST_TYPE(entry->info) != STT_NOTYPE)
				visit(context, entry->linker_name, range->addr,
				      GELF_ST_TYPE(entry->info));
		}
	}
}
