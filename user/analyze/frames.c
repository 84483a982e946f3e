// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/frames.h"
#include "base/account.h"

/* The resolver interns its strings, so their addresses identify them. */
struct frame_key {
	const char *name;
	const struct function_identity *identity;
	const char *file;
	u32 line;
	u32 module;
};

/* Copies of one binary are one module; different binaries of one name are not. */
struct module_key {
	u64 claimant;
	const char *name;
	const char *path;
	u8 file_id[FILE_ID_MAX_SIZE];
};

/* The name that people say: "libc" for "libc.so.6", "kernel" for "[kernel]". */
static char *module_nickname(const char *name)
{
	const char *suffix = strstr(name, ".so");

	if (*name == '[')
		return g_strndup(name + 1, strcspn(name + 1, "]"));
	return suffix ? g_strndup(name, (size_t)(suffix - name)) : g_strdup(name);
}

static u32 module_intern(struct frames *frames, struct module module)
{
	struct module_key key = { .name = module.name };
	u32 id;

	if (module.file_id && module.file_id->size) {
		memcpy(key.file_id, module.file_id->bytes, sizeof(key.file_id));
		key.claimant = module.file_id->claimant;
	} else {
		key.path = module.path;
	}
	id = interner_add(&frames->module_ids, &key, sizeof(key));
	if (id == frames->modules->len) {
		g_autofree char *nickname = module_nickname(module.name);
		const char *names[] = { module.name, module.path, nickname, NULL };

		module.kept = name_filter_keeps(frames->filter, names);
		g_array_append_val(frames->modules, module);
	}
	return id;
}

static u32 frame_intern(struct frames *frames, struct frame frame)
{
	struct frame_key key = { frame.name, frame.identity, frame.file, frame.line, frame.module };
	u32 id = interner_add(&frames->frame_ids, &key, sizeof(key));

	frame.function = frame.identity ? frame.identity->display_name : frame.name;
	if (id == frames->all->len)
		g_array_append_val(frames->all, frame);
	g_array_index(frames->all, struct frame, id).inlined &= frame.inlined;
	return id;
}

u32 frames_add_pseudo(struct frames *frames, const char *name)
{
	if (!table_get(&frames->pseudo, (uintptr_t)name))
		table_put(&frames->pseudo, (uintptr_t)name,
			  1 + frame_intern(frames, (struct frame){ .name = name }));
	return (u32)table_get(&frames->pseudo, (uintptr_t)name) - 1;
}

static void frame_append(struct frames *frames, struct frame frame)
{
	u32 id = frame_intern(frames, frame);

	g_array_append_val(frames->expanded, id);
}

void frames_init(struct frames *frames, struct resolver *resolver, const struct name_filter *filter,
		 enum frame_grain grain, bool inlines)
{
	*frames = (struct frames){
		.resolver = resolver,
		.filter = filter,
		.grain = grain,
		.inlines = inlines,
		.all = g_array_new(FALSE, FALSE, sizeof(struct frame)),
		.modules = g_array_new(FALSE, FALSE, sizeof(struct module)),
		.expansions = g_array_new(FALSE, TRUE, sizeof(struct expansion)),
		.expanded = g_array_new(FALSE, FALSE, sizeof(u32)),
	};
	module_intern(frames, (struct module){ .name = "", .path = "" });
	frame_append(frames, (struct frame){ .name = "[truncated]", .module = MODULE_NONE });
}

void frames_deinit(struct frames *frames)
{
	g_array_unref(frames->all);
	g_array_unref(frames->modules);
	g_array_unref(frames->expansions);
	g_array_unref(frames->expanded);
	table_deinit(&frames->plain);
	table_deinit(&frames->pseudo);
	interner_deinit(&frames->frame_ids);
	interner_deinit(&frames->module_ids);
}

static u32 module_of(struct frames *frames, const struct location *function, u32 location)
{
	bool is_runtime = function->kind == LOCATION_JIT || function->kind == LOCATION_RUNTIME;
	u32 id = module_intern(frames,
			       (struct module){ function->module, function->path, function->file_id,
						.location = location, .is_runtime = is_runtime });
	u32 *claimant = &g_array_index(frames->modules, struct module, id).claimant;

	/* The code of all users is in one module, so a file must be open to each who named one. */
	if (function->claimant)
		*claimant = *claimant && *claimant != function->claimant ? UID_NOBODY :
									   function->claimant;
	return id;
}

/* Appends the frames of @location, innermost first. The outermost takes the name of @function. */
static void source_frames_append(struct frames *frames, const struct location *location,
				 const struct location *function, u32 module)
{
	u32 last = location->frame_count - 1;

	for (u32 i = frames->inlines ? 0 : last; i <= last; i++) {
		const struct location_frame *source = &location->frames[i];
		struct frame frame = {
			.name = i == last ? function->function : source->function,
			.identity = source->identity,
			.module = module,
			.unnamed = i == last ? location->unnamed : UNNAMED_NOT,
			.inlined = i < last,
		};

		if (frames->grain != GRAIN_FUNCTION) {
			frame.file = source->file;
			frame.line = source->line;
		}
		frame_append(frames, frame);
	}
}

static struct expansion expansion_since(const struct frames *frames, u32 first)
{
	return (struct expansion){ first, frames->expanded->len - first };
}

static struct expansion function_expand(struct frames *frames, const struct location *function,
					u32 location)
{
	u64 known = table_get(&frames->plain, (uintptr_t)function);
	u32 first = frames->expanded->len;
	struct frame frame = { .name = function->function,
			       .identity = function->twin,
			       .unnamed = function->unnamed };

	if (known)
		return (struct expansion){ (u32)(known >> 32), (u32)known };
	frame.module = module_of(frames, function, location);
	if (module_get(frames, frame.module)->kept)
		frame_append(frames, frame);
	table_put(&frames->plain, (uintptr_t)function,
		  (u64)first << 32 | (frames->expanded->len - first));
	return expansion_since(frames, first);
}

static struct expansion location_expand(struct frames *frames, u32 id)
{
	struct resolver *resolver = frames->resolver;
	bool by_line = frames->grain == GRAIN_LINE;
	const struct location *function = by_line ?
						  resolver_location(resolver, id, DETAIL_FUNCTION) :
						  resolver_function(resolver, id);
	u32 first = frames->expanded->len, module;

	if (frames->grain == GRAIN_FUNCTION && !frames->inlines)
		return function_expand(frames, function, id);
	module = module_of(frames, function, id);
	if (!module_get(frames, module)->kept || !resolver_has_source(resolver, id))
		return function_expand(frames, function, id);
	source_frames_append(frames, resolver_location(resolver, id, DETAIL_SOURCE), function,
			     module);
	return expansion_since(frames, first);
}

/* Copies the frames' names again: a function gets a tag once its twin is met, which can be late. */
static void frame_names_renew(struct frames *frames)
{
	frames->name_changes = resolver_name_changes(frames->resolver);
	array_for_each(struct frame, frame, frames->all)
		if (frame->identity)
			frame->function = frame->identity->display_name;
}

struct expansion frames_learn(struct frames *frames, u32 location)
{
	struct expansion expansion = location_expand(frames, location);

	if (frames->name_changes != resolver_name_changes(frames->resolver))
		frame_names_renew(frames);
	if (location >= frames->expansions->len)
		g_array_set_size(frames->expansions, location + 1);
	g_array_index(frames->expansions, struct expansion, location) = expansion;
	return expansion;
}
