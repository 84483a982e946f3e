// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/diff/match.h"
#include "analyze/diff/twins.h"
#include "base/error.h"

#define UNNAMED_ROW "[no symbol]"

/* Time compares with time whatever the clock is called. 0 if the two cannot be compared. */
static int events_likeness(const struct event_summary *a, const struct event_summary *b)
{
	size_t length = strcspn(a->record.name, ":");
	bool has_same_stem = length == strcspn(b->record.name, ":") &&
			     !g_ascii_strncasecmp(a->record.name, b->record.name, length);

	if (event_is_time(a) != event_is_time(b))
		return 0;
	return 4 * event_is_time(a) + has_same_stem + !g_ascii_strcasecmp(a->name, b->name);
}

bool diff_match_events(struct diff *diff, GError **error)
{
	struct diff_side *before = &diff->sides[DIFF_BEFORE], *after = &diff->sides[DIFF_AFTER];
	int best = 0;

	for (u32 i = 0; i < before->data->summary.events->len; i++) {
		for (u32 j = 0; j < after->data->summary.events->len; j++) {
			int likeness = events_likeness(summary_event(&before->data->summary, i),
						       summary_event(&after->data->summary, j));

			if (likeness <= best || !dataset_selects(before->data, i) ||
			    !dataset_selects(after->data, j))
				continue;
			best = likeness;
			before->event = i;
			after->event = j;
		}
	}
	before->data->event = (int)before->event;
	after->data->event = (int)after->event;
	return best ||
	       fail(error,
		    "the captures have no event in common: %s has %s and %s has %s; record both with the same -e",
		    diff_capture(diff, DIFF_BEFORE)->path, diff_event(diff, DIFF_BEFORE)->name,
		    diff_capture(diff, DIFF_AFTER)->path, diff_event(diff, DIFF_AFTER)->name);
}

/* Without the version: "libz.so" for "libz.so.1.2.13", and "libc.so" for "libc-2.31.so". */
static char *module_stem(const char *name)
{
	const char *suffix = g_strrstr(name, ".so");
	size_t length;

	if (!suffix || suffix[3 + strspn(suffix + 3, ".0123456789")])
		return g_strdup(name);
	length = (size_t)(suffix - name);
	while (length && (g_ascii_isdigit(name[length - 1]) || name[length - 1] == '.'))
		length--;
	length = length && name[length - 1] == '-' ? length - 1 : (size_t)(suffix - name);
	return g_strdup_printf("%.*s.so", (int)length, name);
}

/* Without the serial number that gcc gives to a nested function or to a clone for one target. */
static char *function_stem(const struct frame *frame)
{
	const char *dot = strrchr(frame->name, '.');

	if (frame->unnamed)
		return g_strdup(UNNAMED_ROW);
	/* The number of an OpenMP region or of a Go closure is what tells it from its siblings. */
	if (!dot || dot == frame->name || !dot[1] || dot[1 + strspn(dot + 1, "0123456789")] ||
	    strstr(frame->name, "omp_") || strstr(frame->name, ".func"))
		return g_strdup(frame->name);
	return g_strndup(frame->name, (size_t)(dot - frame->name));
}

/* Cuts "(int) const" off a C++ name if the rest is in @bare_names. */
static char *parameters_drop(char *name, GHashTable *bare_names)
{
	char *at = strrchr(name, ')');

	if (!at || strchr(at, ':'))
		return name;
	for (int nesting = 1; nesting && at > name;) {
		at--;
		nesting += (*at == ')') - (*at == '(');
	}
	if (*at != '(')
		return name;
	*at = '\0';
	if (!g_hash_table_contains(bare_names, name))
		*at = '(';
	return name;
}

/* The modules of both sides that go by one name. */
struct family {
	const char *names[DIFF_SIDES];
	GHashTable *functions[DIFF_SIDES];
	const struct file_id *file_ids[DIFF_SIDES];
	u32 heir; /* the family whose rows it shares: itself, unless it was renamed */
};

