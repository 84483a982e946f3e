// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>
#include <stddef.h>

#include "capture/types/wait_kind.h"

/* Shell patterns for the names of functions. In a table of rules, the first match holds. */
struct rule {
	enum wait_kind kind;
	const char *const *patterns;
};

/* clang-format off */
#define RULE(kind, ...) { kind, (const char *const[]){ __VA_ARGS__, NULL } }
/* clang-format on */

static const struct rule functions[] = {
	RULE(WAIT_LOCK, "*futex*", "*mutex_lock*", "rt_mutex_*", "rwsem_down_*",
	     "percpu_rwsem_wait", "*semtimedop", "*_lock_inode_wait", "locks_lock_file_wait",
	     "fcntl_setlk*", "*_sys_flock", "__lock_sock"),
	RULE(WAIT_SLEEP, "*nanosleep*", "timerfd_read*", "*_sys_pause", "*sigsuspend*",
	     "*sigtimedwait*", "signalfd_*", "do_wait", "kernel_wait4", "kernel_waitid"),
	RULE(WAIT_EVENT, "ep_poll", "do_epoll_*wait*", "do_sys_poll", "do_poll*", "do_select",
	     "core_sys_select", "poll_schedule_timeout*", "io_cqring_wait*", "*_sys_io_uring_enter",
	     "eventfd_read", "eventfd_write", "*pipe_read", "*pipe_write", "pipe_wait_*",
	     "[io]pipe_prep*", "splice_from_pipe_next*", "wait_for_space", "wait_for_partner",
	     "fifo_open", "*tty_read", "*tty_write*", "tty_wait_until_sent", "sock_recvmsg",
	     "sock_read_iter", "sock_write_iter", "sock_alloc_send_pskb", "sk_wait_data",
	     "sk_stream_wait_*", "unix_stream_*", "unix_wait_for_peer",
	     "__skb_wait_for_more_packets", "inet_csk_accept", "__inet_stream_connect",
	     "*_sys_accept*", "*_sys_connect*", "*_sys_recv*", "*_sys_send[tm]*", "do_msgrcv",
	     "*_msgsnd", "do_mq_timed*", "wq_sleep*", "inotify_read", "fanotify_read",
	     "userfaultfd_*read*", "fuse_dev_*read*", "tun_*read*", "evdev_read", "drm_read",
	     "devkmsg_read", "kmsg_read"),
	RULE(WAIT_IO, "io_schedule*", "folio_wait_*", "vfs_*", "ksys_read", "ksys_write",
	     "do_splice*", "do_sendfile", "*_sys_*sync*", "*_sys_open*", "*_sys_io_*",
	     "read_events", "jbd2_log_wait_commit", "balance_dirty_pages*", "filemap_fault",
	     "do_swap_page"),
	{},
};

/* read() and write() are not here: they take any kind of file. */
static const struct rule wrappers[] = {
	RULE(WAIT_LOCK, "*futex*", "*lll_lock_wait*"),
	RULE(WAIT_SLEEP, "*nanosleep*", "*sigsuspend", "*sigtimedwait*", "*wait4*"),
	RULE(WAIT_EVENT, "*epoll_*wait*", "*poll", "*select", "*io_uring_*", "*accept", "*accept4",
	     "*connect", "*recv", "*recv[fm]*", "*send", "*send[tm]*"),
	RULE(WAIT_IO, "*fsync", "*fdatasync"),
	{},
};

static enum wait_kind rules_apply(const struct rule *rule, const char *function)
{
	for (; rule->kind; rule++)
		for (const char *const *pattern = rule->patterns; *pattern; pattern++)
			if (!fnmatch(*pattern, function, 0))
				return rule->kind;
	return WAIT_NONE;
}

enum wait_kind wait_kind_of_function(const char *function)
{
	return rules_apply(functions, function);
}

enum wait_kind wait_kind_of_wrapper(const char *function)
{
	return rules_apply(wrappers, function);
}
