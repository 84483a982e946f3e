/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells which rights this process has, and how to get those that it lacks. */
#pragma once

#include <linux/capability.h>

#include "base/remedy.h"

bool rights_are_root(void);
/* Inside a user namespace. */
bool rights_are_namespaced(void);
bool rights_have(unsigned int capability);
/* And outside any user namespace, where it counts for the whole machine. */
bool rights_have_on_host(unsigned int capability);
/* CAP_PERFMON or CAP_SYS_ADMIN, likewise. */
bool rights_are_privileged(void);

/* What goes before a command that only root can run: "sudo " or nothing. */
const char *rights_sudo(void);

struct remedy remedy_sudo(void);
struct remedy remedy_perfmon(void);
/* For one who has the privileges, or cannot get them where blip runs. */
struct remedy remedy_leave_sandbox(void);

/* For a refusal that CAP_PERFMON would lift. At least one of them can help. */
#define PERMISSION_REMEDIES remedy_sudo(), remedy_perfmon(), remedy_leave_sandbox()

/* How to get what kernel.perf_event_paranoid allows from @level down; NULL if one has it. */
char *rights_advise_sampling(int level);
/* How to see the addresses that /proc/kallsyms hides. */
char *rights_advise_kernel_names(void);
