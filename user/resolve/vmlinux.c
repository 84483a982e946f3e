// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "resolve/binary.h"
#include "resolve/elf/demangle.h"
#include "resolve/vmlinux.h"

/* A kernel is moved by a multiple of this when it boots. */
#define SLIDE_ALIGNMENT (64 * KIB)

static bool has_banner(const struct elf_file *file, const char *release)
{
	g_autofree char *banner = g_strdup_printf("Linux version %s ", release);
	struct cursor data = elf_file_section(file, ".rodata");

	return cursor_left(&data) && memmem(data.at, cursor_left(&data), banner, strlen(banner));
}

static bool image_open(struct vmlinux *vmlinux, struct resolver *resolver, const char *path,
		       const char *release, GError **error)
{
	auto_close int fd = file_open_regular(path, NULL);
	struct binary *binary;

	if (fd < 0)
		return fail_errno(error, errno, "cannot read %s", path);
	g_free(vmlinux->path);
	vmlinux->path = realpath(path, NULL) ?: g_canonicalize_filename(path, NULL);
	vmlinux->id = file_id_of_fd(fd);
	binary = resolver_binary(resolver, vmlinux->path, &vmlinux->id);
	if (!binary)
		return fail(
			error,
			"%s is no ELF file with code; a compressed vmlinuz will not do, so install the kernel's debug package",
			path);
	if (!has_banner(binary_file(binary), release))
		return fail(error, "%s is not the image of the recorded kernel, which is %s", path,
			    release);
	vmlinux->binary = binary;
	return true;
}

bool vmlinux_open(struct vmlinux *vmlinux, struct resolver *resolver, const char *path,
		  const char *release, const char *sysroot, GError **error)
{
	static const char *const usual_paths[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
	};

	if (path)
		return image_open(vmlinux, resolver, path, release, error);
	for (size_t i = 0; i < G_N_ELEMENTS(usual_paths) && !vmlinux->binary; i++) {
		g_autofree char *usual = g_strconcat(sysroot ?: "", usual_paths[i][0], release,
						     usual_paths[i][1], NULL);

		image_open(vmlinux, resolver, usual, release, NULL);
	}
	return true;
}

void vmlinux_close(struct vmlinux *vmlinux)
{
	g_clear_pointer(&vmlinux->path, g_free);
}

u64 vmlinux_find(const struct vmlinux *vmlinux, const char *function, u64 runtime_addr)
{
	const struct elf_file *file = binary_file(vmlinux->binary);
	struct elf_section table;
	GElf_Sym symbol;

	if (!elf_file_find_section(file, ".symtab", &table))
		return 0;
	for (int i = 1; gelf_getsym(elf_getdata(table.handle, NULL), i, &symbol); i++) {
		const char *linker_name =
			elf_strptr(file->elf, table.header.sh_link, symbol.st_name);
		g_autofree char *name = NULL;

		if (!linker_name || (runtime_addr - symbol.st_value) % SLIDE_ALIGNMENT)
			continue;
		name = name_readable(linker_name);
		if (g_str_equal(name, function))
			return symbol.st_value;
	}
	return 0;
}
