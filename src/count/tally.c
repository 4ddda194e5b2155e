#include "count/tally.h"

void tallies_end_interval(struct tallies *tallies)
{
	tallies->at_last_interval = tallies->elapsed;
	vec_for_each(tally, tallies)
		vec_for_each(site, tally)
			site->at_last_interval = site->now;
}

void tallies_deinit(struct tallies *tallies)
{
	vec_for_each(tally, tallies)
		vec_deinit(tally);
	free(tallies->items);
	*tallies = (struct tallies){};
}
