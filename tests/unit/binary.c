// SPDX-License-Identifier: GPL-2.0-only
/* Tests a binary's stubs, symbols and lines against binutils and LLVM, and on damaged files. */
#include <stdio.h>
#include <stdlib.h>

#include "support/unit.h"

#include "resolve/binary_set.h"

static const char stub_source[] =
	"int puts(const char *), abs(int), rand(void);\n"
	"static int fast(void) { return 1; }\n"
	"static void *choose(void) { return fast; }\n"
	"static int chosen(void) __attribute__((ifunc(\"choose\")));\n"
	"int (*volatile taken)(void);\n"
	"static inline int twice(int n) { return abs(n) + abs(n + 1); }\n"
	"int main(int n, char **v) { taken = rand; return puts(*v) + twice(n) + rand() + chosen(); }\n";

/* The lines that a shell command prints. */
static G_GNUC_PRINTF(1, 2) char **shell(const char *format, ...)
{
	g_autofree char *script = NULL, *output = NULL;
	va_list arguments;
	int status;

	va_start(arguments, format);
	script = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	assert_true(g_spawn_sync(NULL, (char *[]){ "/bin/sh", "-c", script, NULL }, NULL, 0, NULL,
				 NULL, &output, NULL, &status, NULL));
	assert_int_equal(status, 0);
	return g_strsplit(g_strchomp(output), "\n", 0);
}

static void compile(const char *compiler, const char *flags, const char *source)
{
	assert_true(g_file_set_contents("app.c", source, -1, NULL));
	g_strfreev(shell("%s -O1 -g -fno-builtin app.c -o app %s", compiler, flags));
}

static struct binary_set *set_new(void)
{
	return binary_set_new(&(struct binary_search){}, NULL, NULL);
}

static struct file_id id_of(const char *path)
{
	g_autoptr(ElfFile) file = elf_file_new(file_map(path), path);

	return file ? file_id_of_bytes(elf_file_bytes(file)) : (struct file_id){};
}

static struct binary *binary_open(struct binary_set *set, const char *path)
{
	struct file_id id = id_of(path);
	struct binary *binary = binary_set_get(set, path, &id);

	assert_int_equal(binary_state(binary), BINARY_FOUND);
	return binary;
}

static const char *name_at(struct binary *binary, u64 elf_addr)
{
	const struct elf_symbol *symbol = binary_symbol(binary, elf_addr);

	return symbol ? symbol->name : "";
}

static u64 addr_of(const char *symbol)
{
	g_auto(GStrv) lines = shell("nm app | grep ' %s$'", symbol);

	return strtoull(lines[0], NULL, 16);
}

/* The calls in main() are known from its source, and their targets from objdump. */
static void assert_stubs(const char *tools, const char *flags)
{
	static const char *const expected[] = { "puts@plt", "abs@plt",	  "abs@plt",
						"rand@plt", "chosen@plt", NULL };
	g_autofree char *compiler = g_strconcat(tools, "gcc", NULL);
	g_autoptr(BinarySet) set = set_new();
	g_auto(GStrv) targets = NULL;
	struct binary *binary;

	compile(compiler, flags, stub_source);
	targets = shell("%sobjdump --disassemble=main app | grep -Po '\\s(call|bl)\\s+\\K\\w+'",
			tools);
	binary = binary_open(set, "app");
	assert_int_equal(g_strv_length(targets), g_strv_length((char **)expected));
	for (size_t i = 0; targets[i]; i++) {
		u64 addr = strtoull(targets[i], NULL, 16);

		assert_true(binary_is_plt(binary, addr));
		assert_string_equal(name_at(binary, addr), expected[i]);
		assert_string_equal(name_at(binary, addr + 5), expected[i]);
	}
}

static void native_stubs_are_named(void **state)
{
	assert_stubs("", "");
	assert_stubs("", "-no-pie -Wl,-z,now");
	assert_stubs("", "-fuse-ld=lld");
#ifdef __x86_64__
	assert_stubs("", "-fuse-ld=gold");
	assert_stubs("", "-fcf-protection -Wl,-z,ibtplt");
#endif
}

static void arm64_stubs_are_named(void **state)
{
	g_autofree char *compiler = g_find_program_in_path("aarch64-linux-gnu-gcc");

	if (!compiler) {
		print_message("there is no compiler for arm64\n");
		skip();
	}
	assert_stubs("aarch64-linux-gnu-", "");
	assert_stubs("aarch64-linux-gnu-", "-no-pie -Wl,-z,force-bti,-z,pac-plt 2>/dev/null");
}

static void file_offsets_become_addresses(void **state)
{
	static const char *const layouts[] = { "-fuse-ld=bfd", "-fuse-ld=gold -no-pie",
					       "-fuse-ld=lld" };

	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
		g_autoptr(BinarySet) set = set_new();
		g_auto(GStrv) offset = NULL;
		u64 addr;

		compile("gcc", layouts[i], stub_source);
		offset = shell(
			"objdump -F --disassemble=main app | grep -Po '<main> .*Offset: \\K\\w+'");
		assert_true(binary_elf_addr(binary_open(set, "app"), strtoull(offset[0], NULL, 16),
					    &addr));
		assert_int_equal(addr, addr_of("main"));
		assert_false(binary_elf_addr(binary_open(set, "app"), GIB, &addr));
	}
}

