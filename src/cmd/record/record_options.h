// What the command line of `record` can say.
#pragma once

#include "analysis/heap/heap.h"
#include "analysis/slow/inside.h"
#include "cmd/cli/target.h"
#include "event/memory_events.h"
#include "record/recorder.h"

enum synthesis { SYNTH_ALL, SYNTH_MMAP, SYNTH_TASK, SYNTH_NONE };

struct record_args {
	struct invocation *call;
	struct instrument *instrument; // Of the command that records, if that is another.
	struct recorder_options recorder;
	struct event_list events;
	struct target target;
	struct timetable timetable;
	struct inside inside;
	struct heap_recording heap;
	const char *function; // Of --inside, as typed.
	const char *control;

	int realtime_priority;
	enum synthesis synthesis;
	struct memory_choice memory; // Only for mem and c2c.
	bool wall, has_heap, dry_run;
	bool stacks_given, inherit_given, embed_given, command_lines_given, held_given;
};

extern const struct option record_options[];
