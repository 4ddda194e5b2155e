// What a BPF program needs to know of the carrier: see carrier.h.
#pragma once

// The first four bytes of its raw data. No address, count or tracepoint's header has them there.
#define CARRIED_MARK 0xfea50000
