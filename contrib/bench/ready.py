"""The limit of what pillard could reach: a master that already has each answer.

Once this has run in a worker, Salt compiles a minion's pillar only for its first request.
What is left is Salt's transport, signing, events and cache of grains.
"""

import os
import pickle

import salt.fileserver
import salt.pillar


class Ready:
    answers = {}

    def __init__(self, opts, grains, minion_id, *args, **kwargs):
        self.path = os.path.join(opts["cachedir"], f"ready-{minion_id}-{kwargs['pillarenv']}")
        self.compile = lambda: salt.pillar.compiled(opts, grains, minion_id, *args, **kwargs)

    def compile_pillar(self):
        if self.path not in self.answers:
            if not os.path.exists(self.path):
                with open(f"{self.path}.{os.getpid()}", "wb") as file:
                    pickle.dump(self.compile().compile_pillar(), file)
                os.rename(file.name, self.path)
            with open(self.path, "rb") as file:
                self.answers[self.path] = pickle.load(file)
        return self.answers[self.path]


def ext_pillar(_minion_id, _pillar):
    if not hasattr(salt.pillar, "compiled"):
        salt.pillar.compiled, salt.pillar.get_pillar = salt.pillar.get_pillar, Ready
        salt.fileserver.Fileserver.update_opts = lambda _self: None
    return {}
