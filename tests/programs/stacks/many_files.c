// SPDX-License-Identifier: GPL-2.0-only
/*
 * many_files COUNT LIBRARY: works in so many copies of a build of framed.c, each with another build
 * ID in place of one that begins with "many".
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "../work.h"

int main(int argc, char **argv)
{
	static char bytes[1 << 20];
	size_t size = fread(bytes, 1, sizeof(bytes), fopen(argv[2], "r"));
	char *id = memmem(bytes, size, "GNU\0many", 8), path[32];

	for (int i = 0; i < atoi(argv[1]); i++) {
		void *library;
		FILE *copy;

		snprintf(path, sizeof(path), "./copy%d.so", i);
		memcpy(id + 8, &i, sizeof(i));
		copy = fopen(path, "w");
		if (!copy || fwrite(bytes, size, 1, copy) != 1 || fclose(copy))
			err(1, "%s", path);
		library = dlopen(path, RTLD_NOW);
		FOR_CPU_MS(1, 1)
			((void (*)(long))dlsym(library, "framed"))(100000);
		dlclose(library);
	}
	return 0;
}
