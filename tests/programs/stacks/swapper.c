// SPDX-License-Identifier: GPL-2.0-only
/* swapper ROUNDS LIBRARY...: loads each build of framed.c in turn where the last one was. */
#include <dlfcn.h>
#include <stdlib.h>

#include "../work.h"

int main(int argc, char **argv)
{
	for (long turn = 0; turn < atol(argv[1]); turn++) {
		void *library = dlopen(argv[2 + turn % (argc - 2)], RTLD_NOW);
		void (*framed)(long) = library ? (void (*)(long))dlsym(library, "framed") : NULL;

		if (!framed)
			errx(1, "%s", dlerror());
		FOR_CPU_MS(2, 1)
			framed(100000);
		dlclose(library);
	}
	return 0;
}
