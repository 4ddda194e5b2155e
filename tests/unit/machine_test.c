#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "binary/binaries.h"
#include "capture/snapshot/snapshot.h"
#include "process/cgroups.h"
#include "process/machine.h"
#include "process/ranges.h"
#include "unit.h"

#define PAGE UINT64_C(4096)
#define BASE UINT64_C(0x7f0000000000)

struct world {
	struct header header;
	struct binaries *binaries;
	struct machine *machine;
};

static void world_deinit(struct world *world)
{
	machine_destroy(world->machine);
	binaries_destroy(world->binaries);
}
DEFINE_SCOPED_VALUE(world);

static struct machine *start(struct world *world, bool keeps_history)
{
	assert_ok(binaries_create(NULL, &world->binaries));
	struct machine_options options = { .header = &world->header,
					   .binaries = world->binaries,
					   .keeps_history = keeps_history };
	assert_ok(machine_create(&options, &world->machine));
	return world->machine;
}

static void map_file(struct machine *machine, uint64_t time, int pid, uint64_t start,
		     uint64_t length, uint64_t offset, const char *path)
{
	struct side_record side = {
		PERF_RECORD_MMAP2,
		pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.time = time,
		.mmap = { pid, pid, start, length, offset, .prot = PROT_EXEC, .path = path },
	};
	assert_ok(machine_apply(machine, &side, NULL));
}

static void task_record(struct machine *machine, uint32_t type, uint64_t time, int parent, int pid,
			int tid)
{
	struct side_record side = { type, .time = time,
				    .task = { pid, parent, tid, parent, time } };
	assert_ok(machine_apply(machine, &side, NULL));
}

static void rename_thread(struct machine *machine, uint64_t time, int pid, int tid,
			  const char *name)
{
	struct side_record side = { PERF_RECORD_COMM, .time = time, .comm = { pid, tid, name } };
	assert_ok(machine_apply(machine, &side, NULL));
}

static struct task task_at(struct machine *machine, int pid, int tid, uint64_t time)
{
	struct task task;
	machine_task(machine, pid, tid, time, &task);
	return task;
}

static struct location locate(struct machine *machine, int pid, uint64_t time, uint64_t address)
{
	struct task task = task_at(machine, pid, pid, time);
	return space_locate_any(&task.space, address);
}

enum { PAGES = 48, PROCESSES = 3, STEPS = 120 };

struct model {
	struct {
		const char *path;
		uint64_t offset;
	} pages[PROCESSES][PAGES];
};

static void change_at_random(struct machine *machine, struct model *model, uint64_t time,
			     uint64_t *seed)
{
	static const char *const paths[] = { "/a", "/b", "/c", "/d" };
	int process = (int)random_below(seed, PROCESSES);

	if (!random_below(seed, 10)) {
		int parent = (process + 1) % PROCESSES;
		task_record(machine, PERF_RECORD_FORK, time, parent + 1, process + 1, process + 1);
		memcpy(model->pages[process], model->pages[parent], sizeof(model->pages[0]));
		return;
	}
	uint64_t first = random_below(seed, PAGES), offset = random_below(seed, 100) * PAGE;
	uint64_t count = random_below(seed, 1 + random_below(seed, PAGES - first + 1));
	const char *path = paths[random_below(seed, ARRAY_SIZE(paths))];
	map_file(machine, time, process + 1, BASE + first * PAGE, count * PAGE, offset, path);
	for (uint64_t i = 0; i < count; i++) {
		model->pages[process][first + i].path = path;
		model->pages[process][first + i].offset = offset + i * PAGE;
	}
}

static void assert_matches(struct machine *machine, const struct model *model, uint64_t time)
{
	for (int process = 0; process < PROCESSES; process++) {
		for (uint64_t at = 0; at < PAGES * PAGE; at += at % PAGE ? 1 : PAGE - 1) {
			struct location found = locate(machine, process + 1, time, BASE + at);
			const char *path = model->pages[process][at / PAGE].path;
			assert_string_equal(found.binary ? found.binary->path : "", path ?: "");
			if (path)
				assert_int_equal(found.offset,
						 model->pages[process][at / PAGE].offset +
							 at % PAGE);
		}
	}
}

static void overlapping_mappings_match_a_page_model(void **state)
{
	static struct model history[STEPS];

	for (uint64_t round = 0; round < 40; round++) {
		SCOPED(world) struct world world = {};
		bool keeps_history = round % 2;
		struct machine *machine = start(&world, keeps_history);
		struct model model = {};
		uint64_t seed = round << 32;

		for (int step = 0; step < STEPS; step++) {
			change_at_random(machine, &model, 10 * step + 10, &seed);
			history[step] = model;
			assert_matches(machine, &model, 10 * step + 10);
		}
		for (int step = 0; keeps_history && step < STEPS; step++)
			assert_matches(machine, &history[step], 10 * step + 19);
	}
}