static void a_symbol_without_a_size_covers_only_its_own_code(void **state)
{
	g_autoptr(BinarySet) set = set_new(), other_set = set_new();
	struct binary *binary;
	u64 framed, bare, lost;

	compile("gcc", "-shared",
		"asm(\".text; .globl framed, bare\\n\""
		"    \"framed: .cfi_startproc; .fill 16; .cfi_endproc; .fill 16\\n\""
		"    \"bare: .fill 16\\n\""
		"    \"lost: .cfi_startproc; .fill 16; .cfi_endproc\");");
	framed = addr_of("framed");
	bare = addr_of("bare");
	lost = addr_of("lost");
	g_strfreev(shell("strip -N lost -o partial app && strip -o stripped app && rm app"));

	binary = binary_open(set, "partial");
	assert_string_equal(name_at(binary, framed + 15), "framed");
	assert_string_equal(name_at(binary, framed + 16), "");
	assert_string_equal(name_at(binary, bare + 15), "bare");
	assert_string_equal(name_at(binary, lost), "");
	binary = binary_open(other_set, "stripped");
	assert_string_equal(name_at(binary, framed + 15), "framed");
	assert_string_equal(name_at(binary, bare + 15), "");
}

static void the_cause_of_a_missing_binary_is_known(void **state)
{
	g_autoptr(BinarySet) set = set_new();
	struct file_id id = file_id_make(FILE_ID_BUILD, "other", 5);

	assert_int_equal(binary_state(binary_set_get(set, "/bin/sh", &id)), BINARY_CHANGED);
	assert_int_equal(binary_state(binary_set_get(set, "/no/such", &id)), BINARY_MISSING);
	id = (struct file_id){};
	assert_int_equal(binary_state(binary_set_get(set, "/bin/sh", &id)), BINARY_UNIDENTIFIED);
}

/* @answer is addr2line's: a function and a line for each frame. Returns its end. */
static char **assert_frames(struct binary *binary, u64 addr, char **answer)
{
	size_t count;
	const struct source_frame *frames = binary_source(binary, addr, &count);

	for (size_t i = 0; i < count; i++, answer += 2) {
		const char *colon = strrchr(answer[1], ':');

		assert_non_null(colon);
		assert_int_equal(frames[i].line, strtoul(colon + 1, NULL, 10));
		if (frames[i].line)
			assert_true(g_str_has_prefix(strrchr(answer[1], '/'),
						     strrchr(frames[i].file, '/')));
		if (i + 1 < count)
			assert_string_equal(frames[i].function, answer[0]);
	}
	return answer;
}

static void lines_of_this_program_agree_with_addr2line(void **state)
{
	g_autofree char *self = realpath("/proc/self/exe", NULL);
	g_autoptr(ElfFile) file = elf_file_new(file_map(self), self);
	g_autoptr(BinarySet) set = set_new();
	struct binary *binary = binary_open(set, self);
	g_auto(GStrv) answers = NULL;
	struct elf_section text;
	size_t checked = 0;

	assert_true(elf_file_find_section(file, ".text", &text));
	answers = shell("seq %" PRIu64 " %" PRIu64 " %" PRIu64
			" | xargs printf '%%x\\n' | llvm-addr2line -afie '%s'",
			text.header.sh_addr, text.header.sh_size / 5000,
			text.header.sh_addr + text.header.sh_size - 1, self);
	for (char **answer = answers; *answer; checked++) {
		assert_true(g_str_has_prefix(*answer, "0x"));
		answer = assert_frames(binary, strtoull(*answer, NULL, 16), answer + 1);
	}
	assert_true(checked >= 5000);
}

static void damaged_copy_resolve(const char *bytes, size_t size, GRand *random)
{
	g_autofree char *copy = g_memdup2(bytes, size);
	g_autoptr(BinarySet) set = set_new();
	struct binary *binary;
	struct file_id id;
	size_t count;

	for (int i = 0; i < 20; i++)
		copy[g_rand_int_range(random, 0, (int)size)] = (char)g_rand_int(random);
	assert_true(g_file_set_contents_full("damaged", copy, (ssize_t)size, 0, 0600, NULL));
	id = id_of("damaged");
	binary = binary_set_get(set, "damaged", &id);
	if (binary_state(binary) != BINARY_FOUND)
		return;
	binary_debug_frame(binary);
	for (u64 addr = 0x400; addr < 0xc00; addr += 4)
		binary_source(binary, addr, &count);
}

static void damaged_binaries_are_survived(void **state)
{
	static const char *const forms[] = { "", "-gdwarf-4 -gz", "-gsplit-dwarf" };
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		g_autofree char *flags = g_strconcat("-fuse-ld=lld ", forms[i], NULL),
				*bytes = NULL;
		size_t size;

		compile("gcc", flags, stub_source);
		assert_true(g_file_get_contents("app", &bytes, &size, NULL));
		for (int round = 0; round < 200; round++)
			damaged_copy_resolve(bytes, size, random);
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(native_stubs_are_named),
		cmocka_unit_test(arm64_stubs_are_named),
		cmocka_unit_test(file_offsets_become_addresses),
		cmocka_unit_test(a_symbol_without_a_size_covers_only_its_own_code),
		cmocka_unit_test(the_cause_of_a_missing_binary_is_known),
		cmocka_unit_test(lines_of_this_program_agree_with_addr2line),
		cmocka_unit_test(damaged_binaries_are_survived),
	};

	g_unsetenv("DEBUGINFOD_URLS");
	g_setenv("XDG_CACHE_HOME", "/nonexistent", TRUE);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
