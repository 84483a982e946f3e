// SPDX-License-Identifier: GPL-2.0-only
/* Compiled once for each PROBE_X. Distributions backport, so version numbers prove nothing. */

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>
void *probe = vm_flags_set;
#endif

#ifdef PROBE_HRTIMER_SETUP
#include <linux/hrtimer.h>
void *probe = hrtimer_setup;
#endif

#ifdef PROBE_HRTIMER_TRACES_VALUE
#include <linux/hrtimer.h>
#include <trace/events/timer.h>
_Static_assert(__builtin_types_compatible_p(typeof(check_trace_callback_type_hrtimer_expire_entry),
					    void(void (*)(void *, struct hrtimer *, ktime_t))));
#endif

#ifdef PROBE_SYSTEM_DFL_WQ
#include <linux/workqueue.h>
void *probe = &system_dfl_wq;
#endif

#ifdef PROBE_CPUID_API_H
#include <asm/cpuid/api.h>
#endif
