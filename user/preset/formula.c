// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "preset/formula.h"

#define NAME_START G_CSET_a_2_z G_CSET_A_2_Z "_"
#define NAME_REST NAME_START G_CSET_DIGITS ".:-"
#define MAX_NAME_LENGTH 160
/* Each level of nesting leaves at most a sum, a product and a first argument waiting. */
#define MAX_OPERANDS (3 * (FORMULA_MAX_DEPTH + 1))

enum operation {
	PUSH_NUMBER,
	PUSH_NAME,
	ADD = '+',
	SUBTRACT = '-',
	MULTIPLY = '*',
	DIVIDE = '/',
	MINIMUM = '<',
	MAXIMUM = '>',
};

/* In postfix order. */
struct step {
	enum operation operation;
	double number;
	size_t offset; /* of a name, in the text */
	size_t end;
};

struct parser {
	struct formula *formula;
	const struct formula_names *known;
	const char *at;
	u32 depth;
	GError **error;
};

static bool sum_parse(struct parser *parser);

static bool step_add(struct parser *parser, struct step step)
{
	return g_array_append_val(parser->formula->steps, step);
}

static char next_peek(struct parser *parser)
{
	while (g_ascii_isspace(*parser->at))
		parser->at++;
	return *parser->at;
}

static bool fail_expected(struct parser *parser, const char *what)
{
	if (!*parser->at)
		return fail_usage(parser->error, "the formula ends where %s should follow", what);
	return fail_usage(parser->error, "the formula has '%.20s' where %s should be", parser->at,
			  what);
}

static bool sign_take(struct parser *parser, char sign, const char *what)
{
	if (next_peek(parser) != sign)
		return fail_expected(parser, what);
	parser->at++;
	return true;
}

static bool name_add(struct parser *parser, const char *name, size_t length, const char *end)
{
	const char *text = parser->formula->text;

	if (length > MAX_NAME_LENGTH)
		return fail_usage(parser->error, "a name is longer than %d characters",
				  MAX_NAME_LENGTH);
	g_ptr_array_add(parser->formula->names, g_strstrip(g_strndup(name, length)));
	step_add(parser, (struct step){ PUSH_NAME, .offset = (size_t)(parser->at - text),
					.end = (size_t)(end - text) });
	parser->at = end;
	return true;
}

/* The longest known name that ends before a hyphen, or else the whole word. */
static size_t name_length(const struct parser *parser)
{
	const struct formula_names *known = parser->known;
	size_t whole = strspn(parser->at, NAME_REST);

	while (parser->at[whole - 1] == '-')
		whole--;
	for (size_t length = MIN(whole, MAX_NAME_LENGTH); known && length; length--) {
		g_autofree char *name = NULL;

		if (length < whole && parser->at[length] != '-')
			continue;
		name = g_strndup(parser->at, length);
		if (known->knows(known->context, name))
			return length;
	}
	return whole;
}

static bool word_parse(struct parser *parser)
{
	const char *word = parser->at;
	size_t length = name_length(parser);
	bool is_min = !g_ascii_strncasecmp(word, "min", length);

	if (word[length + strspn(word + length, " \t")] != '(')
		return name_add(parser, word, length, word + length);
	if (length != strlen("min") || (!is_min && g_ascii_strncasecmp(word, "max", length)))
		return fail_usage(parser->error, "unknown function '%.*s'; there are min and max",
				  (int)length, word);
	parser->at = strchr(word, '(') + 1;
	return sum_parse(parser) && sign_take(parser, ',', "a comma") && sum_parse(parser) &&
	       sign_take(parser, ')', "')'") &&
	       step_add(parser, (struct step){ is_min ? MINIMUM : MAXIMUM });
}

static bool number_parse(struct parser *parser)
{
	char *end;
	double number = g_ascii_strtod(parser->at, &end);

	if (end == parser->at || !isfinite(number))
		return fail_expected(parser, "a number of at most 1e308");
	parser->at = end;
	return step_add(parser, (struct step){ PUSH_NUMBER, number });
}

