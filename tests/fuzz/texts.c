// SPDX-License-Identifier: GPL-2.0-only
/* What people type, and what programs call their code. */
#include "analyze/names/name_match.h"
#include "base/quantity.h"
#include "base/text.h"
#include "capture/types/jit_lines.h"
#include "fuzz.h"
#include "preset/formula.h"
#include "preset/metric_plan.h"
#include "resolve/elf/demangle.h"
#include "runtime/jit_log.h"
#include "runtime/runtime.h"

/* A parser either succeeds or says why not. */
static void outcome_check(bool is_parsed, GError **error)
{
	g_assert(is_parsed == !*error);
	g_assert(is_parsed || *(*error)->message);
	g_clear_error(error);
}

static void event_encode(const struct event *event)
{
	static const struct core cores[] = {
		{ PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x5e },
		{ PMU_VENDOR_INTEL, CORE_EFFICIENT, 6, 0x97, 10 },
		{ PMU_VENDOR_AMD, CORE_MAIN, 0x19, 0x11 },
		{ PMU_VENDOR_ARM },
	};
	struct perf_event_attr attr = {};
	struct event_code code;
	GError *error = NULL;

	g_assert(strnlen(event->name, sizeof(event->name)) < sizeof(event->name));
	for (size_t i = 0; i < G_N_ELEMENTS(cores); i++) {
		outcome_check(event_to_perf(event, &cores[i], &attr, &error), &error);
		outcome_check(event_to_direct(event, &cores[i], &code, &error), &error);
	}
}

void fuzz_quantity(struct cursor input)
{
	static typeof(time_parse) *const parsers[] = { time_parse, size_parse, count_parse,
						       frequency_parse };
	g_autofree char *text = text_holding(input);
	struct cpu_list cpus = {};
	GError *error = NULL;
	u64 value;

	for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++)
		outcome_check(parsers[i](text, &value, &error), &error);
	outcome_check(cpu_list_parse(text, &cpus, &error), &error);
}

void fuzz_events(struct cursor input)
{
	g_autofree char *text = text_holding(input);
	struct event_list list = {};
	GError *error = NULL;

	outcome_check(event_list_parse(&list, text, &error), &error);
	for (u32 i = 0; i < list.count; i++)
		event_encode(&list.events[i]);
}

void fuzz_formula(struct cursor input)
{
	g_autofree char *text = text_holding(input), *same = NULL;
	GError *error = NULL;
	g_autoptr(Formula) formula = formula_parse(text, NULL, &error);
	g_autofree double *values = NULL;

	outcome_check(formula, &error);
	if (!formula)
		return;
	values = g_new0(double, formula->names->len);
	formula_evaluate(formula, values);
	same = formula_substitute(formula, (char *const *)formula->names->pdata);
	g_assert(strlen(same) <= strlen(text));
}

void fuzz_analysis(struct cursor input)
{
	static const char *const processors[] = { "Intel-6-5E-SMT", "AMD-19-11",
						  "Arm-41-D0C-r3p1" };
	const char *processor = processors[cursor_u8(&input) % G_N_ELEMENTS(processors)];
	GError *error = NULL;
	g_autoptr(Preset) preset = preset_parse("input", input.at, cursor_left(&input), &error);
	g_autoptr(MetricPlan) plan = NULL;

	outcome_check(preset, &error);
	if (!preset)
		return;
	plan = metric_plan_new(preset, processor, &(struct event_list){}, &error);
	outcome_check(plan, &error);
}

static bool has_odd_length(void *context, const char *name)
{
	return strlen(name) % 2;
}

void fuzz_name(struct cursor input)
{
	g_autofree char *text = text_holding(input), *name = name_readable(text);
	g_autofree char *printable = text_printable(name), *other = NULL;
	struct logged_name logged;

	logged_name_parse(text, &logged);
	text_touch(logged.function);
	text_touch(logged.file);
	logged_name_deinit(&logged);
	g_assert(g_utf8_validate(printable, -1, NULL) && !strpbrk(printable, "\033\n\r"));
	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		g_free(name_readable_with(text, &(struct name_clues){ 1U << language }));
		g_free(name_readable_with(text,
					  &(struct name_clues){ 1U << language, has_odd_length }));
	}
	cursor_string(&input);
	other = text_holding(input);
	for (enum name_match strictness = 0; strictness < MATCH_COUNT; strictness++)
		if (strictness != MATCH_GLOB)
			function_name_matches(strictness, text, other);
	nearest_names_offer(&(struct nearest_names){ text }, other);
}

static void symbol_touch(void *context, struct record_jit_symbol *symbol)
{
	struct jit_line lines[JIT_MAX_INLINE_DEPTH];
	u32 count = jit_lines_first(cursor_over(symbol->lines.bytes, symbol->lines.size), lines);

	text_touch(symbol->name);
	text_touch(count ? lines->file : NULL);
}

/* The log is read whole, then cut to a half and read again, as when a JIT rewrites it. */
static void jit_log_run(struct cursor input, const struct jit_format *format)
{
	struct jit_log log = { format, file_holding(input), 0, symbol_touch };

	while (jit_log_read(&log))
		continue;
	if (!ftruncate(log.fd, (off_t)cursor_left(&input) / 2))
		while (jit_log_read(&log))
			continue;
	jit_log_close(&log);
}

void fuzz_jit_dump(struct cursor input)
{
	jit_log_run(input, &jitdump_format);
}

void fuzz_jit_map(struct cursor input)
{
	jit_log_run(input, &perf_map_format);
}
