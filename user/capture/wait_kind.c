// SPDX-License-Identifier: GPL-2.0-only
/* The names of the functions in which threads block, by kind of wait. */
#include <fnmatch.h>
#include <glib.h>

#include "capture/wait_kind.h"

/* In a table of these, the first match holds. */
struct rule {
	const char *pattern;
	enum wait_kind kind;
};

static const struct rule functions[] = {
	{ "*futex*", WAIT_LOCK },
	{ "*mutex_lock*", WAIT_LOCK },
	{ "rt_mutex_*", WAIT_LOCK },
	{ "rwsem_down_*", WAIT_LOCK },
	{ "percpu_rwsem_wait", WAIT_LOCK },
	{ "*semtimedop", WAIT_LOCK },
	{ "*_lock_inode_wait", WAIT_LOCK },
	{ "locks_lock_file_wait", WAIT_LOCK },
	{ "fcntl_setlk*", WAIT_LOCK },
	{ "*_sys_flock", WAIT_LOCK },
	{ "__lock_sock", WAIT_LOCK },

	{ "*nanosleep*", WAIT_SLEEP },
	{ "timerfd_read*", WAIT_SLEEP },
	{ "*_sys_pause", WAIT_SLEEP },
	{ "*sigsuspend*", WAIT_SLEEP },
	{ "*sigtimedwait*", WAIT_SLEEP },
	{ "signalfd_*", WAIT_SLEEP },
	{ "do_wait", WAIT_SLEEP },
	{ "kernel_wait4", WAIT_SLEEP },
	{ "kernel_waitid", WAIT_SLEEP },

	{ "ep_poll", WAIT_EVENT },
	{ "do_epoll_*wait*", WAIT_EVENT },
	{ "do_sys_poll", WAIT_EVENT },
	{ "do_poll*", WAIT_EVENT },
	{ "do_select", WAIT_EVENT },
	{ "core_sys_select", WAIT_EVENT },
	{ "poll_schedule_timeout*", WAIT_EVENT },
	{ "io_cqring_wait*", WAIT_EVENT },
	{ "*_sys_io_uring_enter", WAIT_EVENT },
	{ "eventfd_read", WAIT_EVENT },
	{ "eventfd_write", WAIT_EVENT },
	{ "*pipe_read", WAIT_EVENT },
	{ "*pipe_write", WAIT_EVENT },
	{ "pipe_wait_*", WAIT_EVENT },
	{ "[io]pipe_prep*", WAIT_EVENT },
	{ "splice_from_pipe_next*", WAIT_EVENT },
	{ "wait_for_space", WAIT_EVENT },
	{ "wait_for_partner", WAIT_EVENT },
	{ "fifo_open", WAIT_EVENT },
	{ "*tty_read", WAIT_EVENT },
	{ "*tty_write*", WAIT_EVENT },
	{ "tty_wait_until_sent", WAIT_EVENT },
	{ "sock_recvmsg", WAIT_EVENT },
	{ "sock_read_iter", WAIT_EVENT },
	{ "sock_write_iter", WAIT_EVENT },
	{ "sock_alloc_send_pskb", WAIT_EVENT },
	{ "sk_wait_data", WAIT_EVENT },
	{ "sk_stream_wait_*", WAIT_EVENT },
	{ "unix_stream_*", WAIT_EVENT },
	{ "unix_wait_for_peer", WAIT_EVENT },
	{ "__skb_wait_for_more_packets", WAIT_EVENT },
	{ "inet_csk_accept", WAIT_EVENT },
	{ "__inet_stream_connect", WAIT_EVENT },
	{ "*_sys_accept*", WAIT_EVENT },
	{ "*_sys_connect*", WAIT_EVENT },
	{ "*_sys_recv*", WAIT_EVENT },
	{ "*_sys_send[tm]*", WAIT_EVENT },
	{ "do_msgrcv", WAIT_EVENT },
	{ "*_msgsnd", WAIT_EVENT },
	{ "do_mq_timed*", WAIT_EVENT },
	{ "wq_sleep*", WAIT_EVENT },
	{ "inotify_read", WAIT_EVENT },
	{ "fanotify_read", WAIT_EVENT },
	{ "userfaultfd_*read*", WAIT_EVENT },
	{ "fuse_dev_*read*", WAIT_EVENT },
	{ "tun_*read*", WAIT_EVENT },
	{ "evdev_read", WAIT_EVENT },
	{ "drm_read", WAIT_EVENT },
	{ "devkmsg_read", WAIT_EVENT },
	{ "kmsg_read", WAIT_EVENT },

	{ "io_schedule*", WAIT_IO },
	{ "folio_wait_*", WAIT_IO },
	{ "vfs_*", WAIT_IO },
	{ "ksys_read", WAIT_IO },
	{ "ksys_write", WAIT_IO },
	{ "do_splice*", WAIT_IO },
	{ "do_sendfile", WAIT_IO },
	{ "*_sys_*sync*", WAIT_IO },
	{ "*_sys_open*", WAIT_IO },
	{ "*_sys_io_*", WAIT_IO },
	{ "read_events", WAIT_IO },
	{ "jbd2_log_wait_commit", WAIT_IO },
	{ "balance_dirty_pages*", WAIT_IO },
	{ "filemap_fault", WAIT_IO },
	{ "do_swap_page", WAIT_IO },
};

/* read() and write() are not here: they take any kind of file. */
static const struct rule wrappers[] = {
	{ "*futex*", WAIT_LOCK },	  { "*lll_lock_wait*", WAIT_LOCK },
	{ "*nanosleep*", WAIT_SLEEP },	  { "*sigsuspend", WAIT_SLEEP },
	{ "*sigtimedwait*", WAIT_SLEEP }, { "*wait4*", WAIT_SLEEP },
	{ "*epoll_*wait*", WAIT_EVENT },  { "*poll", WAIT_EVENT },
	{ "*select", WAIT_EVENT },	  { "*io_uring_*", WAIT_EVENT },
	{ "*accept", WAIT_EVENT },	  { "*accept4", WAIT_EVENT },
	{ "*connect", WAIT_EVENT },	  { "*recv", WAIT_EVENT },
	{ "*recv[fm]*", WAIT_EVENT },	  { "*send", WAIT_EVENT },
	{ "*send[tm]*", WAIT_EVENT },	  { "*fsync", WAIT_IO },
	{ "*fdatasync", WAIT_IO },
};

static enum wait_kind rules_apply(const struct rule *rules, size_t count, const char *function)
{
	for (size_t i = 0; i < count; i++)
		if (!fnmatch(rules[i].pattern, function, 0))
			return rules[i].kind;
	return WAIT_NONE;
}

enum wait_kind wait_kind_of_function(const char *function)
{
	return rules_apply(functions, G_N_ELEMENTS(functions), function);
}

enum wait_kind wait_kind_of_wrapper(const char *function)
{
	return rules_apply(wrappers, G_N_ELEMENTS(wrappers), function);
}
