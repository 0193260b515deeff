"""libcordon from Python, with nothing to build."""

import ctypes
import json
from typing import Any

lib = ctypes.CDLL("libcordon.so.1")
lib.cordon_pool_new.restype = lib.cordon_spawn.restype = ctypes.c_void_p
lib.cordon_reply.restype = ctypes.c_char_p


def run(pool: ctypes.c_void_p, request: dict[str, Any]) -> Any:
    handle = ctypes.c_void_p(lib.cordon_spawn(pool, json.dumps(request).encode(), None))
    try:
        while not lib.cordon_wait(handle, 100):  # returns now and then, so that Ctrl-C works
            pass
        return json.loads(lib.cordon_reply(handle))
    finally:
        lib.cordon_run_free(handle)


warm = ctypes.c_void_p(lib.cordon_pool_new(b'{"policy": {"limits": {"timeout": "1m"}}}'))
reply = run(warm, {"command": ["tr", "a-z", "A-Z"], "stdin": "hello\n"})
print(f"{reply['outcome']['kind']}: {reply['stdout']}", end="")
lib.cordon_pool_free(warm)
