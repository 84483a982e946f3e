// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "resolve/entry_points.h"

struct lister {
	struct binary *binary;
	Elf *probed; /* the very file, where @binary may be another copy of it */
	GArray *points;
};

/* A piece that the compiler split off is entered from its own function, so it is no new call. */
static bool is_piece(const char *linker_name)
{
	return strstr(linker_name, ".part.") || strstr(linker_name, ".__part.") ||
	       strstr(linker_name, ".cold.") || g_str_has_suffix(linker_name, ".cold");
}

static void point_add(void *context, const char *linker_name, u64 elf_addr, u8 type)
{
	struct lister *lister = context;
	struct entry_point point = { NULL, linker_name, lister->binary, elf_addr,
				     .is_indirect = type == STT_GNU_IFUNC };

	if (is_piece(linker_name) ||
	    !elf_addr_to_offset(lister->probed, elf_addr, &point.file_offset))
		return;
	point.name = symtab_readable_name(binary_symtab(lister->binary), linker_name);
	g_array_append_val(lister->points, point);
}

static void point_clear(void *point)
{
	g_free(((struct entry_point *)point)->name);
}

GArray *entry_points_list(struct binary_set *set, int fd, const char *path)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	struct file_id id = file_id_of_fd(fd);
	struct lister lister = { binary_set_get(set, path, &id), NULL,
				 g_array_new(FALSE, FALSE, sizeof(struct entry_point)) };

	/* A running program's file may be deleted, or lie in a container. */
	if (binary_state(lister.binary) != BINARY_FOUND)
		lister.binary = binary_set_get(set, link, &id);
	g_array_set_clear_func(lister.points, point_clear);
	if (binary_state(lister.binary) == BINARY_FOUND) {
		lister.probed = elf_begin(fd, ELF_C_READ, NULL);
		symtab_visit(binary_symtab(lister.binary), point_add, &lister);
		elf_end(lister.probed);
	}
	return lister.points;
}

const char *entry_point_name(const struct entry_point *point)
{
	const struct elf_symbol *symbol = binary_symbol(point->binary, point->elf_addr);

	return symbol ? binary_display_name(point->binary, symbol) : point->name;
}

bool entry_point_fits_tag(const struct entry_point *point, const char *tag)
{
	const struct elf_symbol *symbol = binary_symbol(point->binary, point->elf_addr);

	return symbol && function_fits_tag(binary_function(point->binary, symbol), tag);
}
