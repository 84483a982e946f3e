// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/account.h"
#include "base/shortage.h"

/* By @name, or without one by @uid. */
static const struct passwd *entry_find(const char *name, uid_t uid)
{
	const struct passwd *entry;

	errno = 0;
	entry = name ? getpwnam(name) : getpwuid(uid);
	if (!entry)
		shortage_note(errno);
	return entry;
}

static void account_init(struct account *account, uid_t uid, gid_t gid)
{
	const struct passwd *entry = entry_find(NULL, uid);

	*account = (struct account){
		.uid = uid,
		.gid = gid,
		.name = entry ? g_strdup(entry->pw_name) : NULL,
		.home = entry ? g_strdup(entry->pw_dir) : NULL,
	};
}

static bool id_parse(const char *text, u64 *id)
{
	return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, id, NULL);
}

void account_init_current(struct account *account)
{
	account_init(account, geteuid(), getegid());
}

void account_init_invoker(struct account *account)
{
	u64 uid, gid;

	if (!geteuid() && id_parse(getenv("SUDO_UID"), &uid) && id_parse(getenv("SUDO_GID"), &gid))
		account_init(account, (uid_t)uid, (gid_t)gid);
	else
		account_init_current(account);
}

bool account_init_named(struct account *account, const char *user, GError **error)
{
	g_autofree char *name = g_strstrip(g_strdup(user));
	const struct passwd *entry = entry_find(name, 0);
	u64 uid;

	if (!entry && !id_parse(name, &uid))
		return fail(error, "there is no user '%s'; give --user a login name or a UID",
			    name);
	if (!entry)
		entry = entry_find(NULL, (uid_t)uid);
	if (entry)
		account_init(account, entry->pw_uid, entry->pw_gid);
	else
		account_init(account, (uid_t)uid, (gid_t)uid);
	if (geteuid() && account->uid != geteuid())
		return fail(error, "only root can run a command as '%s'; use sudo", name);
	return true;
}

void account_deinit(struct account *account)
{
	g_clear_pointer(&account->name, g_free);
	g_clear_pointer(&account->home, g_free);
}

bool uid_is_stranger(uid_t uid)
{
	u64 invoker;

	return uid && uid != geteuid() &&
	       (geteuid() || !id_parse(getenv("SUDO_UID"), &invoker) || uid != invoker);
}

/* The C library's setgroups() would change all threads. */
bool account_act_as(const struct account *account)
{
	if (account->uid == geteuid())
		return true;
	syscall(SYS_setgroups, 0, NULL);
	setfsgid(account->gid);
	setfsuid(account->uid);
	return (uid_t)setfsuid((uid_t)-1) == account->uid;
}

void account_leave(const struct account *account)
{
	if (account->uid == geteuid())
		return;
	setfsuid(geteuid());
	setfsgid(getegid());
}
