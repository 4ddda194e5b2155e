// The writer's side of analysis/heap/mailbox.h.

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "analysis/heap/preload/preload.h"
#include "system/task.h"

#define NAP_NS (20 * NS_PER_MS)
#define LOOK_NS (150 * NS_PER_US)
#define WORTH_A_WAKEUP (LANE_SIZE / 4)

struct mailbox *mailbox;
char mailbox_variable[64] = MAILBOX_VARIABLE "=";
static int segment;
static bool runs_interpreter;
static int64_t clock_lead_ns; // Over the reader's, in a time namespace.

// The kernel clears it in a child, however that was forked. One that shares its parent's memory
// until it execs keeps it, and rightly: what that allocates is on its parent's heap.
static pid_t *own_pid;

static PER_THREAD struct {
	pid_t pid, tid;
	unsigned lane;
} self;

/** In another PID namespace, sonde would take this process's ids for those of others. */
static bool shares_pids_with_reader(const struct mailbox *box)
{
	struct shmid_ds status;

	return !shmctl(segment, IPC_STAT, &status) && status.shm_cpid == box->reader;
}

static struct mailbox *attach(const char *address)
{
	struct shmid_ds status;
	char *rest;

	segment = (int)strtol(address, &rest, 10);
	if (*rest != ':' || shmctl(segment, IPC_STAT, &status) ||
	    status.shm_segsz != sizeof(*mailbox))
		return NULL;

	struct mailbox *box = shmat(segment, NULL, 0);
	if (box == MAP_FAILED)
		return NULL;
	if (box->token == strtoull(rest + 1, NULL, 10) && box->version == MAILBOX_VERSION &&
	    !box->is_closed && shares_pids_with_reader(box))
		return box;
	shmdt(box);
	return NULL;
}

void post_open(void)
{
	const char *address = getenv(MAILBOX_VARIABLE);
	int errnum = errno;
	struct mailbox *box = address ? attach(address) : NULL;

	if (box) {
		strncat(mailbox_variable, address,
			sizeof(mailbox_variable) - sizeof(MAILBOX_VARIABLE "="));
		own_pid = (void *)syscall(SYS_mmap, NULL, sizeof(*own_pid), PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
		// It holds the stacks of other processes.
		madvise(box, sizeof(*box), MADV_DONTDUMP);
		if (box->distance == HEAP_EXACT)
			track_all();
		if (own_pid != MAP_FAILED && !madvise(own_pid, sizeof(*own_pid), MADV_WIPEONFORK))
			mailbox = box;
	}
	errno = errnum;
}

void post_arrival(uint64_t traits)
{
	if (!mailbox)
		return;
	for (const char *name = mailbox->interpreters; *name; name += strlen(name) + 1)
		runs_interpreter |= !!look_up(RTLD_DEFAULT, name);
	for (int i = 0; runs_interpreter && i < 32; i++)
		pace_charge(SAMPLE_COST_NS + WAITING_COST_NS);
	post((struct heap_deed){ .size = traits, .act = HEAP_ARRIVE }, 0);
}

/** By system calls, since the C library's are points at which a thread can be cancelled. */
static void find_clock_lead(void)
{
	char offsets[TIME_OFFSETS_SIZE] = {};
	long fd = syscall(SYS_openat, AT_FDCWD, OWN_TIME_OFFSETS, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	if (syscall(SYS_read, fd, offsets, sizeof(offsets) - 1) > 0)
		clock_lead_ns = time_offset_in(offsets, mailbox->clock.id) -
				mailbox->clock.offset_ns;
	syscall(SYS_close, fd);
}

uint64_t post_now(void)
{
	return true_time(mailbox->clock.id);
}

static bool knows_self(void)
{
	if (unlikely(!*own_pid)) {
		find_clock_lead();
		*own_pid = shares_pids_with_reader(mailbox) ? getpid() : -1;
	}
	if (unlikely(self.pid != *own_pid)) {
		self.tid = (pid_t)syscall(SYS_gettid);
		self.pid = *own_pid;
		pace_reseed();
	}
	return self.pid > 0;
}

/** One wait for the reader, which ends when the reader has not moved for long. */
struct vigil {
	uint64_t since;
	uint32_t pulse;
};

static bool is_reader_awake(void)
{
	return !mailbox->is_closed && mailbox->given_up_at != mailbox->pulse + 1;
}

/** Sleep until the tail of @lane has left @tail, or for a moment. False to give up. */
static bool keep_vigil(struct vigil *vigil, struct lane *lane, uint32_t tail)
{
	uint64_t now = true_time(CLOCK_MONOTONIC);
	uint32_t pulse = mailbox->pulse;

	if (!vigil->since || vigil->pulse != pulse)
		*vigil = (struct vigil){ now, pulse };
	else if (now - vigil->since > mailbox->patience_ns ||
		 (now - vigil->since > NAP_NS && task_is_gone(mailbox->reader)))
		mailbox->given_up_at = pulse + 1;
	if (!is_reader_awake())
		return false;
	mailbox_ring(mailbox);
	word_await(&lane->tail, tail, NAP_NS);
	return true;
}

/** A lane that has @room, or NULL. */
static struct lane *take_lane(uint32_t room)
{
	for (struct vigil vigil = {};;) {
		struct lane *usual = &mailbox->lanes[self.lane];
		uint32_t tail = usual->tail;

		for (unsigned i = 0; i < LANE_COUNT; i++) {
			struct lane *lane = &mailbox->lanes[(self.lane + i) % LANE_COUNT];

			if (lane->head - lane->tail + room > LANE_SIZE ||
			    !atomic_compare_exchange_strong(&lane->writer, &(int32_t){ 0 },
							    self.tid))
				continue;
			if (lane->head - lane->tail + room <= LANE_SIZE) {
				self.lane = lane - mailbox->lanes;
				return lane;
			}
			lane->writer = 0;
		}
		if (!keep_vigil(&vigil, usual, tail))
			return NULL;
	}
}

static void own_up_to_loss(struct heap_deed deed)
{
	atomic_compare_exchange_strong(&mailbox->first_loss, &(uint64_t){ 0 },
				       post_now() - clock_lead_ns);
	atomic_fetch_add(deed.act < HEAP_FREE ? &mailbox->lost_samples : &mailbox->lost_frees, 1);
}

/** Store what LETTER_REGISTER_MASK lists, as it is here. Returns the stack pointer. */
static inline __attribute__((always_inline)) uintptr_t save_registers(uint64_t *to)
{
#if defined(__x86_64__)
	asm volatile("mov %%rbx, 0(%0); mov %%rbp, 8(%0); mov %%rsp, 16(%0);"
		     "lea 0(%%rip), %%rax; mov %%rax, 24(%0);"
		     "mov %%r12, 32(%0); mov %%r13, 40(%0); mov %%r14, 48(%0); mov %%r15, 56(%0)"
		     :
		     : "D"(to)
		     : "rax", "memory");
	return to[2];
#elif defined(__aarch64__)
	asm volatile("stp x19, x20, [%0]; stp x21, x22, [%0, 16]; stp x23, x24, [%0, 32];"
		     "stp x25, x26, [%0, 48]; stp x27, x28, [%0, 64]; stp x29, x30, [%0, 80];"
		     "mov x9, sp; adr x10, .; stp x9, x10, [%0, 96]"
		     :
		     : "r"(to)
		     : "x9", "x10", "memory");
	return to[12];
#else
	return 0;
#endif
}

/** A sanitizer's memcpy() would take the bytes between variables for an overflow. */
static void copy_stack(void *to, const void *from, size_t size)
{
	typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));

	for (size_t i = 0; i < size / sizeof(pair); i++) {
		((pair *)to)[i] = ((const pair *)from)[i];
		asm("" : "+r"(i)); // Or the compiler would make this a memcpy().
	}
}

