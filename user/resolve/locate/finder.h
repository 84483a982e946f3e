/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/notice.h"
#include "capture/store.h"
#include "resolve/elf/elf_file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* The places where files may be. What is sought, and how it is recognised, is the caller's. */
struct finder {
	char *sysroot;
	GPtrArray *debug_dirs;
	char *store_dir;
	struct debuginfod *servers;
	const struct notices *notices;
	GHashTable *recorders; /* the UIDs for whom the captures were made */
	GHashTable *refused;   /* the paths that have had their notice */
	GHashTable *offered;   /* from archives and captures, as in archive.h */
	GHashTable *used;      /* what searches have returned, likewise */
};

void finder_init(struct finder *finder, const char *sysroot, const GPtrArray *debug_dirs,
		 const struct notices *notices);
void finder_deinit(struct finder *finder);

/* What a file is to the binary or unit that its identity names. */
#define ROLE_EXECUTABLE "executable"
#define ROLE_OUTLINE "outline"
#define ROLE_DEBUG "debuginfo"
#define ROLE_SPLIT_UNIT "dwo"
#define ROLE_SPLIT_PACKAGE "dwp"

void finder_offer(struct finder *finder, const struct file_id *id, const char *role, GBytes *bytes);

struct candidate {
	char *path;
	bool is_vouched; /* in a directory that the user has named */
};

/* One search: among the offered files, then the @candidates, then on the servers. */
struct search {
	struct finder *finder;
	struct file_id id;
	const char *role;
	GArray *candidates;
	bool (*accept)(const struct elf_file *candidate, void *context);
	void *context;
};

void search_deinit(struct search *search);

typedef struct search Search;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_deinit)

/* A path of this machine. Takes it over; NULL adds nothing. */
void search_add(struct search *search, char *path);
/* A path of the recorded machine, @dir/@name: in the sysroot, and as it is. */
void search_add_recorded(struct search *search, const char *dir, const char *name);
/* @name in each --debug-dir. */
void search_add_in_debug_dirs(struct search *search, const char *name);
/* .build-id/xx/yyyy@suffix in each --debug-dir and in the system's. */
void search_add_by_build_id(struct search *search, const char *suffix);

/*
 * The first candidate that is accepted, or NULL. Anyone can forge an identity, so a stranger's file
 * counts only if that user is the claimant of @id, or made the capture, or if it is vouched for.
 */
struct elf_file *search_run(const struct search *search);
