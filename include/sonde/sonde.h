/*
 * libsonde: count and sample Linux performance events, and read perf.data recordings.
 *
 * A function that can fail returns an error, which the caller destroys; NULL is success. The
 * library never prints, exits or installs a signal handler. Use an object from one thread at a
 * time.
 *
 * The library allocates the structures that it hands out, and later versions may append members to
 * them. Option structures start with their size; zero in any other member asks for the default.
 */
#ifndef SONDE_SONDE_H
#define SONDE_SONDE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SONDE_API __attribute__((visibility("default")))

struct perf_event_attr;
struct perf_event_header;

/** Such as "0.1.0". */
SONDE_API const char *sonde_version(void);

/* Errors */

struct sonde_error;

SONDE_API const char *sonde_error_message(const struct sonde_error *error);
/** What to do about it, or NULL. */
SONDE_API const char *sonde_error_hint(const struct sonde_error *error);
/** 0 unless a system call failed. */
SONDE_API int sonde_error_errno(const struct sonde_error *error);
/** Like every destroy function here, it accepts NULL. */
SONDE_API void sonde_error_destroy(struct sonde_error *error);

/*
 * Targets: a set of threads and a set of CPUs. With threads alone, those are observed on any CPU;
 * with CPUs alone, everything on those; with both, those threads while on those CPUs.
 */

struct sonde_target;

SONDE_API struct sonde_error *sonde_target_create(struct sonde_target **ret);
SONDE_API void sonde_target_destroy(struct sonde_target *target);
/** @list is such as "0,2-4", or NULL for every CPU that is online. */
SONDE_API struct sonde_error *sonde_target_add_cpus(struct sonde_target *target, const char *list);
/** A @tid of 0 is the calling thread. */
SONDE_API struct sonde_error *sonde_target_add_thread(struct sonde_target *target, int tid);
/** Add the threads that @pid has now. A @pid of 0 is this process. */
SONDE_API struct sonde_error *sonde_target_add_process(struct sonde_target *target, int pid);
/** Both return how many there are. The array is ascending, and lasts until the target changes. */
SONDE_API size_t sonde_target_cpus(const struct sonde_target *target, const int **cpus);
SONDE_API size_t sonde_target_threads(const struct sonde_target *target, const int **tids);

/* Event lists. Add events, then open the list once: to count, or to sample. It starts disabled. */

struct sonde_events;

SONDE_API struct sonde_error *sonde_events_create(struct sonde_events **ret);
SONDE_API void sonde_events_destroy(struct sonde_events *events);
/** @text is as for `sonde stat -e`, and may name several events. */
SONDE_API struct sonde_error *sonde_events_add(struct sonde_events *events, const char *text);
/** Copies attr->size bytes of @attr, or all of it if that is 0. */
SONDE_API struct sonde_error *sonde_events_add_attr(struct sonde_events *events,
						    const struct perf_event_attr *attr,
						    const char *name);
/** The name of the event at @index, or NULL past the last. Opening may append ":u" or add events.
 */
SONDE_API const char *sonde_events_name(const struct sonde_events *events, size_t index);

struct sonde_open_options {
	size_t size;
	uint64_t
		inherit; /* Not 0: also observe the threads and processes that are started later. */
	/* For sampling only. Both 0: 999 Hz, or every hit of a tracepoint. */
	uint64_t frequency, period;
	const char *stacks;   /* As for --call-graph: "auto" gives complete stacks. */
	uint64_t sample_type; /* PERF_SAMPLE_* bits beyond IP, TID, TIME and PERIOD. */
	uint64_t registers;   /* A mask of user registers, as attr.sample_regs_user. */
	size_t ring_size;     /* Bytes; rounded up to a power of two. */
	uint64_t overwrite;   /* Not 0: a full ring drops its oldest records, not new ones. */
	/*
	 * Not 0: threads of the library's empty the rings as they fill, and keep up to 1 GB of
	 * samples for the reader, without their copied stacks. It does not go with overwrite.
	 */
	uint64_t buffered;
	/*
	 * Bytes of each AUX area, for intel_pt//, arm_spe// and cs_etm//; rounded up likewise. With
	 * such an event, overwrite applies to its trace, and times are on the kernel's own clock.
	 */
	uint64_t aux_size;
};

/** Open for counting. A NULL @target is the calling thread. @options may be NULL. */
SONDE_API struct sonde_error *sonde_events_open(struct sonde_events *events,
						const struct sonde_target *target,
						const struct sonde_open_options *options);
SONDE_API struct sonde_error *sonde_events_enable(struct sonde_events *events);
SONDE_API struct sonde_error *sonde_events_disable(struct sonde_events *events);

struct sonde_count {
	/* The estimate for all the time enabled. It equals .raw unless the PMU was shared. */
	uint64_t value;
	uint64_t raw;
	uint64_t enabled_ns, running_ns; /* Enabled but never running: nothing was counted. */
};

#define SONDE_ALL (-1)

/** The sum over the target, or over one of its threads or CPUs; else pass SONDE_ALL. */
SONDE_API struct sonde_error *sonde_events_read(const struct sonde_events *events, size_t index,
						int tid, int cpu, struct sonde_count *count);

