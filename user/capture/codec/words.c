// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/words.h"

void word_history_deinit(struct word_history *history)
{
	g_free(history->words);
}

void word_history_clear(struct word_history *history)
{
	if (history->words)
		memset(history->words, 0, HISTORY_WORDS * sizeof(u64));
	*history = (struct word_history){ .words = history->words };
}
