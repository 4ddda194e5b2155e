// The processes can write anything into the mailbox, so all of it is copied before it is checked.

#include "analysis/heap/inbox.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "analysis/heap/mailbox.h"
#include "analysis/heap/stored.h"
#include "base/workers.h"
#include "runtime/runtimes.h"
#include "runtime/watcher.h"
#include "system/remote.h"
#include "system/task.h"

enum {
	WORTH_COLLECTING = 2 << 20,
	BACKLOG_LIMIT = 64 << 20,
	DEEPEST_COPY = 8 << 20,
	UNKNOWN_STACK_COPY = 256 << 10,
};

// Whoever asks for every block would rather wait than lose one.
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define EXACT_PATIENCE_NS (10 * NS_PER_SECOND)

struct inbox {
	struct mailbox *mailbox;
	char address[40];
	struct live *live;
	const struct recorded_event *event;
	int wakeup;
	pthread_t thread;
	bool is_open;

	pthread_mutex_t lock; // Over the rest.
	pthread_cond_t collected;
	struct record_bytes backlog;
	struct map deep_stacks; // A set of pointers.
	size_t deep_bytes;	// Of those that belong to the backlog.
	uint32_t tails[LANE_COUNT];
	struct error *failure;
	bool is_stopping;
};

struct error *inbox_create(uint32_t distance, struct inbox **ret)
{
	struct inbox *inbox = *ret = calloc(1, sizeof(*inbox));
	uint64_t token = monotonic_ns();

	TRY(check_memory(inbox));
	pthread_mutex_init(&inbox->lock, NULL);
	pthread_cond_init(&inbox->collected, NULL);
	inbox->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int segment = inbox->wakeup < 0 ? -1 : shmget(IPC_PRIVATE, sizeof(struct mailbox), 0600);
	struct mailbox *mailbox = segment < 0 ? MAP_FAILED : shmat(segment, NULL, 0);
	int errnum = errno;

	// Linux lets others attach to it still, and removes it with the last of them.
	shmctl(segment, IPC_RMID, NULL);
	if (mailbox == MAP_FAILED)
		return error_hint(error_os(errnum, "cannot make %zu MB of System V shared memory",
					   sizeof(*mailbox) >> 20),
				  "see 'ipcs -l', and the sysctls kernel.shmmax and kernel.shmall");
	inbox->mailbox = mailbox;
	mailbox->token = token;
	mailbox->version = MAILBOX_VERSION;
	mailbox->distance = distance;
	mailbox->reader = getpid();
	mailbox->has_spare_cpu = workers_available() > 1;
	mailbox->patience_ns = distance == HEAP_EXACT ? EXACT_PATIENCE_NS : PATIENCE_NS;
	snprintf(inbox->address, sizeof(inbox->address), "%d:%" PRIu64, segment, token);
	return NULL;
}

void inbox_destroy(struct inbox *inbox)
{
	if (!inbox)
		return;
	inbox_close(inbox);
	if (inbox->mailbox)
		shmdt(inbox->mailbox);
	map_for_each(entry, &inbox->deep_stacks)
		free((void *)(uintptr_t)entry->key);
	map_deinit(&inbox->deep_stacks);
	vec_deinit(&inbox->backlog);
	error_destroy(inbox->failure);
	fd_leave(&inbox->wakeup);
	pthread_cond_destroy(&inbox->collected);
	pthread_mutex_destroy(&inbox->lock);
	free(inbox);
}

const char *inbox_address(const struct inbox *inbox)
{
	return inbox->address;
}

/** Room for any record at the end of the backlog. */
static struct error *make_room(struct inbox *inbox, union record_buffer **room)
{
	TRY(vec_reserve(&inbox->backlog, inbox->backlog.count + sizeof(**room)));
	*room = (void *)(inbox->backlog.items + inbox->backlog.count);
	return NULL;
}

static struct error *read_deep_stack(struct inbox *inbox, const struct sample *sample,
				     uint64_t size, struct deep_stack **ret)
{
	uint64_t pointer = 0;

	size = size ? min(size, (uint64_t)DEEPEST_COPY) : UNKNOWN_STACK_COPY;
	sample_regs_get(&sample->user_regs, arch_host()->sp_bit, &pointer);

	SCOPED(free) struct deep_stack *stack = malloc(sizeof(*stack) + size);
	TRY(check_memory(stack));
	stack->size = remote_read_some(sample->tid, stack->bytes, size, pointer);
	TRY(map_set(&inbox->deep_stacks, (uintptr_t)stack, 1));
	inbox->deep_bytes += size;
	*ret = TAKE(stack);
	return NULL;
}