/* Sources of records: a recording, or the rings of an event list. */

struct sonde_source;

/** @path is a perf.data file or directory, or "-" for standard input. */
SONDE_API struct sonde_error *sonde_source_open(const char *path, struct sonde_source **ret);
/** Open @events for sampling, and map their rings. Destroy the source before the events. */
SONDE_API struct sonde_error *sonde_source_map(struct sonde_events *events,
					       const struct sonde_target *target,
					       const struct sonde_open_options *options,
					       struct sonde_source **ret);
SONDE_API void sonde_source_destroy(struct sonde_source *source);

/** Wait until there are records, or a task has exited. A negative @timeout_ms has no limit. */
SONDE_API struct sonde_error *sonde_source_poll(struct sonde_source *source, int timeout_ms);
/** For a loop of one's own: how many descriptors to poll for input. Valid until the next prune. */
SONDE_API size_t sonde_source_descriptors(const struct sonde_source *source, const int **fds);
/** Drop the descriptors whose tasks have exited, and return how many live. Records stay readable.
 */
SONDE_API size_t sonde_source_prune(struct sonde_source *source);

struct sonde_sample {
	uint64_t time, period;
	uint64_t ip, address;  /* The latter is of the data, where that was sampled. */
	int32_t pid, tid, cpu; /* -1 where the sample does not say. */
	uint32_t event_index;
	const char *event, *comm; /* These last as long as the source. */
};

/**
 * The next sample in time order, valid until the next read. *@sample is NULL at the end of a
 * recording, and when live rings are empty for now.
 */
SONDE_API struct sonde_error *sonde_source_next(struct sonde_source *source,
						const struct sonde_sample **sample);
/** The same for records of every type. *@sample is NULL unless *@record is a sample. */
SONDE_API struct sonde_error *sonde_source_next_record(struct sonde_source *source,
						       const struct perf_event_header **record,
						       const struct sonde_sample **sample);

/** A part of a hardware trace. Those of one area come in order, and a packet may straddle two. */
struct sonde_aux {
	const void *bytes; /* Valid as long as its record. */
	size_t size;
	uint64_t offset;  /* In all that its area has been given. */
	int32_t cpu, tid; /* Whose area it is; either may be -1. */
};

/** Whether a @record of a live source carries bytes of an AUX area. If so, fills in @aux. */
SONDE_API int sonde_record_aux(const struct perf_event_header *record, struct sonde_aux *aux);

struct sonde_row {
	uint64_t time, period, ip;
	int32_t pid, tid, cpu, event_index;
	const char *event, *comm, *symbol, *dso; /* The last two may be NULL. */
};

/** Read many samples at once, for a table. *@count is below @capacity only if no more are there. */
SONDE_API struct sonde_error *sonde_source_next_rows(struct sonde_source *source,
						     struct sonde_row *rows, size_t capacity,
						     size_t *count);

/** Take the oldest warning, such as of a cut file or a changed binary, or NULL. Valid until the
 * next. */
SONDE_API const char *sonde_source_warning(struct sonde_source *source);
/** How many records the kernel has dropped, as far as the source has been read. */
SONDE_API uint64_t sonde_source_lost(const struct sonde_source *source);

enum sonde_frame_flags {
	SONDE_FRAME_KERNEL = 1,
	SONDE_FRAME_INLINED = 2,
	SONDE_FRAME_TRUNCATED = 4, /* No function: it ends a stack that does not reach its root. */
};

/** Lasts as long as its source. */
struct sonde_frame {
	uint64_t address;
	const char *symbol,
		*dso;	  /* NULL where unknown. They are untrusted, and may not be UTF-8. */
	uint64_t offset;  /* From the start of the symbol. */
	const char *file; /* With .line, only from sonde_source_resolve(), and where known. */
	uint32_t line;
	uint32_t flags;
};

/** What @address was in thread @tid at its latest sample that has been read, or else is now. */
SONDE_API struct sonde_error *sonde_source_resolve(struct sonde_source *source, int tid,
						   uint64_t address,
						   const struct sonde_frame **frame);

enum sonde_field_kind {
	SONDE_FIELD_UNSIGNED,
	SONDE_FIELD_SIGNED,
	SONDE_FIELD_STRING,
	SONDE_FIELD_BYTES
};

struct sonde_field {
	const char *name;
	uint32_t kind;
	uint64_t number;
	const char *bytes; /* Followed by a NUL, which .size does not count. */
	size_t size;
};

/* The arrays are valid as long as the sample. */

/** Leaf first, with inlined functions. A sample without a stack has its one frame. */
SONDE_API struct sonde_error *sonde_sample_stack(const struct sonde_sample *sample,
						 const struct sonde_frame *const **frames,
						 size_t *count);
/** Those of a tracepoint or probe, without the common ones. */
SONDE_API struct sonde_error *sonde_sample_fields(const struct sonde_sample *sample,
						  const struct sonde_field *const **fields,
						  size_t *count);
/** Those at the interrupt if they were sampled, or else the user's. */
SONDE_API struct sonde_error *sonde_sample_registers(const struct sonde_sample *sample,
						     const struct sonde_field *const **registers,
						     size_t *count);

#ifdef __cplusplus
}
#endif

#endif
