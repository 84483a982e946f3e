/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out, once for each file that is mapped, whether it is a runtime whose frames can
 * be read. */
#pragma once

#include "runtime/runtime.h"

struct runtime_image {
	enum runtime_id runtime;
	void *shared;	  /* what its image_new() has returned */
	GArray *segments; /* of GElf_Phdr */
};

/* For one thread. An image lives as long as they do. */
struct runtime_images {
	GHashTable *known; /* by identity: an image, or NULL */
	bool tries_all;	   /* or else only the files that have a runtime's name */
};

void runtime_images_init(struct runtime_images *images, bool tries_all);
void runtime_images_deinit(struct runtime_images *images);

/* NULL unless the file is a runtime. @fd is that file, or -1. */
const struct runtime_image *runtime_images_find(struct runtime_images *images,
						const struct record_mapping *mapping, int fd);

/* From an ELF address to its run-time address. False if @mapping has none of the image's code. */
bool runtime_image_bias(const struct runtime_image *image, const struct record_mapping *mapping,
			u64 *bias);
