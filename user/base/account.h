/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks up the user for whom blip works, who under sudo is the one who invoked it. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

/* Stands for any user at all. */
#define UID_NOBODY 65534

/* What blip needs of a user to own files and to run processes. */
struct account {
	uid_t uid;
	gid_t gid;
	char *name; /* NULL, like @home, if the user database does not know @uid */
	char *home;
};

void account_init_current(struct account *account);
/* The current user, or under sudo the one who invoked it. */
void account_init_invoker(struct account *account);
/* @user is a login name or a UID. Only root may name another user. */
bool account_init_named(struct account *account, const char *user, GError **error);
void account_deinit(struct account *account);

/*
 * Under sudo a path in the invoking user's directories is that user's to shape, so root walks it
 * with that user's rights. These change the calling thread alone, which loses its groups for good.
 */
bool account_act_as(const struct account *account);
void account_leave(const struct account *account);

/* Neither root, nor the current user, nor under sudo the one who invoked it. */
bool uid_is_stranger(uid_t uid);