void inbox_drop_stack(struct inbox *inbox, struct deep_stack *stack)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&inbox->lock);

	map_remove(&inbox->deep_stacks, (uintptr_t)stack);
	free(stack);
}

/** A thread that has given up waiting is somewhere else by now. */
static bool still_waits(const struct inbox *inbox, const struct letter *letter)
{
	return letter->flags & LETTER_AWAITS_LOOK && !inbox->mailbox->given_up_at;
}

/** A process may load its interpreter late, and not know. */
static struct error *look_at_interpreter(struct inbox *inbox, const struct letter *letter,
					 const struct sample *sample)
{
	struct watcher *watcher = inbox->live->languages.watcher;
	bool waits = still_waits(inbox, letter);

	if (!watcher)
		return NULL;
	if (waits)
		TRY(drain_visit(inbox->live->sampler.side_records));
	inbox->mailbox->is_interpreter[(uint32_t)letter->pid % MAILBOX_PIDS] =
		waits ? watcher_see_waiter(watcher, sample) : watcher_walks(watcher, sample->pid);
	return NULL;
}

static uint64_t on_records_clock(const struct inbox *inbox, uint64_t time)
{
	return time - inbox->live->sampler.clock.offset_ns;
}

static struct error *take_letter(struct inbox *inbox, struct letter letter, const uint8_t *rest)
{
	struct inbox_item item = { letter.deed };
	struct sample sample = { inbox->event,
				 .time = on_records_clock(inbox, letter.time),
				 .id = inbox->event->ids.items[0],
				 .pid = letter.pid,
				 .tid = letter.tid,
				 .cpumode = PERF_RECORD_MISC_USER,
				 .raw = &item,
				 .raw_size = sizeof(item) };
	struct letter_place place;
	union record_buffer *room;

	if (letter.deed.act >= HEAP_ACTS)
		return NULL;
	if (letter.flags & LETTER_HAS_PLACE && letter.length >= sizeof(letter) + sizeof(place)) {
		memcpy(&place, rest, sizeof(place));
		sample.user_regs = (struct sample_regs){ PERF_SAMPLE_REGS_ABI_64,
							 LETTER_REGISTER_MASK, place.registers };
		sample.user_stack = rest + sizeof(place);
		sample.user_stack_size = letter.length - sizeof(letter) - sizeof(place);
		if (!sample.user_stack_size && still_waits(inbox, &letter))
			TRY(read_deep_stack(inbox, &sample, place.stack_size, &item.deep));
		TRY(look_at_interpreter(inbox, &letter, &sample));
	}
	TRY(make_room(inbox, &room));
	if (sample_encode(&inbox->event->attr, &sample, room))
		inbox->backlog.count += room->record.size;
	return NULL;
}

static struct error *empty_lane(struct inbox *inbox, size_t number)
{
	struct lane *lane = &inbox->mailbox->lanes[number];
	uint32_t head = lane->head, tail = inbox->tails[number];
	bool wakes = head - tail > LANE_SIZE / 2;

	while (tail != head && head - tail <= LANE_SIZE) {
		const uint8_t *at = &inbox->mailbox->letters[number][tail % LANE_SIZE];
		struct letter letter;

		memcpy(&letter, at, sizeof(letter));
		if (letter.length < sizeof(letter) ||
		    letter.length > min(head - tail, (uint32_t)LETTER_MAX_SIZE)) {
			inbox->mailbox->lost_frees++;
			break;
		}
		TRY(take_letter(inbox, letter, at + sizeof(letter)));
		tail += letter.length;
		wakes |= letter.flags & LETTER_AWAITS_LOOK;
	}
	if (inbox->tails[number] != head)
		lane->tail = inbox->tails[number] = head;
	if (wakes)
		word_wake(&lane->tail);
	return NULL;
}

static struct error *keep_caveat(struct inbox *inbox, struct stored_caveat caveat)
{
	union record_buffer *room;

	if (!caveat.count)
		return NULL;
	TRY(make_room(inbox, &room));
	inbox->backlog.count += stored_caveat_encode(&caveat, room)->size;
	return NULL;
}

static struct error *keep_losses(struct inbox *inbox)
{
	struct mailbox *mailbox = inbox->mailbox;

