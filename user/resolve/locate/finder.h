/* SPDX-License-Identifier: GPL-2.0-only */
/* Searches for a file by its identity: in archives, in directories and on debuginfod servers. */
#pragma once

#include "capture/store.h"
#include "resolve/elf/elf_file.h"
#include "resolve/locate/debuginfod.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* Where to look, besides archives, the store, /usr/lib/debug and debuginfod. */
struct binary_search {
	const char *sysroot;	       /* stands for the recorded machine's "/"; or NULL */
	const char *const *debug_dirs; /* NULL-terminated, or NULL */
};

/* What all searches share. */
struct finder {
	char *sysroot;
	char **debug_dirs;
	char *store_dir;
	struct debuginfod *servers;
	const struct notices *notices;
	GHashTable *recorders; /* the UIDs for whom the captures were made */
	GHashTable *refused;   /* the paths that have had their notice */
	GHashTable *offered;   /* from archives and captures, as in archive.h */
	GHashTable *used;      /* the files that searches have returned, by the same keys */
};

void finder_init(struct finder *finder, const struct binary_search *where,
		 const struct notices *notices);
/* For another thread: finds what @model would by now, and gives no notices. */
void finder_init_like(struct finder *finder, const struct finder *model);
void finder_deinit(struct finder *finder);

/* What a file is to the binary or unit that its identity names. */
#define ROLE_EXECUTABLE "executable"
#define ROLE_OUTLINE "outline"
#define ROLE_DEBUG "debuginfo"
#define ROLE_SPLIT_UNIT "dwo"
#define ROLE_SPLIT_PACKAGE "dwp"

void finder_offer(struct finder *finder, const struct file_id *id, const char *role, GBytes *bytes);

struct candidate_path {
	char *path;
	bool is_vouched; /* in a directory that the user has named */
};

/* Each takes over @path, and makes the list if it is NULL. A path that is NULL adds nothing. */
void candidates_add(GArray **list, char *path, bool is_vouched);
/* Adds a path of the recorded machine: first in @sysroot, if there is one, then as it is. */
void candidates_add_recorded(GArray **list, const char *sysroot, char *path);

/* One search: among the offered files, then the @candidates, then on the servers. */
struct file_search {
	struct finder *finder;
	struct file_id id;
	const char *role;
	bool (*accept)(const struct elf_file *candidate, void *context);
	void *context;
	GArray *candidates; /* at least one must be added */
};

void search_deinit(struct file_search *search);

typedef struct file_search FileSearch;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileSearch, search_deinit)

/* A path of this machine. Takes it over; NULL adds nothing. */
void search_add(struct file_search *search, char *path);
/* @dir/@name of the recorded machine, or @name alone if that is absolute. */
void search_add_recorded(struct file_search *search, const char *dir, const char *name);
/* @name in each --debug-dir. */
void search_add_in_debug_dirs(struct file_search *search, const char *name);
/* .build-id/xx/yyyy@suffix in each --debug-dir and in the system's. */
void search_add_by_build_id(struct file_search *search, const char *suffix);

/*
 * The first candidate that is accepted, or NULL. Anyone can forge an identity, so a stranger's file
 * counts only if that user owned the recorded file, or made the capture, or if it is vouched for.
 */
struct elf_file *search_run(const struct file_search *search);
