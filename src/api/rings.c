// The source that reads the rings of an event list, and the descriptors that wake its reader.
#include <errno.h>
#include <poll.h>

#include "api/pump.h"
#include "api/source.h"
#include "source/live/aux_setup.h"

static struct error *add_descriptors(struct sonde_source *source, const struct capture *capture)
{
	vec_for_each(event, &capture->events)
		vec_for_each(counter, &event->counters)
			TRY(vec_push(&source->descriptors, counter->fd));
	return NULL;
}

static struct error *choose_sampling(const struct sonde_open_options *options,
				     const struct event_list *events, struct live_options *live)
{
	if (options->frequency && options->period)
		return error_new(ERROR_USAGE, "both a frequency and a period are set");
	if (options->buffered && options->overwrite)
		return error_new(ERROR_USAGE, "rings that overwrite cannot be buffered");
	if (options->ring_size > 1 << 30 || options->aux_size > 1 << 30)
		return error_new(ERROR_LIMIT, "a ring holds at most 1 GB");
	for (live->ring_size = options->ring_size ? getpagesize() : 0;
	     live->ring_size < options->ring_size;)
		live->ring_size *= 2;
	for (live->aux.size = !!options->aux_size; live->aux.size < options->aux_size;)
		live->aux.size *= 2;
	live->sampling = (struct sampling_options){
		.frequency = options->frequency,
		.period = options->period,
		.sample_type = options->sample_type,
		.user_regs = options->registers,
		.running_time = true,
		.overwrite = options->overwrite,
	};
	// What a raw attr asks for holds for all: the events share rings, and so their layout.
	vec_for_each(event, events) {
		live->sampling.sample_type |= event->attr.sample_type;
		live->sampling.user_regs |= event->attr.sample_regs_user;
		live->sampling.intr_regs |= event->attr.sample_regs_intr;
	}
	return options->stacks ? stack_options_parse(options->stacks, &live->sampling.stacks) :
				 NULL;
}

static struct error *map_rings(struct sonde_events *events, const struct sonde_target *target,
			       const struct sonde_open_options *given, struct sonde_source **ret)
{
	struct sonde_open_options options;
	TRY(events_prepare(events, target, given, &options));
	SCOPED(source) struct sonde_source *source = queue_source_create();
	TRY(check_memory(source));
	struct live_options live = {
		.events = &events->list,
		.target = &events->target,
		.no_inherit = !options.inherit,
		.threadless = !options.buffered,
		.notices = &source->notices,
	};
	TRY(choose_sampling(&options, &events->list, &live));
	TRY(aux_find_events(&events->list));
	if (aux_event_of(&events->list))
		swap(live.aux.snapshots, live.sampling.overwrite);
	TRY(aux_setup(&live));
	if (options.buffered)
		TRY(pump_create(source, &live));
	else
		TRY(live_create(&live, &source->live) ?:
							live_begin(source->live, &source->consumer));
	source->events = events;
	events->capture = source->live->sampler.capture;
	source->source = &source->live->source;
	TRY(add_descriptors(source, events->capture));
	source->live_descriptors = source->descriptors.count;
	TRY(add_descriptors(source, source->live->sampler.tracker));
	if (source->pump)
		TRY(vec_push(&source->descriptors, pump_fd(source->pump)));
	*ret = TAKE(source);
	return NULL;
}

struct sonde_error *sonde_source_map(struct sonde_events *events, const struct sonde_target *target,
				     const struct sonde_open_options *options,
				     struct sonde_source **ret)
{
	return exported(map_rings(events, target, options, ret));
}

size_t sonde_source_descriptors(const struct sonde_source *source, const int **fds)
{
	*fds = source->descriptors.items;
	return source->descriptors.count;
}

static struct error *wait_for_input(const struct sonde_source *source, int timeout_ms)
{
	if (source->next < source->reading.entries.count || !source->descriptors.count)
		return NULL;
	SCOPED(vec) VEC(struct pollfd) waits = {};
	vec_for_each(fd, &source->descriptors)
		TRY(vec_push(&waits, (struct pollfd){ *fd, POLLIN }));
	if (poll(waits.items, waits.count, timeout_ms) < 0 && errno != EINTR)
		return error_os(errno, "cannot wait for records");
	return NULL;
}

struct sonde_error *sonde_source_poll(struct sonde_source *source, int timeout_ms)
{
	return exported(wait_for_input(source, timeout_ms));
}

// The descriptors stay open, since the rings and the final counts hang on them.
size_t sonde_source_prune(struct sonde_source *source)
{
	size_t kept = 0, live = 0;
	for (size_t at = 0; at < source->descriptors.count; at++) {
		struct pollfd state = { source->descriptors.items[at] };
		if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP)
			continue;
		live += at < source->live_descriptors;
		source->descriptors.items[kept++] = state.fd;
	}
	source->descriptors.count = live ? kept : 0;
	source->live_descriptors = live;
	return source->descriptors.count;
}

int sonde_record_aux(const struct perf_event_header *record, struct sonde_aux *aux)
{
	const struct aux_piece *piece = aux_piece_decode((const struct record *)record);

	if (piece)
		*aux = (struct sonde_aux){ piece->bytes, piece->size,
					   piece->chunk.offset + piece->at, piece->chunk.cpu,
					   piece->chunk.tid };
	return piece != NULL;
}
