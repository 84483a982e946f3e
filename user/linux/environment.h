/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <linux/capability.h>

#include "base/remedy.h"

bool environment_is_root(void);
bool environment_is_in_user_namespace(void);
bool environment_has_capability(unsigned int capability);
/* CAP_IPC_LOCK, where it counts: outside any user namespace. */
bool environment_may_lock_memory(void);
bool environment_may_raise_priority(void);
/* CAP_PERFMON or CAP_SYS_ADMIN, where they count: outside any user namespace. */
bool environment_is_privileged(void);
bool environment_has_module(void);
bool environment_takes_modules(void);
/* Whether anything is in swap. */
bool environment_is_swapping(void);
/* Whether the kernel was booted with NAME=VALUE, where VALUE may be one of a list. */
bool environment_has_boot_option(const char *name, const char *value);

/* What goes before a command that only root can run: "sudo " or nothing. */
const char *environment_sudo(void);

struct remedy remedy_sudo(void);
struct remedy remedy_perfmon(void);
/* For one who has the privileges, or cannot get them where blip runs. */
struct remedy remedy_leave_sandbox(void);

/* For a refusal that CAP_PERFMON would lift. At least one of them can help. */
#define PERMISSION_REMEDIES remedy_sudo(), remedy_perfmon(), remedy_leave_sandbox()

/* How to get what kernel.perf_event_paranoid allows from @level down; NULL if one has it. */
char *environment_advise_rights(int level);
/* How to see the addresses that /proc/kallsyms hides. */
char *environment_advise_kernel_names(void);

/* arm64: whether a boot option keeps the kernel's driver from the PMU. */
bool environment_lacks_pmu_driver(void);
/* arm64: the boot option that is still missing for the PMU to be free. */
struct remedy remedy_free_pmu(void);
