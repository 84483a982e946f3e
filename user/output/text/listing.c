// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "output/text/grid.h"
#include "output/text/human.h"
#include "output/text/listing.h"

#define WIDE_TERMINAL 110
#define LONGEST_LINE 400
#define TAB_WIDTH 4
#define CONTEXT_LINES 2
/* A shorter stretch of lines is shown rather than folded. */
#define LEAST_FOLD 6

/* One table of an annotation, whose rows start with the same columns of samples. */
struct listing {
	const struct printer *out;
	const struct annotation *annotation;
	double min_share;
	struct grid grid;
	bool has_inlined;
	bool has_phases;
	bool has_code;
};

static bool listing_is_wide(const struct listing *listing)
{
	return !listing->out->width || listing->out->width >= WIDE_TERMINAL;
}

char *file_line_describe(const struct source_frame *frame)
{
	return frame->file ? g_strdup_printf("%s:%u", basename(frame->file), frame->line) :
			     g_strdup("no line");
}

/* A source line, cut to LONGEST_LINE and with spaces for tabs. The grid escapes other controls. */
static char *source_line_spell(const struct source_file *file, u32 number)
{
	const char *at = source_line(file, number) ?: "";
	GString *text = g_string_new(NULL);

	for (; *at && text->len < LONGEST_LINE; at++)
		if (*at == '\t')
			g_string_append_printf(text, "%*s",
					       (int)(TAB_WIDTH - text->len % TAB_WIDTH), "");
		else
			g_string_append_c(text, *at);
	return g_strchomp(g_string_free(g_string_append(text, *at ? "..." : ""), FALSE));
}

/* The share that @tally has of the function's samples. */
static double listing_share(const struct listing *listing, struct tally tally)
{
	return tally_share(tally, listing->annotation->cost.self);
}

/* Inlined code can cause more samples than land in it, so the whole is the larger of the two. */
static double cause_share(const struct listing *listing, struct tally tally)
{
	const struct cost *all = &listing->annotation->cost;

	return tally_share(tally,
			   tally_compare(all->cause, all->self) > 0 ? all->cause : all->self);
}

/* Whether the samples that landed here, were caused here or are in callees reach --min-share. */
static bool listing_shows(const struct listing *listing, const struct cost *cost,
			  struct tally inlined)
{
	const struct cost *all = &listing->annotation->cost;
	struct tally landed = cost->self, whole = all->self;

	tally_add(&landed, inlined);
	tally_add(&whole, all->calls);
	return MAX(listing_share(listing, landed), cause_share(listing, cost->cause)) >=
		       listing->min_share ||
	       tally_share(cost->calls, whole) >= listing->min_share;
}

static void listing_share_add(struct listing *listing, const char *title, double share,
			      enum style style)
{
	grid_number(&listing->grid, title, style == STYLE_PLAIN ? share_style(share) : style,
		    share > 0 ? human_share(share).text : "");
}

static void listing_cost_add(struct listing *listing, const struct cost *cost, enum style style)
{
	const struct annotation *annotation = listing->annotation;

	if (listing_is_wide(listing))
		grid_number(&listing->grid, "Samples", style,
			    cost->self.samples ? human_count(cost->self.samples).text : "");
	listing_share_add(listing, "Self", listing_share(listing, cost->self), style);
	if (!annotation_is_exact(annotation) && annotation->cost.cause.samples)
		listing_share_add(listing, "Cause", cause_share(listing, cost->cause), style);
	if (annotation_has_calls(annotation))
		grid_number(&listing->grid, "Calls", style,
			    cost->calls.samples ?
				    human_weight(annotation_event(annotation), cost->calls.weight)
					    .text :
				    "");
}

static void phases_cell_add(struct listing *listing, const struct excerpt_line *line)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (enum frame_phase phase = PHASE_PROLOGUE; phase < PHASE_COUNT; phase++) {
		if (!line->cost.phases[phase].samples)
			continue;
		g_string_append_printf(text, "%s%s", text->len ? ", " : "",
				       frame_phase_names[phase]);
		if (line->cost.phases[phase].samples < line->cost.self.samples)
			g_string_append_printf(
				text, " %s",
				human_share(listing_share(listing, line->cost.phases[phase])).text);
	}
	grid_number(&listing->grid, "Of that", STYLE_CYAN, text->str);
}

/* Adds the row of @line. Line number 0 gives the row of dots for lines that are left out. */
static void line_add(struct listing *listing, const struct excerpt *excerpt,
		     const struct excerpt_line *line)
{
	g_autofree char *text = source_line_spell(excerpt->file, line->number);
	g_autofree char *number = g_strdup_printf("%u", line->number);

	listing_cost_add(listing, &line->cost, STYLE_PLAIN);
	if (listing->has_inlined)
		listing_share_add(listing, "Inlined", listing_share(listing, line->inlined),
				  STYLE_PLAIN);
	if (listing->has_phases)
		phases_cell_add(listing, line);
	grid_number(&listing->grid, "Line", STYLE_DIM,
		    line->number ? number : printer_dots(listing->out));
	grid_text(&listing->grid, excerpt->file->lines->len ? "Source" : "", STYLE_PLAIN, text);
	grid_end_row(&listing->grid);
}