struct matcher {
	struct diff *diff;
	struct interner family_ids;
	GArray *families;
	u32 *module_families[DIFF_SIDES];
	/* Of inlined functions. Debug information has no parameters in those of static ones. */
	GHashTable *inlined_names;
	struct interner names;
	struct diff_twins twins;
};

static struct family *family_get(const struct matcher *matcher, u32 id)
{
	return &g_array_index(matcher->families, struct family, id);
}

static void family_clear(void *data)
{
	struct family *family = data;

	for (int side = 0; side < DIFF_SIDES; side++)
		g_hash_table_unref(family->functions[side]);
}

static void families_add(struct matcher *matcher, int side)
{
	const struct frames *frames = &matcher->diff->sides[side].data->frames;
	u32 *ids = matcher->module_families[side] = g_new(u32, frames->modules->len);

	for (u32 i = 0; i < frames->modules->len; i++) {
		const struct module *module = module_get(frames, i);
		g_autofree char *stem = module_stem(module->name);

		ids[i] = interner_add_text(&matcher->family_ids, stem);
		if (ids[i] == matcher->families->len) {
			struct family family = {
				.functions = { g_hash_table_new(g_str_hash, g_str_equal),
					       g_hash_table_new(g_str_hash, g_str_equal) },
				.heir = ids[i],
			};

			g_array_append_val(matcher->families, family);
		}
		family_get(matcher, ids[i])->names[side] = module->name;
		family_get(matcher, ids[i])->file_ids[side] = module->file_id;
	}
	array_for_each(struct frame, frame, frames->all) {
		if (!frame->unnamed)
			g_hash_table_add(family_get(matcher, ids[frame->module])->functions[side],
					 (void *)frame->name);
		if (frame->inlined)
			g_hash_table_add(matcher->inlined_names, (void *)frame->name);
	}
}

/* Every program has these, so they do not show two to be the same one. */
static bool function_is_common(const char *name)
{
	return g_str_equal(name, "_start") || g_str_has_suffix(name, "@plt");
}

/* The part of the shorter list of functions that the other has too. More for the same file. */
static double families_likeness(const struct family *old, const struct family *new)
{
	GHashTable *few = old->functions[DIFF_BEFORE], *many = new->functions[DIFF_AFTER];
	u32 shared = 0, count = 0;
	GHashTableIter iterator;
	void *name;

	if (old->file_ids[DIFF_BEFORE]->size &&
	    file_id_equal(old->file_ids[DIFF_BEFORE], new->file_ids[DIFF_AFTER]))
		return 2;
	if (g_hash_table_size(few) > g_hash_table_size(many)) {
		few = many;
		many = old->functions[DIFF_BEFORE];
	}
	for (g_hash_table_iter_init(&iterator, few);
	     g_hash_table_iter_next(&iterator, &name, NULL);) {
		count += !function_is_common(name);
		shared += !function_is_common(name) && g_hash_table_contains(many, name);
	}
	return share_of(shared, count);
}

static bool family_is_lone_file(const struct family *family, int side)
{
	return family->file_ids[side] && !family->names[!side];
}

struct kinship {
	struct family *old, *new;
	double likeness;
};

static int kinship_compare(const void *a, const void *b)
{
	return COMPARE(((const struct kinship *)b)->likeness,
		       ((const struct kinship *)a)->likeness);
}

/* Pairs binaries that only one side has, if at least half of their functions are the same. */
static void renames_find(struct matcher *matcher)
{
	g_autoptr(GArray) kinships = g_array_new(FALSE, FALSE, sizeof(struct kinship));

	array_for_each(struct family, old, matcher->families) {
		array_for_each(struct family, new, matcher->families) {
			struct kinship kinship = { old, new };

			if (family_is_lone_file(old, DIFF_BEFORE) &&
			    family_is_lone_file(new, DIFF_AFTER))
				kinship.likeness = families_likeness(old, new);
			if (kinship.likeness >= 0.5)
				g_array_append_val(kinships, kinship);
		}
	}
	g_array_sort(kinships, kinship_compare);
	array_for_each(struct kinship, kinship, kinships) {
		if (kinship->old->names[DIFF_AFTER] || kinship->new->names[DIFF_BEFORE])
			continue;
		kinship->old->names[DIFF_AFTER] = kinship->new->names[DIFF_AFTER];
		kinship->new->names[DIFF_BEFORE] = kinship->old->names[DIFF_BEFORE];
		kinship->old->heir = kinship->new->heir;
	}
}

