#include "unwind/kernel/tutor.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/workers.h"
#include "system/bpf.h"
#include "system/procfs.h"
#include "unwind/kernel/hops.h"
#include "unwind/kernel/layouts.h"

#if HAVE_BPF && defined(__x86_64__)
#include "walker.bpf.h"

#define URGENT_NICENESS (-10)
#define OLDEST_LINUX "6.1"

enum { MAP_BLOCKS, MAP_LAYOUTS, MAP_CARRIERS, MAP_QUESTIONS, SHARED_MAPS };
static const char *const shared_names[] = { "hop_blocks", "code_layouts", "carriers", "questions" };

struct tutor {
	struct walker_bpf *bpf;
	int maps[SHARED_MAPS], hooked_event_map;
	struct tutor_sources sources;
	pthread_t thread;
	bool is_started;
	int loaded, stop; // Each becomes readable once.
	struct error *failure;

	pthread_mutex_t lock;  // Over these. It is held for as long as an answer takes.
	struct u64_vec blocks; // The keys of those that the kernel has, oldest first.
	uint64_t surveyed, places, freed;
	struct rule_book book;

	pthread_mutex_t layouts_lock; // Taken after the other, and briefly.
	struct layouts layouts;
};

struct error *tutor_share(struct tutor *tutor, struct bpf_object *object)
{
	for (size_t i = 0; i < SHARED_MAPS; i++) {
		struct bpf_map *map = bpf_object__find_map_by_name(object, shared_names[i]);
		LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(map));
		if (tutor->maps[i] < 0)
			tutor->maps[i] = bpf_map_create(
				bpf_map__type(map), shared_names[i], bpf_map__key_size(map),
				bpf_map__value_size(map),
				bpf_map__max_entries(map) ?: (__u32)libbpf_num_possible_cpus(),
				&options);
		if (tutor->maps[i] < 0 || bpf_map__reuse_fd(map, tutor->maps[i]))
			return bpf_refusal(OLDEST_LINUX);
	}
	return NULL;
}

struct error *tutor_create(struct tutor **ret)
{
	struct tutor *tutor = calloc(1, sizeof(*tutor));

	TRY(check_memory(tutor));
	memset(tutor->maps, -1, sizeof(tutor->maps));
	pthread_mutex_init(&tutor->lock, NULL);
	pthread_mutex_init(&tutor->layouts_lock, NULL);
	tutor->book.arch = arch_host();
	tutor->loaded = eventfd(0, EFD_CLOEXEC);
	tutor->stop = eventfd(0, EFD_CLOEXEC);
	bpf_silence();
	struct error *err = tutor->loaded < 0 || tutor->stop < 0 ?
				    error_os(errno, "cannot prepare a BPF program") :
				    NULL;
	if (err)
		tutor_destroy(TAKE(tutor));
	*ret = tutor;
	return err;
}

void tutor_destroy(struct tutor *tutor)
{
	if (!tutor)
		return;
	if (tutor->is_started) {
		eventfd_write(tutor->stop, 1);
		pthread_join(tutor->thread, NULL);
	}
	walker_bpf__destroy(tutor->bpf);
	for (size_t i = 0; i < SHARED_MAPS; i++)
		fd_leave(&tutor->maps[i]);
	fd_leave(&tutor->loaded);
	fd_leave(&tutor->stop);
	error_destroy(tutor->failure);
	vec_deinit(&tutor->blocks);
	rule_book_deinit(&tutor->book);
	layouts_deinit(&tutor->layouts);
	free(tutor);
}

/** Free the @oldest blocks, and those of the binaries in @forgotten, which is by id. */
static void free_blocks(struct tutor *tutor, size_t oldest, const struct map *forgotten)
{
	size_t kept = 0;

	for (size_t at = 0; at < tutor->blocks.count; at++) {
		uint64_t key = tutor->blocks.items[at];
		if (at >= oldest && !map_find(forgotten, key >> 32))
			tutor->blocks.items[kept++] = key;
		else
			tutor->freed += !bpf_map_delete_elem(tutor->maps[MAP_BLOCKS], &key);
	}
	tutor->blocks.count = kept;
}

