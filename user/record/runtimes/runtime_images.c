// SPDX-License-Identifier: GPL-2.0-only
#include "base/file.h"
#include "linux/file_identity.h"
#include "record/runtimes/runtime_images.h"
#include "runtime/live_runtime.h"

#define MAX_KNOWN_FILES 65536

static void image_free(void *pointer)
{
	struct runtime_image *image = pointer;

	if (!image)
		return;
	runtimes[image->runtime]->live->image_free(image->shared);
	g_array_unref(image->segments);
	g_free(image);
}

void runtime_images_init(struct runtime_images *images, bool tries_all)
{
	images->known = g_hash_table_new_full(file_id_hash, file_id_keys_equal, g_free, image_free);
	images->tries_all = tries_all;
}

void runtime_images_deinit(struct runtime_images *images)
{
	g_hash_table_unref(images->known);
}

static bool is_candidate(const struct runtime_images *images, enum runtime_id id, const char *path)
{
	const struct runtime_ops *ops = runtimes[id];

	if (!ops->live)
		return false;
	return images->tries_all || (ops->live->sampled && ops->is_binary && ops->is_binary(path));
}

static struct runtime_image *image_new(const struct runtime_images *images, const char *path,
				       int fd)
{
	struct elf_input file = { fd };
	g_auto(ElfHeaders) headers;

	if (!elf_headers_init(&headers, file))
		return NULL;
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		struct runtime_image image = { id };

		if (is_candidate(images, id, path))
			image.shared = runtimes[id]->live->image_new(path, file, &headers);
		if (image.shared) {
			image.segments = g_array_ref(headers.segments);
			return g_memdup2(&image, sizeof(image));
		}
	}
	return NULL;
}

/* An installed file that has been met before comes without a descriptor. */
static int mapped_open(const struct record_mapping *mapping)
{
	for (enum route route = 0; route < ROUTE_COUNT; route++) {
		g_autofree char *path = route == ROUTE_EXE ? NULL : route_path(route, mapping);
		int fd = path ? file_open_regular(path, NULL) : -1;

		if (fd >= 0)
			return fd;
	}
	return -1;
}

static gboolean is_no_image(void *id, void *image, void *context)
{
	return !image;
}

const struct runtime_image *runtime_images_find(struct runtime_images *images,
						const struct record_mapping *mapping, int fd)
{
	bool is_wanted = false;
	auto_close int own_fd = -1;
	void *image;

	if (g_hash_table_lookup_extended(images->known, &mapping->id, NULL, &image))
		return image;
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		is_wanted |= is_candidate(images, id, mapping->path);
	if (is_wanted && fd < 0)
		fd = own_fd = mapped_open(mapping);
	if (!is_wanted || fd < 0)
		return NULL;
	if (g_hash_table_size(images->known) >= MAX_KNOWN_FILES)
		g_hash_table_foreach_remove(images->known, is_no_image, NULL);
	if (g_hash_table_size(images->known) >= MAX_KNOWN_FILES)
		return NULL;
	image = image_new(images, mapping->path, fd);
	if (image && own_fd >= 0) {
		struct file_id id = file_id_of_fd(fd);

		if (!file_id_is_same(&id, &mapping->id)) {
			image_free(image);
			return NULL;
		}
	}
	g_hash_table_insert(images->known, g_memdup2(&mapping->id, sizeof(mapping->id)), image);
	return image;
}

bool runtime_image_bias(const struct runtime_image *image, const struct record_mapping *mapping,
			u64 *bias)
{
	array_for_each(const GElf_Phdr, segment, image->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    segment->p_offset < mapping->file_offset + mapping->size &&
		    mapping->file_offset < segment->p_offset + segment->p_filesz) {
			*bias = mapping->addr - mapping->file_offset + segment->p_offset -
				segment->p_vaddr;
			return true;
		}
	}
	return false;
}
