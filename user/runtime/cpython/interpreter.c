// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/interpreter.h"

#include "runtime/exports.h"

#define MAX_LOOP_SIZE MIB
#define RELEASE_CANDIDATE 0xc
#define DESCRIPTION_SIZE 512
#define X86_JUMP 0xe9
/* Version 1, and the encodings that all linkers use. */
#define FRAME_INDEX_MAGIC 0x3b031b01

struct binary_file {
	struct elf_input input;
	const struct elf_headers *headers;
};

static bool export_find(struct binary_file file, const char *name, Elf64_Sym *symbol)
{
	return elf_export_find(file.input, file.headers, name, symbol);
}

static bool export_read(struct binary_file file, const char *name, u64 offset, void *to,
			size_t size)
{
	Elf64_Sym symbol;

	return export_find(file, name, &symbol) &&
	       elf_loaded_read(file.input, file.headers, symbol.st_value + offset, to, size);
}

/* Before 3.11 the version is only text, but each has added functions. */
static void version_find(struct binary_file file, struct cpython_interpreter *interpreter)
{
	Elf64_Sym unused;
	u32 version;

	if (!export_read(file, "Py_Version", 0, &version, sizeof(version)))
		version = export_find(file, "Py_NewRef", &unused)	? 0x030a00f0 :
			  export_find(file, "PyFrame_GetBack", &unused) ? 0x030900f0 :
									  0x030800f0;
	interpreter->major = version >> 24;
	interpreter->minor = version >> 16 & 0xff;
	interpreter->is_final = (version >> 4 & 0xf) >= RELEASE_CANDIDATE;
}

/* A build with another head on its objects, or a fork, shows in the size of a code object. */
static bool layout_find(struct binary_file file, struct cpython_interpreter *interpreter)
{
	u8 description[DESCRIPTION_SIZE];
	Elf64_Sym runtime;
	u64 code_size;
	bool is_described = export_read(file, "_PyRuntime", 0, description, sizeof(description));

	if (interpreter->major != 3 || !interpreter->is_final ||
	    !export_find(file, "_PyRuntime", &runtime))
		return false;
	interpreter->runtime_addr = runtime.st_value;
	return cpython_layout_find(interpreter->minor,
				   cursor_over(description, is_described ? sizeof(description) : 0),
				   &interpreter->layout) &&
	       export_read(file, "PyCode_Type", TYPE_OBJECT_SIZE, &code_size, sizeof(code_size)) &&
	       code_size == interpreter->layout.code_size;
}

static struct cpython_range loaded_range(const struct elf_headers *headers)
{
	u64 start = G_MAXUINT64, end = 0;

	array_for_each(const GElf_Phdr, segment, headers->segments) {
		if (segment->p_type == PT_LOAD) {
			start = MIN(start, segment->p_vaddr);
			end = MAX(end, segment->p_vaddr + segment->p_memsz);
		}
	}
	return (struct cpython_range){ start, end - start };
}

static int addr_compare(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

/* The targets in @to of what look like far branches in @from, sorted. Few bytes do by chance. */
static GArray *targets_find(struct binary_file file, struct cpython_range from,
			    struct cpython_range to, bool with_jumps)
{
	GArray *targets = g_array_new(false, false, sizeof(u64));
	g_autofree u8 *code = from.size <= MAX_LOOP_SIZE ? g_malloc(from.size) : NULL;

	if (!code || !elf_loaded_read(file.input, file.headers, from.start, code, from.size))
		return targets;
	for (struct cursor in = cursor_over(code, from.size); cursor_left(&in);) {
		u8 first = cursor_u8(&in);
		struct cursor rest = in;
		u64 target;

		if (first == 0x0f ? cursor_u8(&rest) >> 4 != 8 : first != X86_JUMP || !with_jumps)
			continue;
		target = from.start + (s32)cursor_u32(&rest);
		target += (u64)(rest.at - code);
		if (!cpython_range_holds(from, target) && cpython_range_holds(to, target))
			g_array_append_val(targets, target);
	}
	g_array_sort(targets, addr_compare);
	return targets;
}

/* From the sorted table in .eh_frame_hdr, at @index_addr: up to where the next function starts. */
static struct cpython_range function_find(struct binary_file file, u64 index_addr, u64 addr)
{
	struct {
		u32 magic, frames_offset, count;
	} head;
	u64 start = 0, end = 0;

	if (!elf_loaded_read(file.input, file.headers, index_addr, &head, sizeof(head)) ||
	    head.magic != FRAME_INDEX_MAGIC)
		return (struct cpython_range){};
	for (u64 low = 0, high = head.count; low < high;) {
		u64 middle = (low + high) / 2;
		s32 row[2];

		if (!elf_loaded_read(file.input, file.headers,
				     index_addr + sizeof(head) + middle * sizeof(row), row,
				     sizeof(row)))
			return (struct cpython_range){};
		if (index_addr + row[0] <= addr) {
			start = index_addr + row[0];
			low = middle + 1;
		} else {
			end = index_addr + row[0];
			high = middle;
		}
	}
	return (struct cpython_range){ start, start && end ? end - start : 0 };
}

/*
 * It has no symbol in a stripped file, and in some builds it is nearly the whole loop. Conditional
 * branches lead there, and it alone jumps into the loop's middle. Only x86 has such pieces.
 */
static struct cpython_range cold_loop_find(struct binary_file file,
					   const struct cpython_interpreter *interpreter)
{
	struct cpython_range loop = interpreter->loop, cold = {};
	g_autoptr(GArray) exits = NULL, returns = NULL;

	if (file.headers->header.e_machine != EM_X86_64)
		return cold;
	exits = targets_find(file, loop, interpreter->loaded, false);
	array_for_each(const GElf_Phdr, segment, file.headers->segments) {
		if (exits->len && segment->p_type == PT_GNU_EH_FRAME) {
			cold = function_find(file, segment->p_vaddr,
					     g_array_index(exits, u64, exits->len / 2));
			break;
		}
	}
	returns = targets_find(file, cold, (struct cpython_range){ loop.start + 1, loop.size - 1 },
			       true);
	return returns->len ? cold : (struct cpython_range){};
}

bool cpython_interpreter_read(struct elf_input input, const struct elf_headers *headers,
			      struct cpython_interpreter *interpreter)
{
	struct binary_file file = { input, headers };
	Elf64_Sym loop, newer_loop;

	if (!export_find(file, "PyEval_EvalFrameEx", &loop))
		return false;
	if (export_find(file, "_PyEval_EvalFrameDefault", &newer_loop))
		loop = newer_loop;
	if (loop.st_size > MAX_LOOP_SIZE)
		return false;
	*interpreter = (struct cpython_interpreter){
		.loaded = loaded_range(headers),
		.loop = { loop.st_value, loop.st_size },
	};
	version_find(file, interpreter);
	interpreter->has_layout = layout_find(file, interpreter);
	interpreter->cold_loop = cold_loop_find(file, interpreter);
	return true;
}
