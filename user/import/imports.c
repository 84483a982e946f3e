// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "base/error.h"
#include "base/file.h"
#include "base/running_file.h"
#include "base/shortage.h"
#include "capture/file/block.h"
#include "import/convert.h"
#include "import/imports.h"

/* How long to wait for a program that was started beside blip to open a named pipe. */
#define WRITER_WAIT_MS 1000
/* A copy that the running recording has overtaken has holes, and is made again. That is rare. */
#define MAX_COPIES 8

/* One input on its way into the temporary file. */
struct import {
	struct imports *imports;
	const char *name;
	struct imported_capture imported;
};

void imports_deinit(struct imports *imports)
{
	if (!imports->imported_captures)
		return;
	g_hash_table_unref(imports->imported_captures);
	close(imports->fd);
}

const struct imported_capture *imports_find(const struct imports *imports, const char *path)
{
	return imports->imported_captures ? g_hash_table_lookup(imports->imported_captures, path) :
					    NULL;
}

static bool fail_temporary(GError **error, int errnum)
{
	return fail(error,
		    "cannot write a temporary file in %s: %s; set TMPDIR to a place with room",
		    g_get_tmp_dir(), g_strerror(errnum));
}

static int temporary_open(GError **error)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "blip-XXXXXX", NULL);
	int fd = fd_checked(g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600));

	if (fd < 0)
		fail_temporary(error, errno);
	else
		unlink(path);
	return fd;
}

/* Returns 0, or errno. */
static int bytes_write(int fd, struct cursor bytes, u64 offset)
{
	if (lseek(fd, (off_t)offset, SEEK_SET) < 0 ||
	    !fd_write_whole(fd, bytes.at, cursor_left(&bytes)))
		return errno;
	return 0;
}

static void sink_write(void *context, u64 offset, GBytes *bytes)
{
	struct import *import = context;
	struct imported_capture *imported = &import->imported;
	gsize size;
	const void *data = g_bytes_get_data(bytes, &size);

	if (!import->imports->errnum)
		import->imports->errnum = bytes_write(imported->fd, cursor_over(data, size),
						      imported->offset + offset);
	imported->size = MAX(imported->size, offset + size);
	g_bytes_unref(bytes);
}

static bool progress_tell(void *context, u64 size, GError **error)
{
	const struct import *import = context;
	const struct imports *imports = import->imports;

	if (imports->progress)
		imports->progress(size);
	return !imports->errnum || fail_temporary(error, imports->errnum);
}

/* Copies the rest of @input to @fd at @offset. */
static bool spool(struct import *import, struct input *input, int fd, u64 offset, GError **error)
{
	for (struct cursor bytes; bytes = input_peek(input, 1), cursor_left(&bytes);) {
		import->imports->errnum = bytes_write(fd, bytes, offset + input->offset);
		input_skip(input, cursor_left(&bytes));
		if (!progress_tell(import, input->offset, error))
			return false;
	}
	return !input->errnum || fail_errno(error, input->errnum, "cannot read %s", import->name);
}

static bool capture_copy(struct import *import, struct input *input, GError **error)
{
	struct imported_capture *imported = &import->imported;
	struct cursor bytes = input_peek(input, strlen(FILE_MAGIC));
	const u8 *magic = cursor_take(&bytes, strlen(FILE_MAGIC));

	if (!input->end)
		return fail(error, "nothing came from %s; pipe a perf.data or a capture into it",
			    import->name);
	if (!magic || memcmp(magic, FILE_MAGIC, strlen(FILE_MAGIC)) != 0)
		return fail(error,
			    "%s is neither a perf.data nor a capture; name an archive by its file",
			    import->name);
	if (!spool(import, input, imported->fd, imported->offset, error))
		return false;
	imported->size = imported->original_size = input->offset;
	return true;
}

/* A recording with --keep-last would overwrite what is about to be read. */
static bool may_change(int fd)
{
	struct file_header header;

	return file_read_at(fd, &header, sizeof(header), 0) && header.flags & FILE_WRAPS &&
	       !running_file_check(fd);
}

