"""Enough of protocol buffers to read pprof's profiles and Perfetto's traces."""


def take_varint(stream):
    value = 0
    for position, byte in enumerate(stream):
        value |= (byte & 127) << 7 * position
        if byte < 128:
            return value
    return None


def packed(data):
    stream = iter(data)
    return list(iter(lambda: take_varint(stream), None))


def message(data):
    """{field: [values]} of a protocol buffer that has only integers and byte strings."""
    stream, fields = iter(data), {}
    while key := take_varint(stream):
        if key & 7 == 1:
            value = int.from_bytes(bytes(next(stream) for _ in range(8)), "little")
        else:
            value = take_varint(stream)
        if key & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        fields.setdefault(key >> 3, []).append(value)
    return fields
