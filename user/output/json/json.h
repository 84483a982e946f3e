/* SPDX-License-Identifier: GPL-2.0-only */
/* Builds and prints JSON, with setters that cannot fail on whatever a capture holds. */
#pragma once

#include <stdio.h>

#include <jansson.h>

#include "base/buffer.h"

/* Bytes that are not UTF-8 become U+FFFD, and NULL becomes null. */
json_t *json_text(const char *text);
/* Spells @name as text_printable() does, for a program that may pass it on to a terminal. */
json_t *json_name(const char *name);
void json_set_text(json_t *object, const char *key, const char *text);
void json_set_count(json_t *object, const char *key, u64 count);
/* Each json_set_*_if() sets null unless @is_known. */
void json_set_count_if(json_t *object, const char *key, bool is_known, u64 count);
/* As a string, because a kernel's addresses do not fit the numbers of most JSON readers. */
void json_set_address_if(json_t *object, const char *key, bool is_known, u64 addr);
/* NAN becomes null. */
void json_set_real(json_t *object, const char *key, double value);
void json_set_flag(json_t *object, const char *key, bool flag);
/* These return the new member, which its parent owns. */
json_t *json_set_object(json_t *object, const char *key);
json_t *json_set_object_if(json_t *object, const char *key, bool is_known); /* or NULL */
json_t *json_set_array(json_t *object, const char *key);
json_t *json_add_object(json_t *array);
void json_add_texts(json_t *array, const GPtrArray *texts);

/* Prints in ASCII, so that no name can act on a terminal, and on one line if @indent is 0. */
void json_print(FILE *out, const json_t *value, unsigned int indent);
/* @flags are jansson's. */
void json_append(struct buffer *buffer, const json_t *value, size_t flags);
/* As json_print() spells @value on one line, but an object without its braces. */
void json_append_unbraced(struct buffer *buffer, const json_t *value);
void json_print_document(FILE *out, const json_t *root);
void json_print_name(FILE *out, const char *name);
/* Prints a number and @separator directly, for arrays that are too long to build in memory. */
void json_print_count(FILE *out, u64 count, const char *separator);
