#include "analysis/syscalls/ptrace/reader.h"

#include <sys/pidfd.h>

#include "analysis/syscalls/sockets.h"
#include "system/remote.h"

typedef struct stop_reader *copy_context;
#define COPY_STEP static int
#include "analysis/syscalls/copy_rules.h"

enum { SMALLEST_PAGE = 4096 };

struct stop_reader {
	struct copy_settings settings;
	record_taker *take;
	void *context;
	const struct halted_thread *thread;
	struct copying copying;
};

static struct copying *copying_of(struct stop_reader *reader)
{
	return &reader->copying;
}

static long read_memory(struct stop_reader *reader, void *to, __u32 size, __u64 address)
{
	return size && remote_read_some(reader->thread->tid, to, size, address) != size;
}

// A page at a time, as the next may not be mapped.
static long read_string(struct stop_reader *reader, void *to, __u32 size, __u64 address)
{
	char *string = to;

	for (size_t done = 0, step; done < size; done += step) {
		step = min(size - done, (size_t)(SMALLEST_PAGE - (address + done) % SMALLEST_PAGE));
		if (read_memory(reader, string + done, step, address + done))
			return -1;
		const char *end = memchr(string + done, '\0', step);
		if (end)
			return end + 1 - string;
	}
	return size;
}

static int read_ends(struct stop_reader *reader, struct descriptor_ends *ends, __u32 fd)
{
	SCOPED(fd) int process = pidfd_open(reader->thread->pid, 0);
	SCOPED(fd) int ours = pidfd_getfd(process, (int)fd, 0);

	return descriptor_read_ends(ours, ends);
}

static void send_record(struct stop_reader *reader, struct copy_record *record, __u32 size)
{
	reader->take(reader->context, record, size);
}

struct error *stop_reader_create(const struct copy_wishes *wishes, record_taker *take,
				 void *context, struct stop_reader **ret)
{
	struct stop_reader *reader = *ret = calloc(1, sizeof(*reader));

	TRY(check_memory(reader));
	copy_settings_init(&reader->settings, wishes);
	reader->copying.string_limit = wishes->string_limit;
	reader->take = take;
	reader->context = context;
	return NULL;
}

void stop_reader_destroy(struct stop_reader *reader)
{
	free(reader);
}

static const struct copy_plan *begin_call(struct stop_reader *reader,
					  const struct halted_thread *thread)
{
	static const struct copy_plan nothing;
	struct copied_call *call = &reader->copying.call;

	reader->thread = thread;
	*call = (struct copied_call){ .number = thread->number, .is_narrow = thread->is_narrow };
	for (int i = 0; i < COPY_ARGUMENTS; i++)
		call->arguments[i] = thread->is_narrow ? (uint32_t)thread->arguments[i] :
							 thread->arguments[i];
	if (thread->number < 0 || thread->number >= COPY_SYSCALLS)
		return &nothing;
	return &reader->settings.plans[thread->number + (thread->is_narrow ? COPY_SYSCALLS : 0)];
}

void stop_read_entry(struct stop_reader *reader, const struct halted_thread *thread,
		     enum piece_kind kind)
{
	const struct copy_plan *plan = begin_call(reader, thread);

	copy_entry(reader, &reader->copying, kind, thread->number);
	copy_arguments(reader, &reader->copying, plan, PIECE_INPUT);
	copy_send(reader, &reader->copying, false);
}

void stop_read_exit(struct stop_reader *reader, const struct halted_thread *thread, int64_t result)
{
	copy_outputs(reader, &reader->copying, begin_call(reader, thread), result);
	stop_tell(reader, PIECE_RETURN, result, "", 0);
}

void stop_tell(struct stop_reader *reader, enum piece_kind kind, uint64_t value, const void *bytes,
	       size_t size)
{
	struct copy_piece *piece = piece_begin(reader, &reader->copying);

	memcpy(piece + 1, bytes, size);
	piece_end(&reader->copying, piece, kind, value, size);
	copy_send(reader, &reader->copying, false);
}