static void a_generation_lasts_until_the_mappings_change(void **state)
{
	SCOPED(world) struct world world = {};
	struct machine *machine = start(&world, true);

	map_file(machine, 10, 1, BASE, PAGE, 0, "/a");
	task_record(machine, PERF_RECORD_FORK, 20, 1, 2, 2);
	map_file(machine, 30, 1, BASE, PAGE, 0, "/b");
	map_file(machine, 40, -1, 0xffffffffc0000000, PAGE, 0, "[loop]");

	uint64_t first = task_at(machine, 1, 1, 10).space.generation;
	assert_int_equal(task_at(machine, 1, 1, 29).space.generation, first);
	assert_int_equal(task_at(machine, 2, 2, 39).space.generation, first);
	assert_int_not_equal(task_at(machine, 1, 1, 30).space.generation, first);
	assert_int_not_equal(task_at(machine, 2, 2, 40).space.generation, first);
}

static void names_follow_forks_renames_and_reused_ids(void **state)
{
	SCOPED(world) struct world world = {};
	struct machine *machine = start(&world, true);

	rename_thread(machine, 10, 1, 1, "shell");
	task_record(machine, PERF_RECORD_FORK, 20, 1, 2, 2);
	rename_thread(machine, 30, 2, 2, "make");
	task_record(machine, PERF_RECORD_FORK, 40, 2, 2, 3);
	rename_thread(machine, 50, 2, 3, "worker");
	task_record(machine, PERF_RECORD_EXIT, 60, 1, 2, 2);
	task_record(machine, PERF_RECORD_FORK, 70, 1, 2, 2);

	assert_string_equal(task_at(machine, 2, 2, 25).comm, "shell");
	assert_string_equal(task_at(machine, 2, 3, 45).comm, "make");
	assert_string_equal(task_at(machine, 2, 3, 55).comm, "worker");
	assert_string_equal(task_at(machine, 2, 3, 55).process_comm, "make");
	assert_string_equal(task_at(machine, 2, 2, 65).comm, "make");
	assert_string_equal(task_at(machine, 2, 2, 75).comm, "shell");
	assert_string_equal(task_at(machine, 9, 9, 75).comm, ":9");
	assert_string_equal(task_at(machine, 0, 0, 75).comm, "swapper");
}

static void modules_show_through_the_kernel_and_symbols_end(void **state)
{
	SCOPED(world) struct world world = {};
	struct machine *machine = start(&world, true);
	const uint64_t module = 0xffffffffc0000000, program = module + 16 * PAGE;
	struct side_record symbol = { PERF_RECORD_KSYMBOL, .time = 10,
				      .ksymbol = { program, 64, .name = "bpf_prog_1_filter" } };

	map_file(machine, 0, -1, module, PAGE, 0, "[loop]");
	map_file(machine, 0, -1, 0, UINT64_MAX, 0, "[kernel.kallsyms]_text");
	assert_ok(machine_apply(machine, &symbol, NULL));
	symbol.time = 20;
	symbol.ksymbol.flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	assert_ok(machine_apply(machine, &symbol, NULL));

	assert_int_equal(locate(machine, 1, 5, module).binary->kind, BINARY_MODULE);
	assert_int_equal(locate(machine, 1, 5, program).binary->kind, BINARY_KERNEL);
	assert_int_equal(locate(machine, 1, 15, program).binary->kind, BINARY_KERNEL_RUNTIME);
	assert_int_equal(locate(machine, 1, 25, program).binary->kind, BINARY_KERNEL);
}

static void without_history_tasks_go_some_time_after_they_exit(void **state)
{
	SCOPED(world) struct world world = {};
	struct machine *machine = start(&world, false);
	uint64_t time = 0;

	rename_thread(machine, 0, 1, 1, "shell");
	map_file(machine, 0, 1, BASE, PAGE, 0, "/a");
	for (int pid = 2; pid < 100; pid++, time += NS_PER_SECOND) {
		task_record(machine, PERF_RECORD_FORK, time, 1, pid, pid);
		task_record(machine, PERF_RECORD_EXIT, time, 1, pid, pid);
		assert_non_null(locate(machine, pid, time, BASE).mapping);
	}
	assert_in_range(task_at(machine, 1, 1, time).space.user->references, 2, 15);
	assert_null(locate(machine, 50, time, BASE).mapping);
	assert_string_equal(task_at(machine, 50, 50, time).comm, ":50");
	assert_string_equal(task_at(machine, 1, 1, time).comm, "shell");
}

