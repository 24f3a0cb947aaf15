"""A script that runs bubblewrap, and blocks the use of pipes and sockets on its read-only mounts.

A read-only mount does not stop the use of either. So a seccomp filter holds each call that opens a file or
names a socket, until this process has looked at what the path leads to.

Every sandbox waits for this script to start, so it imports little, and nothing of mcprig's.
"""

import ctypes
import errno
import os
import signal
import stat
import struct
import sys
import threading
from collections.abc import Callable

assert sys.platform == "linux"

_GENERIC_CALLS = {"openat": 56, "connect": 203, "sendto": 206, "sendmsg": 211, "sendmmsg": 269}
_GENERIC_CALLS |= {"bind": 200, "prctl": 167, "seccomp": 277, "openat2": 437}
_X86_CALLS = {
    "open": 2,
    "creat": 85,
    "openat": 257,
    "connect": 42,
    "sendto": 44,
    "sendmsg": 46,
    "sendmmsg": 307,
}
_X86_CALLS |= {"bind": 49, "prctl": 157, "seccomp": 317, "openat2": 437}
# Seccomp's name for each processor, and the numbers of its calls.
_MACHINES = {
    "x86_64": (0xC000003E, _X86_CALLS),
    "aarch64": (0xC00000B7, _GENERIC_CALLS),
    "riscv64": (0xC00000F3, _GENERIC_CALLS),
}
_IO_URING_SETUP, _FIRST_X32 = 425, 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _ERRNO, _KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_SET_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 1, 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS, _CONTINUE, _SAME_CPU = 0xC0502100, 0xC0182101, 0x40082104, 1, 1
_SET_PDEATHSIG, _SET_DUMPABLE, _SET_NO_NEW_PRIVS = 1, 4, 38
_AT_FDCWD, _AF_UNIX, _RESOLVE_IN_ROOT = -100, 1, 0x10
_WRITING, _NO_PIPE = os.O_WRONLY | os.O_RDWR, os.O_DIRECTORY | os.O_PATH
_MAX_PATH, _MAX_ADDRESS, _MAX_LINKS, _MAX_MESSAGES = 4096, 110, 40, 1024
_NOTIFICATION, _REPLY, _MESSAGE_SIZE = struct.Struct("QI4xi12x6Q"), struct.Struct("QqiI"), 64

# Classic BPF: an operation, how many steps to skip if it is true and if it is false, and a value.
_Instruction = tuple[int, int, int, int]
AddressWatcher = Callable[[str, bytes], None]  # is told of each `connect` and `bind`, before it goes ahead
_libc = ctypes.CDLL(None, use_errno=True)


def call_libc(function: str, *arguments: object) -> int:
    given = (ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc, function)(*given)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def _filter(architecture: int, numbers: dict[str, int]) -> list[_Instruction]:
    def returning(verdict: int) -> list[_Instruction]:
        return [(_RETURN, 0, 0, verdict)]

    def load(argument: int) -> _Instruction:
        return _LOAD, 0, 0, 16 + 8 * argument

    notify, allow = returning(_NOTIFY), returning(_ALLOW)
    if_it_may_be_a_pipe = [(_IF_ANY_BIT, 1, 0, _NO_PIPE), *notify, *allow]
    named = {
        "open": [load(1), *if_it_may_be_a_pipe],
        "openat": [load(2), *if_it_may_be_a_pipe],
        "sendto": [load(5), (_IF_EQUAL, 1, 0, 0), *notify, *allow],
        # A process that made itself undumpable would hide its paths from us.
        "prctl": [
            *(load(0), (_IF_EQUAL, 0, 3, _SET_DUMPABLE), load(1), (_IF_EQUAL, 0, 1, 0)),
            *(*returning(_ERRNO), *allow),
        ],
        "seccomp": allow,
    }
    cases = {number: named.get(name, notify) for name, number in numbers.items()}
    cases[_IO_URING_SETUP] = returning(_ERRNO | errno.ENOSYS)  # it would bypass the filter, and is optional
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), *returning(_KILL)]
    steps += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _FIRST_X32), *returning(_KILL)]
    for number, case in cases.items():
        steps += [(_IF_EQUAL, 0, len(case), number), *case]
    return steps + allow