static bool capture_freeze(struct import *import, struct input *input, GError **error)
{
	import->imported.is_running = true;
	for (int copies = 0; copies < MAX_COPIES; copies++) {
		g_autoptr(CaptureReader) copy = NULL;

		input_seek(input, 0, UINT64_MAX);
		if (!capture_copy(import, input, error))
			return false;
		copy = capture_open_imported(&import->imported, import->name, NULL);
		if (!copy || capture_is_intact(copy))
			break;
	}
	return true;
}

static bool perf_data_convert(struct import *import, struct input *input, bool is_regular,
			      const char *directory, GError **error)
{
	struct conversion conversion = {
		import->name,  directory, { sink_write, import },
		progress_tell, import,	  import->imports->sysroot,
	};
	auto_close int copy = -1;

	/* A file's features follow its records but are needed first, so a pipe is copied. */
	if (!is_regular && perf_form_of(input) == PERF_FORM_FILE) {
		copy = temporary_open(error);
		if (copy < 0 || !spool(import, input, copy, 0, error))
			return false;
		input->fd = copy;
		input_seek(input, 0, UINT64_MAX);
	}
	return perf_convert(input, &conversion, &import->imported.original_size, error) &&
	       (!import->imports->errnum || fail_temporary(error, import->imports->errnum));
}

static bool imports_prepare(struct imports *imports, GError **error)
{
	if (imports->imported_captures)
		return true;
	imports->fd = temporary_open(error);
	if (imports->fd >= 0)
		imports->imported_captures =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return imports->imported_captures;
}

/* Opens a named pipe, and waits at most WRITER_WAIT_MS for a writer. */
static int pipe_open(const char *path)
{
	int fd = fd_checked(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));

	if (fd >= 0) {
		poll(&(struct pollfd){ fd, POLLIN }, 1, WRITER_WAIT_MS);
		fcntl(fd, F_SETFL, 0);
	}
	return fd;
}

static int input_open(const char *path, struct stat *status)
{
	g_autofree char *inner = g_build_filename(path, "data", NULL);

	if (g_str_equal(path, "-"))
		return fstat(STDIN_FILENO, status) ? -1 : fd_checked(dup(STDIN_FILENO));
	if (stat(path, status))
		return -1;
	if (S_ISFIFO(status->st_mode))
		return pipe_open(path);
	return file_open_regular(S_ISDIR(status->st_mode) ? inner : path, NULL);
}

bool imports_add(struct imports *imports, const char *path, GError **error)
{
	bool is_standard = g_str_equal(path, "-"), is_perf, is_regular, is_done;
	struct import import = { imports, is_standard ? "standard input" : path };
	auto_close int fd = -1;
	struct stat status;
	g_auto(Input) input = {};

	if (imports_find(imports, path))
		return true;
	fd = input_open(path, &status);
	if (fd < 0)
		return true;
	if (isatty(fd))
		return fail_usage(error, "standard input is a terminal; pipe a perf.data into it");
	input_init(&input, fd);
	is_regular = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
	is_perf = perf_form_of(&input) != PERF_FORM_NONE;
	if (!is_perf && is_regular && !is_standard && !may_change(fd))
		return true;
	if (!imports_prepare(imports, error))
		return false;
	import.imported = (struct imported_capture){ imports->fd, imports->size };
	if (is_perf)
		is_done = perf_data_convert(&import, &input, is_regular,
					    S_ISDIR(status.st_mode) ? path : NULL, error);
	else if (is_regular && !is_standard)
		is_done = capture_freeze(&import, &input, error);
	else
		is_done = capture_copy(&import, &input, error);
	if (!is_done)
		return false;
	imports->size += import.imported.size;
	g_hash_table_insert(imports->imported_captures, g_strdup(path),
			    g_memdup2(&import.imported, sizeof(import.imported)));
	return true;
}
