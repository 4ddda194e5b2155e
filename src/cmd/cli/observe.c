#include "cmd/cli/observe.h"

#include "capture/target/resolve.h"
#include "cmd/cli/signals.h"
#include "cmd/cli/target.h"
#include "runtime/runtimes.h"

#define FIELD(member) offsetof(struct live_options, member)
const struct option runtime_options[] = {
	{ "runtimes", 0, &option_choice, FIELD(runtimes), "WHETHER",
	  "Show the frames of Python and other managed languages in complete stacks (default: on)",
	  CHOICES("off", "on"), .given = GIVEN(FIELD(has_chosen_runtimes)), .is_new = true },
	{},
};

static struct error *open_and_run(const struct live_options *options, int stop_fd,
				  struct error *(*run)(void *context, struct live *live),
				  void *context)
{
	struct resolver_options resolving = { options->binaries.cache_directory, options->notices };
	SCOPED(resolver) struct resolver *resolver = NULL; // Its probes outlast the descriptors.
	SCOPED(live) struct live *live = NULL;

	TRY(resolver_create(options->events, options->target, &resolving, &resolver));
	TRY(live_create(options, &live));
	TRY(vec_push(&live->watches, (struct live_watch){ stop_fd }));
	return run(context, live);
}

struct error *observe(struct invocation *call, struct live_options *options,
		      const struct workload_options *workload,
		      struct error *(*run)(void *context, struct live *live), void *context)
{
	SCOPED(fd) int stop_fd = -1;

	if (!options->has_chosen_runtimes)
		options->runtimes = call->persona->unwinds ? RUNTIMES_ON : RUNTIMES_OFF;
	options->may_walk_in_kernel = true;
	options->notices = &call->terminal.notices;
	options->binaries.cache_directory = call->buildid_dir;
	if (call->persona->keeps_perfs_names)
		options->binaries.naming = NAMES_AS_PERF;
	struct workload_options launch = workload ? *workload : (struct workload_options){};
	if (call->argc && options->runtimes == RUNTIMES_ON &&
	    options->sampling.stacks.mode == STACKS_AUTO)
		launch.first_arguments = runtime_launch_options(call->argv[0]);
	TRY(stop_signals_open(&stop_fd));
	TRY(target_prepare(call, options->target, &launch));
	struct error *err = open_and_run(options, stop_fd, run, context);
	target_conclude(call, options->target, stop_signal_pending());
	return err;
}
