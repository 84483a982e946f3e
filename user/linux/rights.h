/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells which rights this process has, and how to get those that it lacks. */
#pragma once

#include <linux/capability.h>

#include "base/remedy.h"

bool rights_are_root(void);
/* Whether this process is in a user namespace other than the machine's own. */
bool rights_are_namespaced(void);
bool rights_have(unsigned int capability);
/* As rights_have(), but false in a user namespace: the right must hold for the whole machine. */
bool rights_have_on_host(unsigned int capability);
/* Whether this process has CAP_PERFMON or CAP_SYS_ADMIN on the host. */
bool rights_are_privileged(void);

/* What goes before a command that only root can run: "sudo " or nothing. */
const char *rights_sudo(void);

struct remedy remedy_sudo(void);
struct remedy remedy_perfmon(void);
/* For a user who has the privileges already, or cannot get them where blip runs. */
struct remedy remedy_leave_sandbox(void);

/* For a refusal that CAP_PERFMON would lift. At least one of them can help. */
#define PERMISSION_REMEDIES remedy_sudo(), remedy_perfmon(), remedy_leave_sandbox()

/* Advice on getting what kernel.perf_event_paranoid=@level allows; NULL if that is allowed. */
char *rights_advise_sampling(int level);
/* How to see the addresses that /proc/kallsyms hides. */
char *rights_advise_kernel_names(void);
