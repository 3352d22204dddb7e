"""One JSON object a line, on standard error. Series are named by UID; nothing here names a patient."""

import logging
import sys

import structlog

from emphysema_node.faults import fault_of

log: structlog.stdlib.BoundLogger = structlog.get_logger()


def start_logging() -> None:
    def without_messages(_: object, __: str, entry: structlog.typing.EventDict) -> structlog.typing.EventDict:
        if isinstance(raised := entry.pop("exc_info", None), tuple) and raised[1]:
            entry["fault"] = fault_of(raised[1])
        return entry

    stamps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure([*stamps, render], logger_factory=structlog.WriteLoggerFactory(sys.stderr))
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=[*stamps, without_messages])
    )
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("dbos").handlers = [handler]
    # We log what matters of an association ourselves; pynetdicom would add lines for every port probe.
    logging.getLogger("pynetdicom").propagate = False
