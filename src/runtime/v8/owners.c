// A frame's closure leads to its function, but a young one is overwritten two collections later,
// which may be a few milliseconds. Scripts and their functions stay where they are for much longer.
// So when a closure has gone, a census of them all tells who has that bytecode.
#include "runtime/v8/owners.h"

#include "base/clock.h"

#define MOST_ROOTS 2048
#define MOST_COUNTED (1 << 20)
#define REST_FACTOR 4 // After a census, so many times as long is left to the samples.

// These have not moved in the versions that sonde knows.
enum { ARRAY_LENGTH = 8, LIST_LENGTH = 16, LIST_HEAD = 24, SCRIPT_FUNCTIONS = 88 };

static bool owns(struct v8_heap *v8, uint64_t shared, uint64_t array)
{
	uint64_t data = v8_member(v8, shared, V8_SHARED_DATA);

	// In 10, baseline code is reached through a container.
	if (V8_MAJOR == 10 && v8_type(v8, data) == V8_AT(TYPE_CODE) + 1)
		data = v8_member(v8, data, 16);
	return data == array || v8_member(v8, data, v8_code_data_offset(v8)) == array ||
	       v8_member(v8, data, 8) == array;
}

/** Both of its lowest bits are set. One that was cleared has no others, in its lower half. */
static bool is_weak(uint64_t word)
{
	return (word & 3) == 3 && (uint32_t)word != 3;
}

/** Append the objects that the @count words from @address point to weakly. */
static void add_weak(const struct v8_heap *v8, uint64_t address, size_t count,
		     struct u64_vec *objects)
{
	size_t end = objects->count + count;
	SCOPED(error)
	struct error *err = end > MOST_COUNTED ? error_stop() : vec_reserve(objects, end);

	if (err || !count ||
	    !interpreter_read(v8->process, objects->items + objects->count,
			      count * sizeof(uint64_t), address))
		return;
	for (size_t at = objects->count; at < end; at++)
		if (is_weak(objects->items[at]))
			objects->items[objects->count++] = objects->items[at] - 2;
}

/** Replace each of the @objects with its member at @offset, or with 0. */
static void take_members(const struct v8_heap *v8, struct u64_vec *objects, uint64_t offset)
{
	vec_for_each(object, objects)
		*object = *object & 1 ? (*object & ~UINT64_C(3)) + offset : 0;
	remote_read_words(v8->process->pid, objects->items, objects->count);
}

/** The root that is the list of scripts. Its place among the others changes with each version. */
static uint64_t find_scripts(struct v8_heap *v8)
{
	uint64_t roots[MOST_ROOTS], firsts[MOST_ROOTS];
	size_t count = remote_read_some(v8->process->pid, roots, sizeof(roots), v8->roots) /
		       sizeof(*roots);

	// The first scripts are the runtime's own, and at least one of them stays.
	for (int index = 0; index < 4; index++) {
		memcpy(firsts, roots, count * sizeof(*roots));
		take_members(v8, &(struct u64_vec){ firsts, count },
			     LIST_HEAD + index * sizeof(uint64_t));
		for (size_t i = 0; i < count; i++)
			if (is_weak(firsts[i]) && v8_type(v8, firsts[i]) == V8_AT(TYPE_SCRIPT))
				return i * sizeof(*roots);
	}
	return 0;
}

static void take_census(struct v8_heap *v8)
{
	SCOPED(vec) struct u64_vec scripts = {}, functions = {}, data = {};

	v8->scripts_root = v8->scripts_root ?: find_scripts(v8);
	uint64_t list = interpreter_number(v8->process, v8->roots + v8->scripts_root, sizeof(list));
	add_weak(v8, list - 1 + LIST_HEAD, v8_integer(v8_member(v8, list, LIST_LENGTH)), &scripts);
	take_members(v8, &scripts, SCRIPT_FUNCTIONS);
	vec_for_each(array, &scripts)
		add_weak(v8, *array - 1 + V8_ARRAY_HEAD,
			 v8_integer(v8_member(v8, *array, ARRAY_LENGTH)), &functions);

	SCOPED(error) struct error *err = vec_append(&data, functions.items, functions.count);
	map_deinit(&v8->found->kinds[V8_OWNERS]);
	// A function has its bytecode, or else baseline code that has it.
	for (int step = 0; !err && step < 2; step++) {
		take_members(v8, &data, step ? v8_code_data_offset(v8) : V8_SHARED_DATA);
		for (size_t i = 0; i < data.count; i++)
			if (data.items[i] & 1)
				error_destroy(map_set(&v8->found->kinds[V8_OWNERS], data.items[i],
						      functions.items[i]));
	}
}

static uint64_t counted_owner(struct v8_heap *v8, uint64_t array)
{
	uint64_t shared = findings_value(v8->found, V8_OWNERS, array);
	return owns(v8, shared, array) ? shared : 0;
}

uint64_t v8_owner_of(struct v8_heap *v8, uint64_t array, uint64_t closure)
{
	uint64_t shared = v8_member(v8, closure, V8_AT(FUNCTION_SHARED));

	if (owns(v8, shared, array) || (shared = counted_owner(v8, array)))
		return shared;
	uint64_t now = monotonic_ns();
	if (!v8->roots || v8->counted_at > v8->process->sampled_at || now < v8->rests_until)
		return 0;
	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	take_census(v8);
	v8->counted_at = now;
	v8->rests_until = now + REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
	return counted_owner(v8, array);
}
