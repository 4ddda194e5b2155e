#include <stdio.h>

#include "base/text.h"
#include "process/jit/parse.h"
#include "unit.h"

static const char *name_at(struct jit_table *table, uint64_t address, uint64_t time)
{
	assert_ok(jit_table_sort(table));
	const struct jit_function *function =
		jit_table_function(table, jit_table_offset(table, address, time));
	return function ? function->name : "";
}

static void a_map_is_read_as_far_as_it_is_sound(void **state)
{
	SCOPED(jit_table) struct jit_table table = {};
	struct jit_parser parser = {};
	char map[] = "\xef\xbb\xbf"
		     "1000 10 plain\n"
		     "0x2000 0X1A void a::b(int, char)\r\n"
		     "\r\n"
		     "  3000\t10   spaced  \n"
		     "4000 zz bad size\n"
		     "4000 10\n"
		     "-1 10 negative\n"
		     "ffffffffffffffffff 10 too long\n"
		     "5000 10 half a na";

	assert_ok(jit_parse_map(&parser, map, sizeof(map) - 1, &table));
	assert_string_equal(name_at(&table, 0x1000, 0), "plain");
	assert_string_equal(name_at(&table, 0x1010, 0), "");
	assert_string_equal(name_at(&table, 0x2019, 0), "void a::b(int, char)");
	assert_string_equal(name_at(&table, 0x3000, 0), "spaced");
	assert_string_equal(name_at(&table, 0x5000, 0), "");
	assert_int_equal(parser.skipped, 4);
	assert_string_equal(map + parser.position, "5000 10 half a na");
}

static void a_reused_address_without_times_is_ambiguous(void **state)
{
	SCOPED(jit_table) struct jit_table table = {};
	struct jit_parser parser = {};
	char map[] = "1000 20 old\n1010 20 new\n2000 10 again\n2000 10 again\n";

	assert_ok(jit_parse_map(&parser, map, sizeof(map) - 1, &table));
	assert_string_equal(name_at(&table, 0x100f, 0), "old");
	assert_string_equal(name_at(&table, 0x1010, 0), "[ambiguous: old | new]");
	assert_string_equal(name_at(&table, 0x1020, 0), "new");
	assert_string_equal(name_at(&table, 0x2000, 0), "again");
}

static void timed_code_matches_a_byte_model(void **state)
{
	enum { BYTES = 200, STEPS = 100 };
	static int owners[STEPS + 1][BYTES];
	SCOPED(jit_table) struct jit_table table = {};
	uint64_t seed = 7;
	char name[16];

	for (int step = 1; step <= STEPS; step++) {
		uint64_t size = 1 + random_below(&seed, 30),
			 start = random_below(&seed, BYTES - size);
		memcpy(owners[step], owners[step - 1], sizeof(owners[0]));
		for (uint64_t i = 0; i < size; i++)
			owners[step][start + i] = step;
		snprintf(name, sizeof(name), "%d", step);
		assert_ok(jit_table_place(&table, jit_table_add(&table, name, start, size, NULL),
					  start, step));
		if (!random_below(&seed, 5))
			assert_ok(jit_table_sort(&table));
	}
	for (int step = 0; step <= STEPS; step++) {
		for (int at = 0; at < BYTES; at++)
			assert_int_equal(strtol(name_at(&table, at, step), NULL, 10),
					 owners[step][at]);
		assert_int_equal(jit_table_placed_by(&table, step), step);
	}
}

static void add_words(struct text *dump, const uint64_t *words, size_t size)
{
	text_bytes(dump, words, size);
}
#define WORDS(dump, ...) \
	add_words(dump, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))
#define HALVES(low, high) ((uint64_t)(high) << 32 | (low))

