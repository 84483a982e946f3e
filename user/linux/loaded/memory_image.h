/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes a file again of a binary that a process has loaded and no path leads to: one that unpacked
 * itself, or was deleted. The file has no sections, and nothing that the program can write to.
 */
#pragma once

#include "capture/types/elf_headers.h"

struct memory_image {
	struct elf_input memory; /* starts at the ELF header */
	struct elf_headers headers;
	u64 bias; /* from an ELF address to one in memory */
};

/* False unless a program or library starts at @memory.start. Needs its deinit even then. */
bool memory_image_init(struct memory_image *image, struct elf_input memory);
void memory_image_deinit(struct memory_image *image);

typedef struct memory_image MemoryImage;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MemoryImage, memory_image_deinit)

/* False while the loader or unpacker is still at work. */
bool memory_image_is_loaded(const struct memory_image *image);
/* A memfd with the file, or -1. */
int memory_image_copy(const struct memory_image *image);
