// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/diff/match.h"
#include "base/error.h"
#include "resolve/binary.h"

#define UNNAMED_ROW "[no symbol]"

/* Scores how alike two events are; 0 if they cannot be compared. Any two clocks can be. */
static int events_likeness(const struct event_summary *a, const struct event_summary *b)
{
	size_t length = strcspn(a->record.name, ":");
	bool has_same_stem = length == strcspn(b->record.name, ":") &&
			     !g_ascii_strncasecmp(a->record.name, b->record.name, length);

	if (event_is_time(a) != event_is_time(b))
		return 0;
	return 4 * event_is_time(a) + has_same_stem + !g_ascii_strcasecmp(a->name, b->name);
}

bool events_match(struct diff_side sides[DIFF_SIDES], GError **error)
{
	struct diff_side *before = &sides[DIFF_BEFORE], *after = &sides[DIFF_AFTER];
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
		    side_capture(before)->path, side_event(before)->name, side_capture(after)->path,
		    side_event(after)->name);
}

/* Drops the version: "libz.so" for "libz.so.1.2.13", and "libc.so" for "libc-2.31.so". */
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

/* The name without the serial number that gcc gives to a nested function or a target's clone. */
static char *function_stem(const struct frame *frame)
{
	const char *dot = strrchr(frame->name, '.');

	if (frame->unnamed)
		return g_strdup(UNNAMED_ROW);
	/* An OpenMP region or a Go closure keeps its number, which tells it from its siblings. */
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
struct module_pair {
	const char *names[DIFF_SIDES];
	GHashTable *functions[DIFF_SIDES];
	const struct file_id *file_ids[DIFF_SIDES];
	u32 row_pair; /* the id of the pair whose rows it shares: its own, unless it was renamed */
};

/* One of the functions that share a name. */
struct twin {
	const struct function_identity *function; /* the first identity met, or NULL */
	const char *tag;			  /* the longest that a side needs, or NULL */
	u32 row;				  /* DIFF_NO_ROW until it has one */
};

/* The functions of one name and module. If each side has one, they match, whatever the file. */
struct name_group {
	const struct frame *firsts[DIFF_SIDES];
	struct twin only;
	GArray *twins; /* used instead of @only if a side has several; paired by source file */
};

struct matcher {
	struct frame_matches *result;
	const struct diff_side *sides;
	bool by_module;
	struct interner pair_ids;
	GArray *pairs;
	u32 *module_pairs[DIFF_SIDES];
	/* The names of inlined functions. Debug information gives static ones no parameters. */
	GHashTable *inlined_names;
	struct interner names;
	GArray *groups;
	struct table group_ids; /* by the keys of keys_make() */
};

static struct module_pair *pair_get(const struct matcher *matcher, u32 id)
{
	return &g_array_index(matcher->pairs, struct module_pair, id);
}

static void pair_clear(void *data)
{
	struct module_pair *pair = data;

	for (int side = 0; side < DIFF_SIDES; side++)
		g_hash_table_unref(pair->functions[side]);
}

static void pairs_add(struct matcher *matcher, int side)
{
	const struct frames *frames = &matcher->sides[side].data->frames;
	u32 *ids = matcher->module_pairs[side] = g_new(u32, frames->modules->len);

	for (u32 i = 0; i < frames->modules->len; i++) {
		const struct module *module = module_get(frames, i);
		g_autofree char *stem = module_stem(module->name);

		ids[i] = interner_add_text(&matcher->pair_ids, stem);
		if (ids[i] == matcher->pairs->len) {
			struct module_pair pair = {
				.functions = { g_hash_table_new(g_str_hash, g_str_equal),
					       g_hash_table_new(g_str_hash, g_str_equal) },
				.row_pair = ids[i],
			};

			g_array_append_val(matcher->pairs, pair);
		}
		pair_get(matcher, ids[i])->names[side] = module->name;
		pair_get(matcher, ids[i])->file_ids[side] = module->file_id;
	}
	array_for_each(struct frame, frame, frames->all) {
		if (!frame->unnamed)
			g_hash_table_add(pair_get(matcher, ids[frame->module])->functions[side],
					 (void *)frame->name);
		if (frame->inlined)
			g_hash_table_add(matcher->inlined_names, (void *)frame->name);
	}
}

/* Every program has these functions, so they are no sign that two programs are the same. */
static bool function_is_common(const char *name)
{
	return g_str_equal(name, "_start") || g_str_has_suffix(name, "@plt");
}

/* The fraction of the shorter list of functions that the other has too; 2 for the same file. */
static double pairs_likeness(const struct module_pair *old, const struct module_pair *new)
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

static bool pair_is_lone_file(const struct module_pair *pair, int side)
{
	return pair->file_ids[side] && !pair->names[!side];
}

struct rename_candidate {
	struct module_pair *old, *new;
	double likeness;
};

static int rename_compare(const void *a, const void *b)
{
	return COMPARE(((const struct rename_candidate *)b)->likeness,
		       ((const struct rename_candidate *)a)->likeness);
}

/* Pairs binaries that only one side has, if at least half of their functions are the same. */
static void renames_find(struct matcher *matcher)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct rename_candidate));

	array_for_each(struct module_pair, old, matcher->pairs) {
		array_for_each(struct module_pair, new, matcher->pairs) {
			struct rename_candidate candidate = { old, new };

			if (pair_is_lone_file(old, DIFF_BEFORE) &&
			    pair_is_lone_file(new, DIFF_AFTER))
				candidate.likeness = pairs_likeness(old, new);
			if (candidate.likeness >= 0.5)
				g_array_append_val(candidates, candidate);
		}
	}
	g_array_sort(candidates, rename_compare);
	array_for_each(struct rename_candidate, candidate, candidates) {
		if (candidate->old->names[DIFF_AFTER] || candidate->new->names[DIFF_BEFORE])
			continue;
		candidate->old->names[DIFF_AFTER] = candidate->new->names[DIFF_AFTER];
		candidate->new->names[DIFF_BEFORE] = candidate->old->names[DIFF_BEFORE];
		candidate->old->row_pair = candidate->new->row_pair;
	}
}