/* Adds the lines @first to @last. @next is an index in excerpt->lines that only moves forward. */
static void lines_add(struct listing *listing, const struct excerpt *excerpt, u32 *next, u64 first,
		      u64 last)
{
	const struct excerpt_line *lines = (void *)excerpt->lines->data;

	for (u64 number = first; number <= last; number++) {
		while (*next < excerpt->lines->len && lines[*next].number < number)
			++*next;
		if (*next < excerpt->lines->len && lines[*next].number == number)
			line_add(listing, excerpt, &lines[*next]);
		else if (source_line(excerpt->file, (u32)number))
			line_add(listing, excerpt, &(struct excerpt_line){ (u32)number });
	}
}

static void excerpt_fill(struct listing *listing, const struct excerpt *excerpt)
{
	u32 context = excerpt->file->lines->len ? CONTEXT_LINES : 0, next = 0;
	u64 done = 0;

	array_for_each(struct excerpt_line, line, excerpt->lines) {
		u64 first = line->number - MIN(context, line->number - 1);
		u64 last = MIN((u64)line->number + context, UINT32_MAX);
		bool is_last = line == &g_array_index(excerpt->lines, struct excerpt_line,
						      excerpt->lines->len - 1);

		if (!listing_shows(listing, &line->cost, line->inlined))
			continue;
		if (done && context && first < done + LEAST_FOLD)
			first = done + 1;
		else if (done && context)
			line_add(listing, excerpt, &(struct excerpt_line){});
		done = is_last ? line->number : last;
		lines_add(listing, excerpt, &next, first, done);
	}
}

static void excerpt_title_print(const struct listing *listing, const struct excerpt *excerpt,
				GHashTable *met_files)
{
	g_autofree char *call = excerpt->call ? file_line_describe(excerpt->call) : NULL;
	const struct source_file *file = excerpt->file;

	fputc('\n', listing->out->file);
	if (call)
		print_item(listing->out, STYLE_BOLD, "Inlined", "%s, %s, into %s at %s",
			   excerpt->function,
			   human_share(listing_share(listing, excerpt->all)).text,
			   excerpt->call->function, call);
	print_item(listing->out, call ? STYLE_PLAIN : STYLE_BOLD, call ? "" : "Source", "%s",
		   file->found_path ?: file->path);
	if (g_hash_table_add(met_files, (void *)file) ? file->state > SOURCE_PLAUSIBLE :
							source_is_suspect(file))
		print_item(listing->out, source_is_suspect(file) ? STYLE_RED : STYLE_YELLOW,
			   source_is_suspect(file) ? "Mismatch" : "No text", "the file %s",
			   source_state_text(file->state)->text);
}

void source_listing_print(const struct printer *out, const struct annotation *annotation,
			  double min_share)
{
	g_autoptr(GHashTable) met_files = g_hash_table_new(NULL, NULL);

	array_for_each(struct excerpt, excerpt, annotation->excerpts) {
		struct listing listing = { out, annotation, min_share };
		bool has_samples = !excerpt->call;

		array_for_each(struct excerpt_line, line, excerpt->lines) {
			listing.has_inlined |= line->inlined.samples > 0;
			listing.has_phases |=
				line->cost.phases[PHASE_BODY].samples < line->cost.self.samples;
			has_samples |= line->cost.cause.samples || line->cost.calls.samples;
		}
		if (has_samples || excerpt->all.samples)
			excerpt_fill(&listing, excerpt);
		if (listing.grid.row_count)
			excerpt_title_print(&listing, excerpt, met_files);
		grid_print(&listing.grid, out);
	}
}

static char *instruction_describe(const struct insn *insn)
{
	GString *text = g_string_new(insn->disasm.text);

	if (insn->target_block != NO_INDEX)
		g_string_append_printf(text, " <block %u>", insn->target_block + 1);
	else if (insn->target)
		g_string_append_printf(text, " <%s>", insn->target);
	if (insn->disasm.phase != PHASE_BODY)
		g_string_append_printf(text, "%*s# %s", (int)(22 - MIN(text->len, 20)), "",
				       frame_phase_names[insn->disasm.phase]);
	return g_string_free(text, FALSE);
}

/* The first excerpt from the file @path, or NULL. */
static const struct excerpt *excerpt_find(const struct annotation *annotation, const char *path)
{
	array_for_each(struct excerpt, excerpt, annotation->excerpts)
		if (g_str_equal(excerpt->file->path, path))
			return excerpt;
	return NULL;
}

/* A row of the code. Each string may be NULL. */
struct code_row {
	struct cost cost;
	enum style style;
	const char *label;
	const char *text;
	const char *file_line;
	const char *source;
	enum style source_style;
};

