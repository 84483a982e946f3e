/* SPDX-License-Identifier: GPL-2.0-only */
/* Declares the writers of all results: SUBJECT_write_FORMAT() is in FORMAT/SUBJECT.c. */
#pragma once

#include "output/printer.h"

struct annotation;
struct call_counts;
struct concurrency;
struct diff;
struct report;
struct report_options;
struct dataset;
struct waits;

/* The JSON writers of reports and comparisons write CSV instead if that is the printer's format. */

void report_write_text(const struct printer *out, const struct report *report);
void report_write_json(const struct printer *out, const struct report *report);

void calls_write_text(const struct printer *out, const struct call_counts *calls);
void calls_write_json(const struct printer *out, const struct call_counts *calls);

/* These six use only the grouping and the limits of @options. */
void waits_write_text(const struct printer *out, const struct waits *waits,
		      const struct report_options *options);
void waits_write_json(const struct printer *out, const struct waits *waits,
		      const struct report_options *options);
void concurrency_write_text(const struct printer *out, const struct concurrency *concurrency,
			    const struct report_options *options);
void concurrency_write_json(const struct printer *out, const struct concurrency *concurrency,
			    const struct report_options *options);
void openmp_write_text(const struct printer *out, const struct concurrency *concurrency,
		       const struct report_options *options);
void openmp_write_json(const struct printer *out, const struct concurrency *concurrency,
		       const struct report_options *options);

enum annotation_show {
	SHOW_BOTH,
	SHOW_SOURCE,
	SHOW_ASSEMBLY,
};

/* Leaves out the lines and blocks below @min_share. */
void annotation_write_text(const struct printer *out, const struct annotation *annotation,
			   enum annotation_show show, double min_share);
void annotation_write_json(const struct printer *out, const struct annotation *annotation);

void diff_write_text(const struct printer *out, const struct diff *diff);
void diff_write_json(const struct printer *out, const struct diff *diff);
void diff_write_html(const struct printer *out, const struct diff *diff);

/* Both need a dataset whose pass has ended. */
void info_write_text(const struct printer *out, const struct dataset *data);
void info_write_json(const struct printer *out, const struct dataset *data);