/** Stand still until the reader has passed @end. To sleep and be woken would double the time. */
static void await_look(struct lane *lane, uint32_t end)
{
	uint64_t until = true_time(CLOCK_MONOTONIC) + mailbox->has_spare_cpu * LOOK_NS;
	struct vigil vigil = {};

	mailbox_ring(mailbox);
	for (uint32_t tail; (int32_t)(end - (tail = lane->tail)) > 0;)
		if (true_time(CLOCK_MONOTONIC) >= until && !keep_vigil(&vigil, lane, tail))
			break;
}

/** Not inlined, so that the caller's frame is copied as it was when its registers were saved. */
static OUT_OF_LINE void send(struct letter letter, const struct letter_place *place,
			     const void *stack, size_t copied)
{
	struct lane *lane = take_lane(letter.length + (place ? LANE_ROOM_FOR_FREES : 0));

	if (!lane) {
		own_up_to_loss(letter.deed);
		return;
	}

	uint32_t start = atomic_load_explicit(&lane->head, memory_order_relaxed);
	uint32_t end = start + letter.length;
	uint8_t *to = &mailbox->letters[lane - mailbox->lanes][start % LANE_SIZE];

	// A fault for reading maps many pages at once, and one for writing only its own.
	(void)((volatile uint8_t *)to)[0];
	(void)((volatile uint8_t *)to)[letter.length - 1];
	letter.time = (letter.time ?: post_now()) - clock_lead_ns;
	memcpy(to, &letter, sizeof(letter));
	if (place) {
		memcpy(to + sizeof(letter), place, sizeof(*place));
		copy_stack(to + sizeof(letter) + sizeof(*place), stack, copied);
	}
	atomic_store_explicit(&lane->head, end, memory_order_release);
	atomic_store_explicit(&lane->writer, 0, memory_order_release);
	if (letter.flags & LETTER_AWAITS_LOOK)
		await_look(lane, end);
	else if (start / WORTH_A_WAKEUP != end / WORTH_A_WAKEUP)
		mailbox_ring(mailbox);
}

static OUT_OF_LINE void send_sample(struct letter letter)
{
	struct letter_place place = {};
	uintptr_t pointer = save_registers(place.registers);

	place.stack_size = stack_above(pointer);

	size_t copied = place.stack_size <= LETTER_MAX_STACK ? place.stack_size : 0;
	bool waits = (!copied || runs_interpreter ||
		      mailbox->is_interpreter[self.pid % MAILBOX_PIDS]) &&
		     is_reader_awake();

	letter.length += sizeof(place) + copied;
	letter.flags = LETTER_HAS_PLACE | (waits ? LETTER_AWAITS_LOOK : 0);
	pace_charge(SAMPLE_COST_NS + place.stack_size / STACK_BYTES_PER_NS +
		    waits * WAITING_COST_NS);
	send(letter, &place, (const void *)pointer, copied);
}

void post(struct heap_deed deed, uint64_t time)
{
	int errnum = errno;

	if (is_observed() && knows_self()) {
		struct letter letter = { sizeof(letter), 0, self.pid, self.tid, time, deed };

		if (deed.weight)
			send_sample(letter);
		else
			send(letter, NULL, NULL, 0);
	}
	errno = errnum;
}