static unsigned depth_of(const struct mapped_range *tree)
{
	return tree ? 1 + max(depth_of(tree->below), depth_of(tree->above)) : 0;
}

static void many_mappings_and_forks_share_one_shallow_tree(void **state)
{
	SCOPED(world) struct world world = {};
	struct machine *machine = start(&world, true);
	const uint64_t mappings = 100000, forks = 10000;

	for (uint64_t i = 0; i < mappings; i++)
		map_file(machine, i + 1, 1, BASE - i * PAGE, PAGE, i * PAGE, "/a");
	for (int pid = 2; pid < 2 + (int)forks; pid++)
		task_record(machine, PERF_RECORD_FORK, mappings + pid, 1, pid, pid);

	const struct mapped_range *tree = task_at(machine, 1, 1, UINT64_MAX).space.user;
	assert_in_range(depth_of(tree), 17, 100);
	assert_ptr_equal(task_at(machine, (int)forks, (int)forks, UINT64_MAX).space.user, tree);
	assert_int_equal(locate(machine, 1, 501, BASE - 500 * PAGE).offset, 500 * PAGE);
	assert_null(locate(machine, 1, 500, BASE - 500 * PAGE).mapping);
}

static bool is_known(struct machine *machine, int pid)
{
	return machine_has_thread(machine, pid) || machine_has_process(machine, pid);
}

static void a_task_whose_exit_was_lost_goes_unless_it_is_held(void **state)
{
	SCOPED(world) struct world world = {};
	SCOPED(vec) struct binary_vec unused = {};
	const int gone = INT32_MAX, running = getpid();

	assert_ok(binaries_create(NULL, &world.binaries));
	assert_ok(machine_create(&(struct machine_options){ .header = &world.header,
							    .binaries = world.binaries,
							    .is_live = true },
				 &world.machine));
	rename_thread(world.machine, 1, running, running, "stays");
	rename_thread(world.machine, 1, gone, gone, "goes");
	map_file(world.machine, 1, gone, BASE, PAGE, 0, "/a");

	struct task held = task_at(world.machine, gone, gone, 1);
	task_hold(&held);
	for (uint64_t time = 0; time < 100 * NS_PER_SECOND; time += NS_PER_SECOND)
		assert_ok(machine_forget(world.machine, time, time));
	assert_true(is_known(world.machine, running) && !is_known(world.machine, gone));
	assert_ok(binaries_take_unused(world.binaries, UINT64_MAX, &unused));
	assert_int_equal(unused.count, 0);
	assert_string_equal(held.comm, "goes");

	task_release(&held);
	assert_ok(binaries_take_unused(world.binaries, UINT64_MAX, &unused));
	assert_int_equal(unused.count, 1);
	binaries_drop(world.binaries, &unused);
	assert_int_equal(binaries_count(world.binaries), 0);
}

static void cgroups_are_forgotten_once_they_are_gone_and_settled(void **state)
{
	const uint64_t gone = UINT64_C(1) << 40 | 12345;
	struct cgroups cgroups = {};
	char root[PATH_MAX] = "";
	struct stat status;

	error_destroy(cgroup_root(root, sizeof(root)));
	if (geteuid() || stat(root, &status)) {
		print_message("needs root, and a cgroup file system\n");
		skip();
	}
	assert_ok(cgroups_add(&cgroups, status.st_ino, "/"));
	assert_ok(cgroups_add(&cgroups, gone, "/gone"));
	cgroups_forget(&cgroups, 90, 100);
	cgroups_forget(&cgroups, 100, 110);
	assert_string_equal(cgroups_path(&cgroups, gone), "/gone");
	cgroups_forget(&cgroups, 110, 120);
	assert_null(cgroups_path(&cgroups, gone));
	assert_string_equal(cgroups_path(&cgroups, status.st_ino), "/");
	cgroups_deinit(&cgroups);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlapping_mappings_match_a_page_model),
		cmocka_unit_test(a_generation_lasts_until_the_mappings_change),
		cmocka_unit_test(names_follow_forks_renames_and_reused_ids),
		cmocka_unit_test(modules_show_through_the_kernel_and_symbols_end),
		cmocka_unit_test(without_history_tasks_go_some_time_after_they_exit),
		cmocka_unit_test(a_task_whose_exit_was_lost_goes_unless_it_is_held),
		cmocka_unit_test(many_mappings_and_forks_share_one_shallow_tree),
		cmocka_unit_test(cgroups_are_forgotten_once_they_are_gone_and_settled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
