"""What a server holds on to as calls and sessions come and go."""

from mcprig.core.resource_evidence import ResourceGrowth, ResourceKind, ResourceSeries, growth_in
from mcprig.core.text import count
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import WARNING, ProtocolRule, Violation, Violations

_NAMES = {
    ResourceKind.MEMORY: "its memory grows",
    ResourceKind.DESCRIPTORS: "its open files and sockets grow",
    ResourceKind.CHILDREN: "its process tree grows",
}
_FIXES = {
    ResourceKind.MEMORY: "Look for a map, list, cache, listener or timer that gains an entry each time. "
    "Remove the entry when the call or the session ends, or limit their number. Two heap snapshots show it.",
    ResourceKind.DESCRIPTORS: "Close each file, socket and client that a call or a session opens, also when "
    "it fails, or share one. `lsof -p PID` shows what is open.",
    ResourceKind.CHILDREN: "End each process that a call or a session starts, and wait for it, or it stays "
    "as a zombie. `ps` shows which are left.",
}

RESOURCES_BOUNDED = ProtocolRule(
    "resources-bounded",
    "Memory, descriptors and child processes do not grow steadily with calls or sessions.",
    WARNING,
    "Release what a call or a session holds when it ends.",
    exceptions="Only a server on this machine is watched. Growth that slows down, that a collector takes "
    "back, or that is within its runtime's warm-up, is no finding.",
)


@RESOURCES_BOUNDED.on(ResourceSeries)
def _steady_growth(series: ResourceSeries, context: RuleContext) -> Violations:
    growing = {resource: growth for resource, growth in growth_in(series).items() if growth.grows}
    if ResourceKind.CHILDREN in growing:  # each child brings memory and descriptors of its own
        growing = {ResourceKind.CHILDREN: growing[ResourceKind.CHILDREN]}
    for resource, growth in growing.items():
        message = (
            f"{_NAMES[resource]} by {_rate(resource, growth, series)}: {_extent(resource, growth, series)}"
        )
        yield Violation(message, subject=series.tool, cause=resource, fix=_FIXES[resource])


def _rate(resource: ResourceKind, growth: ResourceGrowth, series: ResourceSeries) -> str:
    call = "call that fails" if series.of_failures else "call"
    rates = {call: growth.per_call, "session that has ended": growth.per_session}
    return ", or ".join(
        f"about {resource.amount(rate)} for each {unit}" for unit, rate in rates.items() if rate
    )


def _extent(resource: ResourceKind, growth: ResourceGrowth, series: ResourceSeries) -> str:
    first, last = series.samples[0], series.samples[-1]
    work = {"call": last.calls - first.calls, "session": last.sessions - first.sessions}
    done = " and ".join(count(number, unit) for unit, number in work.items() if number)
    shown = resource.amount if resource is ResourceKind.MEMORY else "{:,}".format
    return f"from {shown(growth.first)} to {shown(growth.peak)} in {done}"