static bool operand_parse(struct parser *parser)
{
	char first = next_peek(parser);
	const char *brace = first == '{' ? strchr(parser->at, '}') : NULL;

	if (first == '(') {
		parser->at++;
		return sum_parse(parser) && sign_take(parser, ')', "')'");
	}
	if (first == '{' && !brace)
		return fail_usage(parser->error, "the formula has a '{' without a '}'");
	if (brace)
		return name_add(parser, parser->at + 1, (size_t)(brace - parser->at - 1),
				brace + 1);
	if (g_ascii_isdigit(first) || first == '.')
		return number_parse(parser);
	if (first && strchr(NAME_START, first))
		return word_parse(parser);
	return fail_expected(parser, "a number, a name or '('");
}

static bool factor_parse(struct parser *parser)
{
	bool is_negative = next_peek(parser) == '-';

	parser->at += is_negative;
	if (!operand_parse(parser))
		return false;
	return !is_negative || (step_add(parser, (struct step){ PUSH_NUMBER, -1 }) &&
				step_add(parser, (struct step){ MULTIPLY }));
}

static bool chain_parse(struct parser *parser, bool (*link_parse)(struct parser *),
			const char *operators)
{
	if (!link_parse(parser))
		return false;
	while (next_peek(parser) && strchr(operators, *parser->at)) {
		struct step step = { (enum operation) * parser->at++ };

		if (!link_parse(parser))
			return false;
		step_add(parser, step);
	}
	return true;
}

static bool product_parse(struct parser *parser)
{
	return chain_parse(parser, factor_parse, "*/");
}

static bool sum_parse(struct parser *parser)
{
	if (parser->depth++ > FORMULA_MAX_DEPTH)
		return fail_usage(parser->error, "the formula is nested more than %d deep",
				  FORMULA_MAX_DEPTH);
	if (!chain_parse(parser, product_parse, "+-"))
		return false;
	parser->depth--;
	return true;
}

struct formula *formula_parse(const char *text, const struct formula_names *known, GError **error)
{
	g_autoptr(Formula) formula = g_new(struct formula, 1);
	struct parser parser = { formula, known, .error = error };

	parser.at = formula->text = g_strndup(text, strnlen(text, FORMULA_MAX_LENGTH + 1));
	formula->names = g_ptr_array_new_with_free_func(g_free);
	formula->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	if (strlen(formula->text) > FORMULA_MAX_LENGTH)
		fail_usage(error, "the formula is longer than %d characters", FORMULA_MAX_LENGTH);
	else if (sum_parse(&parser) &&
		 (!next_peek(&parser) || fail_expected(&parser, "+ - * or /")))
		return g_steal_pointer(&formula);
	return NULL;
}

void formula_free(struct formula *formula)
{
	g_free(formula->text);
	g_ptr_array_unref(formula->names);
	g_array_unref(formula->steps);
	g_free(formula);
}

static double operation_apply(enum operation operation, double left, double right)
{
	if (isnan(left) || isnan(right))
		return NAN;
	switch (operation) {
	case ADD:
		return left + right;
	case SUBTRACT:
		return left - right;
	case MULTIPLY:
		return left * right;
	case DIVIDE:
		return right == 0 ? NAN : left / right;
	case MINIMUM:
		return MIN(left, right);
	default:
		return MAX(left, right);
	}
}

double formula_evaluate(const struct formula *formula, const double *values)
{
	double operands[MAX_OPERANDS + 2] = {};
	double *top = operands;

	array_for_each(const struct step, step, formula->steps) {
		if (step->operation == PUSH_NUMBER) {
			*++top = step->number;
		} else if (step->operation == PUSH_NAME) {
			*++top = *values++;
		} else {
			top--;
			*top = operation_apply(step->operation, top[0], top[1]);
		}
	}
	return *top;
}

char *formula_substitute(const struct formula *formula, char *const *texts)
{
	GString *text = g_string_new(NULL);
	size_t copied = 0;

	array_for_each(const struct step, step, formula->steps) {
		if (step->operation != PUSH_NAME)
			continue;
		g_string_append_len(text, formula->text + copied, (gssize)(step->offset - copied));
		g_string_append(text, *texts++);
		copied = step->end;
	}
	return g_string_free(g_string_append(text, formula->text + copied), FALSE);
}
