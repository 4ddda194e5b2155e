#include "capture/open/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/parse.h"
#include "capture/open/anchor.h"
#include "capture/open/diagnose.h"
#include "capture/open/novelties.h"
#include "capture/snapshot/snapshot.h"
#include "perfdata/attr.h"
#include "perfdata/sample.h"
#include "system/perf_event.h"

enum { SPARE_DESCRIPTORS = 256 };

static const struct task_id any_task = { -1, -1 };

struct opener {
	struct capture *capture;
	struct event_list *list;
	const struct target *target;
	const struct capture_options *options;
	size_t breakpoints; // Opened so far.
};

static int open_trial(const struct perf_event_attr *attr, int cpu, int group_fd)
{
	struct perf_event_attr trial = *attr;

	trial.size = sizeof(trial);
	trial.disabled = 1;
	return perf_event_open(&trial, cpu < 0 ? 0 : -1, cpu, group_fd, 0);
}

int capture_try(const struct perf_event_attr *attr, int cpu)
{
	SCOPED(fd) int fd = open_trial(attr, cpu, -1);
	return fd < 0 ? errno : 0;
}

int capture_try_behind(const struct perf_event_attr *leader, const struct perf_event_attr *attr)
{
	SCOPED(fd) int group_fd = open_trial(leader, -1, -1);
	SCOPED(fd) int fd = group_fd < 0 ? -1 : open_trial(attr, -1, group_fd);
	return fd < 0 ? errno : 0;
}

void raise_descriptor_limit(size_t wanted)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	if (wanted > limit.rlim_max &&
	    !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ wanted, wanted }))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

// The limit is left alone where it suffices, because later workloads inherit it.
static void make_room_for(size_t counters)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit) && counters + SPARE_DESCRIPTORS > limit.rlim_cur)
		raise_descriptor_limit(counters + SPARE_DESCRIPTORS);
}

// A BPF program writes to the output of the CPU that it runs on, whichever task that is for.
static bool is_bpf_output(const struct event *event)
{
	return event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
}

static bool follows_tasks(const struct opener *opener, const struct event *event)
{
	return opener->capture->tasks.count && !event->uncore && !is_bpf_output(event);
}

static struct perf_event_attr attr_on_target(const struct opener *opener, const struct event *event,
					     bool leads)
{
	const struct target *target = opener->target;
	struct perf_event_attr attr = event->attr;
	bool exec_is_to_come = target_is_workload(target) && follows_tasks(opener, event) &&
			       !workload_is_held_at_exec(target->workload);

	attr.size = sizeof(attr);
	attr.disabled = leads && !is_bpf_output(event);
	attr.enable_on_exec = leads && exec_is_to_come && !opener->options->start_disabled;
	attr.inherit = event->terms.inherit ? event->terms.inherit == TERM_ON :
					      !opener->options->no_inherit;
	// Before Linux 6.12, the kernel cannot put inherited counts in a sample.
	if (attr.sample_type & PERF_SAMPLE_READ || is_bpf_output(event))
		attr.inherit = 0;
	// The next program has something else at that address.
	attr.remove_on_exec = event->symbol && follows_tasks(opener, event) && !exec_is_to_come;
	if (event->most_precise)
		attr.precise_ip = 3;
	return attr;
}

// Drops one thing that only refines the result, and that some PMUs refuse.
static bool drop_refinement(struct perf_event_attr *attr)
{
	if (attr->exclude_guest && !attr->exclude_host)
		attr->exclude_guest = 0;
	else if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
	else
		return false;
	return true;
}

static bool drop_kernel(const struct event *event, struct perf_event_attr *attr)
{
	if (!attr->exclude_kernel && !attr->exclude_user && !event->levels_chosen)
		attr->exclude_kernel = attr->exclude_hv = 1;
	else if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel)
		attr->exclude_callchain_kernel = 1;
	else
		return false;
	return true;
}

// Changes @attr to the next best thing after a refusal. False if there is none.
static bool fall_back(const struct event *event, int errnum, struct perf_event_attr *attr,
		      struct notices *notices)
{
	if (errnum == EINVAL && drop_novelties(attr, notices))
		return true;
	if (errnum == EACCES || errnum == EPERM)
		return drop_kernel(event, attr);
	if (errnum == ESRCH || errnum == EMFILE)
		return false;
	if (event->most_precise && attr->precise_ip) {
		attr->precise_ip--;
		return true;
	}
	return (errnum == EINVAL || errnum == EOPNOTSUPP) && drop_refinement(attr);
}

