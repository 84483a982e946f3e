// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/shortage.h"
#include "linux/kernel_code.h"

#define MAX_BPF_FUNCTIONS 256

/* name size users dependencies state address */
enum {
	MODULE_NAME = 0,
	MODULE_SIZE = 1,
	MODULE_ADDR = 5
};

static void modules_add(GArray *regions)
{
	g_autofree char *text = NULL;
	g_auto(GStrv) lines = NULL;

	if (!file_read_whole("/proc/modules", &text, NULL))
		return;
	lines = g_strsplit(text, "\n", 0);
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

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return fd_checked((int)syscall(SYS_bpf, command, attr, sizeof(*attr)));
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
	union bpf_attr attr;
	auto_close int fd = -1;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);
	attr.info.bpf_fd = (u32)fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	if (fd < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, &attr))
		return;
	for (u32 i = 0; i < MAX_BPF_FUNCTIONS && addrs[i]; i++) {
		struct kernel_region region = { addrs[i], sizes[i], id, true };

		g_array_append_val(regions, region);
	}
}

static void programs_add(GArray *regions)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	for (; !bpf(BPF_PROG_GET_NEXT_ID, &attr); attr.start_id = attr.next_id)
		program_add(regions, attr.next_id);
}

GArray *kernel_regions_list(void)
{
	GArray *regions = g_array_new(FALSE, FALSE, sizeof(struct kernel_region));

	modules_add(regions);
	programs_add(regions);
	return regions;
}
