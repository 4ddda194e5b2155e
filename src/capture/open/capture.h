// An event list opened on a target, for counting and for sampling alike.
//
// The caller fills in each event's attr as it wants it (read_format, sample_type, period...).
// Capture adds what follows from the target: disabled, enable_on_exec, inherit, the group and the
// cgroup. It also applies filters, raises the descriptor limit, splits a weak group that does not
// fit, leaves out the kernel where the user may not see it, and explains a failure.
#pragma once

#include "base/notice.h"
#include "capture/target/target.h"
#include "event/event.h"

/** One descriptor. */
struct counter {
	int fd;
	int cpu;	     // -1: on any CPU.
	struct task_id task; // -1 and -1: any task.
	uint64_t id;	     // The kernel's, as in records.
};

struct open_event {
	struct event *event;
	struct perf_event_attr attr; // As the kernel took it.
	size_t leader;		     // An index into the capture's events; its own if it leads.
	bool user_only;		     // The kernel was left out, for want of permission.
	bool is_on;	       // It was last enabled from here, or left for the exec to enable.
	struct error *failure; // Why it has no counters, under .keep_going.
	VEC(struct counter) counters; // By task, then CPU. None for duration_time and its like.
};

struct DESIGNATED capture_options {
	bool per_cpu;	     // A task gets a counter on each CPU, as inherited sampling needs.
	bool no_inherit;     // Leave out children, unless an event's own term says otherwise.
	bool start_disabled; // Not even the workload's exec enables the events.
	bool defers_filters; // The caller will call capture_set_filters().
	/** An event that this machine lacks is no error: it gets .failure, and no counters. */
	bool keep_going;
	struct notices *notices; // At NOTICE_DEBUG, each attr is shown before it is opened.
};

struct capture {
	VEC(struct open_event) events; // One for each of the list's, in its order.
	struct task_vec tasks;	       // Empty if CPU-wide.
	struct int_vec cpus;	       // Empty if tasks are followed on any CPU.
	struct anchors *anchors;       // See anchor.h. May be NULL.
	bool start_disabled;
};

/**
 * Borrows @events, and updates those that fall back (name, exclude bits, group). The events are
 * disabled until capture_start(). A breakpoint on a symbol is removed when its task execs.
 */
MUST_CHECK struct error *capture_open(struct event_list *events, const struct target *target,
				      const struct capture_options *options, struct capture **ret);
/** Accepts NULL. */
void capture_destroy(struct capture *capture);
DEFINE_SCOPED(capture);

/** Hand each event's filter to the kernel, which takes only one. */
MUST_CHECK struct error *capture_set_filters(struct capture *capture);
/** Enable the events, unless the exec will or .start_disabled was set. Then release a workload. */
void capture_start(struct capture *capture);
/** Enable or disable the events called @name, or all if it is NULL. False if there are none. */
bool capture_enable(struct capture *capture, const char *name, bool on);

/**
 * Replace the CPU-wide counter of @event on @cpu, which has been offline, by a new and disabled
 * one that writes to the same ring. It keeps its descriptor and its .id, but the kernel knows it as
 * *@new_id. Leaders go first. *@counter is NULL if there is none.
 */
MUST_CHECK struct error *capture_reopen(struct capture *capture, const struct open_event *event,
					int cpu, const struct counter **counter, uint64_t *new_id);
void counter_enable(const struct counter *counter, bool on);

/** Members that the read_format lacks are 0. */
struct counter_value {
	uint64_t value, time_enabled, time_running, lost;
};

/** The counter's own value; PERF_FORMAT_GROUP needs PERF_FORMAT_ID. False if there is none. */
bool counter_read(const struct open_event *event, const struct counter *counter,
		  struct counter_value *value);

/** Open @attr on this thread (or CPU-wide on @cpu, unless -1) and close it. 0, or an errno. */
int capture_try(const struct perf_event_attr *attr, int cpu);
/** The same on this thread, in a group that @leader leads. */
int capture_try_behind(const struct perf_event_attr *leader, const struct perf_event_attr *attr);
/** Let this process have as many descriptors as it may, and at least @wanted if it is root. */
void raise_descriptor_limit(size_t wanted);
