/* SPDX-License-Identifier: MIT */
/* The layouts that Intel's ITT stub, linked into a program, shares with a collector library. */
#pragma once

#include <pthread.h>

/* The head of a domain and of a string handle is read by programs; the rest is the collector's. */
struct itt_domain {
	volatile int enabled;
	const char *name;
	void *wide_name;
	int frame_is_open; /* the one without an ID */
	void *reserved;
	struct itt_domain *next;
};

struct itt_string {
	const char *text;
	void *wide_text;
	int reserved;
	void *reserved_too;
	struct itt_string *next;
};

struct itt_id {
	unsigned long long parts[3];
};

typedef void itt_function(void);

struct itt_entry {
	const char *name; /* NULL ends the table */
	itt_function **function;
	itt_function *initializer;
	itt_function *when_absent;
	int group;
};

/* The head of what each executable or library that links the stub has one of. */
struct itt_stub {
	unsigned char magic[8];
	unsigned long version[3];
	volatile long initialization[3];
	pthread_mutex_t mutex;
	void *library;
	void *error_handler;
	const char **library_path;
	struct itt_entry *entries;
	struct itt_stub *next;
	void *threads;
	struct itt_domain *domains; /* made before the library was loaded */
};

#define ITT_SCOPE_HOST 1
