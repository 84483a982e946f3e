/* SPDX-License-Identifier: GPL-2.0-only */
/* The words of a context of switches.S. */
#pragma once

#define SLOT_SP 0
/* The first of the saved registers, from which a launcher takes the fiber's function. */
#define SLOT_FUNCTION 1
/* With the address at which the switch goes on, which is the last. */
#ifdef __x86_64__
#define SAVED_WORDS 7
#else
#define SAVED_WORDS 12
#endif
/* CLONE_VM | SIGCHLD */
#define CLONE_FLAGS 0x111
