// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/code_names.h"

#include "base/clock.h"
#include "capture/types/jit_lines.h"

#define MAX_TABLE_SIZE (4 * MIB)
#define MAX_SCOPE_DEPTH 256
#define MAX_SCOPES (1U << 18) /* of one method, to bound its table */
#define MAX_LINES_SIZE (512 * KIB)
#define HIGHEST_C1_LEVEL 3

/* A table of an nmethod, in the JVM. */
struct table_span {
	u64 addr;
	u64 end_addr;
};

/* What the compiler has noted for the places where a method may stop. */
struct debug_info {
	const struct code_namer *namer;
	const struct code_blob *blob;
	u64 time_ns;
	GBytes *pcs;	  /* for each such place, its innermost scope */
	GBytes *scopes;	  /* each with its caller's, a method and the index of a bytecode */
	GBytes *metadata; /* the addresses of those methods */
	GStringChunk *strings;
	u32 scope_count;
};

static GBytes *span_read(struct jvm *jvm, struct table_span span)
{
	u64 size = span.end_addr - span.addr;
	void *bytes = jvm_copy(jvm, span.addr, size, MAX_TABLE_SIZE);

	return g_bytes_new_take(bytes, bytes ? size : 0);
}

static struct cursor cursor_of(GBytes *bytes)
{
	return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static void tables_read(struct debug_info *info)
{
	struct jvm *jvm = info->namer->jvm;
	const typeof(jvm->layout.nmethod) *nmethod = &jvm->layout.nmethod;
	const typeof(jvm->layout.blob) *blob = &jvm->layout.blob;
	u8 buffer[LAYOUT_MAX_SIZE];
	u64 addr = info->blob->addr;
	struct cursor header = jvm_read(jvm, addr, buffer, nmethod->size);
	struct table_span pcs, scopes, metadata;

	if (nmethod->immutable_data == LAYOUT_ABSENT) {
		pcs.addr = scopes.end_addr = addr + member_read(header, nmethod->pcs_offset, 4);
		pcs.end_addr = addr + member_read(header, nmethod->dependencies_offset, 4);
		metadata.addr = addr + member_read(header, nmethod->metadata_offset, 4);
		scopes.addr = metadata.end_addr = member_read(header, nmethod->scopes_begin, 8);
	} else {
		u64 base = member_read(header, nmethod->immutable_data, 8);

		pcs.addr = base + member_read(header, nmethod->pcs_offset, 4);
		scopes.addr = pcs.end_addr = base + member_read(header, nmethod->scopes_offset, 4);
		scopes.end_addr = base + member_read(header, nmethod->immutable_data_size, 4);
		metadata.addr =
			info->blob->end_addr + member_read(header, nmethod->metadata_offset, 2);
		metadata.end_addr = addr + member_read(header, blob->size, 4);
	}
	if (blob->mutable_data != LAYOUT_ABSENT) {
		u64 base = member_read(header, blob->mutable_data, 8);

		metadata.addr = base + member_read(header, blob->relocation_size, 4);
		metadata.end_addr = base + member_read(header, blob->mutable_data_size, 4);
	}
	info->pcs = span_read(jvm, pcs);
	info->scopes = span_read(jvm, scopes);
	info->metadata = span_read(jvm, metadata);
}

static struct jit_line line_of(struct debug_info *info, const struct java_method *method, u32 bci)
{
	return (struct jit_line){ g_string_chunk_insert_const(info->strings, method->name),
				  g_string_chunk_insert_const(info->strings, method->file),
				  method_line_at(method, bci)->line };
}

/* Returns the number of @lines: 0 unless they all are known, and end in the blob's own method. */
static u32 scopes_read(struct debug_info *info, u64 offset, struct jit_line *lines)
{
	const struct jvm_layout *layout = &info->namer->jvm->layout;
	u64 method_addr = 0;
	u32 count = 0;

	while (offset) {
		struct cursor scope = cursor_of(info->scopes);
		const struct java_method *method;
		u32 index, bci;

		cursor_take(&scope, offset);
		offset = compressed_read(layout, &scope);
		index = compressed_read(layout, &scope) - 1;
		bci = compressed_read(layout, &scope); /* + 1; 0 is the method's entry */
		if (scope.failed || count == MAX_SCOPE_DEPTH || ++info->scope_count > MAX_SCOPES)
			return 0;
		method_addr = member_read(cursor_of(info->metadata), index * sizeof(u64), 8);
		method = method_now(info->namer->methods, method_addr, info->time_ns);
		if (!method)
			return 0;
		lines[count++] = line_of(info, method, bci - !!bci);
	}
	return method_addr == info->blob->method_addr ? count : 0;
}

/* Rows in the making. Neighbours with the same lines become one. */
struct row_merger {
	struct jit_lines_writer *writer;
	struct jit_line lines[MAX_SCOPE_DEPTH];
	u32 count;
	u32 end_offset;
};

static bool lines_equal(const struct jit_line *a, const struct jit_line *b, u32 count)
{
	for (u32 i = 0; i < count; i++)
		if (a[i].function != b[i].function || a[i].line != b[i].line)
			return false;
	return true;
}

static void row_add(struct row_merger *rows, u64 end_offset, const struct jit_line *lines,
		    u32 count)
{
	if (end_offset <= rows->end_offset)
		return;
	if (count != rows->count || !lines_equal(lines, rows->lines, count)) {
		jit_lines_add(rows->writer, rows->end_offset, rows->lines, rows->count);
		memcpy(rows->lines, lines, count * sizeof(*lines));
		rows->count = count;
	}
	rows->end_offset = (u32)end_offset;
}

/*
 * Code belongs to the next place that the compiler has described. But what comes before a return
 * does not lead to whatever follows that, which is mostly a path that has never been taken.
 */
static void rows_add(struct debug_info *info, struct row_merger *rows, struct jit_line own)
{
	const struct jvm_layout *layout = &info->namer->jvm->layout;
	const struct code_blob *blob = info->blob;
	u64 size = blob->end_addr - blob->code_addr;
	struct jit_line lines[MAX_SCOPE_DEPTH];

	for (struct cursor pcs = cursor_of(info->pcs); cursor_left(&pcs);) {
		struct cursor pc = cursor_split(&pcs, layout->pc_desc.size);
		u64 offset = member_read(pc, layout->pc_desc.pc_offset, 4), return_end;
		u32 count;

		if (offset <= rows->end_offset || offset > size)
			continue;
		count = scopes_read(info, member_read(pc, layout->pc_desc.scope_offset, 4), lines);
		return_end = info->namer->machine->return_find(
			blob, blob->code_addr + rows->end_offset, blob->code_addr + offset);
		if (return_end && return_end < blob->code_addr + offset)
			row_add(rows, return_end - blob->code_addr, &own, 1);
		row_add(rows, offset, count ? lines : &own, count ?: 1);
	}
	row_add(rows, size, &own, 1);
	jit_lines_add(rows->writer, rows->end_offset, rows->lines, rows->count);
}

static GBytes *lines_make(const struct code_namer *namer, const struct code_blob *blob,
			  const char *file, u64 time_ns)
{
	struct debug_info info = { namer, blob, time_ns, .strings = g_string_chunk_new(4 * KIB) };
	struct row_merger rows = { jit_lines_writer_new() };
	GBytes *lines;

	tables_read(&info);
	rows_add(&info, &rows, (struct jit_line){ "", file });
	lines = jit_lines_finish(rows.writer);
	jvm_charge(namer->jvm, info.scope_count / 4 + g_bytes_get_size(lines) / 64);
	g_bytes_unref(info.pcs);
	g_bytes_unref(info.scopes);
	g_bytes_unref(info.metadata);
	g_string_chunk_free(info.strings);
	return lines;
}

static const char *tier_of(const struct code_blob *blob)
{
	if (!blob->level)
		return "native";
	if (blob->level <= HIGHEST_C1_LEVEL)
		return blob->is_osr ? "C1 OSR" : "C1";
	return blob->is_osr ? "C2 OSR" : "C2";
}

static struct record_jit_symbol symbol_of(const struct code_blob *blob, struct blob_piece piece)
{
	/* A late sample from before then may be of other code, and must not get this name. */
	bool is_recent = monotonic_ns() - blob->tenure.since_ns < LATEST_SAMPLE_NS;

