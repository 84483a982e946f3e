/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens and closes Capstone for one instruction set. */
#pragma once

#include <capstone.h>

/* Zero it to start. */
struct decoder {
	csh handle;
	cs_insn *decoded; /* NULL until it is open */
};

static inline bool decoder_open(struct decoder *decoder, cs_arch arch, cs_mode mode)
{
	if (cs_open(arch, mode, &decoder->handle))
		return false;
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->decoded = cs_malloc(decoder->handle);
	return decoder->decoded;
}

static inline void decoder_close(struct decoder *decoder)
{
	if (decoder->decoded)
		cs_free(decoder->decoded, 1);
	if (decoder->handle)
		cs_close(&decoder->handle);
}
