#include "unit.h"

#include "view/flame/ticks.h"

/** Two stacks in every microsecond for 0.8 s, with a brief wait and a long one among them. */
static void too_many_tallies_get_longer_ticks_and_keep_their_weight(void **state)
{
	SCOPED(flame) struct flame flame = { .tick_ns = 1000, .tick_count = 800000 };
	struct flame_tally brief = { 10500, .stack = 2, .is_span = true, .weight = { 2000, 1 } };
	struct flame_tally lasting = { 19500, .stack = 3, .is_span = true, .weight = { 501, 1 } };

	assert_ok(vec_push(&flame.tallies, lasting));
	assert_ok(vec_push(&flame.tallies, brief));
	assert_ok(vec_resize(&flame.tallies, 2 + 2 * flame.tick_count));
	for (size_t i = 0; i < 2 * flame.tick_count; i++)
		flame.tallies.items[2 + i] = (struct flame_tally){ i / 2 * 1000, .stack = i % 2,
								   .weight = { 7, 1 } };
	assert_ok(flame_join_tallies(&flame));

	assert_int_equal(flame.tick_ns, 10000);
	assert_int_equal(flame.tick_count, 80000);
	assert_int_equal(flame.tallies.count, 2 + 2 * 80000);
	vec_for_each(tally, &flame.tallies) {
		const uint64_t weights[] = { 70, 70, 2000, 501 };
		assert_int_equal(tally->weight.period, weights[tally->stack]);
		assert_int_equal(tally->is_span, tally->stack == 3);
		assert_int_equal(tally->time % 10000, tally->stack == 3 ? 9500 : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(too_many_tallies_get_longer_ticks_and_keep_their_weight),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
