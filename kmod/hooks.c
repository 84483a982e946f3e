// SPDX-License-Identifier: GPL-2.0-only
#include <linux/string.h>

#include "hooks.h"

struct search {
	const char *name;
	struct tracepoint *found;
};

static void compare_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

static struct tracepoint *find_tracepoint(const char *name)
{
	struct search search = { .name = name };

	for_each_kernel_tracepoint(compare_tracepoint, &search);
	return search.found;
}

int hooks_attach(const struct hook *hooks, void *data)
{
	for (const struct hook *hook = hooks; hook->tracepoint; hook++) {
		struct tracepoint *found = find_tracepoint(hook->tracepoint);
		int err = found ? tracepoint_probe_register(found, hook->probe, data) : -EOPNOTSUPP;

		if (!err)
			continue;
		for (const struct hook *done = hooks; done < hook; done++)
			tracepoint_probe_unregister(find_tracepoint(done->tracepoint), done->probe,
						    data);
		tracepoint_synchronize_unregister();
		return err;
	}
	return 0;
}

void hooks_detach(const struct hook *hooks, void *data)
{
	for (const struct hook *hook = hooks; hook->tracepoint; hook++)
		tracepoint_probe_unregister(find_tracepoint(hook->tracepoint), hook->probe, data);
}
