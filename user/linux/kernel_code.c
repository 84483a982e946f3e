// SPDX-License-Identifier: GPL-2.0-only
#include <bpf/bpf.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/shortage.h"
#include "linux/kernel_code.h"
#include "linux/proc.h"

#define MAX_BPF_FUNCTIONS 256

/* The fields of /proc/modules: name, size, users, dependencies, state, address. */
enum {
	MODULE_NAME = 0,
	MODULE_SIZE = 1,
	MODULE_ADDR = 5
};

static void modules_add(GArray *regions)
{
	g_autofree char *text = proc_read_text("/proc/modules");
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 0);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, " ", 0);
		struct kernel_region region = {};

		if (g_strv_length(fields) <= MODULE_ADDR)
			continue;
		region.addr = strtoull(fields[MODULE_ADDR], NULL, 16);
		region.size = strtoull(fields[MODULE_SIZE], NULL, 10);
		region.tag = g_str_hash(fields[MODULE_NAME]);
		g_array_append_val(regions, region);
	}
}

static void program_add(GArray *regions, u32 id)
{
	u64 addrs[MAX_BPF_FUNCTIONS] = {};
	u32 sizes[MAX_BPF_FUNCTIONS] = {};
	struct bpf_prog_info info = {
		.jited_ksyms = (uintptr_t)addrs,
		.jited_func_lens = (uintptr_t)sizes,
		.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
		.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
	};
	auto_close int fd = fd_checked(bpf_prog_get_fd_by_id(id));

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(u32){ sizeof(info) }))
		return;
	for (u32 i = 0; i < MAX_BPF_FUNCTIONS && addrs[i]; i++) {
		struct kernel_region region = { addrs[i], sizes[i], id, true };

		g_array_append_val(regions, region);
	}
}

GArray *kernel_regions_list(void)
{
	GArray *regions = g_array_new(FALSE, FALSE, sizeof(struct kernel_region));

	modules_add(regions);
	for (u32 id = 0; !bpf_prog_get_next_id(id, &id);)
		program_add(regions, id);
	return regions;
}
