/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Remembers that the process could not get a descriptor, a thread or memory. Most callers take a
 * file that they cannot open for one that is not there, which after a shortage is a wrong answer.
 * So every call that takes one of the three tells this file, and the shortage ends the command.
 */
#pragma once

#include <sys/types.h>

#include "base/types.h"

/* Takes note of EMFILE, ENFILE and ENOMEM, from any thread. errno is kept. */
void shortage_note(int errnum);
void shortage_note_threads(void);

/* Passes on the result of a call that makes a descriptor, and takes note of its errno. */
int fd_checked(int fd);
pid_t process_fork(void);
/* NULL after a shortage. */
GThread *thread_start(const char *name, GThreadFunc run, void *context);
/* One thread that runs jobs in order. NULL after a shortage. */
GThreadPool *thread_start_for_jobs(GFunc run, void *context);

bool shortage_has_occurred(void);
/* False after a shortage, whose message then replaces any that @error has. */
bool shortage_check(GError **error);

typedef void (*shortage_handler)(void);
/* Forgets any shortage. Later ones call @handler, unless it is NULL. Returns the old handler. */
shortage_handler shortage_set_handler(shortage_handler handler);

/* What must be undone if a shortage ends the process at once. @undo may be NULL. */
void shortage_set_undo(void (*undo)(void *context), void *context);
void shortage_undo(void);