/** Lines for a function of 8 bytes, its load at time 100, and its move at time 200. */
static void make_dump(struct text *dump)
{
	const uint64_t index = HALVES(1, 1);

	WORDS(dump, HALVES(0x4a695444, 1), HALVES(40, 62), HALVES(0, 1), 1, 0);
	WORDS(dump, HALVES(2, 74), 100, 0x1000, 2, 0x1000, 7);
	text_bytes(dump, "demo.js", 8);
	WORDS(dump, 0x1004, 9);
	text_bytes(dump, "\xff", 2);
	WORDS(dump, HALVES(0, 72), 100, 0, 0x1000, 0x1000, 8, index);
	text_bytes(dump, "a mover\0machine!", 16);
	WORDS(dump, HALVES(99, 16), 150);
	WORDS(dump, HALVES(1, 64), 200, 0, 0x2000, 0x1000, 0x2000, 8, index);
}

static void a_dump_can_arrive_in_any_two_pieces(void **state)
{
	SCOPED(text) struct text dump = {};

	make_dump(&dump);
	for (size_t cut = 0; cut <= dump.length; cut++) {
		SCOPED(jit_table) struct jit_table table = {};
		SCOPED(jit_parser) struct jit_parser parser = { .trusts_times = true };

		assert_ok(jit_parse_dump(&parser, dump.data, cut, &table));
		assert_string_equal(name_at(&table, 0x2000, 200),
				    cut < dump.length ? "" : "a mover");
		assert_ok(jit_parse_dump(&parser, dump.data + parser.position,
					 dump.length - parser.position, &table));
		assert_int_equal(parser.skipped, 1);
		assert_string_equal(name_at(&table, 0x1000, 99), "");
		assert_string_equal(name_at(&table, 0x2000, 199), "");
		uint64_t offset = jit_table_offset(&table, 0x2004, 200);
		assert_int_equal(offset, jit_table_offset(&table, 0x1004, 100));

		const struct jit_details *details = jit_table_function(&table, offset)->details;
		assert_int_equal(details->index, HALVES(1, 1));
		assert_memory_equal(details->code, "machine!", 8);
		assert_int_equal(details->line_count, 2);
		assert_int_equal(details->lines[1].line, 9);
		assert_string_equal(details->lines[1].file, "demo.js");
	}
}

static void spoiled_file_names_of_v8_keep_their_lines(void **state)
{
	static const char spoiled[] =
		"\3\xd3\x98\0\0\0\0\0\xd0\xfb\xc0\x10\xcf\xac\xc1\xffsrc/app.js";
	SCOPED(text) struct text dump = {};
	SCOPED(jit_table) struct jit_table table = {};
	SCOPED(jit_parser) struct jit_parser parser = {};

	WORDS(&dump, HALVES(0x4a695444, 1), HALVES(40, 62), HALVES(0xdeadbeef, 1), 1, 0);
	WORDS(&dump, HALVES(2, 32 + 3 * 16 + 2 * sizeof(spoiled) + 2), 100, 0x7f0000001000, 3);
	for (uint64_t i = 0; i < 2; i++) {
		WORDS(&dump, 0x7f0000001040 + 4 * i, 7 + i);
		text_bytes(&dump, spoiled, sizeof(spoiled));
	}
	WORDS(&dump, 0x7f0000001046, 9);
	text_bytes(&dump, "\xff", 2); // The same file again, as Node.js 18 says it.
	WORDS(&dump, HALVES(0, 72), 100, 0, 0x7f0000001000, 0x7f0000001000, 8, 1);
	text_bytes(&dump, "JS:*hot\0machine!", 16);

	assert_ok(jit_parse_dump(&parser, dump.data, dump.length, &table));
	const struct jit_details *details = table.functions.items[0]->details;
	assert_int_equal(details->line_count, 3);
	assert_int_equal(details->lines[1].offset, 4);
	assert_int_equal(details->lines[1].line, 8);
	assert_string_equal(details->lines[1].file, "src/app.js");
	assert_string_equal(details->lines[2].file, "src/app.js");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_is_read_as_far_as_it_is_sound),
		cmocka_unit_test(a_reused_address_without_times_is_ambiguous),
		cmocka_unit_test(timed_code_matches_a_byte_model),
		cmocka_unit_test(a_dump_can_arrive_in_any_two_pieces),
		cmocka_unit_test(spoiled_file_names_of_v8_keep_their_lines),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