static struct error *teach(struct tutor *tutor, struct binary *binary, uint64_t offset,
			   bool is_return_address)
{
	uint64_t key = BLOCK_KEY(binary->id, offset);
	struct hop_block block;
	bool is_new = bpf_map_lookup_elem(tutor->maps[MAP_BLOCKS], &key, &block);

	if (!is_new && block_knows(&block, offset, is_return_address))
		return NULL;
	if (is_new) {
		if (tutor->blocks.count == MOST_BLOCKS)
			free_blocks(tutor, MOST_BLOCKS / 4, &(struct map){});
		TRY(vec_reserve(&tutor->blocks, tutor->blocks.count + 1));
		block_survey(&block, &tutor->book, binary, offset);
		tutor->surveyed++;
	}
	if (!block_knows(&block, offset, is_return_address)) {
		block_add_place(&block, &tutor->book, binary, offset, is_return_address,
				tutor->sources.is_runtimes(binary));
		tutor->places++;
	}
	if (!bpf_map_update_elem(tutor->maps[MAP_BLOCKS], &key, &block, BPF_ANY) && is_new)
		tutor->blocks.items[tutor->blocks.count++] = key;
	return NULL;
}

/** A question that cannot be answered leaves its samples to the copy, and comes again. */
static int answer(void *context, void *data, size_t size)
{
	struct tutor *tutor = context;
	const struct walk_question *question = data;
	SCOPED(lock) pthread_mutex_t *held = lock(&tutor->lock);
	uint64_t offset;

	lock(&tutor->layouts_lock);
	struct binary *binary = layouts_publish(&tutor->layouts, (int32_t)question->pid,
						question->pc - question->is_return_address,
						&offset);
	pthread_mutex_unlock(&tutor->layouts_lock);
	if (binary)
		error_destroy(teach(tutor, binary, offset, question->is_return_address));
	return 0;
}

static struct error *load(struct tutor *tutor, struct ring_buffer **questions)
{
	if (!(tutor->bpf = walker_bpf__open()) ||
	    bpf_map__reuse_fd(tutor->bpf->maps.hooked_event, tutor->hooked_event_map))
		return bpf_refusal(OLDEST_LINUX);
	TRY(tutor_share(tutor, tutor->bpf->obj));
	lock(&tutor->layouts_lock);
	tutor->layouts.published = tutor->maps[MAP_LAYOUTS];
	pthread_mutex_unlock(&tutor->layouts_lock);

	struct walk_host *host = &tutor->bpf->bss->host;
	procfs_pid_namespace(getpid(), &host->namespace_device, &host->namespace_inode);
	if (walker_bpf__load(tutor->bpf) ||
	    !(*questions = ring_buffer__new(tutor->maps[MAP_QUESTIONS], answer, tutor, NULL)))
		return bpf_refusal(OLDEST_LINUX);
	return NULL;
}

static void *run_thread(void *argument)
{
	struct tutor *tutor = argument;
	struct ring_buffer *questions = NULL;

	lock(&tutor->lock);
	tutor->failure = load(tutor, &questions);
	pthread_mutex_unlock(&tutor->lock);
	eventfd_write(tutor->loaded, 1);

	struct pollfd watched[] = { { tutor->stop, POLLIN },
				    { tutor->maps[MAP_QUESTIONS], POLLIN } };
	// Until it has answered, stacks are copied.
	setpriority(PRIO_PROCESS, gettid(), URGENT_NICENESS);
	while (questions && (poll(watched, ARRAY_SIZE(watched), -1) < 0 || !watched[0].revents))
		ring_buffer__consume(questions);
	ring_buffer__free(questions);
	return NULL;
}