static const char *tag_of(const struct function_identity *function)
{
	if (!function || !function->file)
		return NULL;
	return function->tag ?: strrchr(function->file, '/') + 1;
}

/* Compares tags, not paths: the builds may lie in different directories, and have other twins. */
static bool have_same_file(const struct function_identity *a, const struct function_identity *b)
{
	return tag_of(a) && tag_of(b) &&
	       (function_fits_tag(a, tag_of(b)) || function_fits_tag(b, tag_of(a)));
}

static bool are_external(const struct function_identity *a, const struct function_identity *b)
{
	return (!tag_of(a) || a->is_external) && (!tag_of(b) || b->is_external);
}

static bool seem_same(const struct frame *a, const struct frame *b)
{
	return !a->identity->file || !b->identity->file ||
	       have_same_file(a->identity, b->identity) || are_external(a->identity, b->identity);
}

/*
 * No symbol table shows a twin that is always inlined. So before @own is matched with @other, which
 * is from another source file, this asks the binary of @own whether it also has @other.
 */
static bool has_twin_like(const struct diff_side *side, const struct frame *own,
			  const struct frame *other)
{
	const struct module *module = module_get(&side->data->frames, own->module);
	struct binary *binary =
		resolver_binary(side->data->resolver, module->path, module->file_id);

	if (binary)
		binary_seek_like(binary, other->identity);
	return own->identity->tag;
}

static bool has_twins(const struct name_group *group, const struct diff_side *sides, int side,
		      const struct frame *frame)
{
	const struct frame *other = group->firsts[!side];

	/* Untagged functions share a group if they differ only by a suffix that was dropped. */
	if (frame->identity->tag || !seem_same(group->firsts[side], frame))
		return true;
	return other && !seem_same(other, frame) &&
	       (has_twin_like(&sides[side], frame, other) +
		has_twin_like(&sides[!side], other, frame));
}

static struct twin *twin_find(const GArray *twins, const struct function_identity *function)
{
	struct twin *external = NULL, *best = NULL;

	array_for_each(struct twin, twin, twins) {
		if (have_same_file(twin->function, function) &&
		    (!best || strlen(twin->tag) > strlen(best->tag)))
			best = twin;
		if (are_external(twin->function, function))
			external = twin;
	}
	return best ?: external;
}

static struct twin *twin_get(struct name_group *group, const struct function_identity *function)
{
	struct twin fresh = { function, .row = DIFF_NO_ROW }, *twin;
	const char *tag = tag_of(function);

	if (!group->twins)
		return &group->only;
	twin = twin_find(group->twins, function);
	if (!twin) {
		g_array_append_val(group->twins, fresh);
		twin = &g_array_index(group->twins, struct twin, group->twins->len - 1);
	}
	if (tag && (!twin->tag || strlen(tag) > strlen(twin->tag)))
		twin->tag = tag;
	return twin;
}

