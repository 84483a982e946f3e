// SPDX-License-Identifier: GPL-2.0-only
/* The values of formulas, and the errors in them. */
#include <math.h>
#include <string.h>

#include "preset/builtin_presets.h"
#include "preset/formula.h"
#include "preset/metric_plan.h"
#include "support/unit.h"

static double value_of(const char *text)
{
	g_autoptr(Formula) formula = formula_parse(text, NULL, NULL);

	assert_non_null(formula);
	return formula_evaluate(formula, (const double[]){ 10, 4, 2 });
}

static void arithmetic_follows_the_usual_rules(void **state)
{
	static const struct {
		const char *text;
		double value;
	} cases[] = {
		{ "a - b - c", 4 },	  { "a / b / c", 1.25 },  { "a + b * c", 18 },
		{ "(a + b) * c", 28 },	  { "-a * -b", 40 },	  { "a - -b", 14 },
		{ "1e3 * .5", 500 },	  { "MIN(a, b) + c", 6 }, { "max (b - 20, 0)", 0 },
		{ "{a / b} / min", 2.5 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_true(value_of(cases[i].text) == cases[i].value);
	assert_true(isnan(value_of("max(a / 0, 1)")));
}

static void the_deepest_formula_fits_the_stack(void **state)
{
	g_autoptr(GString) text = g_string_new("1 + 1 * -1");

	for (int depth = 0; depth < FORMULA_MAX_DEPTH; depth++)
		g_string_append_c(g_string_prepend(text, "1 + 1 * max(0, "), ')');
	assert_true(value_of(text->str) == FORMULA_MAX_DEPTH);
	g_string_append_c(g_string_prepend_c(text, '('), ')');
	assert_null(formula_parse(text->str, NULL, NULL));
}

static void damaged_files_are_read_or_refused_with_a_line(void **state)
{
	static const char marks[] = "[]=:;#(){},-%\"\r\n\t \xff";
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	u32 refused = 0;

	for (int round = 0; round < 200; round++) {
		g_autofree char *text = g_strdup(builtin_presets[round % 2].text);
		size_t size = strlen(text);
		g_autoptr(MetricPlan) plan = NULL;
		g_autoptr(Preset) preset = NULL;
		g_autoptr(GError) error = NULL;

		for (int i = 0; i < 3; i++)
			text[g_rand_int(random) % size] =
				marks[g_rand_int(random) % (sizeof(marks) - 1)];
		preset = preset_parse("f", text, size, &error);
		plan = preset ? metric_plan_new(preset, "Arm-41-D49-r0p0", NULL, &error) : NULL;
		assert_true(plan ? !error :
				   g_regex_match_simple("^f:\\d+: \\D", error->message, 0, 0));
		refused += !plan;
	}
	assert_in_range(refused, 20, 180);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_follows_the_usual_rules),
		cmocka_unit_test(the_deepest_formula_fits_the_stack),
		cmocka_unit_test(damaged_files_are_read_or_refused_with_a_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
