"""file_player.py FOLDER LOG: plays the seeded file operations in each of FOLDER's trees, and logs all that it
sees.

Run for real and diverted, it has to write the same log.
"""

import ctypes
import errno
import hashlib
import json
import mmap
import os
import platform
import random
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

NAMES = ["a", "b", "c", "dir", "sub", "link", "big"]
MB = 1 << 20
BIG_BYTES = 66 * MB + 123  # Too large to be copied whole
# The places of a large file that are written to and compared: around the edges of its chunks and its end.
SPOTS = [0, MB - 5, 3 * MB, 4 * MB - 2, 40 * MB + 7, 66 * MB - 3, BIG_BYTES - 4]
LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.fopen.restype = ctypes.c_void_p


def make_tree(root, seed):
    chance = random.Random(seed)
    for folder in ("dir/sub/dir", "sub"):
        (root / folder).mkdir(parents=True)
    for folder in ("", "dir", "dir/sub", "dir/sub/dir"):
        for name in chance.sample("abc", 2):
            (root / folder / name).write_bytes(chance.randbytes(chance.randrange(9000)))
    (root / "link").symlink_to(chance.choice(["dir", "dir/sub", "a", "nowhere"]))
    (root / "dir/link").symlink_to(chance.choice(["../sub", "..", "sub/b", "link"]))
    with (root / "big").open("wb") as file:
        for spot in SPOTS:
            file.seek(spot)
            file.write(chance.randbytes(min(40, BIG_BYTES - spot)))


def digest(read, size):
    parts = [read(0, size)] if size < MB else [read(max(spot - 50, 0), 200) for spot in SPOTS]
    return size, hashlib.md5(b"".join(parts)).hexdigest()


def contents(path):
    with open(path, "rb", buffering=0) as file:
        return digest(lambda at, size: os.pread(file.fileno(), size, at), os.fstat(file.fileno()).st_size)


def tree(folder):
    found = {}
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        status = entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            found[entry.name] = os.readlink(entry.path)
        elif entry.is_dir():
            found[entry.name] = [oct(status.st_mode), tree(entry.path)]
        else:
            found[entry.name] = [oct(status.st_mode), stat.S_ISREG(status.st_mode) and contents(entry.path)]
    return found


def in_fork(work):
    if (child := os.fork()) == 0:
        try:
            work()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def raw_rename(old, new):
    """As Rust's rustix does it, with an instruction of its own."""
    if platform.machine() != "x86_64":
        return os.rename(old, new)
    with mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC) as page:
        page.write(bytes.fromhex("b8 52000000 0f05 c3"))  # mov eax, 82; syscall; ret
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        call = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_char_p, ctypes.c_char_p)(address)
        return call(old.encode(), new.encode())


