"""Loads a trace by the rules of Perfetto's protos, and fails where its importer counts an error."""

from collections import defaultdict
from types import SimpleNamespace

from support.protobuf import message

BEGIN, END, INSTANT = 1, 2, 3
FUNCTIONS, FRAMES, STACKS, BUILD_IDS, PATHS, MAPPINGS, NOTES = 5, 6, 7, 16, 17, 19, 29


def one(fields, number):
    (value,) = fields[number]
    return value


class Trace:
    """It has samples, slices (instants last no time), and flows as pairs of slices."""

    def __init__(self, data):
        self.samples, self.slices, self.processes = [], [], {}
        self._tracks, self._interned, events = {}, defaultdict(dict), []
        first, *packets = map(message, message(data)[1])
        assert one(first, 13) == 1
        self.event = one(message(one(message(one(message(one(first, 59)), 12)), 1)), 10).decode()
        for packet in packets:
            assert (one(packet, 10), one(packet, 13)) == (one(first, 10), 2)
            for kind, items in message(packet.get(12, [b""])[0]).items():
                for item in map(message, items):
                    assert one(item, 1) and one(item, 1) not in self._interned[kind]
                    self._interned[kind][one(item, 1)] = item
            if 60 in packet:
                self._describe(message(one(packet, 60)))
            elif 66 in packet:
                self._sample(one(packet, 8), message(one(packet, 66)))
            else:
                events.append(self._event(one(packet, 8), message(one(packet, 11))))
        self._pair(sorted(events, key=lambda event: event.start))

    def _text(self, kind, number):
        return one(self._interned[kind][number], 2).decode()

    def _describe(self, track):
        if 3 in track:
            process = message(one(track, 3))
            self.processes[one(process, 1)] = one(process, 6).decode()
        elif 4 in track:
            thread = message(one(track, 4))
            assert one(thread, 1) in self.processes
            new = {"tid": one(thread, 2), "comm": one(thread, 5).decode(), "lane": None}
            assert self._tracks.setdefault(one(track, 1), new)["tid"] == new["tid"]
            self._tracks[one(track, 1)] = new
        else:
            lane = {"lane": one(track, 2).decode()}
            self._tracks[one(track, 1)] = self._tracks[one(track, 5)] | lane

    def _sample(self, time, sample):
        stack = []
        for number in reversed(self._interned[STACKS][one(sample, 4)][2]):
            frame = self._interned[FRAMES][number]
            mapping = self._interned[MAPPINGS][one(frame, 3)]
            assert self._text(PATHS, one(mapping, 7))
            assert all(each in self._interned[BUILD_IDS] for each in mapping.get(2, ()))
            stack.append(self._text(FUNCTIONS, one(frame, 2)))
        self.samples.append(SimpleNamespace(time=time, tid=one(sample, 3), stack=stack))

    def _event(self, time, event):
        notes = map(message, event.get(4, ()))
        return SimpleNamespace(
            start=time,
            end=time,
            type=one(event, 9),
            track=one(event, 11),
            name=event.get(23, [b""])[0].decode(),
            notes={one(n, 10).decode(): self._text(NOTES, one(n, 17)) for n in notes},
            starts=event.get(47, ()),
            ends=event.get(48, ()),
            **self._tracks[one(event, 11)],
        )

    def _pair(self, events):
        opened, sources, self.flows = {}, {}, []
        for event in events:
            if event.type == END:
                opened.pop(event.track).end = event.start
                continue
            self.slices.append(event)
            if event.type == BEGIN:
                assert opened.setdefault(event.track, event) is event
            sources.update(dict.fromkeys(event.starts, event))
            self.flows += [(sources.pop(flow), event) for flow in event.ends]
        assert not opened
