"""Checks a timeline against Perfetto's published schema, and prints it as Chrome's trace events."""

import json
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

PHASES = {
    TrackEvent.TYPE_SLICE_BEGIN: "B",
    TrackEvent.TYPE_SLICE_END: "E",
    TrackEvent.TYPE_INSTANT: "i",
    TrackEvent.TYPE_COUNTER: "C",
}


def value(annotation: Any) -> Any:
    kind = annotation.WhichOneof("value")
    return getattr(annotation, kind) if kind else [value(item) for item in annotation.array_values]


def packets(data: bytes) -> Iterator[Any]:
    trace = Trace.FromString(data)
    with_unknown_fields = trace.SerializeToString()
    trace.DiscardUnknownFields()
    assert trace.SerializeToString() == with_unknown_fields, "a field is not in the schema, or has another type there"
    for packet in trace.packet:
        if packet.HasField("compressed_packets"):
            yield from packets(zlib.decompress(packet.compressed_packets))
        else:
            yield packet


def main() -> None:
    # A KeyError below means that something is used before it is declared.
    paths: dict[int, list[str]] = {0: []}
    counters: set[int] = set()
    sequences: dict[int, dict[str, dict[int, Any]]] = {}
    events = []
    for packet in packets(Path(sys.argv[1]).read_bytes()):
        if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
            sequences[packet.trusted_packet_sequence_id] = defaultdict(dict)
        interned = sequences[packet.trusted_packet_sequence_id]
        for field, entries in packet.interned_data.ListFields():
            interned[field.name].update((entry.iid, entry) for entry in entries)
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            path = [*paths[track.parent_uuid], track.name]
            assert paths.setdefault(track.uuid, path) == path, "two tracks share an ID"
            if track.HasField("counter"):
                counters.add(track.uuid)
        if packet.HasField("track_event"):
            event = packet.track_event
            assert packet.HasField("timestamp")
            assert (event.type == TrackEvent.TYPE_COUNTER) == (event.track_uuid in counters)
            args = {interned["debug_annotation_names"][it.name_iid].name: value(it) for it in event.debug_annotations}
            found = {"ph": PHASES[event.type], "track": paths[event.track_uuid], "ns": packet.timestamp, "args": args}
            if event.name_iid:
                found["name"] = interned["event_names"][event.name_iid].name
                found["cat"] = interned["event_categories"][event.category_iids[0]].name
            if event.name:
                found["name"], found["cat"] = event.name, event.categories[0]
            if event.source_location_iid:
                source = interned["source_locations"][event.source_location_iid]
                args["source"] = f"{source.file_name}:{source.line_number}"
            if event.HasField("counter_value"):
                args["waves" if paths[event.track_uuid][-1].endswith("(waves)") else "count"] = event.counter_value
            events.append(found)
    if "--count" in sys.argv:
        outer = Trace.FromString(Path(sys.argv[1]).read_bytes()).packet
        print(json.dumps({"events": len(events), "compressed": any(it.compressed_packets for it in outer)}))
    else:
        print(json.dumps(events))


main()