class Player:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.root = os.getcwd()
        self.files = []
        self.maps = []

    def path(self):
        """Mostly one that exists, or a new name in a folder that does."""
        chance, path = self.chance, "."
        while True:
            names = sorted(os.listdir(path))
            path = os.path.join(path, chance.choice(names if names and chance.random() < 0.75 else NAMES))
            if not os.path.isdir(path) or chance.random() < 0.4 or path.count("/") > 5:
                break
        path += chance.choices(["", "/", "/a", "/../b"], [20, 1, 1, 1])[0]
        # A link that was moved may lead out of the tree.
        if not os.path.realpath(path).startswith(self.root + "/"):
            return "./a"
        return os.path.abspath(path) if chance.random() < 0.2 else path

    def small(self):
        path = self.path()
        return path if not os.path.isfile(path) or os.path.getsize(path) < MB else "./c"

    def data(self):
        return self.chance.randbytes(self.chance.randrange(1, 60))

    def spot(self, size):
        return self.chance.choice([spot for spot in SPOTS if spot < size] or [0]) + self.chance.randrange(3)

    def do_write(self):
        with open(self.path(), self.chance.choice(["wb", "ab", "xb", "r+b"])) as file:
            if file.mode == "rb+":
                file.seek(self.spot(os.fstat(file.fileno()).st_size))
            return file.write(self.data()), file.tell()

    def do_write_by_stdio(self):
        stream = ctypes.c_void_p(LIBC.fopen(self.path().encode(), self.chance.choice([b"w", b"a", b"r+"])))
        if not stream:
            return errno.errorcode[ctypes.get_errno()]
        seen = ctypes.create_string_buffer(8)
        LIBC.fread(seen, 1, 8, stream)
        LIBC.fseek(stream, 3, 0)
        LIBC.fputs(b"through stdio", stream)
        return LIBC.fclose(stream), seen.raw.hex()

    def do_keep_open(self):
        path = self.path()
        if os.path.isfile(path):
            self.files.append(os.open(path, self.chance.choice([os.O_RDWR, os.O_RDWR | os.O_APPEND])))

    def do_use_open(self):
        for file in self.files:
            os.lseek(file, self.spot(os.fstat(file).st_size), os.SEEK_SET)
            os.write(file, self.data())
        return [
            digest(lambda at, size, f=file: os.pread(f, size, at), os.fstat(file).st_size)
            for file in self.files
        ]

    def do_map(self):
        with open(self.path(), "r+b") as file:
            if os.fstat(file.fileno()).st_size > 100:
                self.maps.append(mmap.mmap(file.fileno(), 0))

    def do_use_maps(self):
        seen = []
        for memory in [own for own in self.maps if own.size() >= len(own)]:
            at = self.spot(len(memory))

            def write(memory=memory, at=at):
                memory[at : at + 1] = b"m"

            in_fork(write) if self.chance.random() < 0.5 else write()
            seen.append(digest(lambda at, size, own=memory: own[at : at + size], len(memory)))
        return seen

    def do_truncate(self):
        os.truncate(self.path(), self.chance.choice([0, 10, 5000, 3 * MB + 9, BIG_BYTES + 99]))

    def do_read(self):
        return contents(self.path())

    def do_stat(self):
        status = self.chance.choice([os.stat, os.lstat])(self.path())
        return oct(status.st_mode), stat.S_ISREG(status.st_mode) and status.st_size

    def do_resolve(self):
        found = ctypes.create_string_buffer(4096)
        return LIBC.realpath(self.path().encode(), found) != 0 and os.path.relpath(
            found.value.decode(), self.root
        )

    def do_mkdir(self):
        os.mkdir(self.path())

    def do_rmdir(self):
        os.rmdir(self.path())

    def do_unlink(self):
        os.unlink(self.path())

    def do_rmtree(self):
        path = self.path()
        if not path.endswith("/") and not os.getcwd().startswith(os.path.realpath(path)):
            shutil.rmtree(path)

    def do_rename(self):
        return self.chance.choice([os.rename, raw_rename])(self.path(), self.path())

    def do_rename_in_open_folder(self):
        folder = os.open(os.path.dirname(self.path().rstrip("/")), os.O_RDONLY)
        try:
            os.rename(*self.chance.sample(NAMES, 2), src_dir_fd=folder, dst_dir_fd=folder)
            return sorted(os.listdir(folder))
        finally:
            os.close(folder)

    def do_link(self):
        os.link(self.path(), self.path(), follow_symlinks=False)

    def do_symlink(self):
        os.symlink(self.chance.choice(NAMES), self.path())

    def do_chmod(self):
        os.chmod(self.path(), self.chance.choice([0o700, 0o755, 0o775]))

    def do_change_open_file(self):
        path = self.path()
        file = os.open(path, os.O_RDONLY)
        os.fchmod(file, 0o750)
        os.utime(file, (1000, 2000))
        os.close(file)
        return os.stat(path).st_mtime

    def do_copy(self):
        shutil.copy2(self.small(), self.path())

    def do_enter(self):
        """The folder may be renamed while the process is in it."""
        path = self.path()
        start = os.open(".", os.O_RDONLY)
        try:
            os.chdir(path)
            os.rename(os.getcwd(), os.path.join(self.root, self.chance.choice(NAMES)))
            Path("c").write_text("from inside")
            return os.path.relpath(os.getcwd(), self.root), sorted(os.listdir(".."))
        finally:
            os.fchdir(start)
            os.close(start)

    def do_database(self):
        path = os.path.join(self.chance.choice([".", "dir"]), "runs.db")
        if not os.path.isdir(os.path.dirname(path)) or os.path.lexists(path + ".done"):
            return None
        with sqlite3.connect(path) as database:
            database.execute(f"pragma journal_mode = {self.chance.choice(['wal', 'delete'])}")
            database.execute("create table if not exists t(x)")
            database.execute("insert into t values (1)")
        count = database.execute("select count(*) from t").fetchone()
        database.close()
        os.unlink(path)  # Its header holds random numbers.
        return count

    def do_socket(self):
        path = os.path.relpath(self.path())
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind(path)
            server.listen()
            client.connect(path)
        os.unlink(path)

    def do_program(self):
        first, second = self.small(), self.path()
        command = self.chance.choice(
            [
                ["mv", "-T", first, second],
                ["cp", "--no-dereference", "-T", first, second],
                ["rm", "-rf", os.path.relpath(second)],
                ["mkdir", "-p", second],
                ["touch", "-h", second],
                ["sh", "-c", f"echo more >> {second}; find . -type f | sort"],
                ["sh", "-c", f"printf '#!/bin/sh\\necho ran' > {second} && chmod +x {second} && {second}"],
            ]
        )
        if command[0] == "rm" and not os.path.realpath(command[2]).startswith(self.root + "/"):
            return None
        done = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
        return done.returncode, done.stdout

    def play(self, count):
        names = sorted(name for name in dir(self) if name.startswith("do_"))
        for name in self.chance.choices(names, k=count):
            try:
                yield name, getattr(self, name)()
            except (OSError, sqlite3.Error) as error:
                yield name, errno.errorcode.get(getattr(error, "errno", None), type(error).__name__)
            yield "tree", tree(".")
        for file in self.files:
            os.close(file)
        for memory in self.maps:
            memory.close()


if __name__ == "__main__":
    with open(sys.argv[2], "w") as log:
        for root in sorted(Path(sys.argv[1]).resolve().iterdir()):
            os.chdir(root)
            for entry in Player(int(root.name)).play(40):
                print(root.name, json.dumps(entry), file=log)
