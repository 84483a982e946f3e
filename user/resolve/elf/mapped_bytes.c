// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/elf/mapped_bytes.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/shortage.h"

struct image {
	void *bytes;
	size_t size;
};

GBytes *file_map_fd(int fd)
{
	g_autoptr(GMappedFile) mapped = NULL;
	g_autoptr(GError) error = NULL;

	if (fd < 0)
		return NULL;
	/* Private and writable, as libelf expects of an image in memory. */
	mapped = g_mapped_file_new_from_fd(fd, TRUE, &error);
	if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM))
		shortage_note(ENOMEM);
	return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

GBytes *file_map(const char *path)
{
	auto_close int fd = file_open_regular(path, NULL);

	return file_map_fd(fd);
}

static void image_free(void *pointer)
{
	struct image *image = pointer;

	munmap(image->bytes, image->size);
	g_free(image);
}

GBytes *zeros_map(size_t size)
{
	struct image image = { mmap(NULL, size, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
			       size };

	if (image.bytes == MAP_FAILED) {
		shortage_note(errno);
		return NULL;
	}
	madvise(image.bytes, size, MADV_NOHUGEPAGE);
	return g_bytes_new_with_free_func(image.bytes, size, image_free,
					  g_memdup2(&image, sizeof(image)));
}