def _install_filter(architecture: int, numbers: dict[str, int]) -> int:
    """Filters this thread and all that it starts. Returns the descriptor that gets the notifications."""
    steps = _filter(architecture, numbers)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program, flags = struct.pack("HP", len(steps), ctypes.addressof(code)), _NEW_LISTENER | _SPEC_ALLOW
    call_libc("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    try:  # from Linux 5.19, a signal need not interrupt a call that we are looking at
        listener = call_libc("syscall", numbers["seccomp"], _SET_FILTER, flags | _WAIT_KILLABLE, program)
    except OSError:
        listener = call_libc("syscall", numbers["seccomp"], _SET_FILTER, flags, program)
    _libc.ioctl(listener, ctypes.c_ulong(_SET_FLAGS), ctypes.c_ulong(_SAME_CPU))  # quicker, from Linux 6.6
    return listener


def _resolve(process: bytes, root: bytes, start: bytes, path: bytes) -> bytes:
    """Returns our path to the file that the process means. Its root differs, so we follow links by hand."""
    here, parts, links = root if path.startswith(b"/") else start, path.split(b"/"), 0
    while parts:
        if not (name := parts.pop(0)):
            continue
        if not os.path.islink(step := here + b"/" + name):
            here = step
        elif os.lstat(step).st_dev in (os.stat(process).st_dev, _device(process + b"/root/proc/self")):
            here = process if name in (b"self", b"thread-self") else step  # /proc's links work for us too
        elif (links := links + 1) > _MAX_LINKS:
            raise OSError(errno.ELOOP, "too many links")
        else:
            target = os.readlink(step)
            here, parts = root if target.startswith(b"/") else here, target.split(b"/") + parts
    return here


def _device(path: bytes) -> int | None:
    return os.lstat(path).st_dev if os.path.lexists(path) else None


def _is_read_only(path: bytes) -> bool:
    try:
        return bool(os.statvfs(path).f_flag & os.ST_RDONLY)
    except OSError:
        return False


def _is_host_pipe_or_socket(path: bytes) -> bool:
    mode = os.stat(path).st_mode
    return (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and _is_read_only(path)


def _path_errno(path: bytes, creates: bool) -> int:
    try:
        return errno.EACCES if _is_host_pipe_or_socket(path) else 0
    except FileNotFoundError:  # answered here, since a service could make it before the kernel looks
        return (errno.EROFS if creates else errno.ENOENT) if _is_read_only(os.path.dirname(path)) else 0


def _open_errno(process: bytes, memory: int, call: str, arguments: list[int]) -> int:
    folder, pointer, flags, *_ = arguments if call.startswith("openat") else (_AT_FDCWD, *arguments)
    folder, root = ctypes.c_int(folder).value, process + b"/root"
    start = process + (b"/cwd" if folder == _AT_FDCWD else b"/fd/%d" % folder)
    if call == "creat":
        flags = os.O_WRONLY | os.O_CREAT
    elif call == "openat2":
        flags, _, resolving = struct.unpack("3Q", os.pread(memory, 24, flags))
        root = start if resolving & _RESOLVE_IN_ROOT else root
    path = os.pread(memory, _MAX_PATH, pointer).partition(b"\0")[0]
    if flags & _WRITING:
        return _path_errno(_resolve(process, root, start, path), creates=bool(flags & os.O_CREAT))
    try:  # a reader would take what the pipe holds for someone else
        return errno.EACCES if _is_host_pipe_or_socket(_resolve(process, root, start, path)) else 0
    except OSError:
        return 0


def _socket_errno(
    process: bytes, memory: int, call: str, arguments: list[int], watcher: AddressWatcher | None
) -> int:
    if call in ("connect", "bind", "sendto"):
        pointers = [(arguments[4], arguments[5]) if call == "sendto" else (arguments[1], arguments[2])]
    else:
        count = min(arguments[2], _MAX_MESSAGES) if call == "sendmmsg" else 1
        messages = os.pread(memory, count * _MESSAGE_SIZE, arguments[1])
        pointers = [struct.unpack_from("QI", messages, at) for at in range(0, len(messages), _MESSAGE_SIZE)]
    for pointer, size in pointers:
        address = os.pread(memory, min(size, _MAX_ADDRESS), pointer) if pointer else b""
        if watcher and call in ("connect", "bind"):
            watcher(call, address)
        is_unix = address[:2] == struct.pack("H", _AF_UNIX)
        if is_unix and call != "bind" and (name := address[2:].partition(b"\0")[0]):
            path = _resolve(process, process + b"/root", process + b"/cwd", name)
            if error := _path_errno(path, creates=False):
                return error
    return 0


def _call_errno(thread: int, call: str, arguments: list[int], watcher: AddressWatcher | None) -> int:
    """Returns the errno to fail the call with, or 0 to allow it. A call that cannot be inspected fails."""
    process = b"/proc/%d" % thread
    try:
        with open(process + b"/mem", "rb", buffering=0) as memory:
            if call.startswith(("open", "creat")):
                return _open_errno(process, memory.fileno(), call, arguments)
            return _socket_errno(process, memory.fileno(), call, arguments, watcher)
    except OSError as error:
        return error.errno or errno.EACCES
    except (OverflowError, ValueError, struct.error):
        return errno.EFAULT


def _supervise(listener: int, numbers: dict[str, int], watcher: AddressWatcher | None) -> None:
    names = {number: name for name, number in numbers.items()}
    while True:
        try:
            call_libc(
                "ioctl", listener, _RECEIVE, notification := ctypes.create_string_buffer(_NOTIFICATION.size)
            )
            key, thread, number, *arguments = _NOTIFICATION.unpack(notification.raw)
            error = _call_errno(thread, names[number], arguments, watcher)
            call_libc("ioctl", listener, _SEND, _REPLY.pack(key, 0, -error, 0 if error else _CONTINUE))
        except (FileNotFoundError, InterruptedError):  # the caller has gone, or a signal came
            continue


def _run(argv: list[str], env: dict[str, str], machine: tuple[int, dict[str, int]], write_end: int) -> None:
    """Runs on its own thread, since the supervising one must not be filtered. Exits as the child does."""
    try:
        os.write(write_end, b"%d" % _install_filter(*machine))
        status = os.spawnve(os.P_WAIT, argv[0], argv, env)
    except OSError as error:
        print(error.strerror, file=sys.stderr, flush=True)
        status = 1
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(status)


def _run_supervised(argv: list[str], prepare: Callable[[], AddressWatcher | None]) -> None:
    if (machine := _MACHINES.get(os.uname().machine)) is None or sys.maxsize < 2**32:
        raise OSError(errno.ENOSYS, "this processor is not supported")
    watcher = prepare()
    call_libc("prctl", _SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    # Undo what Python did as it started: it took these signals, and may have set LC_CTYPE.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as given:
        env = dict(each.split("=", 1) for each in os.fsdecode(given.read()).split("\0") if each)
    read_end, write_end = os.pipe()
    threading.Thread(target=_run, args=(argv, env, machine, write_end), daemon=True).start()
    _supervise(int(os.read(read_end, 16)), machine[1], watcher)


def main(argv: list[str], prepare: Callable[[], AddressWatcher | None] = lambda: None) -> None:
    try:
        _run_supervised(argv, prepare)
    except OSError as error:
        sys.exit(error.strerror)


if __name__ == "__main__":
    main(sys.argv[1:])
