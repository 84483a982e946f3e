/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/annotate/annotation.h"
#include "output/text/page.h"

enum annotation_show {
	SHOW_BOTH,
	SHOW_SOURCE,
	SHOW_ASSEMBLY,
};

struct annotation_layout {
	enum annotation_show show;
	double min_share; /* lighter lines and blocks are left out */
};

void annotation_write_text(const struct page *page, const struct annotation *annotation,
			   const struct annotation_layout *layout);
void annotation_write_json(const struct page *page, const struct annotation *annotation);
