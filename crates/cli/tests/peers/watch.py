"""Prints the inotify events of each path in the arguments, and of each folder that appears in one."""
import ctypes, os, struct, sys

libc = ctypes.CDLL(None, use_errno=True)
NAMES = {0x2: "modify", 0x4: "attrib", 0x8: "close", 0x40: "from", 0x80: "to", 0x100: "create", 0x200: "delete"}
IS_FOLDER = 0x40000000
instance = libc.inotify_init()
watched = {}

def watch(path):
    watched[libc.inotify_add_watch(instance, path.encode(), sum(NAMES))] = path

for path in sys.argv[1:]:
    watch(path)
print("watching", flush=True)
while True:
    events = os.read(instance, 65536)
    while events:
        number, mask, _, length = struct.unpack("iIII", events[:16])
        name, events = events[16 : 16 + length].rstrip(b"\0").decode(), events[16 + length :]
        path = os.path.normpath(os.path.join(watched.get(number, "?"), name))
        if mask & IS_FOLDER and mask & 0x180:
            watch(path)
        for bit, word in NAMES.items():
            if mask & bit:
                print(word, path, flush=True)