static const struct family *family_of(const struct matcher *matcher, int side,
				      const struct frame *frame)
{
	return family_get(matcher, matcher->module_families[side][frame->module]);
}

/* For each frame: its family's heir, and below that the number of its name. */
static u64 *keys_make(struct matcher *matcher, int side)
{
	const struct frames *frames = &matcher->diff->sides[side].data->frames;
	u64 *keys = g_new(u64, frames->all->len);

	for (u32 id = 0; id < frames->all->len; id++) {
		const struct frame *frame = frame_get(frames, id);
		const struct family *family = family_of(matcher, side, frame);
		g_autofree char *name =
			matcher->diff->options.by_module ?
				g_strdup(family->names[DIFF_AFTER] ?: family->names[side]) :
				parameters_drop(function_stem(frame), matcher->inlined_names);

		keys[id] = (u64)family->heir << 32 | interner_add_text(&matcher->names, name);
		diff_twins_add(&matcher->twins, keys[id], matcher->diff, side, frame);
	}
	return keys;
}

static u32 frame_match(struct matcher *matcher, u64 key, int side, const struct frame *frame)
{
	struct diff *diff = matcher->diff;
	const struct family *family = family_of(matcher, side, frame);
	struct diff_twin *twin = diff_twins_get(&matcher->twins, key, frame->identity);
	g_autofree char *label = label_make(interner_text(&matcher->names, (u32)key), twin->tag);

	if (twin->row == DIFF_NO_ROW) {
		struct diff_row row = {
			.modules = { family->names[DIFF_BEFORE], family->names[DIFF_AFTER] },
			.inlined = !diff->options.by_module,
			.serial = diff->rows->len,
		};

		twin->row = g_array_append_val(diff->rows, row)->len - 1;
	}
	diff_row(diff, twin->row)->name = g_string_chunk_insert_const(diff->storage, label);
	diff_row(diff, twin->row)->inlined &= frame->inlined;
	return twin->row;
}

void diff_match_frames(struct diff *diff)
{
	g_autoptr(GArray) families = g_array_new(FALSE, FALSE, sizeof(struct family));
	g_autoptr(GHashTable) inlined_names = g_hash_table_new(g_str_hash, g_str_equal);
	struct matcher matcher = { diff, .families = families, .inlined_names = inlined_names };
	u64 *keys[DIFF_SIDES];

	g_array_set_clear_func(families, family_clear);
	diff_twins_init(&matcher.twins);
	families_add(&matcher, DIFF_BEFORE);
	families_add(&matcher, DIFF_AFTER);
	renames_find(&matcher);
	for (int side = 0; side < DIFF_SIDES; side++)
		keys[side] = keys_make(&matcher, side);
	for (int side = 0; side < DIFF_SIDES; side++) {
		const struct frames *frames = &diff->sides[side].data->frames;
		u32 *rows = diff->sides[side].frame_rows = g_new(u32, frames->all->len);

		for (u32 id = 0; id < frames->all->len; id++)
			rows[id] = id == FRAME_TRUNCATED ? DIFF_NO_ROW :
							   frame_match(&matcher, keys[side][id],
								       side, frame_get(frames, id));
		g_free(matcher.module_families[side]);
		g_free(keys[side]);
	}
	diff_twins_deinit(&matcher.twins);
	interner_deinit(&matcher.names);
	interner_deinit(&matcher.family_ids);
}
