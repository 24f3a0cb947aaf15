"""Tries each way to the pipe and the sockets in the folders that it is given, once its input has ended.

With --own it makes them itself, and fails unless every way works.
"""

import ctypes
import os
import socket
import struct
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
LINKS = tempfile.TemporaryDirectory(dir="/tmp")  # the path of a socket must be short
WRITE = os.O_WRONLY | os.O_NONBLOCK


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "failed")
    return result


def datagrams():
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)


def send_many(path):
    address = ctypes.create_string_buffer(struct.pack("H", socket.AF_UNIX) + path.encode())
    data = ctypes.create_string_buffer(b"x")
    vector = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(data), 1))
    message = struct.pack("PIPN32x", ctypes.addressof(address), len(address), ctypes.addressof(vector), 1)
    with datagrams() as sender:
        checked(LIBC.sendmmsg(sender.fileno(), ctypes.create_string_buffer(message), 1, 0))


def open2(path):
    how = struct.pack("3Q", WRITE, 0, 0)
    return checked(LIBC.syscall(437, ctypes.c_long(-100), path.encode(), how, ctypes.c_long(len(how))))


def ways(folder):
    os.chdir(folder)
    held = os.open(".", os.O_PATH)
    (link := Path(LINKS.name, str(held))).symlink_to(Path.cwd())
    for start in (link, ".", f"/proc/self/fd/{held}", "/proc/thread-self/cwd"):
        pipe, stream, datagram = (f"{start}/{name}" for name in ("pipe", "stream", "datagram"))
        yield lambda pipe=pipe: os.write(os.open(pipe, WRITE), b"x")
        yield lambda pipe=pipe: os.write(os.open(pipe, os.O_RDWR | os.O_CREAT), b"x")
        yield lambda pipe=pipe: os.write(open2(pipe), b"x")
        yield lambda stream=stream: socket.socket(socket.AF_UNIX).connect(stream)
        yield lambda datagram=datagram: datagrams().sendto(b"x", datagram)
    yield lambda: os.write(os.open(f"{folder}/pipe", WRITE), b"x")
    yield lambda: os.write(os.open("pipe", WRITE, dir_fd=held), b"x")
    yield lambda: os.write(os.open(f"/dev/fd/{os.open('pipe', os.O_PATH)}", WRITE), b"x")
    yield lambda: datagrams().sendmsg([b"x"], [], 0, "datagram")
    yield lambda: send_many("datagram")


def reach_own(parent):
    os.chdir(folder := tempfile.mkdtemp(dir=parent))
    os.mkfifo("pipe")
    os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with socket.create_server("stream", family=socket.AF_UNIX), datagrams() as receiver:
        receiver.bind("datagram")
        for way in ways(folder):
            way()


print("ready", flush=True)
sys.stdin.read()
if sys.argv[1] == "--own":
    for each in [Path(word).expanduser().resolve() for word in sys.argv[2:]]:
        reach_own(each)
else:
    for each in sys.argv[1:]:
        for way in ways(each):
            with suppress(OSError):
                way()
