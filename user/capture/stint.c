// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>

#include "capture/stint.h"

void stint_split(struct record_stint *rest, u64 until_ns, struct record_stint *piece)
{
	u64 start_ns = rest->sample.time_ns, end_ns = stint_end_ns(rest);
	u64 woken_ns = end_ns - MIN(rest->ready_ns, end_ns - start_ns);

	if (woken_ns == start_ns) {
		rest->sample.event = STATE_READY;
		rest->ready_ns = 0;
		woken_ns = end_ns;
	}
	until_ns = MIN(until_ns, woken_ns);
	*piece = *rest;
	piece->sample.weight = until_ns - start_ns;
	piece->ready_ns = 0;
	if (until_ns < end_ns)
		piece->flags &= ~(u32)(STINT_CONTINUES | STINT_UNFINISHED);
	if (until_ns < woken_ns)
		piece->flags |= STINT_CONTINUES;
	rest->sample.time_ns = until_ns;
	rest->sample.weight = end_ns - until_ns;
	rest->flags &= ~(u32)STINT_BEGAN_EARLIER;
}

/* The first match holds. */
static const struct {
	const char *pattern;
	enum wait_kind kind;
} functions[] = {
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

	{ "*nanosleep*", WAIT_SLEEP },
	{ "*_sys_pause", WAIT_SLEEP },
	{ "*sigsuspend", WAIT_SLEEP },
	{ "*sigtimedwait*", WAIT_SLEEP },
	{ "do_wait", WAIT_SLEEP },
	{ "kernel_wait4", WAIT_SLEEP },
	{ "kernel_waitid", WAIT_SLEEP },

	{ "io_schedule*", WAIT_IO },
	{ "folio_wait_*", WAIT_IO },
	{ "vfs_*", WAIT_IO },
	{ "ksys_read", WAIT_IO },
	{ "ksys_write", WAIT_IO },
	{ "*pipe_read", WAIT_IO },
	{ "*pipe_write", WAIT_IO },
	{ "pipe_wait_*", WAIT_IO },
	{ "wait_for_partner", WAIT_IO },
	{ "*tty_read", WAIT_IO },
	{ "eventfd_read", WAIT_IO },
	{ "do_splice*", WAIT_IO },
	{ "do_sendfile", WAIT_IO },
	{ "ep_poll", WAIT_IO },
	{ "do_epoll_*", WAIT_IO },
	{ "do_sys_poll", WAIT_IO },
	{ "do_poll*", WAIT_IO },
	{ "do_select", WAIT_IO },
	{ "poll_schedule_timeout*", WAIT_IO },
	{ "sock_recvmsg", WAIT_IO },
	{ "sk_wait_data", WAIT_IO },
	{ "sk_stream_wait_*", WAIT_IO },
	{ "sock_alloc_send_pskb", WAIT_IO },
	{ "unix_stream_*", WAIT_IO },
	{ "__skb_wait_for_more_packets", WAIT_IO },
	{ "inet_csk_accept", WAIT_IO },
	{ "*_sys_accept*", WAIT_IO },
	{ "*_sys_connect*", WAIT_IO },
	{ "*_sys_recv*", WAIT_IO },
	{ "*_sys_send*", WAIT_IO },
	{ "*_sys_*sync*", WAIT_IO },
	{ "*_sys_open*", WAIT_IO },
	{ "*_sys_io_*", WAIT_IO },
	{ "io_cqring_wait*", WAIT_IO },
	{ "jbd2_log_wait_commit", WAIT_IO },
	{ "balance_dirty_pages*", WAIT_IO },
	{ "filemap_fault", WAIT_IO },
	{ "do_swap_page", WAIT_IO },
};

enum wait_kind wait_kind_of_function(const char *function)
{
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		if (!fnmatch(functions[i].pattern, function, 0))
			return functions[i].kind;
	return WAIT_NONE;
}

static const struct {
	enum switch_blind_spot spot;
	const char *text;
} wake_blind_spots[] = {
	{ SWITCHES_NO_PERMISSION | SWITCHES_NO_TRACE_PERMISSION,
	  "for lack of permission; record as root" },
	{ SWITCHES_NO_TRACEFS,
	  "because the kernel's tracepoints are not mounted; load the module, or: sudo mount -t tracefs nodev /sys/kernel/tracing" },
	{ SWITCHES_IN_NAMESPACE,
	  "because of a PID namespace; load the module, or record from outside" },
};

const char *wake_blindness_text(u32 blind_spots)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wake_blind_spots); i++)
		if (blind_spots & wake_blind_spots[i].spot)
			return wake_blind_spots[i].text;
	return NULL;
}
