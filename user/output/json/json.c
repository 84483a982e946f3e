// SPDX-License-Identifier: GPL-2.0-only
#include "base/text.h"
#include "output/json/json.h"

json_t *json_text(const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

	return valid ? json_string_nocheck(valid) : json_null();
}

json_t *json_name(const char *name)
{
	g_autofree char *printable = text_printable(name);

	return json_string_nocheck(printable);
}

static json_t *member_set(json_t *object, const char *key, json_t *value)
{
	g_autofree char *valid = g_utf8_make_valid(key, -1);

	json_object_set_new_nocheck(object, valid, value);
	return value;
}

void json_set_text(json_t *object, const char *key, const char *text)
{
	member_set(object, key, json_text(text));
}

void json_set_count(json_t *object, const char *key, u64 count)
{
	json_set_count_if(object, key, true, count);
}

void json_set_count_if(json_t *object, const char *key, bool is_known, u64 count)
{
	member_set(object, key,
		   is_known ? json_integer((json_int_t)MIN(count, INT64_MAX)) : json_null());
}

void json_set_address_if(json_t *object, const char *key, bool is_known, u64 addr)
{
	member_set(object, key, is_known ? json_sprintf("0x%" PRIx64, addr) : json_null());
}

void json_set_real(json_t *object, const char *key, double value)
{
	member_set(object, key, json_real(value) ?: json_null());
}

void json_set_flag(json_t *object, const char *key, bool flag)
{
	member_set(object, key, json_boolean(flag));
}

json_t *json_set_object(json_t *object, const char *key)
{
	return member_set(object, key, json_object());
}

json_t *json_set_object_if(json_t *object, const char *key, bool is_known)
{
	json_t *member = member_set(object, key, is_known ? json_object() : json_null());

	return is_known ? member : NULL;
}

json_t *json_set_array(json_t *object, const char *key)
{
	return member_set(object, key, json_array());
}

json_t *json_add_object(json_t *array)
{
	json_t *object = json_object();

	json_array_append_new(array, object);
	return object;
}

void json_add_texts(json_t *array, const GPtrArray *texts)
{
	pointers_for_each(const char, text, texts)
		json_array_append_new(array, json_text(text));
}

#define DUMP_FLAGS (JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12))

void json_print(FILE *out, const json_t *value, unsigned int indent)
{
	json_dumpf(value, out, JSON_INDENT(indent) | DUMP_FLAGS);
}

static int text_append(const char *text, size_t size, void *buffer)
{
	buffer_append(buffer, text, size);
	return 0;
}

void json_append(struct buffer *buffer, const json_t *value, size_t flags)
{
	json_dump_callback(value, text_append, buffer, flags);
}

void json_append_unbraced(struct buffer *buffer, const json_t *value)
{
	json_append(buffer, value, DUMP_FLAGS | JSON_EMBED);
}

void json_print_document(FILE *out, const json_t *root)
{
	json_print(out, root, 2);
	fputc('\n', out);
}

void json_print_name(FILE *out, const char *name)
{
	json_auto_t *value = json_name(name);

	json_print(out, value, 0);
}

void json_print_count(FILE *out, u64 count, const char *separator)
{
	u8 digits[DECIMAL_MAX_SIZE], *end = put_decimal(digits, count);

	for (const u8 *at = digits; at < end; at++)
		putc_unlocked(*at, out);
	while (*separator)
		putc_unlocked(*separator++, out);
}
