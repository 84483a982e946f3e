// SPDX-License-Identifier: GPL-2.0-only
/* python_layout BINARY: prints where blip's layout for it differs from the headers of
 * this build. */
#define Py_BUILD_CORE
#include <Python.h>

#include <fcntl.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "runtime/cpython/interpreter.h"

#define SAME(ours, theirs) compare(#ours, ours, theirs)
#define AT(ours, type, member) SAME(ours, offsetof(type, member))

static void compare(const char *name, size_t ours, size_t theirs)
{
	if (ours != theirs)
		printf("%s is %zu, not %zu\n", name, theirs, ours);
}

static size_t state_bits(PyASCIIObject string)
{
	return *(u8 *)&string.state;
}

static void objects_compare(struct cpython_layout is)
{
	AT(OBJECT_TYPE, PyObject, ob_type);
	AT(OBJECT_LENGTH, PyVarObject, ob_size);
	AT(OBJECT_LENGTH, PyASCIIObject, length);
	AT(TYPE_OBJECT_SIZE, PyTypeObject, tp_basicsize);
	AT(BYTES_DATA, PyBytesObject, ob_sval);
	AT(STRING_STATE, PyASCIIObject, state);
	AT(STRING_HASH, PyASCIIObject, hash);
	SAME(STRING_KIND_MASK << STRING_KIND_SHIFT, state_bits((PyASCIIObject){ .state.kind = 7 }));
	SAME(STRING_IS_COMPACT, state_bits((PyASCIIObject){ .state.compact = 1 }));
	SAME(STRING_IS_ASCII, state_bits((PyASCIIObject){ .state.ascii = 1 }));
	SAME(is.ascii_data, sizeof(PyASCIIObject));
	SAME(is.compact_data, sizeof(PyCompactUnicodeObject));
}

static void threads_compare(struct cpython_layout is)
{
	AT(is.runtime_interpreters, _PyRuntimeState, interpreters.head);
	AT(is.interpreter_next, PyInterpreterState, next);
	AT(THREAD_NEXT, PyThreadState, next);
	AT(THREAD_INTERPRETER, PyThreadState, interp);
	AT(is.thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
	AT(is.interpreter_threads, PyInterpreterState, tstate_head);
	AT(is.thread_frame, PyThreadState, frame);
#else
	AT(is.interpreter_threads, PyInterpreterState, threads.head);
	AT(is.thread_data_top, PyThreadState, datastack_top);
	AT(is.thread_data_top + sizeof(void *), PyThreadState, datastack_limit);
#endif
#if PY_MINOR_VERSION == 10
	AT(is.thread_cframe, PyThreadState, cframe);
	AT(is.cframe_previous, CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	AT(is.thread_cframe, PyThreadState, cframe);
	AT(is.cframe_previous, _PyCFrame, previous);
	AT(is.cframe_frame, _PyCFrame, current_frame);
#elif PY_MINOR_VERSION >= 13
	AT(is.thread_frame, PyThreadState, current_frame);
#endif
}

static void frames_compare(struct cpython_layout is)
{
#if PY_MINOR_VERSION <= 10
	AT(is.frame_previous, PyFrameObject, f_back);
	AT(is.frame_code, PyFrameObject, f_code);
	AT(is.frame_instruction, PyFrameObject, f_lasti);
#elif PY_MINOR_VERSION <= 12
	AT(is.frame_previous, _PyInterpreterFrame, previous);
	AT(is.frame_code, _PyInterpreterFrame, f_code);
	AT(is.frame_instruction, _PyInterpreterFrame, prev_instr);
#else
	AT(is.frame_previous, _PyInterpreterFrame, previous);
	AT(is.frame_code, _PyInterpreterFrame, f_executable);
	AT(is.frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 9
	AT(is.frame_state, PyFrameObject, f_executing);
#elif PY_MINOR_VERSION == 10
	AT(is.frame_state - 3, PyFrameObject, f_stackdepth);
#else
	AT(is.frame_state, _PyInterpreterFrame, owner);
	SAME(OWNED_BY_THREAD, FRAME_OWNED_BY_THREAD);
	SAME(OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
	AT(offsetof(PyGenObject, gi_iframe) + GENERATOR_STATE, PyGenObject, gi_frame_state);
	SAME(0, FRAME_EXECUTING);
#endif
#if PY_MINOR_VERSION == 11
	AT(is.frame_is_entry, _PyInterpreterFrame, is_entry);
	AT(is.frame_head_size, _PyInterpreterFrame, localsplus);
	AT(is.code_frame_words[0], PyCodeObject, co_stacksize);
	AT(is.code_frame_words[1], PyCodeObject, co_nlocalsplus);
#elif PY_MINOR_VERSION >= 12
	SAME(is.entry_state, FRAME_OWNED_BY_FRAME_OBJECT + 1);
	AT(is.code_frame_words[0], PyCodeObject, co_framesize);
#endif
}

static void code_compare(struct cpython_layout is)
{
	AT(is.code_name, PyCodeObject, co_name);
	AT(is.code_file, PyCodeObject, co_filename);
	AT(is.code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
	AT(is.code_lines, PyCodeObject, co_lnotab);
#else
	AT(is.code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
	AT(is.code_qualified_name, PyCodeObject, co_name);
	SAME(is.code_size, sizeof(PyCodeObject));
#else
	AT(is.code_qualified_name, PyCodeObject, co_qualname);
	AT(is.code_first_traceable, PyCodeObject, _co_firsttraceable);
	AT(is.code_size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 12
	AT(is.code_version, PyCodeObject, co_version);
#endif
}

int main(int argc, char **argv)
{
	struct elf_input file = { open(argv[1], O_RDONLY) };
	struct cpython_interpreter interpreter;
	struct elf_headers headers;

	if (!elf_headers_init(&headers, file) ||
	    !cpython_interpreter_read(file, &headers, &interpreter) || !interpreter.has_layout)
		return 1;
	SAME(interpreter.minor, PY_MINOR_VERSION);
	objects_compare(interpreter.layout);
	threads_compare(interpreter.layout);
	frames_compare(interpreter.layout);
	code_compare(interpreter.layout);
	printf("cold %#" PRIx64 " %" PRIu64 "\n", interpreter.cold_loop.start,
	       interpreter.cold_loop.size);
	return 0;
}
