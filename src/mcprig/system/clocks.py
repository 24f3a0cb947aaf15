"""What the system's clocks can tell.

On Windows before Python 3.13, `monotonic` and so an event loop's time move in ticks of 15.6 ms.
Whatever is shown as a duration or a latency must come from `perf_counter`.
"""

import sys

# A timer may be this much later than on other systems: it is set by one tick, and woken by another.
TIMER_SLACK = 0.032 if sys.platform == "win32" else 0.0
