#include "cmd/event_options.h"

static struct error *add_events(const struct option_use *use)
{
	return event_list_parse(use->field, use->value);
}

static struct error *add_filter(const struct option_use *use)
{
	return event_list_filter_last(use->field, use->value);
}

static struct error *add_cgroups(const struct option_use *use)
{
	return event_list_set_cgroups(use->field, use->value);
}

const struct option_type option_events = { VALUE_REQUIRED, add_events };
const struct option_type option_event_filter = { VALUE_REQUIRED, add_filter };
const struct option_type option_cgroups = { VALUE_REQUIRED, add_cgroups };

const struct option event_options[] = {
	{ "event", 'e', &option_events, 0, "EVENTS", "Which events; 'sonde list' shows them",
	  .differs = "Also takes breakpoints on symbols, and probes that last for the run" },
	{ "filter", 0, &option_event_filter, 0, "EXPRESSION",
	  "Keep only the hits that match, of the tracepoints of the -e before" },
	{ "cgroup", 'G', &option_cgroups, 0, "NAMES",
	  "Restrict the events before to a cgroup each, or all to one" },
	{},
};