	return (struct record_jit_symbol){ .time_ns = blob->tenure.since_ns,
					   .flags = is_recent ? JIT_TIME_IS_EXACT : 0,

					   .addr = piece.addr,
					   .size = piece.end_addr - piece.addr,
					   .name = piece.name,
					   .tier = "" };
}

static bool nmethod_name(const struct code_namer *namer, const struct code_blob *blob, u64 time_ns)
{
	const struct java_method *method = method_now(namer->methods, blob->method_addr, time_ns);
	g_autofree char *name = method ? g_strdup(method->name) : NULL;
	g_autofree char *file = method ? g_strdup(method->file) : NULL;
	struct record_jit_symbol symbol =
		symbol_of(blob, (struct blob_piece){ blob->code_addr, blob->end_addr, name });
	g_autoptr(GBytes) lines = NULL;

	if (!method)
		return false;
	lines = lines_make(namer, blob, file, time_ns);
	/* The methods may be those of a later class. Another sample will try again. */
	if (reuse_watch_postpone(namer->unloading, namer->jvm, 0) > blob->tenure.checked_ns)
		return false;
	symbol.tier = tier_of(blob);
	if (g_bytes_get_size(lines) <= MAX_LINES_SIZE)
		symbol.lines =
			(struct blob){ g_bytes_get_data(lines, NULL), g_bytes_get_size(lines) };
	namer->jvm->host->name_code(namer->jvm->host, symbol);
	return true;
}

/* What lies between the pieces has the blob's name. */
static void stubs_name(const struct runtime_host *host, const struct code_blob *blob)
{
	struct blob_piece rest = { blob->code_addr, blob->end_addr, blob->name };

	host->name_code(host, symbol_of(blob, rest));
	if (blob->pieces && blob->kind != BLOB_INTERPRETER)
		array_for_each(const struct blob_piece, piece, blob->pieces)
			host->name_code(host, symbol_of(blob, *piece));
}

bool code_blob_name(const struct code_namer *namer, struct code_blob *blob)
{
	if (blob->is_named || !jvm_has_credit(namer->jvm))
		return blob->is_named;
	if (blob->method_addr)
		return blob->is_named = nmethod_name(namer, blob, monotonic_ns());
	stubs_name(namer->jvm->host, blob);
	return blob->is_named = true;
}
