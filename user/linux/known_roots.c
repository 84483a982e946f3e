// SPDX-License-Identifier: GPL-2.0-only
#include "linux/known_roots.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Its inode is 0 if the process has gone. */
static struct known_root root_of(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/root", pid);
	struct statx status;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status))
		return (struct known_root){};
	return (struct known_root){ status.stx_mnt_id, status.stx_ino, pid };
}

static bool is_same_root(struct known_root a, struct known_root b)
{
	return a.mount == b.mount && a.inode == b.inode;
}

void known_roots_note(struct known_roots *roots, u32 pid)
{
	struct known_root root = root_of(pid);
	u32 index = 0;

	if (!root.inode)
		return;
	while (index < roots->count && !is_same_root(roots->all[index], root))
		index++;
	if (index == roots->count)
		roots->count = MIN(roots->count + 1, MAX_KNOWN_ROOTS);
	else if (roots->all[index].pid != pid && is_same_root(root_of(roots->all[index].pid), root))
		root = roots->all[index];
	memmove(roots->all + 1, roots->all, MIN(index, MAX_KNOWN_ROOTS - 1) * sizeof(root));
	roots->all[0] = root;
}