static void show_attr(struct notices *notices, const struct perf_event_attr *attr)
{
	SCOPED(text) struct text block = {};

	if (!notices_want(notices, NOTICE_DEBUG))
		return;
	attr_print_block(&block, attr);
	const char *lines = text_string(&block);
	notice_at(notices, NOTICE_DEBUG, "%.*s", (int)strlen(lines) - 1, lines);
}

/** Where one counter goes. */
struct counter_site {
	struct task_id task;
	int cpu, group_fd, cgroup_fd;
};
DEFINE_VEC(place_vec, struct counter_site);

static int open_at(const struct perf_event_attr *attr, const struct counter_site *place)
{
	bool by_cgroup = place->cgroup_fd >= 0;
	return perf_event_open(attr, by_cgroup ? place->cgroup_fd : place->task.tid, place->cpu,
			       place->group_fd, by_cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

// An event's first counter settles its attr, which changes only if the result opens.
static int open_first(const struct opener *opener, struct open_event *open,
		      const struct counter_site *place)
{
	struct perf_event_attr attr = open->attr;
	int refusal = 0;

	do {
		show_attr(opener->options->notices, &attr);
		int fd = open_at(&attr, place);
		if (fd >= 0) {
			open->user_only = attr.exclude_kernel != open->attr.exclude_kernel;
			open->attr = attr;
			return fd;
		}
		// A PMU that cannot leave out the kernel is still out of reach for want of
		// permission.
		if (errno != EINVAL || refusal != EACCES || place->group_fd >= 0)
			refusal = errno;
	} while (fall_back(open->event, errno, &attr, opener->options->notices));
	errno = refusal;
	return -1;
}

static struct error *add_counter(struct open_event *open, const struct counter_site *place, int fd)
{
	const struct event *event = open->event;
	struct error *err = vec_push(&open->counters,
				     (struct counter){ fd, place->cpu, place->task });

	if (err) {
		close(fd);
		return err;
	}
	if (ioctl(fd, PERF_EVENT_IOC_ID, &vec_last(&open->counters)->id))
		return error_os(errno, "cannot identify the event %s", event->name);
	return NULL;
}

static struct error *explain(const struct opener *opener, const struct open_event *open,
			     const struct counter_site *place, int errnum)
{
	return diagnose_open(&(struct open_failure){
		.errnum = errnum,
		.name = open->event->name,
		.attr = &open->attr,
		.tid = place->task.tid,
		.cpu = place->cpu,
		.in_group = place->group_fd >= 0,
		.cgroup = place->cgroup_fd < 0 ? NULL : open->event->cgroup,
		.breakpoints = opener->breakpoints,
	});
}

static struct error *open_counters(const struct opener *opener, struct open_event *open,
				   const struct place_vec *places)
{
	int errnum = 0;

	vec_for_each(place, places) {
		int fd = open->counters.count ? open_at(&open->attr, place) :
						open_first(opener, open, place);
		if (fd >= 0) {
			TRY(add_counter(open, place, fd));
			continue;
		}
		// A thread may end at any time, and a user may not observe all of their own.
		errnum = errno;
		if (errnum != ESRCH && !(errnum == EACCES && opener->target->by_user))
			return explain(opener, open, place, errnum);
		notice_verbose(opener->options->notices, "leaving out thread %d: %s",
			       place->task.tid, strerror(errnum));
	}
	return errnum && !open->counters.count ? explain(opener, open, places->items, errnum) :
						 NULL;
}

static struct error *list_event_cpus(const struct opener *opener, const struct event *event,
				     struct int_vec *cpus)
{
	SCOPED(vec) struct int_vec own = {};
	const struct int_vec *wanted = &opener->capture->cpus;

	if (!wanted->count && follows_tasks(opener, event))
		return vec_push(cpus, -1);
	if (event->cpus)
		TRY(parse_ranges(event->cpus, CPU_NUMBER_LIMIT, &own));
	else
		TRY(list_online_cpus(&own));
	vec_for_each(cpu, &own)
		if (!wanted->count || cpus_include(wanted, *cpu))
			TRY(vec_push(cpus, *cpu));
	return NULL;
}

static struct error *list_leader_places(const struct opener *opener, const struct event *event,
					int cgroup_fd, struct place_vec *places)
{
	SCOPED(vec) struct int_vec cpus = {};
	const struct task_vec *tasks = &opener->capture->tasks;
	bool by_task = follows_tasks(opener, event);

	TRY(list_event_cpus(opener, event, &cpus));
	for (size_t i = 0; i < (by_task ? tasks->count : 1); i++)
		vec_for_each(cpu, &cpus)
			TRY(vec_push(places,
				     (struct counter_site){ by_task ? tasks->items[i] : any_task,
							    *cpu, -1, cgroup_fd }));
	return NULL;
}

static struct error *open_cgroup(const struct event *event, int *fd)
{
	char root[PATH_MAX], path[2 * PATH_MAX];

	if (!event->cgroup || !*event->cgroup)
		return NULL;
	TRY(cgroup_root(root, sizeof(root)));
	snprintf(path, sizeof(path), "%s/%s", root, event->cgroup);
	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return error_hint(error_os(errno, "cannot open the cgroup %s", path),
				  "name it as /proc/PID/cgroup does");
	return NULL;
}

static struct error *open_event(struct opener *opener, size_t at, size_t leader)
{
	struct open_event *events = opener->capture->events.items, *open = &events[at];
	SCOPED(vec) struct place_vec places = {};
	SCOPED(fd) int cgroup_fd = -1;

	open->leader = leader;
	open->attr = attr_on_target(opener, open->event, leader == at);
	if (open->event->cgroup && !target_is_cpu_wide(opener->target))
		return error_hint(error_new(ERROR_USAGE, "a cgroup can be observed only CPU-wide"),
				  "add -a or -C");
	TRY(open_cgroup(open->event, &cgroup_fd));
	if (leader == at)
		TRY(list_leader_places(opener, open->event, cgroup_fd, &places));
	else
		vec_for_each(counter, &events[leader].counters)
			TRY(vec_push(&places, (struct counter_site){ counter->task, counter->cpu,
								     counter->fd, cgroup_fd }));
	TRY(open_counters(opener, open, &places));
	opener->breakpoints += open->attr.type == PERF_TYPE_BREAKPOINT;
	return open->user_only ? event_restrict_to_user(opener->list, open->event) : NULL;
}

static void close_event(struct open_event *open)
{
	vec_for_each(counter, &open->counters)
		close(counter->fd);
	vec_deinit(&open->counters);
	error_destroy(TAKE(open->failure));
}

static void dissolve_group(struct opener *opener, size_t first, size_t size)
{
	struct open_event *events = opener->capture->events.items;

	notice_verbose(opener->options->notices,
		       "the weak group of %s does not fit: opening its events singly",
		       events[first].event->name);
	for (struct open_event *open = events + first; open < events + first + size; open++) {
		opener->breakpoints -= open->counters.count &&
				       open->attr.type == PERF_TYPE_BREAKPOINT;
		close_event(open);
		open->event->group = 0;
		open->event->group_name = NULL;
	}
}

// Opens the group that starts at *@next, and moves on unless it must be tried again in pieces.
static struct error *open_group(struct opener *opener, size_t *next)
{
	struct open_event *events = opener->capture->events.items;
	size_t first = *next, size = event_group_size(opener->list, first), leader = SIZE_MAX;

	for (size_t at = first; at < first + size; at++) {
		if (events[at].event->tool)
			continue;
		SCOPED(error) struct error *err = open_event(opener, at, min(leader, at));
		if (!err) {
			leader = min(leader, at);
		} else if (leader < at && events[at].event->weak_group && err->errnum != ENOENT) {
			dissolve_group(opener, first, size);
			return NULL;
		} else if (opener->options->keep_going && err->code == ERROR_UNSUPPORTED) {
			close_event(&events[at]);
			events[at].failure = TAKE(err);
		} else {
			return TAKE(err);
		}
	}
	*next += size;
	return NULL;
}

static struct error *set_filter(const struct event *event, const struct counter *counter)
{
	if (!event->filter || !ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, event->filter))
		return NULL;
	return error_hint(error_os(errno, "the kernel refuses the filter \"%s\" on %s",
				   event->filter, event->name),
			  "compare the tracepoint's own fields with == != < > & or ~, and join "
			  "comparisons with && or ||");
}

struct error *capture_set_filters(struct capture *capture)
{
	vec_for_each(open, &capture->events)
		vec_for_each(counter, &open->counters)
			TRY(set_filter(open->event, counter));
	return NULL;
}

struct error *capture_open(struct event_list *events, const struct target *target,
			   const struct capture_options *options, struct capture **ret)
{
	SCOPED(capture) struct capture *capture = calloc(1, sizeof(*capture));
	TRY(check_memory(capture));
	capture->start_disabled = options->start_disabled;
	TRY(target_list_tasks(target, &capture->tasks));
	if (options->per_cpu || target->cpus.count || target_is_cpu_wide(target))
		TRY(target_list_cpus(target, &capture->cpus));
	for (size_t at = 0; at < events->count; at++)
		TRY(vec_push(&capture->events, (struct open_event){ .event = &events->items[at],
								    .attr = events->items[at].attr,
								    .leader = at }));
	make_room_for(events->count * (capture->tasks.count ?: 1) * (capture->cpus.count ?: 1) +
		      capture->tasks.count);

	TRY(anchors_create(events, &capture->tasks, options->notices, &capture->anchors));

	struct opener opener = { capture, events, target, options };
	for (size_t next = 0; next < events->count;)
		TRY(open_group(&opener, &next));
	if (!options->defers_filters)
		TRY(capture_set_filters(capture));
	*ret = TAKE(capture);
	return NULL;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	vec_for_each(open, &capture->events)
		close_event(open);
	anchors_destroy(capture->anchors);
	vec_deinit(&capture->events);
	vec_deinit(&capture->tasks);
	vec_deinit(&capture->cpus);
	free(capture);
}

static const struct counter *cpu_wide_counter(const struct open_event *open, int cpu)
{
	vec_for_each(counter, &open->counters)
		if (counter->cpu == cpu && counter->task.tid < 0)
			return counter;
	return NULL;
}

struct error *capture_reopen(struct capture *capture, const struct open_event *open, int cpu,
			     const struct counter **counter, uint64_t *new_id)
{
	const struct open_event *leader = &capture->events.items[open->leader];
	const struct counter *old = *counter = cpu_wide_counter(open, cpu);
	SCOPED(fd) int cgroup_fd = -1;

	if (!old)
		return NULL;
	TRY(open_cgroup(open->event, &cgroup_fd));
	int group_fd = leader == open ? -1 : cpu_wide_counter(leader, cpu)->fd;
	SCOPED(fd)
	int fd = open_at(&open->attr, &(struct counter_site){ any_task, cpu, group_fd, cgroup_fd });
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, new_id) ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, old->fd) || dup3(fd, old->fd, O_CLOEXEC) < 0)
		return error_os(errno, "cannot observe %s on CPU %d again", open->event->name, cpu);
	return set_filter(open->event, old);
}