	if (!mailbox->lost_samples && !mailbox->lost_frees)
		return NULL;

	uint64_t samples = atomic_exchange(&mailbox->lost_samples, 0);
	uint64_t frees = atomic_exchange(&mailbox->lost_frees, 0), now = live_now(inbox->live);
	uint64_t first = atomic_exchange(&mailbox->first_loss, 0);
	uint64_t since = first ? min(on_records_clock(inbox, first), now) : now;

	TRY(keep_caveat(inbox, (struct stored_caveat){ since, now, samples, BLIND_TO_SAMPLES }));
	return keep_caveat(inbox, (struct stored_caveat){ since, now, frees, BLIND_TO_FREES });
}

/** Called with the lock. */
static struct error *visit(struct inbox *inbox)
{
	struct mailbox *mailbox = inbox->mailbox;
	uint32_t given_up_at = mailbox->given_up_at;

	for (size_t number = 0; number < LANE_COUNT; number++)
		TRY(empty_lane(inbox, number));
	atomic_compare_exchange_strong(&mailbox->given_up_at, &given_up_at, 0);
	mailbox->pulse += 2;
	return keep_losses(inbox);
}

static void *run_thread(void *argument)
{
	struct inbox *inbox = argument;

	for (;;) {
		word_await(&inbox->mailbox->bell, 0, NS_PER_SECOND / 2);
		inbox->mailbox->bell = 0;

		SCOPED(lock) pthread_mutex_t *held = lock(&inbox->lock);
		while (inbox->backlog.count + inbox->deep_bytes > BACKLOG_LIMIT &&
		       !inbox->is_stopping)
			pthread_cond_wait(&inbox->collected, held);
		if (inbox->is_stopping)
			return NULL;
		inbox->failure = inbox->failure ?: visit(inbox);
		if (inbox->failure || inbox->backlog.count + inbox->deep_bytes >= WORTH_COLLECTING)
			eventfd_write(inbox->wakeup, 1);
	}
}

// The round that follows collects.
static struct error *take_wakeup(void *context)
{
	eventfd_read(((struct inbox *)context)->wakeup, &(eventfd_t){ 0 });
	return NULL;
}

static void list_interpreters(struct mailbox *mailbox)
{
	char *at = mailbox->interpreters, *end = at + sizeof(mailbox->interpreters) - 1;

	for (const struct runtime *const *each = runtimes; *each; each++)
		if ((*each)->name_frame && at + strlen((*each)->exported) < end)
			at = stpcpy(at, (*each)->exported) + 1;
}

struct error *inbox_open(struct inbox *inbox, struct live *live, const struct recorded_event *event)
{
	inbox->live = live;
	inbox->event = event;
	inbox->mailbox->clock = host_clock(event->attr.clockid);
	if (live->languages.watcher)
		list_interpreters(inbox->mailbox);
	TRY(vec_push(&live->watches, (struct live_watch){ inbox->wakeup, take_wakeup, inbox }));
	TRY(thread_start(run_thread, inbox, &inbox->thread));
	inbox->is_open = true;
	return NULL;
}

void inbox_close(struct inbox *inbox)
{
	if (!inbox->is_open)
		return;
	inbox->is_open = false;
	inbox->mailbox->is_closed = true;
	lock(&inbox->lock);
	inbox->is_stopping = true;
	pthread_mutex_unlock(&inbox->lock);
	pthread_cond_signal(&inbox->collected);
	mailbox_ring(inbox->mailbox);
	pthread_join(inbox->thread, NULL);
}

/** A thread may be killed while it writes, as by another's exit(). */
static void take_back_lanes(struct mailbox *mailbox)
{
	for (struct lane *lane = mailbox->lanes; lane < mailbox->lanes + LANE_COUNT; lane++) {
		int32_t writer = lane->writer;

		if (writer > 0 && task_is_gone(writer))
			atomic_compare_exchange_strong(&lane->writer, &writer, 0);
	}
}

struct error *inbox_collect(struct inbox *inbox, struct record_bytes *records)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&inbox->lock);

	TRY(TAKE(inbox->failure));
	TRY(visit(inbox));
	take_back_lanes(inbox->mailbox);
	if (records->count)
		TRY(vec_append(records, inbox->backlog.items, inbox->backlog.count));
	else
		swap(*records, inbox->backlog);
	inbox->backlog.count = inbox->deep_bytes = 0;
	pthread_cond_signal(&inbox->collected);
	return NULL;
}
