/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#define NMI_LOCAL 0

struct pt_regs;

typedef int (*nmi_handler_t)(unsigned int type, struct pt_regs *regs);

int register_nmi_handler(unsigned int type, nmi_handler_t handler, unsigned long flags,
			 const char *name);
void unregister_nmi_handler(unsigned int type, const char *name);

int reserve_perfctr_nmi(unsigned int msr);
void release_perfctr_nmi(unsigned int msr);
int reserve_evntsel_nmi(unsigned int msr);
void release_evntsel_nmi(unsigned int msr);