void counter_enable(const struct counter *counter, bool on)
{
	ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void enable_event(struct open_event *open, bool on)
{
	open->is_on = on;
	vec_for_each(counter, &open->counters)
		counter_enable(counter, on);
}

void capture_start(struct capture *capture)
{
	if (capture->start_disabled)
		return;
	vec_for_each(open, &capture->events) {
		if (open->attr.disabled && !open->attr.enable_on_exec)
			enable_event(open, true);
		open->is_on |= open->attr.enable_on_exec;
	}
}

bool capture_enable(struct capture *capture, const char *name, bool on)
{
	bool found = false;

	for (size_t at = 0; at < capture->events.count; at++) {
		struct open_event *open = &capture->events.items[at];
		// A leader takes its group along, so that all of them cover the same time.
		if (name ? strcmp(name, open->event->name) != 0 : open->leader != at)
			continue;
		enable_event(open, on);
		found = true;
	}
	return found;
}

bool counter_read(const struct open_event *event, const struct counter *counter,
		  struct counter_value *value)
{
	uint64_t words[2048]; // The kernel keeps what a group reads to 16 KB.
	uint64_t format = event->attr.read_format;
	ssize_t size = read(counter->fd, words, sizeof(words));
	struct cursor cursor = cursor_over(words, max(size, 0), false);
	struct sample_read counters = {};

	*value = (struct counter_value){};
	sample_read_decode(&cursor, format, &counters);
	for (unsigned i = 0; !cursor.failed && i < counters.count; i++) {
		struct sample_counter own = sample_read_counter(&counters, format, i);
		if (format & PERF_FORMAT_ID && own.id != counter->id)
			continue;
		*value = (struct counter_value){ own.value, counters.time_enabled,
						 counters.time_running, own.lost };
		return true;
	}
	return false;
}