static void group_add(struct name_group *group, const struct diff_side *sides, int side,
		      const struct frame *frame)
{
	group->firsts[side] = group->firsts[side] ?: frame;
	if (!group->twins && has_twins(group, sides, side, frame))
		group->twins = g_array_new(FALSE, FALSE, sizeof(struct twin));
	/* Twins with tags are added first, so that an untagged function can choose among them. */
	if (frame->identity->tag)
		twin_get(group, frame->identity);
}

static struct name_group *group_get(struct matcher *matcher, u64 key)
{
	u32 id = array_intern(matcher->groups, &matcher->group_ids, key,
			      &(struct name_group){ .only.row = DIFF_NO_ROW });

	return &g_array_index(matcher->groups, struct name_group, id);
}

static const struct module_pair *pair_of(const struct matcher *matcher, int side,
					 const struct frame *frame)
{
	return pair_get(matcher, matcher->module_pairs[side][frame->module]);
}

/* For each frame: the row_pair of its module << 32 | the number of its name. */
static u64 *keys_make(struct matcher *matcher, int side)
{
	const struct frames *frames = &matcher->sides[side].data->frames;
	u64 *keys = g_new(u64, frames->all->len);

	for (u32 id = 0; id < frames->all->len; id++) {
		const struct frame *frame = frame_get(frames, id);
		const struct module_pair *pair = pair_of(matcher, side, frame);
		g_autofree char *name =
			matcher->by_module ?
				g_strdup(pair->names[DIFF_AFTER] ?: pair->names[side]) :
				parameters_drop(function_stem(frame), matcher->inlined_names);

		keys[id] = (u64)pair->row_pair << 32 | interner_add_text(&matcher->names, name);
		if (frame->identity && !matcher->by_module)
			group_add(group_get(matcher, keys[id]), matcher->sides, side, frame);
	}
	return keys;
}

static u32 frame_match(struct matcher *matcher, u64 key, int side, const struct frame *frame)
{
	const struct module_pair *pair = pair_of(matcher, side, frame);
	struct twin *twin = twin_get(group_get(matcher, key), frame->identity);
	g_autofree char *label =
		display_name_make(interner_text(&matcher->names, (u32)key), twin->tag);
	struct matched_row fresh = { NULL,
				     { pair->names[0], pair->names[1] },
				     !matcher->by_module };
	struct matched_row *row;

	if (twin->row == DIFF_NO_ROW)
		twin->row = g_array_append_val(matcher->result->rows, fresh)->len - 1;
	row = &g_array_index(matcher->result->rows, struct matched_row, twin->row);
	row->name = g_string_chunk_insert_const(matcher->result->names, label);
	row->inlined &= frame->inlined;
	return twin->row;
}

void frame_matches_init(struct frame_matches *matches, const struct diff_side sides[DIFF_SIDES],
			bool by_module)
{
	g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(struct name_group));
	g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(struct module_pair));
	g_autoptr(GHashTable) inlined_names = g_hash_table_new(g_str_hash, g_str_equal);
	struct matcher matcher = { matches,	     sides,
				   by_module,	     .pairs = pairs,
				   .groups = groups, .inlined_names = inlined_names };
	u64 *keys[DIFF_SIDES];

	g_array_set_clear_func(pairs, pair_clear);
	matches->rows = g_array_new(FALSE, FALSE, sizeof(struct matched_row));
	matches->names = g_string_chunk_new(4 * KIB);
	pairs_add(&matcher, DIFF_BEFORE);
	pairs_add(&matcher, DIFF_AFTER);
	renames_find(&matcher);
	for (int side = 0; side < DIFF_SIDES; side++)
		keys[side] = keys_make(&matcher, side);
	for (int side = 0; side < DIFF_SIDES; side++) {
		const struct frames *frames = &sides[side].data->frames;
		u32 *rows = matches->frame_rows[side] = g_new(u32, frames->all->len);

		for (u32 id = 0; id < frames->all->len; id++)
			rows[id] = id == FRAME_TRUNCATED ? DIFF_NO_ROW :
							   frame_match(&matcher, keys[side][id],
								       side, frame_get(frames, id));
		g_free(matcher.module_pairs[side]);
		g_free(keys[side]);
	}
	array_for_each(struct name_group, group, groups)
		g_clear_pointer(&group->twins, g_array_unref);
	table_deinit(&matcher.group_ids);
	interner_deinit(&matcher.names);
	interner_deinit(&matcher.pair_ids);
}

void frame_matches_deinit(struct frame_matches *matches)
{
	g_clear_pointer(&matches->rows, g_array_unref);
	g_clear_pointer(&matches->names, g_string_chunk_free);
	for (int side = 0; side < DIFF_SIDES; side++)
		g_free(matches->frame_rows[side]);
}
