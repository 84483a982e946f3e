/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

/*
 * From now on, running out of memory, or a mapped file that shrinks, ends blip with one message and
 * status 1, not with a core.
 */
void fatal_watch(void);