struct error *tutor_start(struct tutor *tutor, int hooked_event_map)
{
	tutor->hooked_event_map = hooked_event_map;
	TRY(thread_start(run_thread, tutor, &tutor->thread));
	tutor->is_started = true;
	return NULL;
}

void tutor_use(struct tutor *tutor, const struct tutor_sources *sources)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&tutor->layouts_lock);

	tutor->sources = *sources;
	tutor->book.runtimes = sources->runtimes;
	tutor->layouts.binaries = sources->binaries;
}

struct error *tutor_connect(struct tutor *tutor, int cpu, int fd)
{
	if (bpf_map_update_elem(tutor->maps[MAP_CARRIERS], &cpu, &fd, BPF_ANY))
		return error_os(errno, "cannot lead a BPF program's output to CPU %d's ring", cpu);
	return NULL;
}

struct error *tutor_walker(struct tutor *tutor, size_t ring_size, int *program)
{
	while (poll(&(struct pollfd){ tutor->loaded, POLLIN }, 1, -1) < 0)
		if (errno != EINTR)
			return error_os(errno, "cannot wait for a BPF program");

	SCOPED(lock) pthread_mutex_t *held = lock(&tutor->lock);
	TRY(TAKE(tutor->failure));
	tutor->bpf->bss->host.largest_copy = min(ring_size / 4, (size_t)LARGEST_OWN_COPY);
	*program = bpf_program__fd(tutor->bpf->progs.at_overflow);
	return NULL;
}

int tutor_loaded_fd(const struct tutor *tutor)
{
	return tutor->loaded;
}

struct error *tutor_tell(struct tutor *tutor, const struct side_record *side)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&tutor->layouts_lock);
	return layouts_apply(&tutor->layouts, side);
}

void tutor_forget(struct tutor *tutor, const struct binary_vec *binaries)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&tutor->lock);
	SCOPED(map) struct map forgotten = {};

	lock(&tutor->layouts_lock);
	layouts_forget(&tutor->layouts);
	pthread_mutex_unlock(&tutor->layouts_lock);
	vec_for_each(binary, binaries) {
		rule_book_forget(&tutor->book, *binary);
		// No id is given twice, so blocks that stay for want of memory only take room.
		error_destroy(map_set(&forgotten, (*binary)->id, true));
	}
	free_blocks(tutor, 0, &forgotten);
}

void tutor_explain(struct tutor *tutor, struct notices *notices)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&tutor->lock);

	notice_verbose(notices,
		       "the kernel got the rules of %" PRIu64 " blocks of code and %" PRIu64
		       " single places; %" PRIu64 " blocks were freed, and %zu KB remain",
		       tutor->surveyed, tutor->places, tutor->freed, tutor->blocks.count);
}
#else
struct error *tutor_create(struct tutor **ret)
{
	*ret = NULL;
	return HAVE_BPF ? error_new(ERROR_UNSUPPORTED, "only x86-64 has a walker") :
			  bpf_not_built();
}

void tutor_destroy(struct tutor *tutor)
{
}

// Without a tutor, none of these is called.

struct error *tutor_share(struct tutor *tutor, struct bpf_object *object)
{
	return bpf_not_built();
}

struct error *tutor_start(struct tutor *tutor, int hooked_event_map)
{
	return bpf_not_built();
}

void tutor_use(struct tutor *tutor, const struct tutor_sources *sources)
{
}

struct error *tutor_connect(struct tutor *tutor, int cpu, int fd)
{
	return bpf_not_built();
}

struct error *tutor_walker(struct tutor *tutor, size_t ring_size, int *program)
{
	return bpf_not_built();
}

int tutor_loaded_fd(const struct tutor *tutor)
{
	return -1;
}

struct error *tutor_tell(struct tutor *tutor, const struct side_record *side)
{
	return bpf_not_built();
}

void tutor_forget(struct tutor *tutor, const struct binary_vec *binaries)
{
}

void tutor_explain(struct tutor *tutor, struct notices *notices)
{
}
#endif
