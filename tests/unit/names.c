// SPDX-License-Identifier: GPL-2.0-only
/* Tests demangling, aliases, the indexes of address ranges, and kernel and JIT names. */
#include <elf.h>
#include <unistd.h>

#include "support/unit.h"

#include "resolve/cover_tree.h"
#include "resolve/elf/alias.h"
#include "resolve/elf/demangle.h"
#include "resolve/runtime/jit_names.h"
#include "resolve/kernel_names.h"
#include "resolve/locate/sysroot.h"

static void names_are_readable(void **state)
{
	static const char *const cases[][2] = {
		{ "parse.part.0.cold", "parse" },
		{ "parse.constprop.0.isra.12", "parse" },
		{ "parse.llvm.1234567", "parse" },
		{ "solve._omp_fn.0", "solve._omp_fn.0" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "sha256", "sha256" },
		{ "_Zebra", "_Zebra" },
		{ "_ZN3foo3barEi.cold", "foo::bar(int)" },
		{ "_Z3maxIiET_S0_S0_", "max<int>(int, int)" },
		{ "_Z4showRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
		  "show(std::string const&)" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.99", "core::fmt::write" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_RNvCs1FGabcde_7mycrate5DGemm", "mycrate::DGemm" },
		{ "_Z1fIJidEEvDpT_", "f<int, double>(int, double)" },
		{ "__fluid_flow_MOD_time_step", "fluid_flow::time_step" },
		{ "_QMfluid_flowPtime_step", "fluid_flow::time_step" },
		{ "__MOD_", "__MOD_" },
		{ "_QMflowFstepPinner", "flow::step::inner" },
		{ "camlStdlib__List__map_236", "Stdlib.List.map" },
		{ "camlStdlib__List.map_333", "Stdlib.List.map" },
		{ "camlDune__exe__Main.grow$27_270", "Main.grow'" },
		{ "camlStdlib__$5e$5e_444", "Stdlib.^^" },
		{ "camlOrchard__a__b_157", "Orchard.a__b" },
		{ "camlOrchard.fun_404", "Orchard.fun_404" },
		{ "camlStdlib__Sys__Make_184", "Stdlib.Sys.Make" },
		{ "_D7orchard7harvestFiAyaZ5innerMFNaNbNiNfZi", "orchard.harvest.inner" },
		{ "_D7orchard__T4pickTiZQiFNaNbNiNfiZi", "orchard.pick" },
		{ "base_GHCziShow_zdfShowZLz2cUZRzuzdsgo1_info", "GHC.Show.$fShow(,)_$sgo1" },
		{ "P$ORCH$_$TTREE_$_GROW$LONGINT_$$_NESTED$CHAR", "ORCH.TTREE.GROW.NESTED(CHAR)" },
		{ "P$ORCH_$$_$plus$TV$TV$$TV", "ORCH.plus(TV, TV)" },
		{ "*Tree@Reference::new:Tree", "Tree@Reference::new" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = name_readable(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static bool is_listed(void *symbols, const char *name)
{
	return g_strv_contains(symbols, name);
}

static void names_that_c_could_have_need_clues(void **state)
{
	static const char *const symbols[] = { "farm_E",
					       "Main_pickzq_closure",
					       "_M2_StrIO_init",
					       "_1ST__SUB_0_module_init",
					       "_1ST__SUB_0__",
					       "__objc_class_name_My_Tree",
					       NULL };
	static const struct {
		enum language language;
		const char *linker_name;
		const char *name; /* NULL if it is C's */
	} cases[] = {
		{ LANGUAGE_ADA, "farm__Oadd__2", "farm.\"+\"" },
		{ LANGUAGE_ADA, "farm__harvest__B_1__inner.2", "farm.harvest.inner" },
		{ LANGUAGE_ADA, "farm__basket__take_E10s", "farm.basket.take" },
		{ LANGUAGE_ADA, "farm___elabb", "farm'Elab_Body" },
		{ LANGUAGE_ADA, "uv__run" },
		{ LANGUAGE_COBOL, "_1ST__SUB_0__", "1ST-SUB" },
		{ LANGUAGE_COBOL, "dgemm_" },
		{ LANGUAGE_GO, "net_1http._627_7string..eq", "net/http.[27]string.eq" },
		{ LANGUAGE_GO, "uv__run._omp_fn.0" },
		{ LANGUAGE_HASKELL, "Main_pickzq_info", "Main.pick'" },
		{ LANGUAGE_HASKELL, "Device_get_info" },
		{ LANGUAGE_MODULA_2, "StrIO_WriteLn", "StrIO.WriteLn" },
		{ LANGUAGE_MODULA_2, "m2pim_StrLib_StrLen", "StrLib.StrLen" },
		{ LANGUAGE_MODULA_2, "Py_Main" },
		{ LANGUAGE_NIM, "eqdestroy___stdZmy95trees_12", "my_trees.=destroy" },
		{ LANGUAGE_NIM, "X5BX5Deq___sha256_u7", "sha256.[]=" },
		{ LANGUAGE_NIM, "uv__run_timers" },
		{ LANGUAGE_OBJECTIVE_C, "_i_My_Tree__grow_by_", "-[My_Tree grow:by:]" },
		{ LANGUAGE_OBJECTIVE_C, "_i_am_c" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct name_clues clues = { 1U << cases[i].language, is_listed, (void *)symbols };
		g_autofree char *name = name_readable_with(cases[i].linker_name, &clues);
		g_autofree char *in_c = name_readable(cases[i].linker_name);

		assert_string_equal(name, cases[i].name ?: cases[i].linker_name);
		assert_string_equal(in_c, cases[i].linker_name);
	}
}

/* Each word of @symbols is a name after its binding: Global, Weak, Local or Obsolete. */
static void assert_aliases(const char *symbols, const char *expected)
{
	g_auto(GStrv) words = g_strsplit(symbols, " ", 0);
	g_autofree char *name = NULL;
	struct alias aliases[8];
	size_t count;

	for (count = 0; words[count]; count++) {
		const char *word = words[count];

		aliases[count] = (struct alias){ word + 1, name_readable(word + 1),
						 *word == 'W' ? STB_WEAK :
						 *word == 'L' ? STB_LOCAL :
								STB_GLOBAL,
						 *word == 'O' };
	}
	name = aliases_join(aliases, aliases_reduce(aliases, count));
	assert_string_equal(name, expected);
	while (count--)
		g_free(aliases[count].name);
}

static void aliases_are_told_from_folded_functions(void **state)
{
	assert_aliases("G__libc_free Ocfree Gfree L__GI___libc_free", "free");
	assert_aliases("G__write Wwrite", "write");
	assert_aliases("Wgsignal Graise", "raise");
	assert_aliases("Wopen64 Wopen", "open");
	assert_aliases("W_ZN1AC1Ev W_ZN1AC2Ev", "A::A()");
	assert_aliases("Gsum Lsum.localalias", "sum");
	assert_aliases("Lsum_copy Gsum Gsum", "sum or sum_copy");
	assert_aliases("G_IO_puts Wputs", "puts");
	assert_aliases("G_PyA_Get G_PyB_Get", "_PyA_Get or _PyB_Get");
	assert_aliases("W_Z1fv G_Z1gv", "f() or g()");
	assert_aliases("Ga Gb Gc Gd Ge Gf", "a or b or c or 3 more");
}

static void ranges_agree_with_a_plain_search(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct ranges ranges = {};

	for (u64 i = 0; i < 200; i++) {
		u64 addr = (u64)g_rand_int_range(random, 0, 3000);

		ranges_add(&ranges, addr,
			   addr + (u64)g_rand_int_range(random, 0, i % 50 ? 20 : 500), i);
	}
	ranges_sort(&ranges);
	for (u64 addr = 0; addr < 3600; addr++) {
		size_t expected = 0, found = 0;

		for (size_t i = 0; i < ranges.count; i++)
			expected += ranges.items[i].addr <= addr && addr < ranges.items[i].end_addr;
		ranges_for_each(range, &ranges, addr)
			found += range->addr <= addr && addr < range->end_addr ? 1 : ranges.count;
		assert_int_equal(found, expected);
	}
	ranges_deinit(&ranges);
}

static void searches_among_nested_ranges_end(void **state)
{
	const u64 count = (u64)2 * RANGES_MAX_DEPTH;
	struct ranges ranges = {};
	size_t visited = 0;

	for (u64 i = 0; i < count; i++)
		ranges_add(&ranges, i, 2 * count - i, i);
	ranges_sort(&ranges);
	ranges_for_each(range, &ranges, count)
		assert_int_equal(range->value, count - ++visited);
	assert_int_equal(visited, RANGES_MAX_DEPTH);
	assert_int_equal(ranges_find(&ranges, count + RANGES_MAX_DEPTH - 1)->value,
			 RANGES_MAX_DEPTH);
	assert_null(ranges_find(&ranges, count + RANGES_MAX_DEPTH));
	ranges_deinit(&ranges);
}

static void assert_covers(const struct cover_tree *tree, const struct ranges *ranges, u64 addr)
{
	g_autofree u8 *times_listed = g_new0(u8, ranges->count);

	cover_tree_for_each(node, tree, addr) {
		size_t count;
		const u32 *list = cover_tree_list(tree, node, &count);

		for (size_t i = 0; i < count; i++) {
			assert_true(!i || list[i - 1] < list[i]);
			times_listed[list[i]]++;
		}
	}
	for (size_t i = 0; i < ranges->count; i++)
		assert_int_equal(times_listed[i],
				 ranges->items[i].addr <= addr && addr < ranges->items[i].end_addr);
}

static void a_cover_tree_agrees_with_a_plain_search(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct ranges ranges = {};

	for (u64 i = 0; i < 100; i++) {
		u64 addr = (u64)g_rand_int_range(random, 10, 300);
		struct cover_tree tree;

		ranges_add(&ranges, addr, addr + (u64)g_rand_int_range(random, -5, 100), i);
		cover_tree_init(&tree, &ranges);
		for (addr = 0; addr < 420; addr++)
			assert_covers(&tree, &ranges, addr);
		cover_tree_deinit(&tree);
	}
	ranges_deinit(&ranges);
}

static void assert_resolves(const char *path, const char *expected)
{
	g_autofree char *found = sysroot_resolve("root", path);

	assert_string_equal(found ?: "loop", expected);
}

static void links_stay_inside_a_sysroot(void **state)
{
	assert_int_equal(g_mkdir_with_parents("root/usr/lib", 0700), 0);
	assert_int_equal(symlink("/usr/lib", "root/lib"), 0);
	assert_int_equal(symlink("../../../../etc/x", "root/usr/lib/up"), 0);
	assert_int_equal(symlink("/ring", "root/ring"), 0);
	assert_resolves("/lib/libc.so", "root/usr/lib/libc.so");
	assert_resolves("/lib/../bin/./sh", "root/usr/bin/sh");
	assert_resolves("/lib/up", "root/etc/x");
	assert_resolves("/../../etc//x", "root/etc/x");
	assert_resolves("/ring", "loop");
}

static void kernel_symbols_end_where_they_say(void **state)
{
	static const struct record_kernel_symbol symbols[] = {
		{ 0x100, 0x10, "schedule.cold", "" },
		{ 0x200, 0x20, "ext4_read", "ext4" },
		{ 0x210, 0x20, "xfs_read", "xfs" },
	};
	struct capture_facts facts;
	struct kernel_names *names;

	facts_init(&facts);
	g_array_append_vals(facts.kernel_symbols, symbols, G_N_ELEMENTS(symbols));
	names = kernel_names_new(&facts);
	assert_string_equal(kernel_names_find(names, 0x10f)->name, "schedule");
	assert_null(kernel_names_find(names, 0x110));
	assert_string_equal(kernel_names_find(names, 0x200)->module, "ext4");
	assert_null(kernel_names_find(names, 0x218));
	kernel_names_free(names);
	facts_deinit(&facts);
}

static void jit_names_follow_time_and_process(void **state)
{
	static const struct record_jit_symbol symbols[] = {
		{ 1, 100, 0x100, 0x40, "exact", JIT_TIME_IS_EXACT },
		{ 1, 200, 0x110, 0x10, "later", JIT_TIME_IS_EXACT },
		{ 1, 100, 0x200, 0x10, "old", .uncertainty_ns = 10 },
		{ 1, 200, 0x200, 0x10, "new", .uncertainty_ns = 10 },
		{ 1, 300, 0x200, 0x10, "third", .uncertainty_ns = 10 },
		{ 1, 300, 0x200, 0x10, "fourth", .uncertainty_ns = 10 },
		{ 1, 150, 0x100, 0x40, "after exec", JIT_TIME_IS_EXACT, .exec_count = 1 },
		{ 1, 150, 0x100, 0x40, "same pid", JIT_TIME_IS_EXACT, .start_ns = 140 },
	};
	static const struct {
		u64 addr;
		u64 time_ns;
		const char *name;
	} cases[] = {
		{ 0x110, 99, "" },	 { 0x110, 199, "exact" },      { 0x110, 200, "later" },
		{ 0x120, 200, "exact" }, { 0x140, 200, "" },	       { 0x200, 50, "old" },
		{ 0x200, 189, "old" },	 { 0x200, 195, "old or new" }, { 0x200, 200, "new" },
		{ 0x200, 295, "" },	 { 0x200, 300, "fourth" },
	};
	const struct process process = { .pid = 1 };
	struct capture_facts facts;
	struct jit_names *names;

	facts_init(&facts);
	g_array_append_vals(facts.jit_symbols, symbols, G_N_ELEMENTS(symbols));
	names = jit_names_new(&facts);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const char *name =
			jit_names_find(names, &process, cases[i].addr, cases[i].time_ns).name;

		assert_string_equal(name ?: "", cases[i].name);
	}
	assert_null(jit_names_find(names, &(struct process){ .pid = 2 }, 0x110, 200).name);
	jit_names_free(names);
	facts_deinit(&facts);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_readable),
		cmocka_unit_test(names_that_c_could_have_need_clues),
		cmocka_unit_test(aliases_are_told_from_folded_functions),
		cmocka_unit_test(ranges_agree_with_a_plain_search),
		cmocka_unit_test(searches_among_nested_ranges_end),
		cmocka_unit_test(a_cover_tree_agrees_with_a_plain_search),
		cmocka_unit_test(links_stay_inside_a_sysroot),
		cmocka_unit_test(kernel_symbols_end_where_they_say),
		cmocka_unit_test(jit_names_follow_time_and_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
