# A script for `sonde script -s` and `perf script -s`. As it stands, it prints every sample.
#
# A tracepoint goes to the function with its name, or else to trace_unhandled. Any other sample
# goes to process_event. Delete what you do not need, also the last parameter of a handler: its
# dict takes time to make.
import os
import sys

sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")

from Core import *
from perf_trace_context import *


def trace_begin():
    print("in trace_begin")


def trace_end():
    print("in trace_end")


# HANDLERS
def trace_unhandled(event_name, context, event_fields_dict, perf_sample_dict):
    print(as_text(event_fields_dict, " "))
    print("Sample: {" + as_text(perf_sample_dict["sample"], ", ") + "}")


def process_event(param_dict):
    print(param_dict["ev_name"], param_dict["comm"], param_dict.get("symbol", "[unknown]"))
    print_sample(param_dict["callchain"], param_dict)


def print_event(event_name, cpu, secs, nsecs, pid, comm, callchain, sample_dict, *fields):
    print(f"{event_name:20} {cpu:5} {secs:05}.{nsecs:09} {pid:8} {comm:20} ", end="")
    print(", ".join(f"{name}={value}" for name, value in fields))
    print_sample(callchain, sample_dict)


def print_sample(callchain, sample_dict):
    print("Sample: {" + as_text(sample_dict["sample"], ", ") + "}")
    for frame in callchain:
        where = ""
        if "sym" in frame:
            where = f" {frame['sym']['name']}+{frame['sym_off']:#x} ({frame.get('dso', '')})"
        print(f"\t[{frame['ip']:x}]{where}")
    print()


def as_text(values, joint):
    return joint.join(f"{name}={value}" for name, value in sorted(values.items()))
