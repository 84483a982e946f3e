/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a recording to the module, settles for less where that is allowed, or words its refusal. */
#pragma once

#include <blip/abi.h>

#include "record/source/source.h"

/* A recording as it is put to the module. */
struct module_plan {
	const struct source_request *request;
	struct blip_info info;
	enum blip_source_id source;
	struct event_list events;
	u32 precise_events;
	u32 blind_spots;
	u64 ring_size;
	bool leaves_guests_out; /* out */
	u32 interrupt_ns;	/* out */
	u64 overflow_ns;	/* out, or 0 */
};

/* Gives way where the user left the choice open, and updates @plan to what the module took. */
bool module_configure(int device, struct module_plan *plan, GError **error);
