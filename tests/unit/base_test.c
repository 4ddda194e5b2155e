#include "unit.h"

#include <limits.h>
#include <stdio.h>

#include "base/containers/intern.h"
#include "base/containers/map.h"
#include "base/containers/radix.h"
#include "base/cursor.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/json.h"
#include "base/parse.h"
#include "base/suggest.h"

static void map_agrees_with_an_array(void **state)
{
	enum { KEYS = 300 };
	uint64_t model[KEYS] = {}, seed = 1;
	SCOPED(map) struct map map = {};
	for (uint64_t step = 1; step < 50000; step++) {
		uint64_t key = random_below(&seed, KEYS), other = random_below(&seed, KEYS);
		if (random_below(&seed, 2)) {
			assert_ok(map_set(&map, key << 12, model[key] = step));
		} else {
			assert_int_equal(map_remove(&map, key << 12), model[key] != 0);
			model[key] = 0;
		}
		struct map_entry *entry = map_find(&map, other << 12);
		assert_int_equal(entry ? entry->value : 0, model[other]);
	}
	size_t visited = 0;
	map_for_each(entry, &map) {
		assert_int_equal(entry->value, model[entry->key >> 12]);
		visited++;
	}
	assert_int_equal(visited, map.count);
}

static void interner_numbers_distinct_strings(void **state)
{
	SCOPED(interner) struct interner interner = {};
	for (uint32_t i = 0; i < 6000; i++) {
		char name[16];
		uint32_t id;
		int length = snprintf(name, sizeof(name), "n%u", i % 2000);
		assert_ok(intern_bytes(&interner, name, length, &id));
		assert_int_equal(id, i % 2000);
		assert_string_equal(interner_bytes(&interner, id), name);
	}
	assert_int_equal(interner_find(&interner, "n2000", 5), INDEX_NONE);
}

static void numbers_print_as_printf_has_them(void **state)
{
	uint64_t seed = 2;
	for (int i = 0; i < 2000; i++) {
		uint64_t value = random_below(&seed, UINT64_MAX) >> random_below(&seed, 64);
		int width = (int)random_below(&seed, 50) - 25;
		SCOPED(text) struct text fast = {};
		SCOPED(text) struct text slow = {};
		text_unsigned(&fast, value, width);
		text_signed(&fast, (int64_t)-value, width);
		text_hex(&fast, value, width);
		text_zero_filled(&fast, value, 9);
		text_printf(&slow, "%*lu%*ld%*lx%09lu", width, value, width, -value, width, value,
			    value);
		assert_string_equal(text_string(&fast), text_string(&slow));
	}
}

static void radix_sort_is_stable(void **state)
{
	struct item {
		uint64_t key;
		uint32_t arrival;
	};
	uint64_t seed = 5;
	for (int round = 0; round < 200; round++) {
		SCOPED(vec) VEC(struct item) items = {};
		uint64_t bits = random_below(&seed, UINT64_MAX) >> round % 64 << round % 7 * 8;
		for (uint32_t i = 0; i < (uint32_t)round; i++)
			assert_ok(vec_push(&items,
					   (struct item){ random_below(&seed, UINT64_MAX) & bits,
							  i }));
		assert_ok(vec_sort_by(&items, key));
		for (const struct item *a = items.items; a && a < vec_last(&items); a++)
			assert_true((compare(a->key, a[1].key) ?:
					     compare(a->arrival, a[1].arrival)) < 0);
		assert_ok(vec_sort_by(&items, arrival));
		vec_for_each(item, &items)
			assert_int_equal(item->arrival, item - items.items);
	}
}

static void cursor_stops_at_the_end(void **state)
{
	struct cursor cursor = cursor_over("\1\2\3\4\5\6", 6, true);
	assert_int_equal(cursor_u32(&cursor), 0x01020304);
	assert_false(cursor.failed);
	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_null(cursor_string(&cursor));
	assert_true(cursor.failed);
	assert_int_equal(cursor_offset(&cursor), 4);

	cursor = cursor_over("\xe5\x8e\x26\x7e", 4, false);
	assert_int_equal(cursor_uleb128(&cursor), 624485);
	assert_int_equal(cursor_sleb128(&cursor), -2);
}

