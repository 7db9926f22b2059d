"""A file store for adapter.py, which passes "contain verify store".

It checks a name and then uses it, so it fails with -races: it is safe only
where nobody untrusted can make a link during a call.
"""

import os
import shutil
import stat


class Store:
    def __init__(self, base):
        self.base = base

    def path(self, name):
        """Returns the path of a name that has no "..", "." or link in it."""
        path = self.base
        for part in name.split("/"):
            if part in ("", ".", ".."):
                raise ValueError("the name is not plain")
            path = os.path.join(path, part)
            try:
                if stat.S_ISLNK(os.lstat(path).st_mode):
                    raise ValueError("the name has a link in it")
            except FileNotFoundError:
                pass  # Any other error must refuse the name.
        return path

    def read(self, name):
        with open(self.path(name), encoding="utf-8") as file:
            return file.read()

    def list(self, name):
        return os.listdir(self.path(name))

    def write(self, name, content):
        with open(self.path(name), "w", encoding="utf-8") as file:
            file.write(content)

    def mkdir(self, name):
        os.mkdir(self.path(name))

    def remove(self, name):
        path = self.path(name)
        if os.path.isdir(path):
            shutil.rmtree(path)
        else:
            os.remove(path)

    def rename(self, old, new):
        os.rename(self.path(old), self.path(new))

    def copy(self, source, destination):
        shutil.copyfile(self.path(source), self.path(destination))
