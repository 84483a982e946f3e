// SPDX-License-Identifier: GPL-2.0-only
/* With -DNAME, a plug-in. Otherwise: plugin (FILE MS)..., which prints where each was loaded. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "../work.h"

#ifdef NAME
static KEPT void NAME(long ms)
{
	WORK(ms);
}

void run(long ms)
{
	NAME(ms);
	BARRIER();
}
#else
int main(int argc, char **argv)
{
	for (char **next = argv + 1; *next; next += 2) {
		void *plugin = dlopen(next[0], RTLD_NOW);
		void (*run)(long) = dlsym(plugin, "run");

		fprintf(stdout, "%p\n", (void *)run);
		run(atol(next[1]));
		dlclose(plugin);
	}
	return 0;
}
#endif