static void code_row_add(struct listing *listing, struct code_row row)
{
	listing_cost_add(listing, &row.cost, row.style);
	grid_number(&listing->grid, listing->has_code ? "Address" : "Offset",
		    row.style == STYLE_PLAIN ? STYLE_DIM : row.style, row.label ?: "");
	if (listing->has_code)
		grid_text(&listing->grid, "Instruction", row.style, row.text ?: "");
	if (listing->annotation->excerpts->len && listing_is_wide(listing)) {
		grid_number(&listing->grid, "Line", STYLE_DIM, row.file_line ?: "");
		grid_text(&listing->grid, "Source", row.source_style, row.source ?: "");
	}
	grid_end_row(&listing->grid);
}

static bool insn_starts_line(const struct insn *insn, const struct insn *before)
{
	if (!insn->frame_count || !insn->frames->file)
		return false;
	return !before || !before->frame_count || before->frames->file != insn->frames->file ||
	       before->frames->line != insn->frames->line;
}

static void insn_add(struct listing *listing, const struct code_range *range,
		     const struct insn *insn, const struct insn *before)
{
	struct human_text label =
		range->has_code ? human_printf("%" PRIx64, insn->disasm.addr) :
				  human_printf("+0x%" PRIx64, insn->disasm.addr - range->addr);
	g_autofree char *text = range->has_code ? instruction_describe(insn) : NULL;
	struct code_row row = { {}, STYLE_DIM, label.text, text };
	g_autofree char *file_line = NULL, *source = NULL, *both = NULL;

	if (insn->frame_count)
		row = (struct code_row){ insn->cost, STYLE_PLAIN, label.text, text };
	if (insn_starts_line(insn, before)) {
		const struct source_frame *frame = insn->frames;
		const struct excerpt *excerpt = excerpt_find(listing->annotation, frame->file);
		bool is_main_file = (void *)excerpt == listing->annotation->excerpts->data;

		row.file_line = file_line = is_main_file ? g_strdup_printf("%u", frame->line) :
							   file_line_describe(frame);
		row.source = source = g_strchug(source_line_spell(excerpt->file, frame->line));
		row.source_style = insn->frame_count > 1 ? STYLE_CYAN : STYLE_PLAIN;
	}
	/* A narrow terminal has no source column, so the line gets a row above its instructions. */
	if (file_line && !listing_is_wide(listing)) {
		both = g_strchomp(g_strdup_printf("%s: %s", file_line, source));
		code_row_add(listing, (struct code_row){ .style = STYLE_CYAN, .text = both });
	}
	code_row_add(listing, row);
}

static void fold_add(struct listing *listing, struct basic_block *folded)
{
	struct human_text text =
		human_printf("%s left out", human_plural(folded->count, "instruction").text);
	struct code_row row = { folded->cost, STYLE_DIM, printer_dots(listing->out), text.text };

	if (folded->count)
		code_row_add(listing, row);
	*folded = (struct basic_block){};
}

static void block_add(struct listing *listing, const struct code_range *range, u32 index)
{
	const struct basic_block *block = range_block(range, index);
	const struct insn *first = range_insn(range, block->first);
	bool is_loop = first[block->count - 1].target_block == index;

	if (range->has_code)
		code_row_add(listing, (struct code_row){ block->cost, STYLE_BOLD,
							 human_printf("block %u", index + 1).text,
							 is_loop ? "(a loop)" : NULL });
	for (const struct insn *insn = first; insn < first + block->count; insn++)
		insn_add(listing, range, insn, insn == first ? NULL : insn - 1);
}

/* The suffix that the readable name lacks, such as ".cold". Two dots are Rust's "::", not one. */
static const char *clone_suffix(const struct code_range *range)
{
	const char *dot = strchr(range->linker_name ?: "", '.');

	return dot && dot[1] != '.' && !strchr(range->name, '.') ? dot : "";
}

static void range_print(struct listing *listing, const struct code_range *range)
{
	g_autoptr(GString) title = g_string_new(range->name);
	struct basic_block folded = {};

	fputc('\n', listing->out->file);
	g_string_append(title, clone_suffix(range));
	if (range->tier)
		g_string_append_printf(title, " (%s)", range->tier);
	if (range->end_addr)
		g_string_append_printf(title, " at 0x%" PRIx64, range->addr);
	print_item(listing->out, STYLE_BOLD, "Code", "%s%s, %s", range->is_inliner ? "in " : "",
		   title->str, human_share(listing_share(listing, range->cost.self)).text);
	if (!range->end_addr)
		return;
	listing->has_code = range->has_code;
	for (u32 i = 0; i < range->blocks->len; i++) {
		const struct basic_block *block = range_block(range, i);

		if (block->is_own &&
		    (!range->has_code || listing_shows(listing, &block->cost, (struct tally){}))) {
			fold_add(listing, &folded);
			block_add(listing, range, i);
		} else {
			folded.count += block->count;
			cost_add(&folded.cost, &block->cost);
		}
	}
	fold_add(listing, &folded);
	grid_print(&listing->grid, listing->out);
}

void code_listing_print(const struct printer *out, const struct annotation *annotation,
			double min_share)
{
	struct listing listing = { out, annotation, min_share };

	array_for_each(struct code_range, range, annotation->code.ranges)
		if (listing_shows(&listing, &range->cost, (struct tally){}))
			range_print(&listing, range);
}