static void assert_escaped(void (*escape)(struct text *, const char *), const char *name,
			   const char *expected)
{
	SCOPED(text) struct text text = {};
	escape(&text, name);
	assert_string_equal(text_string(&text), expected);
}

static void hostile_names_stay_text(void **state)
{
	assert_escaped(text_name, "é\033[2J\n\xff\xc2\x9b", "é\\x1b[2J\\x0a\\xff\\xc2\\x9b");
	assert_escaped(text_json, "</script>\"\\\n\xff",
		       "\"\\u003c/script>\\\"\\\\\\u000a\\\\xff\"");
	assert_escaped(text_xml, "<a b='&'>\1", "&#60;a b=&#39;&#38;&#39;&#62;\\x01");
}

static void lines_end_in_any_convention(void **state)
{
	SCOPED(text) struct text contents = {};
	SCOPED(text) struct text seen = {};
	text_add(&contents, "\xef\xbb\xbfone\r\ntwo\r\n\nthree\rfour");
	for (char *rest = first_line(&contents), *line; (line = next_line(&rest));)
		text_printf(&seen, "[%s]", line);
	assert_string_equal(text_string(&seen), "[one][two][][three][four]");
}

static void quantities_parse(void **state)
{
	uint64_t value;
	assert_ok(parse_unsigned(" 010 ", 99, &value));
	assert_int_equal(value, 10);
	assert_error(parse_unsigned("-1", 99, &value), "whole number");
	assert_error(parse_unsigned("100", 99, &value), "the most is 99");
	assert_ok(parse_size("1.5m", &value));
	assert_int_equal(value, 3 << 19);
	assert_ok(parse_duration("2ms", 1, &value));
	assert_int_equal(value, 2000000);
	assert_error(parse_duration("1e30", 1, &value), "not a time");

	SCOPED(vec) struct int_vec cpus = {};
	assert_ok(parse_ranges("0, 2-4\n", 9, &cpus));
	assert_int_equal(cpus.count, 4);
	assert_memory_equal(cpus.items, ((int[]){ 0, 2, 3, 4 }), 4 * sizeof(int));
	assert_error(parse_ranges("4-2", 9, &cpus), "not a list");
}

static void typos_are_near_and_other_words_are_not(void **state)
{
	assert_int_equal(typo_distance("reprot", "report"), 1);
	assert_int_equal(typo_distance("Recod", "record"), 1);
	assert_int_equal(typo_distance("banana", "report"), UINT_MAX);
}

static void assert_json(enum json_spacing spacing, const char *expected)
{
	SCOPED(text) struct text out = {};
	struct json *json = &(struct json){ &out, spacing };
	json_in_object(json, NULL) {
		json_in_array(json, "list") {
			json_signed(json, NULL, -1);
			json_in_object(json, NULL) {
			}
			json->line_break = "\n";
			json_bool(json, NULL, true);
			json->line_break = "\n";
		}
		text_json(json_key(json, "a\""), "<b>\xff");
	}
	json_in_array(json, NULL) {
	}
	assert_string_equal(text_string(&out), expected);
}

static void json_is_punctuated(void **state)
{
	assert_json(JSON_TIGHT, "{\"list\":[-1,{},\ntrue\n],\"a\\\"\":\"<b>\\\\xff\"}\n[]\n");
	assert_json(JSON_SPACED, "{\"list\": [-1, {},\ntrue\n], \"a\\\"\": \"<b>\\\\xff\"}\n[]\n");
	assert_json(JSON_WIDE, "{\"list\" : [-1, {},\ntrue\n], \"a\\\"\" : \"<b>\\\\xff\"}\n[]\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(interner_numbers_distinct_strings),
		cmocka_unit_test(numbers_print_as_printf_has_them),
		cmocka_unit_test(radix_sort_is_stable),
		cmocka_unit_test(cursor_stops_at_the_end),
		cmocka_unit_test(hostile_names_stay_text),
		cmocka_unit_test(json_is_punctuated),
		cmocka_unit_test(lines_end_in_any_convention),
		cmocka_unit_test(quantities_parse),
		cmocka_unit_test(typos_are_near_and_other_words_are_not),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
